"""A suite's methods over its data sets: their scores, their ranks, and tests between them."""

from collections.abc import Collection, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from uqflow.metrics.intervals import LEVEL, estimate
from uqflow.metrics.paired_tests import holm, paired_p
from uqflow.metrics.scoring import SCORES
from uqflow.report.labels import SEPARATOR
from uqflow.report.results import EntryResults, ExperimentResults, Results
from uqflow.report.table import STAR, Column, Row, Table

Published = dict[str, dict[str, dict[str, float]]]
METRIC = Column("metric"), Column("metric_label", "Score")


class Pair(NamedTuple):
    """Two entries of one experiment, the one with the better mean first."""

    better: EntryResults
    worse: EntryResults
    gaps: np.ndarray
    """How much worse the second is, for each seed that both have."""
    p: float | None
    adjusted_p: float | None = None

    @property
    def differs(self) -> bool:
        return self.adjusted_p is not None and self.adjusted_p < 1 - LEVEL


def _loss(entry: EntryResults, metric: str) -> np.ndarray:
    return entry.score(metric) * (-1 if SCORES[metric].best == "high" else 1)


def _in_order(experiment: ExperimentResults, metric: str) -> list[EntryResults]:
    return sorted(experiment.entries, key=lambda entry: _loss(entry, metric).mean())


def ranks_of(results: Results, metric: str) -> dict[str, np.ndarray]:
    """On each data set, among the methods that all of them have. Equals share their places."""
    by_name = [{entry.name: entry for entry in each.entries} for each in results.experiments]
    names = [name for name in by_name[0] if all(name in each for each in by_name)]
    means = np.array([[_loss(each[name], metric).mean() for each in by_name] for name in names])
    return {
        name: (means < own).sum(0) + ((means == own).sum(0) + 1) / 2
        for name, own in zip(names, means, strict=True)
    }


def pairs_of(results: Results, metric: str, resplit: Collection[str]) -> list[Pair]:
    """Every pair on every data set, so that the correction also covers picking out the best."""
    pairs = []
    for experiment in results.experiments:
        sizes = experiment.rows
        overlap = sizes["test"] / sizes["train"] if experiment.name in resplit else 0
        for two in combinations(_in_order(experiment, metric), 2):
            first, second = (dict(zip(e.seeds, _loss(e, metric), strict=True)) for e in two)
            gaps = np.array([second[seed] - first[seed] for seed in first if seed in second])
            pairs.append(Pair(*two, gaps, paired_p(gaps, overlap)))
    adjusted = holm([pair.p for pair in pairs])
    return [pair._replace(adjusted_p=p) for pair, p in zip(pairs, adjusted, strict=True)]


def suite_table(
    results: Results, metrics: Sequence[str], published: Published, resplit: Collection[str]
) -> Table:
    rows: list[dict[str, Any]] = []
    bold = []
    for metric in metrics:
        ranks, pairs = ranks_of(results, metric), pairs_of(results, metric, resplit)
        head = {"metric": metric, "metric_label": SCORES[metric].label}
        for name in dict.fromkeys(entry.name for entry in results.entries):
            entries = [entry for entry in results.entries if entry.name == name]
            row = head | origin_over(entries) | {"published": False}
            row["mean_rank"] = float(ranks[name].mean()) if name in ranks else None
            for entry in entries:
                key, best = entry.experiment.name, _in_order(entry.experiment, metric)[0]
                row[key] = estimate(entry.score(metric))
                row[f"{key}_behind"] = any(p.differs and p[:2] == (best, entry) for p in pairs)
                bold += [(len(rows), key)] * (entry is best)
            rows.append(row)
        for label, values in published.items():
            if own := {key: scores[metric] for key, scores in values.items() if metric in scores}:
                rows.append(head | {"label": f"{label} (published)", "published": True} | own)
    names = [experiment.name for experiment in results.experiments]
    columns = [
        *METRIC,
        Column("method"),
        Column("label", "Method"),
        *(Column(name, name, ".3f", interval=True, starred=f"{name}_behind") for name in names),
        Column("mean_rank", "Mean rank", ".2f"),
        *(Column(f"{name}_behind") for name in names),
        Column("published"),
    ]
    notes = [
        f"{STAR} Worse than the best method on that data set, by a paired test at {1 - LEVEL:.0%}.",
        *_test_notes(results, resplit),
        "Ranks go by the mean score, with 1 the best, among the methods that every data set has.",
    ]
    notes += ["Published values were not computed here, and are not ranked."] * bool(published)
    return Table(results, columns, rows, notes, bold)


def tests_table(
    results: Results, metrics: Sequence[str], published: Published, resplit: Collection[str]
) -> Table:
    rows: list[Row] = [
        {
            **pair.better.origin(),
            "metric": metric,
            "metric_label": SCORES[metric].label,
            "data": pair.better.experiment.name,
            "other": pair.worse.name,
            "other_label": pair.worse.label,
            "gap": float(pair.gaps.mean()),
            "seeds": len(pair.gaps),
            "p": pair.p,
            "adjusted_p": pair.adjusted_p,
            "differs": pair.differs,
        }
        for metric in metrics
        for pair in pairs_of(results, metric, resplit)
    ]
    columns = [
        *METRIC,
        Column("data", "Data set"),
        Column("method"),
        Column("label", "Better"),
        Column("other"),
        Column("other_label", "Worse"),
        Column("gap", "By", ".3f"),
        Column("p", "p", ".2g"),
        Column("adjusted_p", "Adjusted p", ".2g"),
        Column("differs", "Clear"),
    ]
    return Table(results, columns, rows, _test_notes(results, resplit))


def origin_over(entries: Sequence[EntryResults]) -> dict[str, Any]:
    """That of one method on several data sets. Any one's mark or caveat holds for it."""
    origins = [entry.origin() for entry in entries]
    caveats = (part for each in origins for part in str(each["caveat"]).split(SEPARATOR) if part)
    return {
        "method": entries[0].name,
        "label": max((entry.label for entry in entries), key=len),
        "seeds": min(len(entry.seeds) for entry in entries),
        "caveat": SEPARATOR.join(dict.fromkeys(caveats)),
    }


def _test_notes(results: Results, resplit: Collection[str]) -> list[str]:
    notes = [
        "Each test is Student's, paired by seed, with Holm's correction over all pairs and data "
        "sets of a score. Seeds that all give one gap allow no test."
    ]
    if resplit:
        notes.append("Where each seed has its own split, it allows for their overlap.")
    if fixed := [each.name for each in results.experiments if each.name not in resplit]:
        notes.append(
            f"On {', '.join(fixed)}, no seed splits the rows anew, so a test speaks only of "
            "those test rows."
        )
    return notes
