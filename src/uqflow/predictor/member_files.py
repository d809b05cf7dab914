"""The files that hold fitted learners: safetensors beside JSON. Never pickle."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import safetensors.numpy

from uqflow.core.errors import UqflowError
from uqflow.core.files import read_json, write_bytes, write_json
from uqflow.core.lazy import resolve
from uqflow.learning.learner import Arrays, Learner
from uqflow.predictor.manifest import DESCRIPTION, FORMAT, WEIGHTS, Manifest
from uqflow.predictor.members import Member


def learner_class(reference: str) -> type[Learner]:
    found = resolve(reference)
    if not (isinstance(found, type) and issubclass(found, Learner)):
        raise UqflowError(f"{reference} must be a subclass of uqflow's Learner.")
    return found


def save_members(members: Sequence[Member], folder: Path) -> None:
    arrays = {
        f"{index}/{name}": np.array(values, order="C")
        for index, member in enumerate(members)
        for name, values in member.stored().items()
    }
    write_bytes(folder / WEIGHTS, weights := safetensors.numpy.save(arrays))
    described = [
        {
            "learner": f"{type(member.learner).__module__}:{type(member.learner).__name__}",
            **member.described(),
        }
        for member in members
    ]
    checksum = hashlib.sha256(weights).hexdigest()
    write_json(
        folder / DESCRIPTION, {"format": FORMAT, "weights_sha256": checksum, "members": described}
    )


def load_members(folder: Path) -> list[Member]:
    with _explained(folder):
        description, weights = read_json(folder / DESCRIPTION), (folder / WEIGHTS).read_bytes()
        if hashlib.sha256(weights).hexdigest() != description["weights_sha256"]:
            raise ValueError(f"{WEIGHTS} does not match its recorded checksum")
        states: list[Arrays] = [{} for _ in description["members"]]
        for key, values in safetensors.numpy.load(weights).items():
            index, _, name = key.partition("/")
            states[int(index)][name] = values
        return [
            Member.restored(learner_class(each["learner"]), each, state)
            for each, state in zip(description["members"], states, strict=True)
        ]


def load_format_1(folder: Path, manifest: Manifest) -> Member:
    """That format holds one network, stored as the papers' own are."""
    from uqflow.learning.adapter import Network
    from uqflow.learning.store import load_model

    classes = len(manifest.preprocessing.table.classes)
    network = Network(classes, {"draws": manifest.draws})
    network.keep(load_model(folder), manifest.seed)
    return Member(network, list(range(classes)), rows=0)


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except UqflowError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UqflowError(
            f"The model in {folder} is missing or corrupt ({error}). "
            "Copy the whole folder again, or train it again."
        ) from error
