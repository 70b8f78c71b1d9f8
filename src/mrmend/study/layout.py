"""Where a study's files lie. Each folder is named for a hash of the settings that made it.

work/<cohort>/scans/, conformed-*/, corrupted-*/, models/   stores: one file a scan, kept for good
work/<cohort>/test_sets/<name>/                             the same, for each test set
work/<cohort>/jobs-<hash of the download>/                  manifests: what Snakemake tracks
"""

from functools import cache, cached_property
from typing import Any

from mrmend.artifacts.settings import SCANNER_REVISION
from mrmend.core.errors import MrmendError, unknown_choice
from mrmend.core.files import Record
from mrmend.core.hashing import digest
from mrmend.evaluation.metrics import MEASURES, METRICS
from mrmend.networks.registry import REGISTRY
from mrmend.study import methods
from mrmend.study.cohort import Cohort, shards_for, work_folder
from mrmend.study.kspace import KspaceLayout
from mrmend.study.models import Model, models_of
from mrmend.study.sources import with_sources
from mrmend.study.stages import REVISIONS, STAGES, Run
from mrmend.study.test_sets import TestSet, describe, test_sets_of

CHECKED, CORRECTED = "results/checked", "results/corrected"


class Study:
    """Paths and parameters for the rules. `settings` are complete and valid.

    `work` is the cohort's remembered folder. A job is given the `listings` of its run.
    """

    def __init__(
        self, settings: Record, work: str | None = None, listings: dict[str, str] | None = None
    ) -> None:
        settings = settings | {"artifacts": with_sources(settings["artifacts"])}
        self.settings: Record = settings
        self.methods = methods.methods_of(settings)
        self.models: dict[str, Model] = models_of(
            settings, [*methods.BUILT_IN, *settings["methods"]]
        )
        self.labels = {
            name: (self.models | self.methods)[name].label for name in settings["models"]
        }
        self.measures: dict[str, Record] = _measures_of(settings)
        self.resolutions: list[int] = settings["resolutions"]
        self.folds: int = settings["folds"]
        self.simulator = _simulator(settings["artifacts"])
        self.prunes: bool = settings["keep"] == "figures"
        # Stores of equivalent code, and of other code whose weights are kept: see `upgrades`.
        self.earlier_stores: dict[tuple[str, int], list[str]] = {}
        self.kept_stores: dict[tuple[str, int], list[str]] = {}
        self.manifest = cache(self._manifest)
        self.cohort = cohort = Cohort(settings, work or work_folder(settings["data"]))
        self.name, self.work = cohort.name, cohort.work
        self.shards = shards_for(cohort.scans, 1) if self.folds > 1 else shards_for(cohort.scans)
        self.listing = (listings or {}).get("") or digest(cohort.listing, self.folds)
        self.jobs = f"{self.work}/jobs-{self.listing}"
        drawn = (settings["artifacts"], settings["draws"], settings["single_artifacts"])
        own = TestSet("", self.name, self.work, self.shards, *drawn, self.listing)
        self.test_sets = test_sets_of(settings, own, listings or {})
        self.kspace = KspaceLayout(settings, self.work, self.jobs, self.name)
        if settings["focus"] not in (None, *self.labels):
            raise unknown_choice("`focus`", settings["focus"], self.labels)

    def test_set(self, within: str) -> TestSet:
        """The one whose manifests lie there."""
        return next(each for each in self.test_sets.values() if each.within == within)

    def cohort_of(self, on: TestSet) -> Cohort:
        return on.cohort or self.cohort

    # The hash of each stage covers its own settings and those of the stages before it.

    def conform_key(self, size: int) -> str:
        return digest(REVISIONS["conform"], size)

    def corrupt_key(self, size: int, on: TestSet) -> str:
        settings = (self.settings["seed"], on.artifacts, *_simulator(on.artifacts))
        return digest(REVISIONS["corrupt"], self.conform_key(size), settings)

    def train_key(self, model: str, size: int, repeat: int) -> str:
        recipe = self.recipe(model, size, repeat) | (
            {"learning_rate": self.settings["tuning"]} if self.is_tuned(model) else {}
        )
        kept = self.kept_stores.get((model, size), [])
        return digest(self.model_store(model, size), kept, recipe)

    @cached_property
    def mask_tag(self) -> str:
        """What ends a mask's file name: the engine, and the revision of `strip`."""
        return f"{self.settings['bet_engine']}{REVISIONS['strip']}"

    def recipe(self, model: str, size: int, repeat: int) -> Record:
        return self.models[model].recipe(self.settings, size, repeat)

    def is_tuned(self, model: str) -> bool:
        return self.models[model].is_tuned(self.settings)

    # Stores

    def reconstructed_store(self, model: str, size: int, on: TestSet) -> str:
        if model in self.methods:
            code = f"-{self.methods[model].key}"
        else:
            revision, source = self.models[model].revisions.inference, self.models[model].source
            code = f"-{digest(revision, source)}" if source or revision > 1 else ""
        steps = "".join(f"-{step}" for step in sorted(self.settings["postprocess"]))
        return f"{on.work}/reconstructed/{model}-{size}{code}{steps}"

    def conformed_store(self, size: int, on: TestSet) -> str:
        return f"{self.cohort_of(on).work}/conformed-{size}-{self.conform_key(size)}"

    def corrupted_store(self, size: int, on: TestSet) -> str:
        return f"{on.work}/corrupted-{size}-{self.corrupt_key(size, on)}"

    def model_store(self, model: str, size: int) -> str:
        code = (self.models[model].revisions.training, self.models[model].source, *self.simulator)
        return f"{self.work}/models/{model}-{size}-v{digest(self.conform_key(size), code)}"

    def model_stores(self, model: str, size: int) -> list[str]:
        """Where it is trained, and then where else it may be found."""
        others = (
            stores.get((model, size), []) for stores in (self.earlier_stores, self.kept_stores)
        )
        return [self.model_store(model, size), *(store for stores in others for store in stores)]

    # Manifests. They are `on` the test set of that name; by default, the study's own.

    def runs(self, size: int | None = None, first_repeat: bool = False, on: str = "") -> list[Run]:
        """All that is scored; or only that at one resolution, or of the first repeat.

        On the study's own subjects, a repeat takes one training for each fold.
        """
        first = 1 if self.test_sets[on].has_own_scans else self.folds
        trainings = first if first_repeat else self.settings["repeats"] * self.folds
        return [
            Run(model, each, number)
            for model in self.labels
            for each in ([size] if size else self.resolutions)
            for number in range(trainings if model in self.models else 1)
        ]

    def trainings(self) -> list[Run]:
        return [run for run in self.runs() if run.model in self.models]

    def _place(self, stage: str, on: str) -> tuple[str, TestSet]:
        """Real pairs need no conforming: their draws stand in for their scans."""
        test_set = self.test_sets[on]
        if STAGES[stage].follows == "scans" and not test_set.has_own_scans:
            return stage, self.test_sets[""]
        return "corrupt" if stage == "conform" and test_set.pairs else stage, test_set

    def _manifest(self, stage: str, *run: Any, on: str = "") -> str:
        """The path of a stage's manifest for a `Run`, with `{shard}` left open."""
        stage, test_set = self._place(stage, on)
        names = Run(*run)._asdict() | {"within": test_set.within, "shard": "{shard}"}
        key = STAGES[stage].key(self, Run(*run), test_set)
        return f"{self.jobs}/{STAGES[stage].job.format(**names, key=key)}.json"

    def manifests(self, stage: str, *run: str | int, on: str = "") -> list[str]:
        """`manifest`, for every shard."""
        pattern, shards = self.manifest(stage, *run, on=on), self.test_sets[on].shards
        return [pattern.replace("{shard}", str(shard)) for shard in range(shards)]

    def shards_of(self, folder: str) -> list[str]:
        """The manifests of `check` or `correct`. Like results, they are of the last settings."""
        return [f"{folder}/.shards/{shard}.json" for shard in range(self.shards)]

    def trained_mend(self) -> str:
        """The manifest of the Mend that the shipped weights start from."""
        if "mend" not in self.models:
            raise MrmendError("The shipped weights start from `mend`. Add it to `models`.")
        return self.manifest("train", "mend", max(self.resolutions))

    def about(self, on: str = "") -> Record:
        """The facts that figures state; see `mrmend.evaluation.about`."""
        settings, test_set = self.settings, self.test_sets[on]
        minutes, steps = settings["minutes"], settings["steps"]
        own = [name for name in self.labels if name not in (*REGISTRY, *methods.BUILT_IN)]
        return {
            "cohort": self.name,
            "resolutions": self.resolutions,
            "budget": f"{minutes:g} min" if minutes else f"{steps:,} step{'s' * (steps != 1)}",
            "draws": test_set.draws,
            "repeats": settings["repeats"],
            "engine": settings["bet_engine"],
            "labels": self.labels,
            "style": test_set.style,
            "training_style": describe(settings["artifacts"]),
            "tested_on": test_set.source if test_set.has_own_scans else "",
            "folds": self.folds,
            "untrained": list(self.methods),
            "postprocess": settings["postprocess"],
            "focus": settings["focus"] or [*own, *self.labels][0],
            "own_measures": settings["measures"],
        }


def _simulator(artifacts: Record) -> list[int]:
    return [SCANNER_REVISION] if "style" in artifacts else []


def _measures_of(settings: Record) -> dict[str, Record]:
    """The user's own, each with what decides its values."""
    for name in settings["measures"]:
        if name in (*METRICS, *MEASURES, "alone", "dice_floor") or not name.isidentifier():
            raise MrmendError(f"'{name}' cannot name a measure of your own. Choose another word.")
    entries = settings["measures"].items()
    return with_sources({name: {"function": entry["function"]} for name, entry in entries})
