"""The scores that a figure or table was given, read when they are asked for."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from uqflow.core.csv_files import Value
from uqflow.core.errors import UqflowError
from uqflow.core.files import read_json
from uqflow.core.layout import Layout
from uqflow.data.dataset import FINAL
from uqflow.data.settings import ROTATED
from uqflow.learning.catalog import BUILT_IN
from uqflow.learning.sampling.chain import has_converged, sampling_warning
from uqflow.metrics.curves import Curves
from uqflow.metrics.scoring import OWN_SCORE
from uqflow.metrics.skill import CONVERGED
from uqflow.report import labels
from uqflow.report.labels import UNCONVERGED, data_name, seeds_name
from uqflow.report.maths import formulas_in
from uqflow.report.metric_rows import Row, ScoreReader
from uqflow.report.selection import Selection, ShownEntry, ShownExperiment

AUXILIARY_MARK, UNCONVERGED_MARK, BUDGET_MARK = "†", "‡", "§"
OTHER_BUDGET, EVERY_RUN = "other training budget", "Every run."
AS_IN_COMPARE = (
    "fitted as uqflow compare does, by cross-validation within the training rows. On a table, "
    "that also makes uncertainty grow outside their range."
)
TURNED = rf"{ROTATED}\d+"


class NotRecordedError(UqflowError):
    """The snapshot has a run's metrics, but not the rest of its scores."""


class Results:
    """It opens only files that the selection names, which are the job's declared inputs."""

    def __init__(self, selection: Selection) -> None:
        layout = Layout(selection.root)
        reader = ScoreReader(layout)
        self.experiments = [
            ExperimentResults(name, shown, layout, reader)
            for name, shown in selection.experiments.items()
        ]
        self.budget_notes: list[str] = []

    @property
    def entries(self) -> list["EntryResults"]:
        return [entry for experiment in self.experiments for entry in experiment.entries]

    @property
    def warning(self) -> str:
        """Empty for the papers' own data at the papers' own scale."""
        return labels.warning(experiment.caveat for experiment in self.experiments)

    @property
    def origin_notes(self) -> list[str]:
        """Which entries were reused, fitted otherwise or had more data, and what marks mean."""
        reused = [
            f"{self._sole_subject(experiment)}{experiment.reused_note}"
            for experiment in self.experiments
            if experiment.reused_note
        ]
        if {experiment.reused_note for experiment in self.experiments} == {EVERY_RUN}:
            reused = [EVERY_RUN]
        helped = [
            f"{self.subject(entry.experiment)}{entry.plain_label} also trains on OOD inputs, from "
            f"{data_name(entry.shown.trained_on_ood)}, which the other methods never see."
            for entry in self.entries
            if entry.shown.trained_on_ood and len(entry.experiment.entries) > 1
        ]
        unconverged = [
            f"{UNCONVERGED_MARK} {self.subject(entry.experiment)}{entry.plain_label}, on "
            f"{entry.unconverged_share}. {entry.mixing_note}"
            for entry in self.entries
            if entry.is_unconverged
        ]
        others = dict.fromkeys(e.plain_label for e in self.entries if not e.shown.is_network)
        return [
            *[f"{labels.REUSED_MEANING} {' '.join(reused)}"] * bool(reused),
            *[f"{', '.join(others)}: {AS_IN_COMPARE}"] * bool(others),
            *helped,
            *unconverged,
            *self.budget_notes,
        ]

    @property
    def ood_score_notes(self) -> list[str]:
        """For whatever shows an AUROC."""
        own = (f"{e.plain_label} by {e.own_ood_score}" for e in self.entries if e.own_ood_score)
        named = "; ".join(dict.fromkeys(own))
        return [f"These methods detect OOD inputs by a score of their own: {named}."] * bool(named)

    @cached_property
    def formulas(self) -> list[str]:
        return formulas_in(entry.plain_label for entry in self.entries)

    @property
    def seeds_note(self) -> str:
        if len(distinct := {each.seeds_note for each in self.experiments}) == 1:
            return f"Results cover {distinct.pop()}."
        return " ".join(f"{self._sole_subject(e)}{e.seeds_note}." for e in self.experiments)

    def subject(self, experiment: "ExperimentResults") -> str:
        # Several data sets may each lie in a file of one name.
        is_ambiguous = experiment.title == experiment.shown.source
        return f"{experiment.name if is_ambiguous else experiment.title}: " * (
            len(self.experiments) > 1
        )

    def _sole_subject(self, experiment: "ExperimentResults") -> str:
        """For a note that names no entry: a title alone may fit two experiments."""
        is_built_in = experiment.title != experiment.shown.source
        if is_built_in and sum(each.title == experiment.title for each in self.experiments) > 1:
            return f"{experiment.title} ({experiment.name}): "
        return self.subject(experiment)


