"""The labels that keep a result from being taken for a reproduction."""

from collections.abc import Iterable

STAND_IN, REDUCED = "stand-in data", "reduced run"
SEPARATOR = "; "
MEANINGS = {
    STAND_IN: "Stand-in data: these are not the papers' image sets.",
    REDUCED: "Reduced run: this is not the papers' scale, or not their settings.",
}


def caveat(stand_in: bool, reduced: bool) -> str:
    """The short form, for a CSV file's `caveat` column. It is empty if neither applies."""
    return SEPARATOR.join([STAND_IN] * stand_in + [REDUCED] * reduced)


def warning(caveats: Iterable[str]) -> str:
    """The long form, for results that bear any of these caveats."""
    found = {part for text in caveats for part in text.split(SEPARATOR)}
    return " ".join(meaning for name, meaning in MEANINGS.items() if name in found)
