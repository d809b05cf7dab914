"""The compiled sampler against Pyro, on the same posterior."""

from collections.abc import Iterator, Mapping
from string import ascii_lowercase

import numpy as np

from uqflow.figures.sheet import Heading, Sheet
from uqflow.figures.style import LIGHT_GREY, colour_of
from uqflow.plurals import counted
from uqflow.report.results import Entry, Results

MOMENTS = {"mean": "Posterior mean", "std": "Posterior STD", "ess": "Effective draws"}
ENGINES = {"pyro": "Pyro", "compiled": "Compiled"}
DIAGNOSTICS = ("min_ess", "max_r_hat", "divergences")


def make(results: Results) -> Sheet:
    sheet, letters = Sheet(results), iter(ascii_lowercase)
    sheet.note(
        "Each dot is one weight of the output layer, and the line marks equality. Both engines "
        "run NUTS on the same whitened posterior, so they should differ by Monte Carlo error. "
        "Effective draws can outnumber the draws, n, and are capped at n log10(n)."
    )
    for entry in results.entries:
        _compare(sheet, entry, letters)
    return sheet


def _compare(sheet: Sheet, entry: Entry, letters: Iterator[str]) -> None:
    (seed,) = entry.seeds
    moments = entry.sampler_moments(seed)
    draws = counted(entry.recipe["options"]["draws"], "draw")
    sheet.section(f"{entry.experiment.title}: {entry.label}, seed {seed}, {draws}")
    headings = [Heading(f"({next(letters)})", title) for title in MOMENTS.values()]
    for panel, moment in zip(sheet.panels(headings, 3, aspect=0.8), MOMENTS, strict=True):
        x, y = (moments[f"{engine}/{moment}"] for engine in ENGINES)
        ends = [min(x.min(), y.min(), 0), max(x.max(), y.max())]
        panel.axes.plot(ends, ends, color=LIGHT_GREY, linewidth=0.8)
        panel.axes.plot(x, y, ".", color=colour_of(entry), alpha=0.7)
        panel.label_axes(*ENGINES.values())
        panel.record(entry.origin(seed), series=moment, pyro=x, compiled=y)
    for name in DIAGNOSTICS:
        values = {engine: float(moments[f"{engine}/{name}"]) for engine in ENGINES}
        sheet.numbers.add({"panel": "notes", **entry.origin(seed), "series": name, **values})
    chains = "; ".join(_diagnostics(moments, engine) for engine in ENGINES)
    sheet.note(f"{entry.experiment.name}, {entry.label}. {chains}.")


def _diagnostics(moments: Mapping[str, np.ndarray], engine: str) -> str:
    ess, r_hat, divergences = (moments[f"{engine}/{name}"] for name in DIAGNOSTICS)
    diverged = counted(int(divergences), "divergence")
    return f"{ENGINES[engine]}: smallest ESS {ess:.0f}, largest R-hat {r_hat:.2f}, {diverged}"
