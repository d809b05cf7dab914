"""Split a text file into cells, whatever its separator."""

import codecs
import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError, refusing
from uqflow.core.spelling import setting
from uqflow.data.reading import limits
from uqflow.data.reading.cells import COLOUR_CODE, listed
from uqflow.data.reading.decoding import UNICODE, guess_encoding
from uqflow.data.reading.grid import build_grid
from uqflow.data.reading.header import SAMPLE_ROWS
from uqflow.data.reading.layout import find_table
from uqflow.data.reading.numbers import NUMBER, decimal_mark_of
from uqflow.data.reading.table import Precedent, RawTable, ReadOptions

# In order of preference, where two split a file equally well.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_SNIFFED_LINES = 200
_IS_NUMBER = re.compile(NUMBER, re.IGNORECASE)
_STILL_JOINED = re.compile(r"[\t;|,]|^[-+\d.e]+(\s+[-+\d.e]+)+$")
# Lines that are no part of the table: Excel's separator hint and Markdown's code fence.
_HINT = re.compile(r'"?sep=(.)"?[\r\n]*')
_FENCE = re.compile(r"```\w*\s*")
_FOREIGN = re.compile(r"[A-Za-z]{0,20}[^\x00-\x7f]\w{0,20}")


def read_text(content: bytes, reading: ReadOptions, precedent: Precedent | None) -> RawTable:
    known = precedent.encoding if precedent else None
    fix = f"Name its encoding with {setting('encoding')}, such as utf-8 or cp1252."
    with refusing((ValueError, LookupError), "It is cut short, or cannot be decoded", fix):
        encoding = reading.encoding or _encoding_like(content, precedent or Precedent())
        text = content.decode(encoding).removeprefix("\ufeff")
    head = list(islice(_lines(text), _SNIFFED_LINES))
    separator = _sniff_separator(head)
    bare_commas = separator == "," and not all(line[0] in '"\r\n' for line in head)
    _check_size(text, separator, reading, precedent)
    grid = build_grid(_numbered_rows(_lines(text), separator), "line", bare_commas)
    grid.is_spaced = separator == " "
    if grid.is_spaced and "  " in text and np.ptp(grid.lengths):
        grid.line_ends = pd.Series([0, *(len(line.rstrip()) for line in _lines(text))])

    table = find_table(grid, reading, precedent)
    table.separator, table.decimal = separator, decimal_mark_of(table.frame.iloc[:SAMPLE_ROWS])
    if table.decimal == ",":
        table.notes.insert(0, "The decimal mark is a comma.")
    if separator:
        table.notes.insert(0, f"Columns are separated by {_SEPARATORS[separator]}.")
    encoding = codecs.lookup(encoding).name
    if not encoding.startswith(("utf-", "ascii")):
        table.reading = table.reading.model_copy(update={"encoding": encoding})
        if not (reading.encoding or known):
            words = dict.fromkeys(each[0] for each in islice(_FOREIGN.finditer(text), 1000))
            table.warnings.append(
                f"The text is not UTF-8, and was guessed to be {encoding}. If {listed(words, 3)} "
                f"looks wrong, name another, such as {setting('encoding', 'cp1252')} for Western "
                "European languages."
            )
    return table


def _encoding_like(content: bytes, earlier: Precedent) -> str:
    """A file shares an earlier one's encoding, unless it is Unicode."""
    content = re.sub(COLOUR_CODE.encode(), b"", content)
    if (guess := guess_encoding(content, earlier.never_guessed)) is None:
        odd = re.search(rb"[\0-\x08\x0e-\x1f]", content)
        line = content.count(b"\n", 0, odd.start()) + 1 if odd else 0
        cause = f": line {line} has the control character 0x{odd[0].hex()}" if odd else ""
        raise UqflowError(
            f"The file is neither text nor in a format that uqflow knows{cause}. Save the table "
            f"as CSV or, if it is text, name its encoding, as in {setting('encoding', 'utf-8')}."
        )
    return guess if guess in UNICODE else earlier.encoding or guess


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))


