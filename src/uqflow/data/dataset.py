"""Named splits in one NPZ file: an experiment's data, or a model's predictions on them."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np

from uqflow.core.files import atomic

FORMAT = 1
UNSCORED = ("train", "auxiliary")
GRID = "grid"
"""A split of evenly spaced inputs, for plots."""
ImageShape = tuple[int, int, int]
"""Channels, height and width."""


@dataclass(frozen=True)
class Facts:
    task: str
    classes: int = 0
    ood: tuple[str, ...] = ()
    bounds: tuple[float, float] | None = None
    image_shape: ImageShape | None = None
    """If a row of inputs can be reshaped to an image."""
    class_numbers: tuple[int, ...] = ()
    """What a built-in set calls the classes, if some were held out."""

    @property
    def labels(self) -> list[int]:
        """What a built-in set calls each class."""
        return list(self.class_numbers or range(self.classes))


@dataclass(frozen=True)
class Dataset:
    facts: Facts
    arrays: Mapping[str, np.ndarray]
    """`x/<split>` inputs, `y/<split>` targets where known, and `plot/<name>` aids for figures.

    A user's own data add their `preprocessing` and `rows/<split>`.
    """

    @property
    def splits(self) -> list[str]:
        return [key.removeprefix("x/") for key in self.arrays if key.startswith("x/")]

    def x(self, split: str, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Inputs in single precision. Bytes are pixels, and come back divided by 255."""
        x = self.arrays[f"x/{split}"][rows]
        return x / np.float32(255) if x.dtype == np.uint8 else x.astype(np.float32, copy=False)

    def y(self, split: str) -> np.ndarray:
        dtype = np.int64 if self.facts.task == "classification" else np.float32
        return self.arrays[f"y/{split}"].astype(dtype)

    def has_targets(self, split: str) -> bool:
        return f"y/{split}" in self.arrays

    def save(self, path: Path) -> None:
        facts = np.array(json.dumps({"format": FORMAT} | asdict(self.facts)))
        save_arrays(path, {**self.arrays, "facts": facts})

    @classmethod
    def load(cls, path: Path) -> Self:
        """Arrays are read when they are asked for."""
        arrays = np.load(path)
        stored = json.loads(arrays["facts"].item())
        bounds, shape = (stored.get(k) and tuple(stored[k]) for k in ("bounds", "image_shape"))
        ood, numbers = tuple(stored["ood"]), tuple(stored.get("class_numbers", ()))
        return cls(Facts(stored["task"], stored["classes"], ood, bounds, shape, numbers), arrays)


def save_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


PREDICTIONS_FORMAT = 1
FINAL = "final"
"""The step under which the trained model stands; other steps are snapshots."""
OOD_SCORE = "ood_score"
"""The summary that holds a method's own."""

Predictions = dict[str, dict[str, dict[str, np.ndarray]]]


def save_predictions(path: Path, predictions: Predictions) -> None:
    arrays = {
        f"{step}/{split}/{name}": values
        for step, splits in predictions.items()
        for split, summaries in splits.items()
        for name, values in summaries.items()
    }
    save_arrays(path, arrays | {"format": np.array(PREDICTIONS_FORMAT)})


def load_predictions(path: Path) -> Predictions:
    predictions: Predictions = defaultdict(lambda: defaultdict(dict))
    with np.load(path) as arrays:
        for key in arrays:
            if key != "format":
                step, split, name = key.split("/")
                predictions[step][split][name] = arrays[key]
    return {step: dict(splits) for step, splits in predictions.items()}
