"""Choose the reader for a path. Content decides, since extensions are often wrong."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError, refusing
from uqflow.core.spelling import setting
from uqflow.data.reading import limits
from uqflow.data.reading.binary_files import read_parquet, read_zip
from uqflow.data.reading.given_splits import split_tables
from uqflow.data.reading.images import ImageSize, read_images
from uqflow.data.reading.table import Precedent, RawTable, ReadOptions
from uqflow.data.reading.text_files import read_text

_UNSUPPORTED_STARTS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as plain xlsx or CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"\x93NUMPY": "a single NumPy array. Save it with numpy.savez(path, X=X, y=y)",
    b"%PDF": "a PDF. Save the table as CSV",
    b"\x89PNG": "one image. Give the folder that holds it",
    b"\xff\xd8\xff": "one image. Give the folder that holds it",
}
# These are text, and splitting them at commas would give nonsense rather than an error.
_UNSUPPORTED_SUFFIXES = {".json", ".jsonl", ".xml", ".html", ".htm", ".arff", ".yaml", ".yml"}


def read_table(
    path: Path,
    reading: ReadOptions | None = None,
    precedent: Precedent | None = None,
    image_size: ImageSize | None = None,
) -> RawTable:
    """Read a text table, an xlsx, Parquet or NPZ file, a folder of those, or one of images."""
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
    applies = {"missing", "ignore", "categorical"} if table.source != "images" else set()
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
    with path.open("rb") as file:
        start = file.read(8)
    for signature, what in _UNSUPPORTED_STARTS.items():
        if start.startswith(signature):
            raise UqflowError(f"The file is {what}.")
    if path.suffix.lower() in _UNSUPPORTED_SUFFIXES:
        raise UqflowError(f"Files ending in {path.suffix} are not read. Save the table as CSV.")
    # A text file may start with a column named PAR1, but then no binary field follows.
    is_parquet = start[:4] == b"PAR1" and start[4:5] not in b",;\t |\r\n"
    if not is_parquet and start[:4] != b"PK\x03\x04":
        return read_text(path, reading, precedent)
    # Each library has its own zoo of errors for a damaged file.
    with refusing((Exception,), "The file is damaged or cut short", "Export it again."):
        return read_parquet(path) if is_parquet else read_zip(path, reading, precedent)
