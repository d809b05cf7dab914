"""Find the character encoding of a text file."""

import codecs
import re

from uqflow.core.errors import UqflowError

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


def detect_encoding(content: bytes, known: str | None = None) -> str:
    """`known` is that of an earlier file, which this one shares unless it is Unicode."""
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if content.startswith(mark):
            return encoding
    head = content[:_SAMPLE_BYTES]
    for encoding, high, low in [
        ("utf-16-le", head[1::2], head[::2]),
        ("utf-16-be", head[::2], head[1::2]),
    ]:
        if high.count(0) > len(high) / 2 and low.count(0) < len(low) / 10:
            return encoding
    if len(re.findall(rb"[\x01-\x08\x0e-\x19]", head)) > len(head) / 100:
        raise UqflowError(
            "The file is neither text nor xlsx, Parquet or NPZ. If it is text, pass --encoding."
        )
    if content.isascii() or _decodes(content, "utf-8"):
        return "utf-8-sig"
    return known or _legacy_encoding(content)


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
