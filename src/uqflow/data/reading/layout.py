"""Find the table in a grid: its header and data, without titles, units, totals or footnotes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError, counted
from uqflow.core.spelling import setting
from uqflow.data.reading.cells import lacks_number, listed, matches
from uqflow.data.reading.footer import find_end, is_ruled, is_underlined
from uqflow.data.reading.grid import Grid
from uqflow.data.reading.header import (
    SAMPLE_ROWS,
    VALUE,
    Top,
    column_names,
    doubts_about_header,
    find_header,
)
from uqflow.data.reading.stacked import one_table
from uqflow.data.reading.table import Precedent, RawTable, ReadOptions, unique_names

# Fewer short rows are more likely broken than left short on purpose.
_FEWEST_SHORT = 3


def find_table(grid: Grid, reading: ReadOptions, precedent: Precedent | None) -> RawTable:
    if not len(grid.used):
        raise UqflowError("The file is empty. Export the table again.")
    gaps = reading.missing + (precedent.missing if precedent else ())
    grid, above, warnings = one_table(grid, gaps, reading.header_rows)
    if reading.header_rows:
        reading = reading.model_copy(update={"header_rows": reading.header_rows - above})
    cells, filled, used = grid.cells, grid.filled, grid.used

    sample = used[:SAMPLE_ROWS]
    top = Top.of(cells.iloc[sample], grid.lengths[sample], np.diff(sample, prepend=0) > 1, gaps)
    header, start = find_header(top, reading.header_rows, precedent)
    stop = find_end(grid, start, top.holds_values)
    if start >= stop:
        raise UqflowError(
            "The file has a header but no data rows. If its last row is data, pass "
            f"{setting('header_rows')}."
        )
    names, highest = np.full(cells.shape[1], "", dtype=object), start
    if header is not None:
        names, highest, other_names = column_names(top, header, start)
    below = used[start if header is None else header + 1 : start]
    hint = f" If the data starts elsewhere, pass {setting('header_rows')}."
    notes: list[str] = []
    # A title or a note has a number or two at most. Rows with more may be data, and ask for a look.
    is_like_data = (top.is_value[:highest].sum(axis=1) > 1).sum() >= _FEWEST_SHORT
    (warnings if is_like_data else notes).extend(
        _skipped(grid, used[:highest], "above the table", hint)
    )
    # In a file for prediction, a row that is wrongly skipped would shift every answer after it.
    is_new = precedent and not precedent.header_end and reading.header_rows is None
    (warnings if is_new else notes).extend(_skipped(grid, below, "under the names", hint))
    is_like_data = (matches(grid.flat(used[stop:]), VALUE).reshape(-1, len(names)).any(1)).sum() > 2
    (warnings if precedent or is_like_data else notes).extend(
        _skipped(grid, used[stop:], "below the table", "")
    )

    # A blank line is no row, but bare separators are a row of gaps and keep their place, so
    # that predictions line up. With one column the two look the same.
    rows = np.arange(used[start], used[stop - 1] + 1)
    if cells.shape[1] > 1:
        rows = np.arange(used[start - 1] + 1 if header is not None else rows[0], rows[-1] + 1)
        rows = rows[filled[rows].any(axis=1) | (grid.lengths[rows] > 1)]
        rows = rows[~(is_ruled(grid, rows) & (grid.lengths[rows] == 1))]
        if not precedent and not (is_line := is_underlined(grid, rows)).all():
            rows = rows[~is_line]  # in a file for prediction, dashes may be a row of gaps
        rows = _without_repeated_titles(grid, rows, used[:highest], notes)
        warnings += _doubts_about_headings(grid, rows, top.holds_values)
    if header is not None and _has_row_names(grid, rows, used[header]):
        names = np.roll(names, 1)
        notes.append("The header is one cell short, so the first column was read as row names.")
    else:
        if header is not None and (last := _optional_column(grid, rows, used[header])):
            grid = _with_optional_column(grid, np.r_[used[header], rows], last)
            cells, filled, names[last + 1 :] = grid.cells, grid.filled, ""
            warnings.append(
                f"Only {counted(filled[rows, last].sum(), 'line')} of {len(rows):,} reach the last "
                f"column, {unique_names(names)[last]!r}. It was read as missing in the others."
            )
        _check_lengths(grid, rows, rows[0] if header is None else used[header])

    # Without names an empty column must stay, or those after it would shift.
    keep = filled[rows].any(axis=0) | (names != "")
    width = np.flatnonzero(keep)[-1] + 1
    if header is None:
        keep[:width] = True
        notes.append("No header was found, so columns are named by position, from column_0.")
    frame = cells.iloc[rows, keep]
    table = RawTable(
        frame.set_axis(unique_names(names[keep]), axis=1),
        notes,
        warnings,
        source="cells",
        has_header=header is not None,
        empty_tail=max(int(grid.lengths[rows].max() - width), 0),
    )
    if header is None:
        return table
    is_given = reading.header_rows is not None
    # After a blank line it may head a table of its own.
    told = notes if filled[rows[0] : rows[-1]].any(axis=1).all() else warnings
    table.frame = _without_repeated_header(table.frame, top.text[highest:start, keep], told)
    table.header_is_guess = not is_given and (top.has_values(header) or not top.holds_values.any())
    table.unnamed = table.names[: int(np.argmax(names[keep] != ""))]
    for line in [*top.text[highest:start, keep], *(each[keep] for each in other_names)]:
        table.aliases = dict(zip(unique_names(line), table.names, strict=True)) | table.aliases
    if len(below) or highest < header or is_given:
        table.reading = Precedent(header_end=top.cells(start - 1))
    where = "" if is_given else grid.place(used[header])
    warnings += doubts_about_header(top, header, pd.Series(names[names != ""]), where)
    return table


def _skipped(grid: Grid, rows: np.ndarray, where: str, hint: str) -> list[str]:
    shown = listed([grid.words(row) for row in rows[:3]] + [""] * (len(rows) - 3), most=3)
    count = counted(len(rows), str(grid.cells.index.name))
    return [f"Skipped {count} {where}: {shown}.{hint}"] if len(rows) else []


def _has_row_names(grid: Grid, rows: np.ndarray, header: int) -> bool:
    """R's write.table starts each row with a label of its own, for which the header has no cell."""
    width = grid.cells.shape[1]
    if grid.lengths[header] != width - 1 or (grid.lengths[rows] != width).any():
        return False
    cells = grid.cells.iloc[rows]
    # One unquoted comma in each row looks the same. Where that may be, only 1, 2, 3 is trusted.
    counts_rows = len(rows) > 1 and cells[0].tolist() == [str(row + 1) for row in range(len(rows))]
    is_trusted = not grid.bare_commas or counts_rows
    return bool(is_trusted and cells[0].is_unique and (cells[width - 1] != "").any())


