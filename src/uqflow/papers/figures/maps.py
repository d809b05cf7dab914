"""A two-class model's predictions over the plane of the circles."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, LogNorm, Normalize
from matplotlib.patches import Rectangle

from uqflow.data.dataset import FINAL
from uqflow.papers.figures.stds import STD_NAMES, log_range, tick_powers_of_ten
from uqflow.report.figures.sheet import Panel
from uqflow.report.results import EntryResults

CLASS_COLOURS = LinearSegmentedColormap.from_list("classes", ["#2166AC", "#F7F7F7", "#DE5A9B"])
"""The paper's blue and pink."""
BOX_COLOUR = "#E8202A"
QUANTITIES = {"mean": "P(inner circle)"} | {n: STD_NAMES[n] for n in ("prob_std", "logit_std")}
MAP_LABELS = {"mean": "A{}", "prob_std": "B{}", "logit_std": "B{}*"}


class Mapped(NamedTuple):
    """The model that one column of maps shows."""

    entry: EntryResults
    seed: int
    step: str = FINAL

    def values(self, quantity: str) -> np.ndarray:
        return self.entry.curves(self.seed).predicted(quantity, self.step)


def draw_maps(rows: dict[str, list[Panel]], models: Sequence[Mapped]) -> None:
    """`rows` has a panel for each model under some of `QUANTITIES`. A row shares one scale."""
    seed = models[0].seed
    curves = models[0].entry.curves(seed)
    plane, train = curves.plane, curves.aid("train")
    for quantity, panels in rows.items():
        maps = [model.values(quantity) for model in models]
        is_mean = quantity == "mean"
        low, high = (0, 1) if is_mean else log_range(maps)
        norm = Normalize(low, high) if is_mean else LogNorm(low, high)
        for panel, values in zip(panels, maps, strict=True):
            image = panel.axes.imshow(
                # A log scale would leave zeros blank.
                values.clip(low, high).reshape(math.isqrt(len(values)), -1),
                CLASS_COLOURS if is_mean else "viridis",
                norm,
                aspect="auto",
                interpolation="none",
                origin="lower",
                extent=_extent(plane),
            )
            frame(panel, plane, train)
        scale = panels[-1].colour_bar(image, QUANTITIES[quantity])
        if not is_mean:
            tick_powers_of_ten(scale)

    sheet = panels[0].sheet
    sheet.note(
        f"Maps show seed {seed}, and the red box bounds its training data. The darkest colour of "
        "an STD stands for every smaller value too."
    )
    # A model's maps share their rows of the CSV file, which would otherwise be three times as long.
    for index, model in enumerate(models):
        labels = " ".join(panels[index].label for panels in rows.values())
        sheet.numbers.add(
            {"panel": labels, **model.entry.origin(seed), "series": "map", "step": model.step}
            | {"x": plane[:, 0], "y": plane[:, 1]}
            | {quantity: model.values(quantity) for quantity in rows}
        )


def _extent(plane: np.ndarray) -> tuple[float, float, float, float]:
    """Grid points are the centres of pixels."""
    half = (plane[1, 0] - plane[0, 0]) / 2
    (left, bottom), (right, top) = plane[0] - half, plane[-1] + half
    return left, right, bottom, top


def frame(panel: Panel, plane: np.ndarray, train: np.ndarray) -> None:
    left, right, bottom, top = _extent(plane)
    box = Rectangle(train.min(0), *np.ptp(train, axis=0), fill=False, color=BOX_COLOUR, lw=0.7)
    panel.axes.add_patch(box)
    panel.axes.set(xlim=(left, right), ylim=(bottom, top))
    panel.label_axes("x₁", "x₂")
