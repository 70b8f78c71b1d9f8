"""Give settings the types that the schema asks for, and refuse those that it does not allow."""

import json
import re
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, ValidationError
from jsonschema.exceptions import best_match

from mrmend.artifacts.settings import NAMES, SCANNER
from mrmend.core.errors import MrmendError, unknown_choice
from mrmend.core.files import Record
from mrmend.evaluation import REAL

_WORDS = {"true": True, "yes": True, "false": False, "no": False, "null": None, "none": None}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


def coerce(value: Any, schema: Record) -> Any:
    """`--config` gives the items of lists and mappings as text, and YAML reads 1e-4 as text.

    Where a list is wanted, `a,b` and a single item are lists too.
    """
    types = schema.get("type", [])
    types = [types] if isinstance(types, str) else types
    if isinstance(value, dict):
        rest = schema.get("additionalProperties")
        rest = rest if isinstance(rest, dict) else {}
        return {
            str(key): coerce(item, schema.get("properties", {}).get(key, rest))
            for key, item in value.items()
        }
    if "array" in types and not isinstance(value, list | tuple):
        items = value.split(",") if isinstance(value, str) else [] if value is None else [value]
        value = [item.strip() if isinstance(item, str) else item for item in items if item != ""]
    if isinstance(value, list | tuple):
        return [coerce(item, schema.get("items", {})) for item in value]
    if "string" in types:
        if "null" in types and str(value).lower() in ("null", "none"):
            return None
        return str(value) if isinstance(value, int | float) else value
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        value = int(value) if value.lstrip("+-").isdigit() else float(value)
    if isinstance(value, float) and "integer" in types and value.is_integer():
        return int(value)
    return _WORDS.get(value.lower(), value) if isinstance(value, str) else value


def validate(settings: Record, schema: Record) -> None:
    """Raise an error that names the first setting that is not allowed, and why."""
    sets = settings["test_sets"].values() if isinstance(settings["test_sets"], dict) else []
    owners = [owner for owner in (settings, *sets) if isinstance(owner, dict)]
    groups = [owner["artifacts"] for owner in owners if isinstance(owner.get("artifacts"), dict)]
    for name, artifact in (item for group in groups for item in group.items()):
        if name not in NAMES:
            _check_own_artifact(name, artifact, groups[0].get(name) if groups else None)
    validator = Draft202012Validator(schema, format_checker=FormatChecker(["regex"]))
    if error := best_match(validator.iter_errors(settings)):
        raise _explained(error)
    for key, value in settings.items():
        try:
            json.dumps(value, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise MrmendError(f"Invalid `{key}`: {error}.") from error
    for name, artifact in (item for group in groups for item in group.items()):
        for key, value in artifact.items() if name in NAMES else ():
            if isinstance(value, list) and key != "axes" and value[0] > value[1]:
                raise MrmendError(f"`artifacts.{name}.{key}` must be [low, high], but is {value}.")


def _check_own_artifact(name: str, artifact: object, inherited: object) -> None:
    keys = {key for each in (artifact, inherited) if isinstance(each, dict) for key in each}
    if "function" not in keys:
        error = unknown_choice("key in `artifacts`:", name, NAMES)
        raise MrmendError(f"{error} An artifact of your own needs `function`.")
    if name in (*SCANNER, "style", "strength", "none", REAL) or not name.isidentifier():
        raise MrmendError(f"'{name}' cannot name an artifact of your own. Choose another word.")
    if "probability" not in keys:
        raise MrmendError(f"`artifacts.{name}` needs a `probability`.")


def _explained(error: ValidationError) -> MrmendError:
    where = ".".join(str(part) for part in error.absolute_path if isinstance(part, str))
    rule: Any = error.schema
    if error.validator == "additionalProperties":
        wrong = next(key for key in error.instance if key not in rule["properties"])
        return unknown_choice(
            f"key in `{where}`:" if where else "config key", wrong, rule["properties"]
        )
    if error.validator == "enum":
        return unknown_choice(f"`{where}`", error.instance, map(str, rule["enum"]))
    if error.validator == "pattern" and "description" in rule:
        return MrmendError(
            f"Invalid `{where}`: '{error.instance}' should be {rule['description']}."
        )
    return MrmendError(f"Invalid `{where}`: {error.message}.")