def _without_repeated_titles(
    grid: Grid, rows: np.ndarray, titles: np.ndarray, notes: list[str]
) -> np.ndarray:
    """A table that was printed on pages has its title on each."""
    known = [grid.words(row) for row in titles[:SAMPLE_ROWS] if grid.filled[row].sum() == 1]
    is_title = grid.cells.iloc[rows, 0].isin(known).to_numpy() & (grid.filled[rows].sum(1) == 1)
    notes += _skipped(grid, rows[is_title], "with the title again", "")
    return rows[~is_title]


def _doubts_about_headings(grid: Grid, rows: np.ndarray, holds_values: np.ndarray) -> list[str]:
    """A lone cell after a blank line may head rows in another unit, or of another year."""
    counts = grid.filled.sum(axis=1)
    lone = rows[1:-1][(counts[rows[1:-1]] == 1) & (counts[rows[1:-1] - 1] == 0)]
    lone = lone[grid.filled[lone, 0] & matches(grid.cells.iloc[lone, 0], r".*\pL{3}.*")]
    # Where rows often have one cell, or a blank line above, it means nothing.
    is_rare = np.sum(counts[rows[0] : rows[-1]] <= 1) <= 2 * len(lone) + len(rows) / 10
    if not (len(lone) and is_rare and holds_values[1:].any()):
        return []
    return [
        f"{grid.place(lone[0]).capitalize()} holds only {grid.words(lone[0])[:60]!r}, as a heading "
        "would. It was read as a row, and those below it as part of the same table. If they are "
        "not, save each table by itself."
    ]


