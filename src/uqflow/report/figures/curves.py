"""Curves that are averaged over seeds, and their legend."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.lines import Line2D

from uqflow.core.csv_files import Value
from uqflow.metrics.intervals import LEVEL, estimate
from uqflow.report.figures.sheet import Panel
from uqflow.report.figures.style import line_of
from uqflow.report.labels import seeds_name
from uqflow.report.results import EntryResults

INTERVAL = f"{LEVEL:.0%} Student's t interval"
SHADING = f"Curves are means over seeds, and shading is the mean's {INTERVAL} at each point."


def interval_of(per_seed: np.ndarray, most: float = math.inf) -> np.ndarray:
    """The ends for each column's mean. What figures plot lies between 0 and `most`."""
    return np.array([estimate(column).bounds for column in per_seed.T]).T.clip(0, most)


def staggered(place: int, curves: int) -> dict[str, Any]:
    """Curves that lie on each other stay visible, if each puts its markers at other points."""
    return {"markevery": (place, curves), "markersize": 4}


def draw_over_seeds(
    panel: Panel,
    entry: EntryResults,
    x: np.ndarray,
    per_seed: np.ndarray,
    look: Mapping[str, Any] | None = None,
    of: tuple[int, ...] = (),
    *,
    is_share: bool = False,
    **columns: Value | np.ndarray,
) -> None:
    """`per_seed` is (seeds, x), for all of the entry's seeds or for those that `of` names.

    `look` amends the entry's own, and `columns` go to the CSV file.
    """
    line = line_of(entry, **look or {})
    mean, low, high = per_seed.mean(0), None, None
    if len(per_seed) > 1:
        low, high = interval_of(per_seed, 1 if is_share else math.inf)
        panel.axes.fill_between(x, low, high, color=line["color"], alpha=0.16, linewidth=0)
        panel.sheet.note(SHADING)
    panel.axes.plot(x, mean, **line)
    panel.record(entry.origin(of=of), **columns, x=x, y=mean, low=low, high=high)
    note_missing_seeds(panel, entry, of or entry.seeds)


def note_missing_seeds(panel: Panel, entry: EntryResults, drawn: tuple[int, ...]) -> None:
    if missing := [seed for seed in entry.seeds if seed not in drawn]:
        panel.note(f"curves leave out {seeds_name(missing)}, where a run was recorded without one.")


def key(label: str, **look: Any) -> tuple[Artist, str]:
    """One item of a legend."""
    return Line2D([], [], **look), label


def method_keys(
    entries: Iterable[EntryResults],
    label_of: Callable[[EntryResults], str] = lambda entry: entry.label,
) -> list[tuple[Artist, str]]:
    return [key(label_of(entry), **line_of(entry)) for entry in entries]
