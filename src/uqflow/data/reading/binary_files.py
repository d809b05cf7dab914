"""Read xlsx, Parquet and NPZ files. None of them can run code: formulas and pickles stay unread."""

import math
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError
from uqflow.data.reading import limits
from uqflow.data.reading.cells import listed
from uqflow.data.reading.layout import build_grid, find_table
from uqflow.data.reading.table import Table


def read_zip(path: Path) -> Table:
    """Workbooks and NPZ files are both zip archives, told apart by what they hold."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    names = [member.filename for member in members]
    limits.check_bytes(sum(member.file_size for member in members), "Unpacked, the file")
    if "xl/workbook.xml" in names:
        return _read_workbook(path)
    if names and all(name.endswith(".npy") for name in names):
        return _read_npz(path)
    raise UqflowError(
        "The file is a zip archive but neither xlsx nor NPZ. Unpack it, or save it as xlsx or CSV."
    )


def _read_workbook(path: Path) -> Table:
    import openpyxl

    # An open file, because openpyxl judges a path by its extension.
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about styles, which are not read
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        for sheet in sheets:
            grid = build_grid(_sheet_rows(sheet), "row")
            # A cover sheet has a few lines of text and no table.
            if grid.cells.shape[1] > 1 or sheet is sheets[-1]:
                break
        else:
            raise UqflowError("The workbook has no visible sheet. Unhide the one with the table.")
    # A sheet has no separators to miscount, so every row has the full length.
    table = find_table(replace(grid, lengths=np.full(len(grid.cells), grid.cells.shape[1])))
    table.notes.insert(0, f"Read the sheet {sheet.title!r}.")
    if others := [other.title for other in sheets if other is not sheet]:
        table.warnings.append(
            f"Only the sheet {sheet.title!r} was read, not {listed(others)}. "
            "To use another, move it to the front."
        )
    return table


def _sheet_rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # some programs record a wrong size, which would cut the table short
    blank_run: list[int] = []
    for number, row in enumerate(sheet.iter_rows(values_only=True), start=1):
        cells = ["" if value is None else str(value) for value in row]
        while cells and not cells[-1]:
            cells.pop()
        # Formatting can reach a million rows past the data, and those must not count.
        if not cells:
            blank_run.append(number)
            continue
        yield from ((blank, []) for blank in blank_run)
        blank_run = []
        yield number, cells


def read_parquet(path: Path) -> Table:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        # pandas stores an unnamed index under such a name.
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        limits.check_shape(file.metadata.num_rows, len(names))
        frame = file.read(names).to_pandas(ignore_metadata=True, date_as_object=False)
    return _from_arrays(frame, [])


def _read_npz(path: Path) -> Table:
    arrays: dict[str, np.ndarray] = {}
    with np.load(path, allow_pickle=False) as archive:
        for key in archive.files:
            try:
                arrays[key] = archive[key]
            except ValueError as error:
                raise UqflowError(
                    f"The array {key!r} is damaged or holds pickled objects, which are not safe "
                    "to load. Save it with a numeric or string dtype, as with array.astype(str)."
                ) from error

    # Beside X and y there may be other things, such as the names of the features.
    main = next((array for key, array in arrays.items() if key in ("X", "x")), None)
    rows = len(main) if main is not None and main.ndim else None
    skipped = [
        key for key, array in arrays.items() if not array.ndim or rows not in (None, len(array))
    ]
    if "y" in skipped or "Y" in skipped:
        skipped = []
    shapes = {key: array.shape for key, array in arrays.items() if key not in skipped}
    if len({shape[:1] for shape in shapes.values()} - {()}) != 1 or () in shapes.values():
        raise UqflowError(
            f"The arrays must have one row for each example, but their shapes are {shapes}. "
            "Save X and y, or one array for each column, with equal lengths."
        )
    widths = {key: math.prod(shape[1:]) for key, shape in shapes.items()}
    limits.check_shape(next(iter(shapes.values()))[0], sum(widths.values()))

    parts = []
    for key, width in widths.items():
        array = arrays[key]
        names = [key] if width == 1 else [f"{key}_{place}" for place in range(width)]
        flat = array if array.dtype.names else array.reshape(len(array), width)
        parts.append(pd.DataFrame(flat, columns=array.dtype.names or names))
    notes = [f"Skipped arrays that have no row for each example: {listed(skipped)}."]
    return _from_arrays(pd.concat(parts, axis=1), notes if skipped else [])


def _from_arrays(frame: pd.DataFrame, notes: list[str]) -> Table:
    if frame.empty:
        raise UqflowError("The file has no data rows. Export the table again.")
    return replace(Table.from_frame(frame), notes=notes, source="arrays")
