"""The figure of `uqflow evaluate`: coverage, calibration, and the columns that have drifted."""

from typing import Any

import numpy as np
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from uqflow.core.errors import percent
from uqflow.report.figures.sheet import Heading, Panel, Sheet, shortened
from uqflow.report.figures.style import GREY, LIGHT_GREY, paper_style
from uqflow.report.results import Results
from uqflow.report.selection import Selection

BLUE, ORANGE = "#0072B2", "#D55E00"
SHOWN_SHARES, SHOWN_COLUMNS, LONGEST_NAME = 7, 4, 44


def draw(found: dict[str, Any]) -> tuple[bytes, dict[str, Any]] | None:
    """A PNG file and its description, if there is anything to show."""
    changes = found["drift"][:SHOWN_COLUMNS]
    titles = ["Coverage"] * bool(found["labelled_rows"])
    titles += ["Calibration"] * bool(found["calibration"])
    titles += [f"Drift in {shortened(change['name'], LONGEST_NAME)}" for change in changes]
    if not titles:
        return None
    with paper_style():
        sheet = Sheet(Results(Selection(root="", experiments={})))
        headings = [Heading(f"({letter})", t) for letter, t in zip("abcdef", titles, strict=False)]
        panels = iter(sheet.panels(headings, 2))
        if found["labelled_rows"]:
            _draw_coverage(next(panels), found)
        if found["calibration"]:
            _draw_calibration(next(panels), found)
        for panel, change in zip(panels, changes, strict=True):
            _draw_drift(panel, change["shares"])
        if changes:
            looks = {"When it was calibrated": LIGHT_GREY, "These rows": BLUE}
            sheet.legend([(Patch(color=colour), label) for label, colour in looks.items()])
        sheet.finish()
        return sheet.png(), sheet.description()


def _name_rows(panel: Panel, names: list[str], rise: float) -> None:
    """Inside the panel, where a long name has room."""
    axes = panel.axes
    axes.set_ylim(len(names) - 0.5, -0.8)
    axes.set_yticks([])
    for place, name in enumerate(names):
        shown = shortened(name, LONGEST_NAME)
        axes.text(0.02, place - rise, shown, transform=axes.get_yaxis_transform())
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))


def _draw_coverage(panel: Panel, found: dict[str, Any]) -> None:
    low, high = found["coverage_interval"]
    shares = [each | {"name": f"class {each['name']}"} for each in found["by_class"]]
    shares = sorted(shares + found["by_slice"], key=lambda each: each["high"])[:SHOWN_SHARES]
    if (worst := found["worst_slice"]) and all(worst["name"] != each["name"] for each in shares):
        shares.append(worst | {"name": f"worst: {worst['name']}"})
    shares.insert(0, {"name": "all rows", "coverage": found["coverage"], "low": low, "high": high})
    panel.axes.axvline(found["level"], color=GREY, linewidth=0.6)
    for place, share in enumerate(shares):
        colour = ORANGE if share["high"] < found["level"] else BLUE
        panel.axes.plot([share["low"], share["high"]], [place] * 2, color=colour)
        panel.axes.plot(share["coverage"], place, "o", color=colour, clip_on=False)
    panel.axes.set_xlim(0, 1)
    _name_rows(panel, [share["name"] for share in shares], rise=0.15)
    panel.label_axes("Share of rows whose truth was held", "")
    panel.sheet.note(
        f"{panel.label}: with 95% intervals. The line is the level, {percent(found['level'])}, and "
        "orange is clearly below it."
    )


def _draw_calibration(panel: Panel, found: dict[str, Any]) -> None:
    curve = found["calibration"]
    panel.axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.6)
    panel.axes.plot(curve["claimed"], curve["actual"], "o-", color=BLUE)
    if found["task"] == "classification":
        panel.label_axes("How sure it was", "How often it was right")
    else:
        panel.label_axes("Level of the central interval", "Share of rows inside it")
    panel.sheet.note(f"{panel.label}: below the diagonal, the model is too sure of itself.")


def _draw_drift(panel: Panel, shares: list[dict[str, Any]]) -> None:
    places = np.arange(len(shares))
    for key, offset, colour in ("before", 0.0, LIGHT_GREY), ("now", 0.22, BLUE):
        panel.axes.barh(places + offset, [each[key] for each in shares], 0.22, color=colour)
    _name_rows(panel, [each["name"] for each in shares], rise=0.2)
    panel.label_axes("Share of rows", "")
