"""The readings of the HybridBNN paper's "STD", and their histograms in and out of distribution."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axis import Axis
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullLocator

from uqflow.report.figures.sheet import Heading, Panel
from uqflow.report.figures.style import LIGHT_GREY, colour_of
from uqflow.report.results import AUXILIARY_MARK, Entry

STD_NAMES = {
    "std": "STD of the mean",
    "prob_std": "STD of probabilities",
    "logit_std": "STD of logits",
}
BOTH_READINGS = (
    "The paper does not say what its STD is taken over. Panels with its labels take it over "
    "probabilities, and those with a star over logits. Both are across draws of the weights, "
    "averaged over classes."
)
MOST_DECADES = 6
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def mean_auroc(entry: Entry, std: str) -> float:
    return float(entry.score(f"auroc_{std}", entry.experiment.first_ood).mean())


def log_range(stds: Sequence[np.ndarray]) -> tuple[float, float]:
    """It reaches the largest value, and holds two powers of ten to put ticks at."""
    largest = max(float(values.max()) for values in stds) or 1.0
    # A saturated softmax has an STD of zero.
    smallest = max(min(float(values.min()) for values in stds), largest / 10**MOST_DECADES)
    top_tick = max(math.floor(math.log10(largest)), math.floor(math.log10(smallest)) + 1)
    return min(smallest, 10.0 ** (top_tick - 1)), max(largest, 10.0**top_tick)


def tick_powers_of_ten(axis: Axis) -> None:
    axis.set_major_locator(LogLocator(numticks=4))
    axis.set_major_formatter(lambda x, _: "10" + str(round(math.log10(x))).translate(SUPERSCRIPTS))
    axis.set_minor_locator(NullLocator())


BINS = 36


def histogram_headings(entries: Sequence[Entry], label: str, std: str) -> list[Heading]:
    """`label` has braces for the panel's number."""
    return [
        Heading(
            label.format(number),
            entry.label + AUXILIARY_MARK * entry.trained_on(entry.experiment.first_ood),
            f"AUROC {mean_auroc(entry, std):.3f}",
        )
        for number, entry in enumerate(entries, 1)
    ]


def draw_histograms(panels: Sequence[Panel], entries: Sequence[Entry], std: str) -> None:
    """All panels share their bins, so that methods can be compared by eye."""
    ood = entries[0].experiment.first_ood
    values = {
        (entry, split): np.concatenate([entry.predictions(s, split)[std] for s in entry.seeds])
        for entry in entries
        for split in ("test", ood)
    }
    edges = np.geomspace(*log_range(list(values.values())), BINS + 1)
    for panel, entry in zip(panels, entries, strict=True):
        for split, colour in {"test": LIGHT_GREY, ood: colour_of(entry)}.items():
            stds = values[entry, split].clip(edges[0], edges[-1])
            shares = np.histogram(stds, edges)[0] / len(stds)
            panel.axes.stairs(shares, edges, color=colour, fill=split == "test", linewidth=1.1)
            bins = {"bin_low": edges[:-1], "bin_high": edges[1:], "share": shares}
            flagged = entry.trained_on(split)
            panel.record(entry.origin(), series=std, split=split, **bins, trained_on_ood=flagged)
        panel.record(entry.origin(), series=f"auroc_{std}", split=ood, y=mean_auroc(entry, std))
        _label(panel, std)
        if entry.trained_on(ood):
            panel.sheet.note(entry.auxiliary_note)


def histogram_keys() -> list[tuple[Artist, str]]:
    return [
        (Patch(color=LIGHT_GREY, linewidth=0), "In distribution"),
        (Patch(fill=False, linewidth=1.1), "OOD, in colour"),
    ]


def _label(panel: Panel, std: str) -> None:
    panel.axes.set_xscale("log")
    tick_powers_of_ten(panel.axes.xaxis)
    panel.label_axes(STD_NAMES[std], "Share of inputs")
    panel.sheet.note(
        "Histograms pool all seeds, and their first bin holds every smaller value too. AUROC is "
        "the chance that an OOD input has a larger STD than a test input, as a mean over seeds."
    )