class ExperimentResults:
    def __init__(
        self, name: str, shown: ShownExperiment, layout: Layout, reader: ScoreReader
    ) -> None:
        self.name, self.shown, self.layout = name, shown, layout
        first, *others = (entry.seeds for entry in shown.methods.values() if not entry.is_baseline)
        self.seeds = tuple(seed for seed in first if all(seed in each for each in others))
        """Those that all of its entries have."""
        self.caveat = labels.caveat(shown.stand_in, shown.reduced)
        every = [EntryResults(self, key, entry, reader) for key, entry in shown.methods.items()]
        self.entries = [entry for entry in every if not entry.shown.is_baseline]
        self.baselines = [entry for entry in every if entry.shown.is_baseline]

    @property
    def title(self) -> str:
        return data_name(self.shown.source)

    @property
    def seeds_note(self) -> str:
        """Those of most entries, or else those that all have, and then the exceptions."""
        commonest, count = Counter(entry.seeds for entry in self.entries).most_common(1)[0]
        usual = commonest if 2 * count > len(self.entries) else self.seeds
        exceptions = [
            f"{entry.plain_label} has {len(entry.seeds)}"
            for entry in self.entries
            if len(entry.seeds) != len(usual)
        ]
        return "; ".join([seeds_name(usual), *exceptions])

    @property
    def reused_note(self) -> str:
        every = (*self.entries, *self.baselines)
        if all(entry.shown.reused_seeds == entry.seeds for entry in every):
            return EVERY_RUN
        names = defaultdict(list)
        for entry in every:
            if seeds := entry.shown.reused_seeds:
                names[seeds].append(entry.plain_label)
        return " ".join(f"{'; '.join(each)}: {seeds_name(seeds)}." for seeds, each in names.items())

    @property
    def first_ood(self) -> str:
        """The OOD set that tables report on."""
        return self.shown.ood[0]

    @cached_property
    def shown_seed(self) -> int:
        """The one that a panel shows if seeds cannot be averaged: the first that all have."""
        for seed in self.seeds:
            if all(seed in entry.traced for entry in self.entries):
                return seed
        raise self.entries[0].not_recorded("curves for a seed that the other entries have")

    @property
    def data(self) -> Curves:
        """Any entry's curves describe the data of `shown_seed`."""
        return self.entries[0].curves(self.shown_seed)

    @property
    def traced_entries(self) -> list["EntryResults"]:
        """Those that have curves, or else all, whose curves are then found missing."""
        return [e for e in self.entries if e.shown.curve_files(self.layout)] or self.entries

    @property
    def rows(self) -> dict[str, int]:
        """The size of each split."""
        entry = self.traced_entries[0]
        return entry.curves(entry.traced[0]).rows

    def best_lambda(self) -> float:
        return read_json(self.layout.lambda_choice(self.name))["best"]

    def origin(self, seed: int | None = None, of: tuple[int, ...] = ()) -> dict[str, Value]:
        """The CSV columns that say where a number comes from: one seed, or else all `of` them."""
        seeds = (of or self.seeds) if seed is None else (seed,)
        return {
            "experiment": self.name,
            "seed": seeds[0] if len(seeds) == 1 else None,
            "seeds": len(seeds),
            "caveat": self.caveat,
        }


class UnderAttack(NamedTuple):
    eps: np.ndarray
    """Rising."""
    values: np.ndarray
    """(seeds, eps)"""
    seeds: tuple[int, ...]


