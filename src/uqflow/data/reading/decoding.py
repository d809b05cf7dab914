"""Ask chardet for the encoding of a text file."""

import re

import chardet

from uqflow.core.errors import UqflowError
from uqflow.core.spelling import setting

UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
# What spreadsheets write. Each rarer candidate is one more wrong guess on a few accents.
LEGACY = [f"cp{page}" for page in (1252, 1250, 1251, 1253, 1254, 1255, 1256, 874, 932, 949)]
LEGACY += ["gb18030", "big5hkscs"]

_NOT_PLAIN = re.compile(rb"[^\t-\r -~]")
_BETWEEN_CELLS = re.compile(rb"(?<!\0)[\t-\r,;.0-9]+(?!\0)")
_ENGLISH = b" the values of this table are those that were measured"
_SAMPLE_BYTES, _SAMPLE_CELLS = 1_000_000, 2000


def guess_encoding(content: bytes, legacy: list[str]) -> str:
    found = chardet.detect(
        _sample(content), include_encodings=UNICODE + legacy, compat_names=False
    )["encoding"]
    if found is None:
        raise UqflowError(
            "The file is neither text nor xlsx, Parquet or NPZ. If it is text, pass "
            f"{setting('encoding')}."
        )
    return found


def _sample(content: bytes) -> bytes:
    """chardet judges by language, which numbers and repeats hide. So it gets each foreign cell
    once, and a few English words, without which it takes a lone "m³" for Polish."""
    first = _NOT_PLAIN.search(content)
    start = max(0, first.start() - 40) if first else len(content)
    cells = _BETWEEN_CELLS.split(content[start : start + _SAMPLE_BYTES])
    if start + _SAMPLE_BYTES < len(content) and len(cells) > 1:
        cells.pop()  # It may end within a character.
    foreign = filter(_NOT_PLAIN.search, dict.fromkeys(cells))
    return b" ".join([*foreign][:_SAMPLE_CELLS]) + _ENGLISH
