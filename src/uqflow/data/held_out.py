"""Classes that are left out of training, to serve as a near OOD set."""

from collections.abc import Sequence

import numpy as np

from uqflow.core.errors import UqflowError, suggest


def kept_classes(classes: Sequence[str], held_out: Sequence[str]) -> list[int]:
    """The places of the other classes."""
    for name in held_out:
        if name not in classes:
            raise UqflowError(f"held_out_classes cannot hold {name!r}. {suggest(name, classes)}")
    kept = [place for place, name in enumerate(classes) if name not in held_out]
    if held_out and len(kept) < 2:
        raise UqflowError("held_out_classes leaves fewer than two classes. Hold out fewer.")
    return kept


def renumbered(labels: np.ndarray, kept: Sequence[int]) -> np.ndarray:
    """Each label's place among the `kept` ones, or -1."""
    return np.where(np.isin(labels, kept), np.searchsorted(kept, labels), -1)