class EntryResults:
    """One method entry of an experiment, over its seeds."""

    def __init__(
        self, experiment: ExperimentResults, name: str, shown: ShownEntry, reader: ScoreReader
    ) -> None:
        self.experiment, self.name, self.shown = experiment, name, shown
        self.seeds = shown.seeds
        self.has_other_budget = False
        """Than the other rows of its table. `mark_budgets` sets it."""
        self._curve_files = shown.curve_files(experiment.layout)
        self._scores = cache(lambda seed: reader.rows(shown, seed))
        self.curves = cache(lambda seed: Curves.load(Path(self._curve_files[seed])))

    @property
    def plain_label(self) -> str:
        plain = self.shown.label
        own = self.shown.own_label or (
            plain if self.name == self.shown.method else f"{plain} ({self.name})"
        )
        return " ".join(own.split())

    @property
    def label(self) -> str:
        marks = UNCONVERGED_MARK * self.is_unconverged + BUDGET_MARK * self.has_other_budget
        return self.plain_label + marks

    @property
    def traced(self) -> tuple[int, ...]:
        """The seeds that have curves."""
        assert self.shown.predicted, f"The curves of {self.name} are not an input of this job"
        if not self._curve_files:
            raise self.not_recorded("curves")
        return tuple(self._curve_files)

    @cached_property
    def recipe(self) -> dict[str, Any]:
        return self.curves(self.traced[0]).recipe

    @cached_property
    def worst_mixing(self) -> dict[str, float]:
        """Over the seeds' last E-steps. Empty without chains, or without curves."""
        if not (last := self.last_e_steps):
            return {}
        return {
            "min_ess": min(record["min_ess"] for record in last),
            "max_r_hat": max(record["max_r_hat"] for record in last),
            "divergences": int(max(record["divergences"] for record in last)),
        }

    @property
    def last_e_steps(self) -> list[dict[str, float]]:
        return [step for seed in self._curve_files for step in self.curves(seed).e_steps[-1:]]

    @property
    def unconverged_share(self) -> str:
        seeds = self._converged
        return "its one seed" if len(seeds) == 1 else f"{seeds.count(False)} of {len(seeds)} seeds"

    @property
    def mixing_note(self) -> str:
        if not self.worst_mixing:
            return "The chains have not converged."
        return f"{sampling_warning([self.worst_mixing])} Each is the worst of any seed."

    @property
    def mixing(self) -> dict[str, float]:
        """For a table, which must not leave out a seed's chains."""
        if self.shown.runs_chains and self.traced != self.seeds:
            raise self.not_recorded("the diagnostics of its chains")
        return self.worst_mixing

    @property
    def is_unconverged(self) -> bool:
        return not all(self._converged)

    @cached_property
    def _converged(self) -> list[bool]:
        """For each seed with chains. A recorded set-up has no curves to say more."""
        if self.last_e_steps or not (self.shown.runs_chains and self.has_score(CONVERGED)):
            return list(map(has_converged, self.last_e_steps))
        return list(map(bool, self.score(CONVERGED)))

    def origin(self, seed: int | None = None, of: tuple[int, ...] = ()) -> dict[str, Value]:
        seeds = (of or self.seeds) if seed is None else (seed,)
        caveats = (
            self.experiment.caveat,
            UNCONVERGED * self.is_unconverged,
            OTHER_BUDGET * self.has_other_budget,
            labels.REUSED * bool({*seeds} & {*self.shown.reused_seeds}),
        )
        return {
            "method": self.name,
            "label": self.label,
            **self.experiment.origin(of=seeds),
            "caveat": labels.SEPARATOR.join(filter(None, caveats)),
        }

    def trained_on(self, split: str) -> bool:
        return split == self.shown.trained_on_ood

    @cached_property
    def own_ood_score(self) -> str | None:
        """What its `auroc` goes by, if the method supplies that."""
        if not any(self.has_score(OWN_SCORE, split) for split in self.experiment.shown.ood):
            return None
        record = BUILT_IN.get(self.shown.method)
        return (record and record.ood_score) or "its ood_score"

    @property
    def auxiliary_note(self) -> str:
        return (
            f"{AUXILIARY_MARK} {self.label} was trained to be uncertain on "
            f"{data_name(str(self.shown.trained_on_ood))}, so that set is not new to it."
        )

    def score(self, metric: str, split: str = "test", step: str = FINAL) -> np.ndarray:
        """One value for each seed: the mean over resplits, where the metric has them."""
        return np.array([self.repeats(seed, metric, split, step).mean() for seed in self.seeds])

    def repeats(self, seed: int, metric: str, split: str = "test", step: str = FINAL) -> np.ndarray:
        rows = self._rows(seed, metric, split, step="" if step == FINAL else step)
        return _numbers(rows, "value")

    def has_score(self, metric: str, split: str = "test") -> bool:
        return any(self._matching(self.seeds[0], metric=metric, split=split, attack=""))

    @property
    def angles(self) -> np.ndarray:
        """Those that the test images were rotated by, rising."""
        splits = {row["split"] for row in self._scores(self.seeds[0])}
        return np.sort([int(s.removeprefix(ROTATED)) for s in splits if re.fullmatch(TURNED, s)])

    def under_attack(self, attack: str, metric: str) -> UnderAttack:
        """Seeds that were recorded with fewer radii than the others are left out."""
        runs = {seed: self._rows(seed, metric, "test", attack=attack) for seed in self.seeds}
        longest = max(runs.values(), key=len)
        runs = {seed: rows for seed, rows in runs.items() if len(rows) == len(longest)}
        eps = _numbers(longest, "eps")
        order = np.argsort(eps, kind="stable")
        values = np.array([_numbers(rows, "value")[order] for rows in runs.values()])
        return UnderAttack(eps[order], values, tuple(runs))

    def sampler_moments(self, seed: int) -> dict[str, np.ndarray]:
        layout = self.shown.sampler_layout(self.experiment.layout, seed)
        if not (path := Path(layout.sampler_moments(self.shown.id, seed))).exists():
            raise self.not_recorded("a comparison of samplers")
        with np.load(path) as arrays:
            return dict(arrays)

    def not_recorded(self, what: str) -> NotRecordedError:
        return NotRecordedError(
            f"{self.shown.id} was recorded without {what}. Leave out reuse=reference."
        )

    def _matching(self, seed: int, **cells: str) -> Iterator[Row]:
        return (row for row in self._scores(seed) if cells.items() <= row.items())

    def _rows(
        self, seed: int, metric: str, split: str, step: str = "", attack: str = ""
    ) -> list[Row]:
        rows = list(self._matching(seed, metric=metric, split=split, step=step, attack=attack))
        if not rows:
            raise UqflowError(
                f"{self.shown.id}, seed {seed}, has no {metric} on {split}. "
                f"Check that experiments.{self.experiment.name} has the kind of data shown here."
            )
        return rows


def _numbers(rows: list[Row], column: str) -> np.ndarray:
    return np.array([float(row[column]) for row in rows])
