"""A user's table on its way to a fit: for a comparison, a study and an estimator alike."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError
from uqflow.core.files import atomic, sha256, write_text
from uqflow.core.spelling import setting
from uqflow.data.backbones.extractor import Extractor
from uqflow.data.backbones.folders import through_backbone
from uqflow.data.columns.describe import unused_warnings
from uqflow.data.columns.matching import parse_features, read_like
from uqflow.data.columns.preprocessing import Preprocessing
from uqflow.data.columns.schema import Schema
from uqflow.data.columns.understand import Understood, understand
from uqflow.data.columns.wild_cells import wild_warnings
from uqflow.data.dataset import Facts, save_arrays
from uqflow.data.reading.images import ImageSize
from uqflow.data.reading.read import read_table
from uqflow.data.reading.table import RawTable, ReadOptions
from uqflow.data.shifts import possible_shifts, shifted
from uqflow.data.splits import Labels

Source: TypeAlias = pd.DataFrame | Path
FEATURES, OOD, ROWS, PREPROCESSING = "features.parquet", "ood.parquet", "rows.npz", "scaling.json"
GIVEN_OOD = "ood"


def read_labelled(
    source: Source,
    asked: Any,
    reading: ReadOptions,
    extractor: Extractor | None = None,
    image_size: ImageSize | None = None,
    for_pipelines: Callable[[str], bool] = lambda name: False,
    scaled: bool = True,
) -> tuple[RawTable, Understood]:
    """`asked` has the `target`, `task`, `group` and `time`."""
    if isinstance(source, pd.DataFrame):
        table = RawTable.from_frame(source, reading)
    else:
        table = read_table(source, reading, image_size=image_size)
    roles = asked.target, asked.task, asked.group, asked.time
    found = understand(table, *roles, for_pipelines=for_pipelines, scaled=scaled)
    if found.schema.target is None:
        raise UqflowError(
            f"Name the column to predict with {setting('target')}. `uqflow inspect` lists them."
        )
    found.warnings.extend(unused_warnings(found.schema))
    return table, through_backbone(found, table, extractor) if extractor else found


def read_other(
    source: Source, schema: Schema, extractor: Extractor | None
) -> tuple[RawTable, pd.DataFrame]:
    """Further rows of the same columns, such as unusual ones."""
    is_frame = isinstance(source, pd.DataFrame)
    table = RawTable.from_frame(source) if is_frame else read_like(source, schema)
    return table, parse_features(table, schema, extractor)


def labels_of(found: Understood, parts: np.ndarray | None = None) -> Labels:
    """`parts` are those of a split that the user gave."""
    is_test = None if parts is None else parts == "test"
    return Labels(found.targets, found.groups, found.times, is_test, found.copies)


@dataclass(frozen=True)
class Prepared:
    """All rows, with the numbers of those that train and test, and what the former decide."""

    preprocessing: Preprocessing
    features: pd.DataFrame
    labels: Labels
    train: np.ndarray
    test: np.ndarray
    ood: pd.DataFrame | None = None
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        found: Understood,
        train: np.ndarray,
        test: np.ndarray,
        ood: pd.DataFrame | None = None,
        inspected: np.ndarray | None = None,
    ) -> Self:
        """Wild cells are sought in the rows that are `inspected`, by default those that train."""
        schema, features, y = found.schema, found.features, found.targets
        preprocessing = Preprocessing.fit(schema, features.iloc[train], y[train])
        wild = wild_warnings(features, y, schema, train if inspected is None else inspected)
        features, warnings = features.reset_index(drop=True), found.warnings + wild
        return cls(preprocessing, features, labels_of(found), train, test, ood, warnings)

    @property
    def schema(self) -> Schema:
        return self.preprocessing.table

    @property
    def facts(self) -> Facts:
        ood = possible_shifts(self._timeless) if self.ood is None else (GIVEN_OOD,)
        return Facts(str(self.schema.task), len(self.schema.classes), ood)

    @property
    def _timeless(self) -> pd.DataFrame:
        """A shift leaves a row's time alone."""
        return self.features.drop(columns=self.schema.time or [])

    def ood_frames(self) -> dict[str, pd.DataFrame]:
        if self.ood is not None:
            return {GIVEN_OOD: self.ood}
        train, test = (self._timeless.iloc[rows] for rows in (self.train, self.test))
        rng, frames = np.random.default_rng(0), {}
        for name in self.facts.ood:
            frames[name] = self.features.iloc[self.test].copy()
            frames[name][test.columns] = shifted(name, test, train, rng)
        return frames

    def save(self, folder: Path) -> dict[str, str]:
        """As files that jobs on any machine can read. Returns each one's sum."""
        frames = {FEATURES: self.features} | ({} if self.ood is None else {OOD: self.ood})
        (folder / OOD).unlink(missing_ok=True)
        for name, frame in frames.items():
            with atomic(folder / name) as scratch:
                frame.to_parquet(scratch, index=False)
        labels = {name: values for name, values in vars(self.labels).items() if values is not None}
        save_arrays(folder / ROWS, labels | {"train": self.train, "test": self.test})
        write_text(folder / PREPROCESSING, self.preprocessing.model_dump_json())
        return {name: sha256(folder / name) for name in (*frames, ROWS, PREPROCESSING)}

    @classmethod
    def load(cls, folder: Path) -> Self:
        with np.load(folder / ROWS) as file:
            rows = dict(file)
        train, test, features = rows.pop("train"), rows.pop("test"), folder / FEATURES
        ood = pd.read_parquet(folder / OOD) if (folder / OOD).exists() else None
        preprocessing = Preprocessing.model_validate_json((folder / PREPROCESSING).read_bytes())
        return cls(preprocessing, pd.read_parquet(features), Labels(**rows), train, test, ood)
