"""An experiment's splits as named columns, for the methods that read a table themselves."""

import io
from collections.abc import Mapping
from dataclasses import fields

import numpy as np
import pandas as pd

from uqflow.data.columns.preprocessing import Preprocessing
from uqflow.data.dataset import Dataset
from uqflow.data.plain_columns import plain_schema
from uqflow.data.splits import Labels


def column_arrays(frames: Mapping[str, pd.DataFrame]) -> dict[str, np.ndarray]:
    """What a dataset keeps of a user's table, whose inputs alone could not give it back."""
    return {
        f"columns/{split}": np.frombuffer(frame.to_parquet(index=False), np.uint8)
        for split, frame in frames.items()
    }


def label_arrays(labels: Labels, rows: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {
        f"labels/{split}/{name}": values
        for split, each in rows.items()
        for name, values in vars(labels.take(each)).items()
        if values is not None
    }


def stored_preprocessing(dataset: Dataset) -> Preprocessing | None:
    """A built-in set has none: its inputs reach a network as they are."""
    stored = dataset.arrays.get("preprocessing")
    return None if stored is None else Preprocessing.model_validate_json(stored.item())


def columns_of(dataset: Dataset, split: str) -> pd.DataFrame:
    if (stored := dataset.arrays.get(f"columns/{split}")) is not None:
        return pd.read_parquet(io.BytesIO(stored.tobytes()))
    x, preprocessing = dataset.x(split), stored_preprocessing(dataset)
    if preprocessing and (centre := preprocessing.encoder.centre):
        x = x * preprocessing.encoder.spread + centre
    schema = preprocessing.table if preprocessing else plain_schema(dataset)
    return pd.DataFrame(x, columns=[column.name for column in schema.features])


def labels_of(dataset: Dataset, split: str) -> Labels:
    """The targets are in their own units, where `Dataset.y` has the offset taken off."""
    stored = {
        each.name: dataset.arrays.get(f"labels/{split}/{each.name}") for each in fields(Labels)
    }
    if (targets := stored.pop("targets")) is None:
        targets = dataset.y(split).astype(int if dataset.facts.classes else float)
    return Labels(targets, **stored)
