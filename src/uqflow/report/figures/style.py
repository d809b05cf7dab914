"""The look that every figure shares, and each method's own."""

import zlib
from contextlib import AbstractContextManager
from typing import Any

import matplotlib.style

from uqflow.report.results import EntryResults

WIDTH, FONT_SIZE = 7.0, 7.0
SMALL = 0.885
"""Of the font's size, for ticks and notes."""
GREY, LIGHT_GREY, WARNING_COLOUR = "#555555", "#C4C4C4", "#A32000"

SPARE_COLOURS = ("#6699CC", "#CC6677", "#997700", "#AA4499", "#225555", "#EE8866")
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


def method_look(entry: EntryResults) -> tuple[str, str]:
    """A colour and a marker. A method keeps its own, and its further entries get spare colours."""
    shown, spare = entry.shown, zlib.crc32(entry.shown.method.encode())
    colour = shown.colour or SPARE_COLOURS[spare % len(SPARE_COLOURS)]
    further = [each for each in entry.experiment.entries if _is_further(each)]
    if entry in further:
        colour = SPARE_COLOURS[further.index(entry) % len(SPARE_COLOURS)]
    return shown.own_colour or colour, shown.marker or SPARE_MARKERS[spare % len(SPARE_MARKERS)]


def _is_further(entry: EntryResults) -> bool:
    method = entry.shown.method
    alike = [each for each in entry.experiment.entries if each.shown.method == method]
    return entry is not next((each for each in alike if each.name == method), alike[0])


def colour_of(entry: EntryResults) -> str:
    return method_look(entry)[0]


def line_style(variant: int) -> Any:
    """Solid for 0."""
    return (0, DASHES[(variant - 1) % len(DASHES)]) if variant else "-"


def line_of(entry: EntryResults, **changes: Any) -> dict[str, Any]:
    """The entry that is named after its method is solid, and the method's others are dashed."""
    method = entry.shown.method
    others = [e for e in entry.experiment.entries if e.shown.method == method and e.name != method]
    colour, marker = method_look(entry)
    variant = others.index(entry) + 1 if entry in others else 0
    return {"color": colour, "marker": marker, "linestyle": line_style(variant)} | changes
