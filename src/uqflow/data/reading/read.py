"""Choose the reader for a path. Content decides, since extensions are often wrong."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError, refusing
from uqflow.core.spelling import setting
from uqflow.data.reading import limits
from uqflow.data.reading.binary_files import read_npz, read_parquet, read_workbook
from uqflow.data.reading.formats import PACKED, format_of, kind_of_zip, unpacked
from uqflow.data.reading.given_splits import split_tables
from uqflow.data.reading.images import ImageSize, read_images
from uqflow.data.reading.record_files import read_json, read_sas, read_sas_transport, read_stata
from uqflow.data.reading.table import Precedent, RawTable, ReadOptions
from uqflow.data.reading.text_files import read_text

_TYPED = {
    "Parquet": read_parquet,
    "NPZ": read_npz,
    "Stata": read_stata,
    "SAS": read_sas,
    "SAS transport": read_sas_transport,
    "JSON": read_json,
}
_LAYERS = 3  # as in table.tar.gz: gzip, tar and the table


def read_table(
    path: Path,
    reading: ReadOptions | None = None,
    precedent: Precedent | None = None,
    image_size: ImageSize | None = None,
) -> RawTable:
    """Read a table, a folder of tables that gives a split, or a folder of images."""
    reading = reading or ReadOptions()
    if files := split_tables(path):
        return _joined(files, reading, precedent)
    try:
        table = (
            read_images(path, image_size) if path.is_dir() else _read_file(path, reading, precedent)
        )
        limits.check_shape(len(table), 1 if table.source == "images" else len(table.names))
    except OSError as error:
        raise UqflowError(
            f"Cannot read {path}: {error.strerror or error}. Check the path and its permissions."
        ) from error
    except UqflowError as error:
        raise UqflowError(f"Cannot read {path}. {error}") from error

    given, is_sheet = reading.model_dump(exclude_defaults=True), table.frame.index.name == "row"
    applies = {"missing", "ignore", "categorical", "text"} if table.source != "images" else set()
    if table.source == "cells":
        applies |= {"header_rows", "sheet" if is_sheet else "encoding"}
    if idle := sorted(given.keys() - applies):
        raise UqflowError(
            f"{setting(idle[0])} has no effect on the format of {path}. Leave it out."
        )
    table.reading = Precedent(**given | table.reading.model_dump(exclude_defaults=True))
    return table


def _joined(files: dict[str, Path], reading: ReadOptions, precedent: Precedent | None) -> RawTable:
    first = read_table(files["train"], reading, precedent)
    tables = {
        part: first if part == "train" else read_table(file, reading, first.reading)
        for part, file in files.items()
    }
    for part, table in tables.items():
        both = f"{files['train']} and {files[part].name}"
        if others := sorted({*table.names} ^ {*first.names}):
            raise UqflowError(
                f"Only one of {both} has the column {others[0]!r}. Give both the same."
            )
        if table.source != first.source or {table.decimal, first.decimal} >= {".", ","}:
            raise UqflowError(f"{both} write their numbers differently. Save both alike.")
    frames = [
        table.frame.rename(index=lambda line, part=part: f"{line} of {files[part].name}")
        for part, table in tables.items()
    ]
    joined = replace(
        first,
        frame=pd.concat(frames),
        notes=[
            *first.notes,
            f"The files give the split: {files['test'].name} holds the test rows.",
        ],
        warnings=[
            f"{files[p].name}: {text}" for p, table in tables.items() for text in table.warnings
        ],
        parts=np.repeat(list(tables), list(map(len, frames))),
    )
    limits.check_shape(len(joined), len(joined.names))
    return joined


def _read_file(path: Path, reading: ReadOptions, precedent: Precedent | None) -> RawTable:
    if path.exists() and not path.is_file():
        raise UqflowError("It is a pipe or a device. Save the table to a file first.")
    limits.check_bytes(path.stat().st_size, "The file")
    content, name = path.read_bytes(), path.name
    for _ in range(_LAYERS):
        if (kind := format_of(content, name)) == "text":
            return read_text(content, reading, precedent)
        # Each library has its own zoo of errors for a damaged file.
        with refusing((Exception,), f"The {kind} file is damaged or cut short", "Export it again."):
            kind = kind_of_zip(content) if kind == "zip" else kind
            if kind == "xlsx":
                return read_workbook(content, reading, precedent)
            if kind not in PACKED:
                table = _TYPED[kind](content)
                table.notes.insert(0, f"Read the file as {kind}.")
                return table
            content, name = unpacked(content, name, kind)
    raise UqflowError("It is an archive of archives. Unpack it first.")
