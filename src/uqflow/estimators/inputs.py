"""From what scikit-learn's users pass as X to named, parsed columns."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from uqflow.core.errors import DataWarning, UqflowError, warn
from uqflow.data.columns.clocks import as_seconds
from uqflow.data.columns.matching import parse_features, read_like
from uqflow.data.columns.schema import Column, Schema
from uqflow.data.columns.understand import understand
from uqflow.data.reading.images import read_image_files
from uqflow.data.reading.table import Precedent, RawTable, find_columns, name_by_position


def as_pandas(x: Any) -> Any:
    """A frame of polars or Arrow keeps its names and its text. Anything else stays as it is."""
    return x.to_pandas() if hasattr(x, "to_pandas") and hasattr(x, "columns") else x


def target_in_seconds(y: Any) -> Any:
    """NumPy would count a timedelta in whatever unit its type has. Other targets stay as given."""
    if np.asarray(y).ndim != 1 or np.asarray(y).dtype.kind not in "mOU":
        return y
    remarks: list[str] = []
    seconds = as_seconds(values := pd.Series(np.asarray(y), name="y"), remarks)
    warn(DataWarning, remarks)
    return y if seconds is values else seconds


def training_columns(
    estimator: BaseEstimator, x: Any, for_pipelines: Callable[[str], bool], text: Any = None
) -> tuple[Schema, pd.DataFrame, list[str]]:
    """Every column of numbers is used. Others are read, with warnings, as `inspect` reads them."""
    texts = () if text is None else tuple(map(str, np.ravel(np.array(text, object))))
    if not _is_named(x := as_pandas(x)):
        if texts:
            raise UqflowError(
                "text names columns, so pass X as a DataFrame whose columns have names."
            )
        numbers = _checked_numbers(estimator, x, reset=True)
        names = [name_by_position(index) for index in range(numbers.shape[1])]
        columns = [Column(name=name, kind="numeric") for name in names]
        schema = Schema(target=None, task=None, classes=[], columns=columns, has_header=False)
        return schema, pd.DataFrame(numbers, columns=names), []

    validate_data(estimator, x, skip_check_array=True)
    table = _table_of(x)
    table.reading = Precedent(text=tuple(find_columns(table, texts, "text")))
    # A column that counts the rows may be an ID in a file, but a caller has chosen to pass it.
    by_name = {
        name: Column(name=name, kind="numeric")
        for name in table.frame.select_dtypes("number", exclude="timedelta")
        if name not in table.reading.text
    }
    remarks = []
    if len(by_name) < len(table.names):
        found = understand(table, None, min_rows=1, for_pipelines=for_pipelines)
        by_name = {column.name: column for column in found.schema.columns} | by_name
        unused = [
            f"Column {each.name!r} is not used, because {each.reason}. To use its values as "
            "categories, give it the dtype 'category'. To use its words, name it in `text`."
            for each in by_name.values()
            if each.kind == "ignored"
        ]
        remarks = [*found.warnings, *unused]
    schema = Schema(target=None, task=None, classes=[], columns=[by_name[n] for n in table.names])
    return schema, parse_features(table, schema), remarks


def matching_columns(estimator: BaseEstimator, x: Any, schema: Schema) -> pd.DataFrame:
    """By name where both sides have names, and else by position."""
    x = as_pandas(x)
    table = _image_files(x, schema) if schema.images else None
    if table is None and _is_named(x) and hasattr(estimator, "feature_names_in_"):
        table = _table_of(x)
    if table is not None:
        features = parse_features(table, schema)
        warn(DataWarning, table.warnings)
        return features
    names = [column.name for column in schema.given]
    if schema.images or all(column.kind == "numeric" for column in schema.features):
        return pd.DataFrame(_checked_numbers(estimator, x, reset=False), columns=names)
    raise UqflowError("This model reads text or dates. Pass a DataFrame with the training columns.")


def _image_files(x: Any, schema: Schema) -> RawTable | None:
    """If x is a folder, a file or a list of files."""
    if isinstance(x, str | PathLike):
        return read_like(Path(x), schema)
    if np.ndim(x) == 1 and isinstance(next(iter(x), None), str | PathLike):
        return read_image_files(list(map(Path, x)), schema.image_shape and schema.image_shape[1:])
    return None


def _is_named(x: Any) -> bool:
    return isinstance(x, pd.DataFrame) and all(isinstance(name, str) for name in x.columns)


def _table_of(x: pd.DataFrame) -> RawTable:
    if x.empty:
        raise UqflowError(f"X has shape {x.shape}, and needs a row and a column at least.")
    return RawTable.from_frame(x)


def _checked_numbers(estimator: BaseEstimator, x: Any, reset: bool) -> np.ndarray:
    return validate_data(estimator, x, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")
