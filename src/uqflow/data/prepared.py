"""A user's table once it has been understood, kept as files that jobs on any machine can read."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from uqflow.core.files import atomic, sha256, write_json
from uqflow.data.columns.preprocessing import Preprocessing
from uqflow.data.columns.schema import Schema
from uqflow.data.columns.understand import Understood
from uqflow.data.dataset import Dataset, Facts, save_arrays
from uqflow.data.settings import Tabular
from uqflow.data.shifts import shifted
from uqflow.data.splits import split_rows

FEATURES, OOD, ROWS, SCHEMA = "features.parquet", "ood.parquet", "rows.npz", "schema.json"
GIVEN_OOD = "ood"
ROWS_SCORED_IN_TRAINING = 2000
"""Early stopping and tuning read only this many of the first validation rows."""


def save_prepared(understood: Understood, ood: pd.DataFrame | None, folder: Path) -> dict[str, str]:
    """Returns each file's sum."""
    frames = {FEATURES: understood.features} | ({} if ood is None else {OOD: ood})
    for name, frame in frames.items():
        with atomic(folder / name) as scratch:
            frame.to_parquet(scratch, index=False)
    columns = {name: getattr(understood, name) for name in ("targets", "groups", "times")}
    save_arrays(folder / ROWS, {k: values for k, values in columns.items() if values is not None})
    write_json(folder / SCHEMA, understood.schema.model_dump(mode="json"))
    return {name: sha256(folder / name) for name in (*frames, ROWS, SCHEMA)}


def build_table(settings: Tabular, fold: int) -> Dataset:
    folder = Path(settings.folder)
    features = pd.read_parquet(folder / FEATURES)
    with np.load(folder / ROWS) as file:
        targets, groups, times = file["targets"], file.get("groups"), file.get("times")
    splits = split_rows(targets, groups, times, settings.split_seed, fold)
    if len(splits["validation"]) > ROWS_SCORED_IN_TRAINING:
        # In a sorted file the first rows may all be of one class.
        np.random.default_rng([settings.split_seed, fold]).shuffle(splits["validation"])
    train, test = features.iloc[splits["train"]], features.iloc[splits["test"]]
    schema = Schema(**json.loads((folder / SCHEMA).read_bytes()))
    preprocessing = Preprocessing.fit(schema, train, targets[splits["train"]])

    arrays = {"preprocessing": np.array(preprocessing.model_dump_json())}
    for split, rows in splits.items():
        arrays[f"x/{split}"] = preprocessing.encoder.transform(features.iloc[rows])
        arrays[f"y/{split}"] = preprocessing.targets(targets[rows])
        arrays[f"units/{split}"] = rows if groups is None else groups[rows]
    rng = np.random.default_rng(settings.split_seed)
    for name in settings.ood:
        ood = (
            pd.read_parquet(folder / OOD) if name == GIVEN_OOD else shifted(name, test, train, rng)
        )
        arrays[f"x/{name}"] = preprocessing.encoder.transform(ood)
    return Dataset(Facts(settings.task, settings.classes, settings.ood), arrays)
