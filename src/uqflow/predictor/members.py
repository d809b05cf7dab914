"""Fitted learners, and the files that hold them: safetensors beside JSON. Never pickle."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy

from uqflow.core.errors import UqflowError
from uqflow.core.files import read_json, write_bytes, write_json
from uqflow.core.lazy import resolve
from uqflow.learning.learner import Arrays, Learner
from uqflow.metrics.scoring import entropy
from uqflow.predictor.manifest import DESCRIPTION, FORMAT, WEIGHTS, Manifest


@dataclass(frozen=True)
class Member:
    learner: Learner
    classes: list[int]
    """Those of the table's classes that its rows had. A fold may lack a rare one."""
    rows: int

    def predict(self, x: np.ndarray, features: pd.DataFrame, classes: int) -> Arrays:
        found = self.learner.predict(features if self.learner.reads_columns else x)
        if absent := classes - len(self.classes):
            # Together, the classes that it never saw are as likely as one more row would make them.
            log_probs = np.full((len(x), classes), -np.log((self.rows + 1) * absent))
            log_probs[:, self.classes] = found["log_probs"] + np.log(self.rows / (self.rows + 1))
            added = entropy(log_probs) - entropy(found["log_probs"])
            found |= {"log_probs": log_probs, "aleatoric": found["aleatoric"] + added}
        return found


def learner_class(reference: str) -> type[Learner]:
    found = resolve(reference)
    if not (isinstance(found, type) and issubclass(found, Learner)):
        raise UqflowError(f"{reference} must be a subclass of uqflow's Learner.")
    return found


def save_members(members: Sequence[Member], folder: Path) -> None:
    arrays = {
        f"{index}/{name}": np.array(values, order="C")
        for index, member in enumerate(members)
        for name, values in member.learner.stored().items()
    }
    write_bytes(folder / WEIGHTS, weights := safetensors.numpy.save(arrays))
    described = [
        {
            "learner": f"{type(member.learner).__module__}:{type(member.learner).__name__}",
            "settings": member.learner.settings,
            "classes": member.classes,
            "rows": member.rows,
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
            Member(
                learner_class(each["learner"])(len(each["classes"]), each["settings"], state),
                each["classes"],
                each["rows"],
            )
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
