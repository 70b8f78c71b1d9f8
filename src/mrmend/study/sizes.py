"""How large a study's networks are. Counting takes seconds, so each count is kept."""

from contextlib import suppress
from functools import cache, cached_property

from mrmend.core.cache import Cache
from mrmend.core.errors import MrmendError
from mrmend.core.files import Record
from mrmend.core.hashing import digest
from mrmend.networks.registry import REGISTRY
from mrmend.study.layout import Study
from mrmend.study.models import Model, models_of
from mrmend.study.resources import Size
from mrmend.study.settings import resolve

_SMALLEST = 128  # At a lower resolution, the costs of the default sizes cover any likely network.


class Sizes:
    """Only networks of other sizes than the defaults are counted, which loads torch."""

    def __init__(self, study: Study) -> None:
        self.study, self.cache = study, Cache(".snakemake/mrmend-sizes")
        self.of = cache(self._of)

    @cached_property
    def _defaults(self) -> tuple[Record, dict[str, Model]]:
        settings = resolve({"data": "ixi"})
        return settings, models_of(settings)

    def _of(self, run: tuple[str, int, int]) -> tuple[Record, Size]:
        """The recipe of a model, resolution and repeat; and its size, or zeros."""
        recipe = self.study.recipe(*run)
        if recipe["resolution"] < _SMALLEST or self._is_default(recipe):
            return recipe, Size()
        parts = [recipe[part] for part in ("network", "arguments", "objective", "resolution")]
        name, source = digest(parts), digest(self.study.models[run[0]].source)
        if (counts := self.cache.get(name, source)) is None:
            from mrmend.training.counting import count

            counts = ()
            # A user's network may need real data. If it is at fault, its job says so.
            with suppress(MrmendError if recipe["network"] in REGISTRY else Exception):
                counts = count(recipe)
                self.cache.put(name, source, counts)
        return recipe, Size(*counts)

    def _is_default(self, recipe: Record) -> bool:
        settings, models = self._defaults
        model = models.get(recipe["network"])
        usual = model.recipe(settings, recipe["resolution"], 0) if model else {}
        return bool(recipe["arguments"] == usual.get("arguments"))