def _optional_column(grid: Grid, rows: np.ndarray, header: int) -> int | None:
    """The place of a last column that many lines stop short of, if no cell can have shifted."""
    rows = rows[grid.filled[rows].any(axis=1)]
    lengths, named = grid.lengths[rows], int(grid.lengths[header])
    last = int(lengths.min())
    if last < 2 or (lengths == last).sum() < _FEWEST_SHORT or not (lengths > last).any():
        return None
    if not grid.is_spaced:  # a gap further left would have kept its separator
        return last if named == last + 1 == lengths.max() else None
    # Between spaces a gap leaves no trace, so words must start just where numbers end.
    before, after = grid.cells.iloc[rows, last - 1], grid.cells.iloc[rows[lengths > last], last]
    ends_in_values = (matches(before, VALUE) | lacks_number(before)).all()
    if ends_in_values and not (matches(after, VALUE) | lacks_number(after)).any():
        return last if named in (last, last + 1) else None
    if grid.line_ends is None or not named == last + 1 == lengths.max():
        return None
    # Or the columns line up, and the short lines end before the last one starts.
    ends = grid.line_ends[before.index]
    starts = ends[after.index] - after.str.len()
    return last if ends[lengths == last].max() < starts.min() else None


def _with_optional_column(grid: Grid, rows: np.ndarray, last: int) -> Grid:
    cells, lengths = grid.cells.copy(), grid.lengths.copy()
    for place in range(last + 1, cells.shape[1]):
        cells[last], cells[place] = (cells[last] + " " + cells[place]).str.strip(), ""
    lengths[rows] = last + 1
    return replace(grid, cells=cells.astype(grid.cells.dtypes), lengths=lengths)


def _check_lengths(grid: Grid, rows: np.ndarray, model: int) -> None:
    """Refuse a row whose cells cannot be trusted to lie under the right names."""
    filled = grid.filled
    expected = grid.lengths[model]
    needed = np.flatnonzero(filled[model])[-1] + 1 if filled[model].any() else expected
    too_short = (grid.lengths[rows] < needed) & filled[rows].any(axis=1)
    wrong = too_short | filled[rows, expected:].any(axis=1)
    if wrong.any():
        row, index = rows[np.argmax(wrong)], grid.cells.index
        raise UqflowError(
            f"Line {index[row]} has {counted(grid.lengths[row], 'cell')}, but line {index[model]} "
            f"has {expected}. Give every line the same number: write NA for a missing value, and "
            "put quotes around any value that holds the separator. If the data starts further "
            f"down, pass {setting('header_rows')}. Save a second table in a file of its own."
        )


def _without_repeated_header(
    frame: pd.DataFrame, header: np.ndarray, notes: list[str]
) -> pd.DataFrame:
    """Files that were joined end to end repeat their header."""
    repeats = np.zeros(len(frame), dtype=bool)
    for place, line in enumerate(header):
        # A lower line of the header can look like data, so it must follow the line above it.
        alike = np.flatnonzero(np.roll(repeats, 1) if place else frame.iloc[:, 0] == line[0])
        if len(alike):
            repeats[alike] |= (frame.iloc[alike] == line).all(axis=1).to_numpy(dtype=bool)
    if not repeats.any() or repeats.all() or frame.shape[1] == 1:  # then they are more likely data
        return frame
    count = counted(int(repeats.sum()), "repeat")
    notes.append(f"Skipped {count} of the header, and joined the rows above and below.")
    return frame[~repeats]
