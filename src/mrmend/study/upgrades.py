"""Find the models that an earlier mrmend trained, and ask before an upgrade retrains one."""

import re
from pathlib import Path

from mrmend.core.errors import MrmendError
from mrmend.core.files import read_json
from mrmend.core.hashing import digest
from mrmend.study.layout import Study
from mrmend.study.sources import released_digest

# Up to 0.3.0, a store's name ended in a hash of source code, which differed between Pythons.
_RELEASED_NAME = re.compile(r"\w+-\d+-[0-9a-f]{10}")


def settle(study: Study) -> list[str]:
    """Fill `study.earlier_stores` and `study.kept_stores`, and act on `changed_code`.

    Returns the models that keep weights which today's code would have trained differently.
    """
    choice, changed = study.settings["changed_code"], []
    for name in study.models:
        for size in study.resolutions:
            current = Path(study.model_store(name, size)).name
            stores = _stores(name, size)
            same = [s for s in stores if s.name == current or _is_equivalent(study, name, size, s)]
            others = [s for s in stores if s not in same]
            if study.models[name].source:
                # An edit to a user's network retrains it. But a released store that does not
                # match may only have been hashed by another Python, which the user alone knows.
                first_run = all(_RELEASED_NAME.fullmatch(s.name) for s in stores)
                others = others if first_run else []
            begun = any(next(s.glob("*/checkpoint.safetensors"), None) for s in same)
            finished = [s for s in others if _holds(study, name, size, s)]
            if finished and not begun and not any(_holds(study, name, size, s) for s in same):
                changed.append(name)
            study.kept_stores[name, size] = sorted(map(str, finished)) if choice == "keep" else []
            own = study.model_store(name, size)
            study.earlier_stores[name, size] = [str(s) for s in same if str(s) != own]
    names = list(dict.fromkeys(changed))
    if names and choice == "stop":
        raise MrmendError(
            f"Other code than today's trained these finished models: {', '.join(names)}. "
            "Nothing was run or deleted. Choose one:\n"
            "  --config changed_code=keep      use the finished weights with the new code\n"
            "  --config changed_code=retrain   train those models again, beside the old weights\n"
            "  or install the earlier version again; results/provenance names it."
        )
    return names if choice == "keep" else []


def _stores(name: str, size: int) -> list[Path]:
    """Newest first, and of every cohort: a training's folder is named for its scans' content."""
    stores = Path("work").glob(f"*/models/{name}-{size}-*")
    return sorted(stores, key=lambda store: store.stat().st_mtime, reverse=True)


def _is_equivalent(study: Study, name: str, size: int, store: Path) -> bool:
    """Whether 0.1.0 to 0.3.0 filled this store with what today's code would. All had revision 1."""
    model, conformed = study.models[name], digest(1, size)
    if not _RELEASED_NAME.fullmatch(store.name):
        return False
    if model.revisions.training != 1 or study.simulator or study.conform_key(size) != conformed:
        return False
    return model.is_built_in or store.name.endswith(
        digest(1, conformed, released_digest(model.network))
    )


def _holds(study: Study, name: str, size: int, store: Path) -> bool:
    """Whether the store has a finished training of the study's recipe."""
    wanted = study.recipe(name, size, 0)
    if study.is_tuned(name):
        del wanted["learning_rate"]
    recipes = (read_json(summary)["recipe"] for summary in store.glob("*/summary.json"))
    return any(wanted.items() <= recipe.items() for recipe in recipes)