def _check_size(
    text: str, separator: str | None, reading: ReadOptions, precedent: Precedent | None
) -> None:
    """Refuse a table past the limits by looking at its two ends, and only counting the rest."""
    lines, cells = max(text.count("\n"), text.count("\r")), text.count(separator or "\n")
    if lines < limits.MAX_ROWS and lines + cells < limits.MAX_CELLS:
        return
    rows = (row for row in _numbered_rows(_lines(text), separator) if any(row[1]))
    head = list(islice(rows, SAMPLE_ROWS))
    tail = deque(enumerate(islice(rows, limits.MAX_ROWS), start=1), maxlen=SAMPLE_ROWS)
    ends = find_table(build_grid(head + [row for _, row in tail], "line"), reading, precedent)
    limits.check_shape(len(ends) + (tail[0][0] - 1 if tail else 0), len(ends.names))


def _split(
    lines: Iterable[str], separator: str | None, strict: bool
) -> Iterator[tuple[int, list[str]]]:
    """Rows of cells, each with the number of its last line."""
    lines = ("" if _FENCE.fullmatch(line) or _HINT.fullmatch(line) else line for line in lines)
    if separator == " ":
        # NumPy's savetxt starts the header with "# ".
        lines = (line.replace("\t", " ").strip().removeprefix("# ") for line in lines)
    # The unit separator stands in for "none": text files do not hold it.
    split = partial(csv.reader, delimiter=separator or "\x1f", skipinitialspace=True)
    taken: list[str] = []

    def remembered(line: str) -> str:
        taken.append(line)
        return line

    reader, widest = split(map(remembered, lines), strict=strict), 2
    while True:
        taken.clear()
        try:
            row = next(reader)
        except StopIteration:
            return
        except csv.Error:
            # A title or a note may start with a word in quotes. It has too few cells to be data.
            row = next(split(taken))
            if not separator or len(taken) > 1 or len(row) >= widest:
                raise
        widest = max(widest, len(row))
        yield reader.line_num, row


def _numbered_rows(lines: Iterable[str], separator: str | None) -> Iterator[tuple[int, list[str]]]:
    first_line = 1
    try:
        # Unless strict, a quote that is never closed swallows the rows after it in silence.
        for last_line, row in _split(lines, separator, strict=True):
            yield first_line, row
            first_line = last_line + 1
    except csv.Error as error:
        raise UqflowError(
            f'Cannot split line {first_line} into cells ({error}). Look there for a quote (") '
            "that is not closed, or that has text after it."
        ) from error


def _sniff_separator(lines: list[str]) -> str | None:
    """The separator that splits best, or None for a file of one column."""
    hint = _HINT.fullmatch(lines[0]) if lines else None
    if hint and hint[1] in _SEPARATORS:
        return hint[1]
    scores = {separator: _score(lines, separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else None


def _score(lines: list[str], separator: str) -> float:
    """High if rows have one length and no cell seems to hold several; 0 if nothing is split.

    `csv.Sniffer` is misled by decimal commas and by title rows, so it is not used.
    """
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(
            row for _, row in _split(lines, separator, strict=False) if "".join(row).strip()
        )
    lengths = Counter(map(len, rows))
    usual = max(lengths, key=lambda length: (lengths[length], length), default=0)
    even = lengths[usual] / max(len(rows), 1)
    # Spaces also occur inside text, so they must split nearly every row alike, or into numbers.
    has_numbers = (sum(bool(_IS_NUMBER.fullmatch(cell)) for cell in row[:50]) > 1 for row in rows)
    if usual < 2 or (separator == " " and even < 0.7 and sum(has_numbers) < 0.7 * len(rows)):
        return 0
    cells = [cell.strip() for row in rows if len(row) == usual for cell in row[:50]]
    whole = sum(
        not _STILL_JOINED.search(cell) or bool(_IS_NUMBER.fullmatch(cell)) for cell in cells
    )
    return even + whole / len(cells)
