"""What every panel of a regression on one input shows: the data, the truth and the mean."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.patches import Patch

from uqflow.data.dataset import GRID
from uqflow.report.figures.curves import key
from uqflow.report.figures.sheet import Panel
from uqflow.report.figures.style import GREY, colour_of
from uqflow.report.results import EntryResults

BAND_STDS = 3
TRUTH: dict[str, Any] = {"color": "black", "linewidth": 0.7, "linestyle": "--"}
DATA: dict[str, Any] = {
    "color": "black",
    "marker": ".",
    "markersize": 2.5,
    "linestyle": "",
    "markeredgewidth": 0,
}
BAND_OPACITY = 0.25


def draw_fit(panel: Panel, entry: EntryResults, seed: int, stds: dict[str, np.ndarray]) -> None:
    """One band for each named STD. Where bands overlap, the narrower one is darker."""
    curves = entry.curves(seed)
    grid, mean = curves.aid(GRID), curves.predicted("mean")
    axes, colour = panel.axes, colour_of(entry)
    for series, std in stds.items():
        low, high = mean - BAND_STDS * std, mean + BAND_STDS * std
        axes.fill_between(grid, low, high, color=colour, alpha=BAND_OPACITY, linewidth=0)
        panel.record(entry.origin(seed), series=series, x=grid, y=mean, low=low, high=high)
    axes.plot(grid, mean, color=colour)
    for series, x, y, look in (
        ("truth", grid, curves.aid("mean"), TRUTH),
        ("train", curves.aid("train"), curves.aid("targets"), DATA),
    ):
        axes.plot(x, y, **look)
        panel.record(entry.experiment.origin(seed), series=series, x=x, y=y)
    axes.set_xlim(grid[0], grid[-1])
    axes.locator_params("x", nbins=4)
    panel.label_axes("x", "y")


def fit_keys(*bands: str) -> list[tuple[Artist, str]]:
    """`bands` are described from the widest to the narrowest."""
    return [
        key("Training data", **DATA | {"markersize": 4}),
        key("True function", **TRUTH),
        key("Predictive mean", color=GREY),
        *(
            (Patch(color=GREY, alpha=1 - (1 - BAND_OPACITY) ** layers, linewidth=0), label)
            for layers, label in enumerate(bands, 1)
        ),
    ]
