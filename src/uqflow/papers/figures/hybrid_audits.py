"""Checks of HybridBNN that its paper does not have."""

from collections.abc import Iterator, Mapping
from string import ascii_lowercase

import numpy as np

from uqflow.core.errors import counted
from uqflow.learning.sampling.chain import MAX_R_HAT, MIN_ESS, has_converged
from uqflow.metrics.curves import Curves
from uqflow.papers.figures.stds import STD_NAMES, mean_auroc, tick_powers_of_ten
from uqflow.report.figures.curves import draw_over_seeds, method_keys, staggered
from uqflow.report.figures.sheet import Heading, Panel, Sheet
from uqflow.report.figures.style import LIGHT_GREY, colour_of
from uqflow.report.results import EntryResults, Results

BIN_WIDTH = 0.2
STDS = {"(a)": "logit_std", "(b)": "prob_std"}


def audit_distance(results: Results) -> Sheet:
    """Whether each method's STD grows with the distance from the training data."""
    (experiment,) = results.experiments
    sheet = Sheet(results)
    runs = {seed: entry.curves(seed) for entry in experiment.entries for seed in entry.traced}
    bins = {seed: _distance_bins(curves) for seed, curves in runs.items()}
    headings = [Heading(label, STD_NAMES[std]) for label, std in STDS.items()]
    logits, probabilities = panels = sheet.panels(headings, columns=2, aspect=0.62)
    for panel, std in zip(panels, STDS.values(), strict=True):
        for entry in experiment.entries:
            _draw_medians(panel, entry, std, [bins[seed] for seed in entry.traced])
            panel.record(entry.origin(), series=f"auroc_{std}", y=mean_auroc(entry, std))
        panel.label_axes("Distance to the nearest training point", "Median STD")
    logits.axes.set_yscale("log")
    tick_powers_of_ten(logits.axes.yaxis)
    probabilities.axes.set_ylim(-0.02, 0.52)

    sheet.legend(method_keys(experiment.entries, _with_aurocs))
    sheet.note(
        f"Each point is the median over a grid's inputs in a bin {BIN_WIDTH} wide. The outer "
        "circle's radius is 1."
    )
    sheet.note(
        "In brackets: the chance that an OOD input has a larger STD than a test input (AUROC), "
        "for logits and for probabilities, as a mean over seeds."
    )
    return sheet


def _distance_bins(curves: Curves) -> np.ndarray:
    """The bin of each grid point."""
    offsets = curves.plane[:, None] - curves.aid("train")
    return (np.linalg.norm(offsets, axis=-1).min(1) / BIN_WIDTH).astype(int)


def _draw_medians(panel: Panel, entry: EntryResults, std: str, bins: list[np.ndarray]) -> None:
    filled = np.array(sorted(set.intersection(*map(set, bins))))
    per_seed = []
    for seed, bin_of in zip(entry.traced, bins, strict=True):
        values = entry.curves(seed).predicted(std)
        per_seed.append([np.median(values[bin_of == each]) for each in filled])
    entries = entry.experiment.entries
    look = staggered(entries.index(entry), len(entries))
    distances = (filled + 0.5) * BIN_WIDTH
    draw_over_seeds(panel, entry, distances, np.array(per_seed), look, entry.traced, series=std)


def _with_aurocs(entry: EntryResults) -> str:
    return f"{entry.label} ({', '.join(f'{mean_auroc(entry, std):.3f}' for std in STDS.values())})"


MOMENTS = {"mean": "Posterior mean", "std": "Posterior STD", "ess": "Effective draws"}
ENGINES = {"pyro": "Pyro", "compiled": "Compiled NUTS"}
DIAGNOSTICS = ("min_ess", "max_r_hat", "divergences", "transitions")
"""Older files lack the last. Both engines then made equally many."""


def audit_sampler(results: Results) -> Sheet:
    """The compiled sampler against Pyro, on the same posterior."""
    sheet, letters = Sheet(results), iter(ascii_lowercase)
    sheet.note(
        "Each dot is one sampled weight of the output layer, which for classes is a contrast "
        "between them, and the line marks equality. Both engines run NUTS on the same whitened "
        "posterior, so they should differ by Monte Carlo error. Effective draws can outnumber a "
        "chain's n draws, and are capped at n log10(n)."
    )
    sheet.note(
        f"A chain has converged if its largest R-hat is at most {MAX_R_HAT}, and its smallest ESS "
        f"at least {MIN_ESS}. One that has not cannot show whether the engines agree."
    )
    for entry in results.entries:
        _compare(sheet, entry, letters)
    return sheet


def _compare(sheet: Sheet, entry: EntryResults, letters: Iterator[str]) -> None:
    (seed,) = entry.seeds
    moments = entry.sampler_moments(seed)
    sheet.section(f"{entry.experiment.title}: {entry.label}, seed {seed}")
    chains = {
        engine: {n: moments[key].item() for n in DIAGNOSTICS if (key := f"{engine}/{n}") in moments}
        for engine in ENGINES
    }
    for engine, chain in chains.items():
        sheet.remark(f"{ENGINES[engine]} {_verdict(chain)}", is_warning=not has_converged(chain))
    for name in chains["pyro"]:
        values = {engine: chain[name] for engine, chain in chains.items()}
        sheet.numbers.add({"panel": "notes", **entry.origin(seed), "series": name, **values})

    titles = dict(MOMENTS)
    if "transitions" in chains["pyro"]:
        # Each chain runs until it has converged, so their lengths may differ.
        titles["ess_per_transition"] = "ESS per transition"
        del titles["ess"]
        for engine, chain in chains.items():
            moments[f"{engine}/ess_per_transition"] = (
                moments[f"{engine}/ess"] / chain["transitions"]
            )
    headings = [Heading(f"({next(letters)})", title) for title in titles.values()]
    for panel, moment in zip(sheet.panels(headings, 3, aspect=0.8), titles, strict=True):
        x, y = (moments[f"{engine}/{moment}"] for engine in ENGINES)
        ends = [min(x.min(), y.min(), 0), max(x.max(), y.max())]
        panel.axes.plot(ends, ends, color=LIGHT_GREY, linewidth=0.8)
        panel.axes.plot(x, y, ".", color=colour_of(entry), alpha=0.7)
        panel.label_axes(*ENGINES.values())
        panel.record(entry.origin(seed), series=moment, pyro=x, compiled=y)


def _verdict(chain: Mapping[str, float]) -> str:
    verdict = "has converged" if has_converged(chain) else "has not converged"
    if "transitions" in chain:
        verdict += f" in {counted(int(chain['transitions']), 'transition')}"
    return (
        f"{verdict}: largest R-hat {chain['max_r_hat']:.3f}, smallest ESS {chain['min_ess']:.0f}, "
        f"{counted(int(chain['divergences']), 'divergence')}."
    )
