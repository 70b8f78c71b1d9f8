"""Give settings the types that the schema asks for, and refuse those that it does not allow."""

import json
import re
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, ValidationError
from jsonschema.exceptions import best_match

from mrmend.core.errors import MrmendError, unknown_choice
from mrmend.core.files import Record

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
    validator = Draft202012Validator(schema, format_checker=FormatChecker(["regex"]))
    if error := best_match(validator.iter_errors(settings)):
        raise _explained(error)
    for key, value in settings.items():
        try:
            json.dumps(value, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise MrmendError(f"Invalid `{key}`: {error}.") from error
    for name, artifact in settings["artifacts"].items():
        for key, value in artifact.items():
            if isinstance(value, list) and key != "axes" and value[0] > value[1]:
                raise MrmendError(f"`artifacts.{name}.{key}` must be [low, high], but is {value}.")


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
    return MrmendError(f"Invalid `{where}`: {error.message}.")
