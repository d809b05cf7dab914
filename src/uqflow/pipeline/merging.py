"""Laying a user's settings over the shipped ones, or a set-up's over its experiment's."""

from pathlib import Path
from typing import Any

import yaml

from uqflow.pipeline.config import Grid

UNSET = object()


def merged(shipped: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Mappings are merged key by key. A value that is given ends a shipped sweep over it."""
    settings = overlaid({}, shipped)
    for name, experiment in settings["experiments"].items():
        own = at(given, "experiments", name)
        for entry_name, entry in experiment["methods"].items():
            for part, key in Grid(**entry.get("grid") or {}).axes():
                for_all = at(own, part, key) not in (UNSET, at(experiment, part, key))
                if at(own, "methods", entry_name, part, key) is not UNSET or (
                    for_all and at(entry, part, key) is UNSET
                ):
                    del entry["grid"][part][key]
    return overlaid(settings, given)


def overlaid(under: Any, over: Any) -> Any:
    """It shares no mapping with `over`, so a change never reaches another use of a YAML anchor."""
    if not isinstance(over, dict):
        return over
    under = under if isinstance(under, dict) else {}
    return under | {key: overlaid(under.get(key), value) for key, value in over.items()}


def repeated_keys(file: Path) -> list[str]:
    """Warnings, since of two equal keys YAML keeps the last without a word."""
    warnings, pending = [], [yaml.compose(file.read_bytes(), yaml.SafeLoader)]
    for node in pending:
        if isinstance(node, yaml.MappingNode):
            last = {key.value: key for key, _ in node.value}
            warnings += [
                f"{file.name}, line {key.start_mark.line + 1}: {key.value} has no effect, because "
                f"line {last[key.value].start_mark.line + 1} has it again. Remove or rename one."
                for key, _ in node.value
                if last[key.value] is not key and key.value != "<<"
            ]
            pending += [value for _, value in node.value if value not in pending]
    return warnings


def at(settings: Any, *keys: str) -> Any:
    for key in keys:
        settings = settings.get(key, UNSET) if isinstance(settings, dict) else UNSET
    return settings
