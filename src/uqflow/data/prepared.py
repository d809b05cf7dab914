"""A user's table once it has been understood, kept as files that jobs on any machine can read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from uqflow.core.files import atomic, read_json, sha256, write_json
from uqflow.core.seeds import derive_seed
from uqflow.data.columns.preprocessing import Preprocessing
from uqflow.data.columns.schema import Schema
from uqflow.data.dataset import Dataset, Facts, save_arrays
from uqflow.data.shifts import possible_shifts, shifted
from uqflow.data.splits import Labels

FEATURES, OOD, ROWS, SCHEMA = "features.parquet", "ood.parquet", "rows.npz", "schema.json"
GIVEN_OOD = "ood"


@dataclass(frozen=True)
class Prepared:
    schema: Schema
    features: pd.DataFrame
    labels: Labels
    ood: pd.DataFrame | None = None

    @property
    def ood_names(self) -> tuple[str, ...]:
        return possible_shifts(self._timeless) if self.ood is None else (GIVEN_OOD,)

    @property
    def _timeless(self) -> pd.DataFrame:
        """A shift leaves a row's time alone."""
        return self.features.drop(columns=self.schema.time or [])

    def save(self, folder: Path) -> dict[str, str]:
        """Returns each file's sum."""
        frames = {FEATURES: self.features} | ({} if self.ood is None else {OOD: self.ood})
        (folder / OOD).unlink(missing_ok=True)
        for name, frame in frames.items():
            with atomic(folder / name) as scratch:
                frame.to_parquet(scratch, index=False)
        save_arrays(folder / ROWS, {k: v for k, v in vars(self.labels).items() if v is not None})
        write_json(folder / SCHEMA, self.schema.model_dump(mode="json"))
        return {name: sha256(folder / name) for name in (*frames, ROWS, SCHEMA)}

    @classmethod
    def load(cls, folder: Path) -> Self:
        with np.load(folder / ROWS) as file:
            labels = Labels(**file)
        ood = pd.read_parquet(folder / OOD) if (folder / OOD).exists() else None
        schema = Schema(**read_json(folder / SCHEMA))
        return cls(schema, pd.read_parquet(folder / FEATURES), labels, ood)

    def split(self, split_seed: int, folds: int, seed: int) -> Dataset:
        """The test rows are the same for every seed. Each seed deals the rest into other folds."""
        is_test = self.labels.test_rows(split_seed)
        train = np.flatnonzero(~is_test)
        labels = self.labels.take(train)
        preprocessing = Preprocessing.fit(self.schema, self.features.iloc[train], labels.targets)
        arrays = {
            "preprocessing": np.array(preprocessing.model_dump_json()),
            "rows/train": train,
            "rows/test": np.flatnonzero(is_test),
            "folds": labels.folds(folds, derive_seed("folds", split_seed, seed)),
        }
        return Dataset(
            Facts(str(self.schema.task), len(self.schema.classes), self.ood_names), arrays
        )

    def ood_frames(self, dataset: Dataset) -> dict[str, pd.DataFrame]:
        if self.ood is not None:
            return {GIVEN_OOD: self.ood}
        train, test = (dataset.arrays[f"rows/{split}"] for split in ("train", "test"))
        rng, others, frames = np.random.default_rng(0), self._timeless, {}
        for name in self.ood_names:
            frames[name] = self.features.iloc[test].copy()
            frames[name][others.columns] = shifted(name, others.iloc[test], others.iloc[train], rng)
        return frames
