"""The text of cells: tidying it, the spellings of a missing value, and labels."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from uqflow.core.spelling import can_set, setting

# Arrow strings take a fifth of the memory of Python's, and are matched without a Python loop.
TEXT = pd.StringDtype("pyarrow")
FEW_CELLS = 20

_SPREADSHEET_ERRORS = "#n/a #na #nv #div/0! #value! #ref! #name? #num! #null! #spill! #calc!"
_ABSENT = "na n/a n.a. n.a nan -nan nat null (null) <na> \\n ? . -- --- \u2013 \u2014"
MISSING = frozenset(["", "-", *_ABSENT.split(), *_SPREADSHEET_ERRORS.split()])
# These can be real categories ("none" for a side effect), so they are gaps only among numbers.
_NO_NUMBER = MISSING | {"none", "nil", "missing", "unknown", "n.d.", "nd", "n/d", "no data"}
FILLER = r"[-*_./?~\x{2013}\x{2014}\x{2026}]+|##+"

# Full NFKC normalisation would turn 10 with a superscript 2 into 102, so only these are mapped.
_PLAIN_FORMS = {
    **{wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)},
    **dict.fromkeys([0xA0, 0x2007, 0x2009, 0x202F, 0x3000], ord(" ")),
    0x2212: ord("-"),
    0x2019: ord("'"),
}
COLOUR_CODE = r"\x1b\[[0-9;]*[mK]"
_INVISIBLE = re.compile(f"{COLOUR_CODE}|[\x00\x1a\u200b\u200e\u200f\ufeff]")


def clean(cell: str) -> str:
    """A cell without outer spaces, invisible characters or typographic forms."""
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", cell)).translate(_PLAIN_FORMS).strip()


def fold(label: str) -> str:
    """The form in which two spellings of one name or label are equal."""
    folded = " ".join(label.split()).casefold()
    if re.fullmatch(r"-?\d+\.0+", folded):
        return folded.partition(".")[0]
    return re.sub(r"(?<=\w)\.$", "", folded)


def matches(text: pd.Series, pattern: str) -> np.ndarray:
    """Which cells match the whole of an RE2 pattern, in any letter case."""
    found = pc.match_substring_regex(pa.array(text.array), f"^(?:{pattern})$", ignore_case=True)
    return np.array(found, dtype=bool)


def is_among(text: pd.Series, spellings: Collection[str]) -> np.ndarray:
    lowered = pc.ascii_lower(pa.array(text.array))
    return np.array(pc.is_in(lowered, pa.array(list(spellings), lowered.type)), dtype=bool)


def lacks_number(text: pd.Series) -> np.ndarray:
    """Which cells are gaps in a column of numbers or dates."""
    return is_among(text, _NO_NUMBER) | matches(text, FILLER)


def factorized(values: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each cell's place in a list of cells, or -1 for NA. For a few, pandas is slow to start."""
    if len(values) > FEW_CELLS:
        codes, distinct = pd.factorize(values)
        return codes, distinct.tolist()
    is_filled = ~pd.isna(values.array)
    return is_filled.cumsum() * is_filled - 1, [*compress(values.tolist(), is_filled)]


def map_distinct(text: pd.Series, change: Callable[[str], str]) -> pd.Series:
    """Apply a slow Python function once to each distinct cell."""
    codes, distinct = pd.factorize(text)
    changed = pd.array([change(cell) for cell in distinct.tolist()], dtype=TEXT)
    return pd.Series(changed.take(codes), index=text.index, name=text.name)


def as_text(values: pd.Series) -> pd.Series:
    """Any column as clean text, with "" for a gap."""
    if values.dtype != TEXT:
        if values.dtype.kind == "f" or not pd.api.types.is_string_dtype(values):
            values = values.astype(object).map(_spell, na_action="ignore")
        values = values.astype(TEXT)
    text = values.fillna("") if values.hasnans else values
    if (is_clean := matches(text, "|[!-~](?:[ -~]*[!-~])?")).all():
        return text
    if (is_plain := is_clean | matches(text, "[ -~]*")).all():
        return text.str.strip()
    cleaned = map_distinct(text.mask(is_plain, ""), clean)
    return text.str.strip().where(is_plain, cleaned.array)


def distinct_text(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    """What `as_text` gives, as each cell's place in a list of texts."""
    if len(values) > FEW_CELLS:
        return factorized(as_text(values))
    codes, cells = factorized(values)
    return codes, [*(clean(_spell(cell)) for cell in cells), ""]


def _spell(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def has_signs(text: pd.Series) -> bool:
    return bool((text == "+").any())


def gap_marks(dash_is_label: bool) -> frozenset[str]:
    return MISSING - {"-"} if dash_is_label else MISSING


def locate(values: pd.Series, wrong: np.ndarray) -> str:
    """The start of a message about the first cell that `wrong` marks."""
    first, others = int(np.argmax(wrong)), int(np.sum(wrong)) - 1
    cell = str(values.iloc[first])[:60]
    more = f" (and {others:,} more like it)" if others else ""
    return f"Column {values.name!r} has {cell!r} at {values.index.name} {values.index[first]}{more}"


def listed(items: Iterable[str], most: int = 8) -> str:
    """Quoted items for a message, cut short if there are many."""
    quoted = [repr(item[:60]) for item in items]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def as_missing(values: pd.Series, wrong: np.ndarray) -> str:
    """The end of a message about such a cell: the way past it."""
    if not can_set("missing"):
        return "put NaN there to mark a missing value"
    cell = str(values.iloc[int(np.argmax(wrong))])[:60]
    may_be_header = wrong[0] and not wrong.all()
    header = f" (or {setting('header_rows')} if that row is no data)" * bool(may_be_header)
    return f"pass {setting('missing', [cell])} to read it as a missing value{header}"
