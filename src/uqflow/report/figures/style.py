"""The look that every figure shares, and each method's own."""

from contextlib import AbstractContextManager
from typing import Any

import matplotlib.style

from uqflow.report.results import EntryResults

WIDTH, FONT_SIZE = 7.0, 7.0
SMALL = 0.885
"""Of the font's size, for ticks and notes."""
GREY, LIGHT_GREY, FAINT_GREY, WARNING_COLOUR = "#555555", "#C4C4C4", "#DCDCDC", "#A32000"

SPARE_COLOURS = (
    *("#8C510A", "#A50F2D", "#7B3294", "#5F7F99"),
    *("#225555", "#9DB300", "#F0308C", "#7F7FFF"),
)
SPARE_MARKERS = ("1", "2", "3", "4", "+")
DASHES = ((4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (8, 2), (4, 1.2, 1, 1.2, 1, 1.2))

SETTINGS = {
    "font.family": "DejaVu Sans",
    # A user's label may hold dollar signs. Text that is meant as maths asks for it.
    "text.parse_math": False,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    # Left to itself, matplotlib measures every tick label to place even an empty title.
    "axes.titley": 1.0,
    "lines.linewidth": 1.1,
    "lines.markersize": 3,
    "lines.markeredgewidth": 0.7,
    "legend.frameon": False,
    "legend.handlelength": 3.0,
    "legend.borderaxespad": 0,
    "legend.columnspacing": 1.5,
    # Many publishers refuse Type 3 fonts.
    "pdf.fonttype": 42,
} | {
    f"{axis}tick.{setting}": value
    for axis in "xy"
    for setting, value in {
        "major.size": 2.5,
        "major.width": 0.6,
        "major.pad": 2,
    }.items()
}


def paper_style(width: float = WIDTH, font_size: float = FONT_SIZE) -> AbstractContextManager[None]:
    """It starts from matplotlib's defaults, so a user's matplotlibrc changes nothing."""
    sizes = {"figure.figsize": (width, 1), "font.size": font_size}
    ticks = {f"{axis}tick.labelsize": SMALL * font_size for axis in "xy"}
    return matplotlib.style.context(["default", SETTINGS, sizes, ticks])


def colour_of(entry: EntryResults) -> str:
    shown = entry.shown
    spare = SPARE_COLOURS[(shown.look.spare or 0) % len(SPARE_COLOURS)]
    return shown.own_colour or (spare if shown.look.is_variant else shown.colour or spare)


def line_style(variant: int) -> Any:
    """Solid for 0."""
    return (0, DASHES[(variant - 1) % len(DASHES)]) if variant else "-"


def line_of(entry: EntryResults, **changes: Any) -> dict[str, Any]:
    """A method's variants keep its marker, but are hollow and dashed, in a colour of their own."""
    look, spare = entry.shown.look, entry.shown.look.spare or 0
    return {
        "color": colour_of(entry),
        "marker": entry.shown.marker or SPARE_MARKERS[spare % len(SPARE_MARKERS)],
        "linestyle": line_style(look.is_variant * (spare + 1)),
        "fillstyle": "none" if look.is_variant else "full",
    } | changes
