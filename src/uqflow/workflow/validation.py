"""Turning pydantic's errors into messages that name the key and the nearest valid one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from uqflow.errors import UqflowError, suggest


@contextmanager
def explained(model: type[BaseModel], *place: str) -> Iterator[None]:
    """Report the block's failure to validate a `model`, which stands at `place` in the config."""
    try:
        yield
    except ValidationError as failure:
        schema = model.model_json_schema()
        problems = dict.fromkeys(_explain(error, schema, place) for error in failure.errors())
        raise UqflowError("\n".join(problems)) from None


def _explain(error: ErrorDetails, schema: dict[str, Any], place: tuple[str, ...]) -> str:
    keys, known = _follow(error["loc"], schema)
    key, given = ".".join((*place, *keys)), error["input"]
    context = error.get("ctx", {})
    if error["type"] == "extra_forbidden":
        return f"Unknown key {key}. {suggest(keys[-1], known)}"
    if error["type"] == "missing":
        return f"The key {key} is missing."
    if error["type"] == "union_tag_invalid":
        key, given = f"{key}.source", context["tag"]
    if choices := context.get("expected") or context.get("expected_tags"):
        valid = choices.split("'")[1::2]
        return f"{key} cannot be {given!r}. {suggest(str(given), valid)}"
    return f"{key} cannot be {given!r}: {error['msg'].removeprefix('Value error, ')}."


def _follow(location: tuple[int | str, ...], schema: dict[str, Any]) -> tuple[list[str], list[str]]:
    """The config keys in an error's location, and the keys that are valid beside the last one."""
    keys: list[str] = []
    known: list[str] = []
    node = schema
    for part in map(str, location):
        node = next((option for option in node.get("anyOf", ()) if "$ref" in option), node)
        if "discriminator" in node:
            node = {"$ref": node["discriminator"]["mapping"][part]}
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
        else:
            break  # What follows names a list's position or a union's member.
        keys.append(part)
    return keys, known
