"""Formulas between dollar signs, in the labels that a config gives. All else stays text."""

import re
from collections.abc import Callable, Collection, Iterable

FORMULA = re.compile(r"\$(?!\s)[^$%#&]+?(?<![\s\\])\$(?!\d)")
"""So that "from $5 to $10" holds none."""


def formulas_in(labels: Iterable[str]) -> list[str]:
    """Those that matplotlib can set. It knows no command that would make LaTeX run anything."""
    return sorted({each for label in labels for each in FORMULA.findall(label) if _parses(each)})


def outside_formulas(text: str, formulas: Collection[str], escape: Callable[[str], str]) -> str:
    """The text with all but those formulas escaped."""
    parts = re.split(f"({'|'.join(map(re.escape, formulas)) or '(?!)'})", text)
    return "".join(part if index % 2 else escape(part) for index, part in enumerate(parts))


def _parses(formula: str) -> bool:
    from matplotlib.mathtext import MathTextParser

    try:
        MathTextParser("path").parse(formula)
    except (ValueError, RecursionError):
        return False
    return True
