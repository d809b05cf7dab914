"""The readings of the HybridBNN paper's "STD", and their histograms in and out of distribution."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axis import Axis
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullLocator

from uqflow.metrics.curves import BINS_PER_DECADE, MOST_DECADES
from uqflow.report.figures.curves import note_missing_seeds
from uqflow.report.figures.sheet import Heading, Panel, share_y
from uqflow.report.figures.style import LIGHT_GREY, colour_of
from uqflow.report.results import AUXILIARY_MARK, EntryResults

STD_NAMES = {
    "std": "STD of the mean",
    "prob_std": "STD of probabilities",
    "logit_std": "STD of logits",
}
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def mean_auroc(entry: EntryResults, std: str) -> float:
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


MOST_BINS, LOW_TAIL = 48, 0.05
"""The axis leaves out that share of the lowest histogram, whose tail can span many decades."""


def histogram_headings(entries: Sequence[EntryResults], label: str, std: str) -> list[Heading]:
    """`label` has braces for the panel's number."""
    return [
        Heading(
            label.format(number),
            entry.label + AUXILIARY_MARK * entry.trained_on(entry.experiment.first_ood),
            f"AUROC {mean_auroc(entry, std):.3f}",
        )
        for number, entry in enumerate(entries, 1)
    ]


def draw_histograms(panels: Sequence[Panel], entries: Sequence[EntryResults], std: str) -> None:
    """All panels share their bins and their range, so that methods can be compared by eye."""
    ood = entries[0].experiment.first_ood
    counts = {
        (entry, split): _pooled_counts(entry, split, std)
        for entry in entries
        for split in ("test", ood)
    }
    steps = _edges(list(counts.values()))
    edges = 10 ** (steps / BINS_PER_DECADE)
    for panel, entry in zip(panels, entries, strict=True):
        for split, colour in {"test": LIGHT_GREY, ood: colour_of(entry)}.items():
            fine, sizes = counts[entry, split]
            shares = np.histogram(fine.clip(steps[0]), steps, weights=sizes)[0] / sizes.sum()
            panel.axes.stairs(shares, edges, color=colour, fill=split == "test", linewidth=1.1)
            bins = {"bin_low": edges[:-1], "bin_high": edges[1:], "share": shares}
            flagged = entry.trained_on(split)
            origin = entry.origin(of=entry.traced)
            panel.record(origin, series=std, split=split, **bins, trained_on_ood=flagged)
        note_missing_seeds(panel, entry, entry.traced)
        panel.record(entry.origin(), series=f"auroc_{std}", split=ood, y=mean_auroc(entry, std))
        _label(panel, std)
        if entry.trained_on(ood):
            panel.sheet.note(entry.auxiliary_note)
    share_y(panels)


def _pooled_counts(entry: EntryResults, split: str, std: str) -> tuple[np.ndarray, np.ndarray]:
    """The fine bins that hold any row, in rising order, and their rows over all seeds."""
    pooled: Counter[int] = Counter()
    for seed in entry.traced:
        pooled.update({int(k): n for k, n in entry.curves(seed).std_counts[split][std].items()})
    fine, sizes = np.array(sorted(pooled.items())).T
    return fine, sizes


def _edges(counts: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """In fine bins. They span two powers of ten, to put ticks at."""
    top = max(fine[-1] for fine, _ in counts) + 1
    bottom = min(fine[sizes.cumsum() > LOW_TAIL * sizes.sum()][0] for fine, sizes in counts)
    bottom = max(bottom, top - MOST_DECADES * BINS_PER_DECADE)
    top_tick = BINS_PER_DECADE * max(top // BINS_PER_DECADE, bottom // BINS_PER_DECADE + 1)
    bottom, top = min(bottom, top_tick - BINS_PER_DECADE), max(top, top_tick)
    width = math.ceil((top - bottom) / MOST_BINS)
    return np.arange(bottom, top + width, width)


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
