"""The two files of any model: safetensors weights beside a JSON description. Never pickle."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from uqflow.core.errors import UqflowError, refusing
from uqflow.core.files import DAMAGE, read_json, require_format, write_bytes, write_json
from uqflow.core.foreign_code import distrust, no_foreign_code
from uqflow.learning.sampling.chain import sampling_warning

FORMAT = 3
DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"
SNAPSHOTS = "@snapshots/"
COPY_AGAIN = "Copy the whole folder again, or train it again."


class StoredMember(NamedTuple):
    """One fitted learner."""

    facts: dict[str, Any]
    """Its `learner`, `settings`, `classes` and `rows`."""
    arrays: dict[str, np.ndarray]
    """Names that start with @ are not of the learner's own state."""


def save(folder: Path, members: Sequence[StoredMember], **training: Any) -> None:
    """`training` is what a study keeps of it: the `recipe`, `history` and `candidates`."""
    arrays = {
        f"{index}/{name}": np.array(values, order="C")
        for index, member in enumerate(members)
        for name, values in member.arrays.items()
    }
    write_bytes(folder / WEIGHTS, weights := safetensors.numpy.save(arrays))
    head = {"format": FORMAT, "weights_sha256": hashlib.sha256(weights).hexdigest()}
    write_json(folder / DESCRIPTION, head | {"members": [m.facts for m in members]} | training)


@contextmanager
def opened(folder: Path) -> Iterator[tuple[list[StoredMember], dict[str, Any]]]:
    """Its members and its description. Build them in the block, which runs no code of its own."""
    distrust(folder)
    problem = f"The model in {folder} is missing or corrupt"
    with refusing((*DAMAGE, RuntimeError), problem, COPY_AGAIN):
        description = read_json(folder / DESCRIPTION)
        require_format(folder, description["format"], FORMAT)
        weights = (folder / WEIGHTS).read_bytes()
        if hashlib.sha256(weights).hexdigest() != description["weights_sha256"]:
            raise ValueError(f"{WEIGHTS} does not match its recorded checksum")
        with no_foreign_code():
            yield _members(description, safetensors.numpy.load(weights)), description


def _members(description: dict[str, Any], arrays: dict[str, np.ndarray]) -> list[StoredMember]:
    if "members" not in description:
        # Formats 1 and 2 had a layout of their own for a single network.
        facts = network_facts(description["recipe"], description["shape"], description["history"])
        snapshots = {SNAPSHOTS + name: v for name, v in under("snapshots/", arrays).items()}
        return [StoredMember(facts, under("model/", arrays) | snapshots)]
    members = enumerate(description["members"])
    return [StoredMember(facts, under(f"{index}/", arrays)) for index, facts in members]


def under(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def network_facts(
    recipe: dict[str, Any], shape: dict[str, Any], history: list[dict[str, Any]]
) -> dict[str, Any]:
    settings = {"recipes": [recipe], "shape": shape, "warning": sampling_warning(history)}
    if history and "divergences" in (last := history[-1]):
        settings["diverged"] = last.get("diverged") if last["divergences"] else []
    classes = list(range(shape["classes"]))
    return {"learner": "network", "settings": settings, "classes": classes, "rows": 0}


def stored_name(reference: str, built_in: Mapping[str, str]) -> str:
    """A built-in class goes by its method's id, so that files can move."""
    return next((name for name, own in built_in.items() if own == reference), reference)


def reference_of(name: str, built_in: Mapping[str, str]) -> str:
    if ":" not in name and name not in built_in:
        raise UqflowError(f"This model's method, {name!r}, is unknown here. Upgrade uqflow.")
    return built_in.get(name, name)
