"""The base of all settings, and messages that name a wrong key and the nearest valid one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from uqflow.core.errors import UqflowError, did_you_mean, suggest

Task = Literal["classification", "regression"]


def _refuse_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number, not true or false")
    return value


Count = Annotated[int, BeforeValidator(_refuse_flag), Field(gt=0)]
Index = Annotated[int, BeforeValidator(_refuse_flag), Field(ge=0)]
Positive = Annotated[float, BeforeValidator(_refuse_flag), Field(gt=0)]
NonNegative = Annotated[float, BeforeValidator(_refuse_flag), Field(ge=0)]


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys and non-finite numbers."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


@contextmanager
def explained(model: type[BaseModel], *place: str) -> Iterator[None]:
    """Report the block's failure to validate a `model`, which stands at `place` in the config."""
    try:
        yield
    except ValidationError as failure:
        schema = model.model_json_schema()
        problems: dict[str, str] = {}
        # One mistake can raise several errors: one for each member of a union, or one for an item
        # and one for its list. The first says most, unless it only failed to read text as a number.
        for error in sorted(failure.errors(), key=lambda error: error["type"] == "float_parsing"):
            keys, known = _follow(error["loc"], schema)
            key = ".".join((*place, *keys))
            problems.setdefault(key, _explain(error, key, known, schema))
        raise UqflowError("\n".join(problems.values())) from None


def _explain(error: ErrorDetails, key: str, known: list[str], schema: dict[str, Any]) -> str:
    given, context = error["input"], error.get("ctx", {})
    match error["type"]:
        case "extra_forbidden":
            name = str(error["loc"][-1])
            return f"Unknown key {key}. {_elsewhere(name, known, schema) or suggest(name, known)}"
        case "missing":
            return f"The key {key} is missing."
        case "union_tag_not_found":
            return f"The key {key}.source is missing."
        case "literal_error":
            choices = context["expected"]
            return f"{key} cannot be {given!r}. {_nearest(given, choices)}Choose from {choices}."
        case "tuple_type":
            return f"{key} cannot be {given!r}: expected a list, in square brackets."
        case "dict_type" | "model_type" | "model_attributes_type":
            return f"{key} cannot be {given!r}: expected keys and their values."
    return f"{key} cannot be {given!r}: {error['msg'].removeprefix('Value error, ')}."


def _nearest(given: object, quoted_choices: str) -> str:
    return did_you_mean(str(given), quoted_choices.split("'")[1::2])


def _elsewhere(name: str, known: list[str], schema: dict[str, Any]) -> str:
    """Where a key belongs that is spelt right, but stands in the wrong section."""
    models = schema.get("$defs", {})
    sections = {
        section
        for model in (schema, *models.values())
        for section, node in model.get("properties", {}).items()
        for option in node.get("oneOf") or node.get("anyOf") or [node]
        if name in models.get(option.get("$ref", "").rpartition("/")[2], {}).get("properties", ())
    }
    if len(sections) != 1 or did_you_mean(name, known):
        return ""
    return f"It belongs under `{sections.pop()}`."


def _follow(location: tuple[int | str, ...], schema: dict[str, Any]) -> tuple[list[str], list[str]]:
    """The config keys in an error's location, and the keys that are valid beside the last one."""
    keys: list[str] = []
    known: list[str] = []
    node = schema
    for part in map(str, location):
        if part == "[key]":
            break  # The key before it is itself what is wrong.
        node = next((option for option in node.get("anyOf", ()) if "$ref" in option), node)
        if "oneOf" in node:
            node = {"$ref": part}  # A union's tags are the names of its classes.
            continue
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]]
        if "properties" in node:
            known = list(node["properties"])
            node = node["properties"].get(part, {})
        elif "patternProperties" in node:
            (node,) = node["patternProperties"].values()
        elif node.get("type") == "object":
            node = {}
        elif "$ref" in node.get("items", {}):
            node = node["items"]
        else:
            break  # What follows names a plain list's position or a union's member.
        keys.append(part)
    return keys, known
