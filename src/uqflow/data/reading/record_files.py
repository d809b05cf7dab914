"""Read the files that hold one record after another: Stata, SAS and JSON."""

import io
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any

import pandas as pd
from pandas.io.sas.sas_constants import sas_date_formats, sas_datetime_formats

from uqflow.core.errors import UqflowError, refusing
from uqflow.data.reading import limits
from uqflow.data.reading.table import RawTable

_SAS_UNITS = dict.fromkeys(sas_date_formats, "D") | dict.fromkeys(sas_datetime_formats, "s")


def read_stata(content: bytes) -> RawTable:
    def read(labelled: bool) -> pd.DataFrame:
        with pd.read_stata(io.BytesIO(content), iterator=True) as reader:
            width = len(reader.variable_labels())
            rows = min(limits.MAX_ROWS, limits.MAX_CELLS // width) + 1
            return reader.read(rows, convert_categoricals=labelled)

    remarks = []
    with warnings.catch_warnings(action="ignore"):
        try:
            frame = read(labelled=True)
        except ValueError:
            frame = read(labelled=False)
            remarks = ["Two values share a label, so Stata's codes were read, and not its labels."]
    for name, values in frame.select_dtypes("category").items():
        # A label on 99 alone, such as "refused", does not make categories of a column of ages.
        if values.cat.categories.inferred_type != "string":
            frame[name] = values.astype(object)
    return RawTable.from_arrays(frame, remarks)


def read_sas(content: bytes) -> RawTable:
    file = io.BytesIO(content)
    with pd.read_sas(file, format="sas7bdat", encoding="infer", iterator=True) as reader:
        limits.check_shape(reader.row_count, reader.column_count)
        limits.check_bytes(reader.row_count * reader.row_length, "Unpacked, the file")
        return RawTable.from_arrays(reader.read())


def read_sas_transport(content: bytes) -> RawTable:
    if content.count(b"HEADER RECORD*******MEMBER") > 1:
        raise UqflowError("The file holds several SAS data sets. Export one by itself.")
    with pd.read_sas(io.BytesIO(content), format="xport", iterator=True) as reader:
        limits.check_shape(reader.nobs, len(reader.columns))
        frame = reader.read() if reader.nobs else pd.DataFrame()
    for name, field in zip(frame, reader.fields, strict=False):
        if field["ntype"] == "numeric":
            # pandas reads this format's zero as 5.4e-79, and leaves its dates as numbers.
            frame[name] = frame[name].mask(frame[name].abs() < 1e-78, 0)
            if unit := _SAS_UNITS.get(field["nform"].decode().upper()):
                frame[name] = pd.to_datetime(frame[name], unit=unit, origin="1960-01-01")
    return RawTable.from_arrays(frame)


def read_json(content: bytes) -> RawTable:
    """One record on each line, or one list of records. Nested fields are named as in a.b."""
    fix = "Save it as UTF-8, with one whole record on each line, or as CSV."
    with refusing((ValueError,), "The JSON cannot be decoded", fix):
        text = content.decode(json.detect_encoding(content))
    if text.lstrip().startswith("["):
        with refusing((ValueError,), "The JSON is broken", fix):
            records = json.loads(text)
    else:
        lines = re.split(r"\r\n?|\n", text)
        limits.check_shape(sum(bool(line.strip()) for line in lines), 1)
        records = []
        for number, line in enumerate(lines, 1):
            try:
                records += [json.loads(line)] if line.strip() else []
            except ValueError:
                raise UqflowError(f"Line {number} is no whole JSON record. {fix}") from None
    if not all(isinstance(record, dict) for record in records) or _is_whole_table(records):
        raise UqflowError(f"The file is JSON, but no list of records. {fix}")
    records = [dict(_fields(record)) for record in records]
    limits.check_shape(len(records), len(set().union(*records)))
    return RawTable.from_arrays(pd.DataFrame(records))


def _is_whole_table(records: list[dict[str, Any]]) -> bool:
    """As when a table is saved column by column, or wrapped in an answer from a server."""
    values = records[0].values()
    is_nested = all(isinstance(value, dict | list) for value in values)
    has_rows = any(isinstance(v, list) and v and isinstance(v[0], dict | list) for v in values)
    return len(records) == 1 and (is_nested or has_rows)


def _fields(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{key}.")
        else:
            yield prefix + key, json.dumps(value) if isinstance(value, list) else value
