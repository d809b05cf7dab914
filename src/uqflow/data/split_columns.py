"""An experiment's splits as named columns, for the methods that read a table themselves."""

import io
from collections.abc import Mapping
from dataclasses import fields

import numpy as np
import pandas as pd

from uqflow.data.columns.preprocessing import Preprocessing
from uqflow.data.columns.schema import Column, Schema
from uqflow.data.dataset import Dataset
from uqflow.data.reading.images import LABEL, pixel_names
from uqflow.data.reading.table import name_by_position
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


def plain_schema(dataset: Dataset) -> Schema:
    """The columns of a built-in set."""
    facts = dataset.facts
    if facts.image_shape:
        names = pixel_names(facts.image_shape, by_channel=True)
        target = [Column(name=LABEL, kind="categorical", role="target")]
    else:
        names, target = list(map(name_by_position, range(dataset.x("test").shape[1]))), []
    return Schema(
        target=LABEL if target else None,
        task=facts.task,
        classes=list(map(str, facts.labels)),
        columns=[Column(name=name, kind="numeric") for name in names] + target,
        has_header=bool(target),
        images=bool(target),
        image_shape=facts.image_shape,
    )


def stored_preprocessing(dataset: Dataset) -> Preprocessing | None:
    """A built-in set has none: its inputs reach a network as they are."""
    stored = dataset.arrays.get("preprocessing")
    return None if stored is None else Preprocessing.model_validate_json(stored.item())


def split_columns(dataset: Dataset, split: str) -> pd.DataFrame:
    if (stored := dataset.arrays.get(f"columns/{split}")) is not None:
        return pd.read_parquet(io.BytesIO(stored.tobytes()))
    x, preprocessing = dataset.x(split), stored_preprocessing(dataset)
    if preprocessing and (centre := preprocessing.encoder.centre):
        x = x * preprocessing.encoder.spread + centre
    schema = preprocessing.table if preprocessing else plain_schema(dataset)
    return pd.DataFrame(x, columns=[column.name for column in schema.features])


def split_labels(dataset: Dataset, split: str) -> Labels:
    """The targets are in their own units, where `Dataset.y` has the offset taken off."""
    stored = {
        each.name: dataset.arrays.get(f"labels/{split}/{each.name}") for each in fields(Labels)
    }
    if (targets := stored.pop("targets")) is None:
        targets = dataset.y(split).astype(int if dataset.facts.classes else float)
    return Labels(targets, **stored)
