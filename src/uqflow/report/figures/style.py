"""The look that every figure shares, and each method's own."""

import zlib
from contextlib import AbstractContextManager
from typing import Any

import matplotlib.style

from uqflow.report.results import Entry

FONT_SIZE, SMALL_FONT_SIZE = 7.0, 6.2
GREY, LIGHT_GREY, WARNING_COLOUR = "#555555", "#C4C4C4", "#A32000"

SPARE_COLOURS = ("#6699CC", "#CC6677", "#997700", "#AA4499", "#225555", "#EE8866")
SPARE_MARKERS = ("1", "2", "3", "4", "+")
DASHES = ((4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (8, 2), (4, 1.2, 1, 1.2, 1, 1.2))

SETTINGS = {
    "font.family": "DejaVu Sans",
    "font.size": FONT_SIZE,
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
        "labelsize": SMALL_FONT_SIZE,
        "major.size": 2.5,
        "major.width": 0.6,
        "major.pad": 2,
    }.items()
}


def paper_style() -> AbstractContextManager[None]:
    """It starts from matplotlib's defaults, so a user's matplotlibrc changes nothing."""
    return matplotlib.style.context(["default", SETTINGS])


def method_look(entry: Entry) -> tuple[str, str]:
    """A colour and a marker. A user's method keeps its own, whatever is shown beside it."""
    shown, spare = entry.shown, zlib.crc32(entry.shown.method.encode())
    return (
        shown.colour or SPARE_COLOURS[spare % len(SPARE_COLOURS)],
        shown.marker or SPARE_MARKERS[spare % len(SPARE_MARKERS)],
    )


def colour_of(entry: Entry) -> str:
    return method_look(entry)[0]


def line_style(variant: int) -> Any:
    """Solid for 0."""
    return (0, DASHES[(variant - 1) % len(DASHES)]) if variant else "-"


def line_of(entry: Entry, **changes: Any) -> dict[str, Any]:
    """The entry that is named after its method is solid, and the method's others are dashed."""
    method = entry.shown.method
    others = [e for e in entry.experiment.entries if e.shown.method == method and e.name != method]
    colour, marker = method_look(entry)
    variant = others.index(entry) + 1 if entry in others else 0
    return {"color": colour, "marker": marker, "linestyle": line_style(variant)} | changes
