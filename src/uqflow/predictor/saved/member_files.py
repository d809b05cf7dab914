"""The files that hold fitted learners: safetensors beside JSON. Never pickle."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import numpy as np
import safetensors.numpy

from uqflow.core.errors import UqflowError
from uqflow.core.files import read_json, write_bytes, write_json
from uqflow.core.foreign_code import distrust, no_foreign_code
from uqflow.core.lazy import resolve
from uqflow.learning.catalog import BUILT_IN, SCIKIT
from uqflow.learning.entry import NETWORK
from uqflow.learning.learner import Arrays, Learner
from uqflow.learning.stored_names import reference_of, stored_name
from uqflow.predictor.members import Member
from uqflow.predictor.saved.manifest import DESCRIPTION, FORMAT, WEIGHTS, Manifest
from uqflow.predictor.saved.recommended import MARKER, RANKING

LEARNERS = {name: each.model for name, each in BUILT_IN.items() if not each.is_network} | {
    "network": NETWORK,
    "scikit": SCIKIT,
    "uqflow.learning.adapter:Network": NETWORK,  # As format 2 named it.
}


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
    described = [{"learner": _name_of(member.learner), **member.described()} for member in members]
    checksum = hashlib.sha256(weights).hexdigest()
    write_json(
        folder / DESCRIPTION, {"format": FORMAT, "weights_sha256": checksum, "members": described}
    )


def load_members(folder: Path) -> list[Member]:
    with _opening(folder), _explained(folder):
        description, weights = read_json(folder / DESCRIPTION), (folder / WEIGHTS).read_bytes()
        if hashlib.sha256(weights).hexdigest() != description["weights_sha256"]:
            raise ValueError(f"{WEIGHTS} does not match its recorded checksum")
        states: list[Arrays] = [{} for _ in description["members"]]
        for key, values in safetensors.numpy.load(weights).items():
            index, _, name = key.partition("/")
            states[int(index)][name] = values
        return [
            Member.restored(learner_class(reference_of(each["learner"], LEARNERS)), each, state)
            for each, state in zip(description["members"], states, strict=True)
        ]


def load_format_1(folder: Path, manifest: Manifest) -> Member:
    """That format holds one network, stored as the papers' own are."""
    with _opening(folder):
        from uqflow.learning.adapter import NetworkLearner
        from uqflow.learning.store import load_model

        fitted = load_model(folder)
    classes = len(manifest.preprocessing.table.classes)
    network = NetworkLearner(classes, {"draws": manifest.draws})
    network.keep(fitted, manifest.seed)
    return Member(network, list(range(classes)), rows=0)


def _name_of(learner: Learner) -> str:
    return stored_name(f"{type(learner).__module__}:{type(learner).__name__}", LEARNERS)


def _opening(folder: Path) -> AbstractContextManager[None]:
    """A comparison's whole folder travels with its models."""
    distrust(folder)
    for place in {*folder.absolute().parents, *folder.resolve().parents}:
        if (place / MARKER).is_file() and (place / RANKING).is_file():
            distrust(place)
    return no_foreign_code()


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except UqflowError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise UqflowError(
            f"The model in {folder} is missing or corrupt ({error}). "
            "Copy the whole folder again, or train it again."
        ) from error
