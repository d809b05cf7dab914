"""Entries that start from trained weights: another entry's, or a file's."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from uqflow.core.errors import UqflowError, suggest
from uqflow.learning.entry import Entry
from uqflow.pipeline.config import EntryConfig, Grid

PLAIN = "map"
INHERITED = ("module", "args", "checkpoint")


def in_order_of_training(
    methods: Mapping[str, EntryConfig], wanted: Iterable[str], place: str
) -> list[str]:
    """The `wanted` entries, each after any that it starts from."""
    ordered: list[str] = []
    for name in wanted:
        line = [name]
        while (parent := methods[line[0]].start) is not None:
            _check_start(methods, line[0], parent, f"{place}.{line[0]}")
            if parent in line:
                circle = " from ".join([*reversed(line), parent])
                raise UqflowError(f"{place}: `from` goes in a circle, {circle}. Leave one out.")
            line.insert(0, parent)
        ordered += line
    return list(dict.fromkeys(ordered))


def _check_start(methods: Mapping[str, EntryConfig], name: str, parent: str, place: str) -> None:
    if parent not in methods:
        others = methods.keys() - {name}
        raise UqflowError(f"{place}.from cannot be {parent!r}. {suggest(parent, others)}")
    if not methods[parent].enabled:
        raise UqflowError(
            f"{place}.from names {parent!r}, which is switched off. To train it without showing "
            "it, give it `groups: []`."
        )
    if (methods[parent].method or parent) != PLAIN:
        raise UqflowError(
            f"{place}.from names {parent!r}, which is no plain network. Name an entry of the "
            f"method {PLAIN}."
        )
    entry = methods[name]
    for changes in map(dict, (entry, entry.grid or Grid(), *entry.alternatives)):
        keys = [f"network.{key}" for key in INHERITED if key in changes["network"]]
        for key in (*keys, *(f"observation.{key}" for key in changes["observation"])):
            raise UqflowError(f"{place} takes its {key} from {parent!r}. Set it there.")


def checkpoints_of(entry: Entry) -> list[Path]:
    found = (recipe.network.checkpoint for recipe in entry.recipes)
    return [Path(path) for path in dict.fromkeys(found) if path]
