"""Fitted learners, as members of the model store."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from uqflow.core.errors import UqflowError
from uqflow.core.foreign_code import distrust
from uqflow.core.lazy import resolve
from uqflow.learning import store
from uqflow.learning.catalog import BUILT_IN, SCIKIT
from uqflow.learning.entry import NETWORK
from uqflow.learning.learner import Learner
from uqflow.learning.store import StoredMember
from uqflow.predictor.members import Member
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


def save_members(members: Sequence[Member], folder: Path, **training: Any) -> None:
    stored = [
        StoredMember({"learner": _name_of(m.learner), **m.described()}, m.stored()) for m in members
    ]
    store.save(folder, stored, **training)


def load_members(folder: Path, **settings: Any) -> list[Member]:
    """`settings` are added to each learner's. A study's network has no `draws` or `seed` yet."""
    # A comparison's whole folder travels with its models.
    for place in {*folder.absolute().parents, *folder.resolve().parents}:
        if (place / MARKER).is_file() and (place / RANKING).is_file():
            distrust(place)
    with store.opened(folder) as (members, _):
        return [
            Member.restored(
                learner_class(store.reference_of(facts["learner"], LEARNERS)),
                facts | {"settings": facts["settings"] | settings},
                arrays,
            )
            for facts, arrays in members
        ]


def _name_of(learner: Learner) -> str:
    return store.stored_name(f"{type(learner).__module__}:{type(learner).__name__}", LEARNERS)
