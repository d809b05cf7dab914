"""Read xlsx, Parquet and NPZ files. None of them can run code: formulas and pickles stay unread."""

import io
import math
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError, did_you_mean
from uqflow.core.spelling import setting
from uqflow.data.reading import limits
from uqflow.data.reading.cells import listed
from uqflow.data.reading.grid import ROWS_OF_GRACE, build_grid
from uqflow.data.reading.layout import find_table
from uqflow.data.reading.table import Precedent, RawTable, ReadOptions, match_name

_FIRST_SHEET = "xl/worksheets/sheet1.xml"


def read_workbook(content: bytes, reading: ReadOptions, precedent: Precedent | None) -> RawTable:
    import openpyxl

    file = io.BytesIO(content)
    with zipfile.ZipFile(file) as archive:
        # openpyxl takes half a minute to reach the limit. A row that ends in a value is filled.
        is_chosen = reading.sheet or (precedent and precedent.sheet)
        if _FIRST_SHEET in archive.namelist() and not is_chosen:
            rows = len(re.findall(rb"</(?:v|is)></c></row>", archive.read(_FIRST_SHEET)))
            limits.check_shape(rows - ROWS_OF_GRACE, 1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about styles, which are not read
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        if chosen := _chosen_sheet(book.worksheets, reading, precedent):
            sheets = [chosen]
        for sheet in sheets:
            grid = build_grid(_sheet_rows(sheet), "row")
            # A cover sheet has a few lines of text and no table.
            if grid.cells.shape[1] > 1 or sheet is sheets[-1]:
                break
        else:
            raise UqflowError(f"No sheet is visible. Choose one with {setting('sheet')}.")
    # A sheet has no separators to miscount, so every row has the full length.
    grid.lengths[:] = grid.cells.shape[1]
    try:
        table = find_table(grid, reading, precedent)
    except UqflowError as error:
        raise UqflowError(
            f"{error} This is the sheet {sheet.title!r}; {setting('sheet')} picks another."
        ) from None
    table.reading = table.reading.model_copy(update={"sheet": chosen and chosen.title})
    table.notes.insert(0, f"Read the sheet {sheet.title!r}.")
    if others := [other.title for other in sheets if other is not sheet]:
        table.warnings.append(
            f"Only the sheet {sheet.title!r} was read, not {listed(others)}. "
            f"Choose one with {setting('sheet')}."
        )
    return table


def _chosen_sheet(sheets: list[Any], reading: ReadOptions, precedent: Precedent | None) -> Any:
    titles = [sheet.title for sheet in sheets]
    by_key = {str(place): sheet for place, sheet in enumerate(sheets, start=1)}
    by_key |= dict(zip(titles, sheets, strict=True))
    if reading.sheet is None:
        return by_key[str(precedent.sheet)] if precedent and precedent.sheet in titles else None
    if key := match_name(reading.sheet, list(by_key)):
        return by_key[key]
    raise UqflowError(
        f"There is no sheet {reading.sheet!r}. {did_you_mean(reading.sheet, titles)}"
        f"Give {setting('sheet')} one of {listed(titles, most=30)}, or a number from 1."
    )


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


def read_parquet(content: bytes) -> RawTable:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content)) as file:
        # pandas stores an unnamed index under such a name.
        index = [each for each in file.schema_arrow if each.name.startswith("__index_level_")]
        names = [each.name for each in file.schema_arrow if each not in index]
        limits.check_shape(file.metadata.num_rows, len(names))
        frame = file.read(names).to_pandas(ignore_metadata=True, date_as_object=False)
    left_out = "The table's index has no name, so it is not read. To use it, save it as a column."
    counts_rows = all(pyarrow.types.is_integer(each.type) for each in index)
    return RawTable.from_arrays(frame, [] if counts_rows else [left_out])


def read_npz(content: bytes) -> RawTable:
    arrays: dict[str, np.ndarray] = {}
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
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
    left_out = f"Skipped arrays that have no row for each example: {listed(skipped)}."
    return RawTable.from_arrays(pd.concat(parts, axis=1), [left_out] if skipped else [])
