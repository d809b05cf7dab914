"""Ask chardet for the encoding of a text file."""

from collections.abc import Iterable

import chardet

UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
# What spreadsheets write. Each rarer candidate is one more wrong guess on a few accents.
LEGACY = [f"cp{page}" for page in (1252, 1250, 1251, 1253, 1254, 1255, 1256, 874, 932, 949)]
LEGACY += ["gb18030", "big5hkscs"]


def guess_encoding(content: bytes, excluded: Iterable[str]) -> str | None:
    """None if it is no text. All of it is read, since the first accent may come late."""
    return chardet.detect(
        content,
        max_bytes=len(content) + 1,
        include_encodings=UNICODE + LEGACY,
        exclude_encodings=list(excluded) or None,
        compat_names=False,
    )["encoding"]
