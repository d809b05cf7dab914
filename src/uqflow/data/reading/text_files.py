"""Split a text file into cells, whatever its separator."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from uqflow.core.errors import UqflowError
from uqflow.data.reading import limits
from uqflow.data.reading.header import SAMPLE_ROWS
from uqflow.data.reading.layout import build_grid, find_table
from uqflow.data.reading.numbers import NUMBER, decimal_mark_of
from uqflow.data.reading.table import Table

# In order of preference, where two split a file equally well.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_SNIFFED_LINES = 200
_IS_NUMBER = re.compile(NUMBER, re.IGNORECASE)
_STILL_JOINED = re.compile(r"[\t;|,]|^[-+\d.e]+(\s+[-+\d.e]+)+$")
# Lines that are no part of the table: Excel's separator hint and Markdown's code fence.
_HINT = re.compile(r'"?sep=(.)"?[\r\n]*')
_FENCE = re.compile(r"```\w*\s*")
# UTF-32 comes first because its little-endian mark starts with UTF-16's.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_LEGACY = ["cp1252", "cp1250", "cp1251", "cp1253", "cp1255", "cp1256", "cp874", "mac_roman"]
_EAST_ASIAN = ["cp932", "gb18030", "cp949", "cp950"]
_SAMPLE_BYTES = 65_536


def read_text(path: Path) -> Table:
    content = path.read_bytes()
    encoding, encoding_note = _detect_encoding(content)
    if encoding == "utf-8-sig" and b'"' not in content:
        # Nearly every line is a row, so a file far past the limit need not be split first.
        limits.check_shape(content.count(b"\n") // 2, 1)
    try:
        with io.TextIOWrapper(io.BytesIO(content), encoding, newline="") as file:
            separator = _sniff_separator(list(islice(file, _SNIFFED_LINES)))
            file.seek(0)
            grid = build_grid(_numbered_rows(file, separator), "line")
    except UnicodeError as error:
        raise UqflowError(
            f"The file starts as {encoding} text but is damaged or cut short. Save it again."
        ) from error
    del content

    table = find_table(grid)
    decimal = decimal_mark_of(table.frame.iloc[:SAMPLE_ROWS])
    notes = [encoding_note] if encoding_note else []
    if separator:
        notes.append(f"Columns are separated by {_SEPARATORS[separator]}.")
    if decimal == ",":
        notes.append("The decimal mark is a comma.")
    return replace(table, notes=notes + table.notes, separator=separator, decimal=decimal)


def _split(
    lines: Iterable[str], separator: str | None, strict: bool
) -> Iterator[tuple[int, list[str]]]:
    """Rows of cells, each with the number of its last line."""
    lines = ("" if _FENCE.fullmatch(line) or _HINT.fullmatch(line) else line for line in lines)
    if separator == " ":
        # NumPy's savetxt starts the header with "# ".
        lines = (line.replace("\t", " ").strip().removeprefix("# ") for line in lines)
    # The unit separator stands in for "none": text files do not hold it.
    reader = csv.reader(lines, delimiter=separator or "\x1f", skipinitialspace=True, strict=strict)
    for row in reader:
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
    # Spaces also occur inside text, so they must split nearly every row alike.
    if usual < 2 or (separator == " " and even < 0.7):
        return 0
    cells = [cell.strip() for row in rows if len(row) == usual for cell in row[:50]]
    whole = sum(
        not _STILL_JOINED.search(cell) or bool(_IS_NUMBER.fullmatch(cell)) for cell in cells
    )
    return even + whole / len(cells)


def _detect_encoding(content: bytes) -> tuple[str, str | None]:
    """The encoding, and a note for the user unless it is UTF-8."""
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if content.startswith(mark):
            return encoding, f"The text is encoded as {encoding.upper()}."
    head = content[:_SAMPLE_BYTES]
    for encoding, high, low in [
        ("utf-16-le", head[1::2], head[::2]),
        ("utf-16-be", head[::2], head[1::2]),
    ]:
        if high.count(0) > len(high) / 2 and low.count(0) < len(low) / 10:
            return encoding, "The text is encoded as UTF-16."
    if len(re.findall(rb"[\x01-\x08\x0e-\x19]", head)) > len(head) / 100:
        raise UqflowError(
            "The file is neither text nor xlsx, Parquet or NPZ. Save the table as CSV."
        )
    if content.isascii() or _decodes(content, "utf-8"):
        return "utf-8-sig", None
    encoding = _legacy_encoding(content)
    return encoding, (
        f"The text is not UTF-8, so it was assumed to be {encoding}. "
        "If names look wrong, save the file as CSV UTF-8."
    )


def _decodes(content: bytes, encoding: str) -> bool:
    try:
        content.decode(encoding)
    except UnicodeDecodeError:
        return False
    return True


def _legacy_encoding(content: bytes) -> str:
    import charset_normalizer

    # Digits and separators say nothing about the language, so only the foreign words are judged.
    start = re.search(rb"[\x80-\xff]", content)
    window = content[max(start.start() - 40, 0) if start else 0 :][: 16 * _SAMPLE_BYTES]
    words = [word for word in re.split(rb"[\x00-\x3f]+", window) if not word.isascii()][:2000]
    sample = b" ".join(words)
    # Detectors are unreliable on a few accents among plain letters, where this is the usual case.
    accents = sum(byte > 0x7F for byte in sample)
    if accents <= len(sample) / 2 and _decodes(content, "cp1252"):
        return "cp1252"
    for guess in charset_normalizer.from_bytes(sample, cp_isolation=_LEGACY + _EAST_ASIAN):
        if _decodes(content, guess.encoding):
            return guess.encoding
    return "cp1252" if _decodes(content, "cp1252") else "latin-1"
