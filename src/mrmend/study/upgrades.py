"""Find the finished models whose code an upgrade of mrmend has changed."""

from pathlib import Path

from mrmend.core.errors import MrmendError
from mrmend.core.files import Record, read_json
from mrmend.networks.registry import REGISTRY
from mrmend.study.layout import Study


def settle(study: Study) -> list[str]:
    """Act on `changed_code`. Returns the models that keep weights of their earlier code."""
    earlier = {
        (name, size): store
        for name, model in study.models.items()
        for size in study.resolutions
        if model.network in REGISTRY and (store := _earlier_store(study, name, size))
    }
    names, choice = list(dict.fromkeys(name for name, _ in earlier)), study.settings["changed_code"]
    if names and choice == "stop":
        raise MrmendError(
            f"This version of mrmend changed the code of finished models: {', '.join(names)}. "
            "Nothing was run or deleted. Choose one:\n"
            "  --config changed_code=keep      use the finished weights with the new code\n"
            "  --config changed_code=retrain   train those models again, beside the old weights\n"
            "  or install the earlier version again; results/provenance names it."
        )
    study.kept_stores = earlier if choice == "keep" else {}
    return names if choice == "keep" else []


def _earlier_store(study: Study, name: str, size: int) -> str | None:
    """The latest store that holds this recipe, finished, if today's code has no training of it."""
    current, wanted = Path(study.model_store(name, size)), study.recipe(name, size, 0)
    if study.is_tuned(name):
        del wanted["learning_rate"]

    def matches(summary: Path) -> bool:
        recipe: Record = read_json(summary)["recipe"]
        return all(recipe.get(key) == value for key, value in wanted.items())

    finished = list(filter(matches, current.parent.glob(f"{name}-{size}-*/*/summary.json")))
    begun = any(current.glob("*/checkpoint.safetensors"))
    if not finished or begun or any(path.is_relative_to(current) for path in finished):
        return None
    return str(max(finished, key=lambda path: path.stat().st_mtime).parents[1])
