"""The results that a figure or table was given, read when they are asked for."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from uqflow.core.csv_files import Value
from uqflow.core.errors import UqflowError
from uqflow.core.files import read_json
from uqflow.core.layout import Layout
from uqflow.data.dataset import FINAL, Dataset, Predictions, load_predictions
from uqflow.learning.sampling.chain import has_converged, sampling_warning
from uqflow.metrics.score_files import read_scores
from uqflow.metrics.scoring import Summaries
from uqflow.report import labels
from uqflow.report.labels import data_name, seeds_name
from uqflow.report.selection import Selection, Shown, ShownExperiment

AUXILIARY_MARK, UNCONVERGED_MARK = "†", "‡"
UNCONVERGED = "unconverged chains"


class Results:
    """It opens only files that the selection names, which are the job's declared inputs."""

    def __init__(self, selection: Selection) -> None:
        layout = Layout(selection.root)
        self.experiments = [
            Experiment(name, shown, layout) for name, shown in selection.experiments.items()
        ]

    @property
    def entries(self) -> list["Entry"]:
        return [entry for experiment in self.experiments for entry in experiment.entries]

    @property
    def warning(self) -> str:
        """Empty for the papers' own data at the papers' own scale."""
        return labels.warning(experiment.caveat for experiment in self.experiments)

    @property
    def chain_notes(self) -> list[str]:
        """What the mark on a label means, for each entry that bears it."""
        return [
            f"{UNCONVERGED_MARK} {entry.experiment.name}, {entry.name}, at its worst over seeds. "
            f"{sampling_warning([entry.worst_mixing])}"
            for entry in self.entries
            if entry.is_unconverged
        ]

    @property
    def seeds_note(self) -> str:
        seeds = {each.name: each.seeds_note for each in self.experiments}
        if len(distinct := set(seeds.values())) == 1:
            return f"Results cover {distinct.pop()}."
        return " ".join(f"{name}: {text}." for name, text in seeds.items())


class Experiment:
    def __init__(self, name: str, shown: ShownExperiment, layout: Layout) -> None:
        self.name, self.shown, self.layout = name, shown, layout
        first, *others = (entry.seeds for entry in shown.methods.values())
        self.seeds = tuple(seed for seed in first if all(seed in each for each in others))
        """Those that all of its entries have."""
        self.caveat = labels.caveat(shown.stand_in, shown.reduced)
        self.entries = [Entry(self, key, entry) for key, entry in shown.methods.items()]

    @property
    def title(self) -> str:
        return f"{data_name(self.shown.source)} ({self.name})"

    @property
    def seeds_note(self) -> str:
        more = [
            f"{e.name} has {len(e.seeds)}" for e in self.entries if len(e.seeds) > len(self.seeds)
        ]
        return "; ".join([seeds_name(self.seeds), *more])

    @property
    def first_ood(self) -> str:
        """The OOD set that tables report on."""
        return self.shown.ood[0]

    def dataset(self, seed: int) -> Dataset:
        return Dataset.load(Path(self.shown.datasets[seed]))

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


class Entry:
    """One method entry of an experiment, over its seeds."""

    def __init__(self, experiment: Experiment, name: str, shown: Shown) -> None:
        self.experiment, self.name, self.shown = experiment, name, shown
        self.seeds = shown.seeds
        self._layout = experiment.layout
        self._predictions: dict[int, Predictions] = {}

    @property
    def label(self) -> str:
        plain = self.shown.method_label
        own = self.shown.label or (
            plain if self.name == self.shown.method else f"{plain} ({self.name})"
        )
        return " ".join(own.split()) + UNCONVERGED_MARK * self.is_unconverged

    @cached_property
    def worst_mixing(self) -> dict[str, float]:
        """Over the seeds' last E-steps. Empty without chains, or if only scores are at hand."""
        models = (Path(self._layout.model(self.shown.variant, seed)) for seed in self.seeds)
        if not (self.shown.predicted and all(map(Path.exists, models))):
            return {}
        last = [record for seed in self.seeds for record in self.history(seed)[-1:]]
        if not last or "min_ess" not in last[0]:
            return {}
        return {
            "min_ess": min(record["min_ess"] for record in last),
            "max_r_hat": max(record["max_r_hat"] for record in last),
            "divergences": int(max(record["divergences"] for record in last)),
        }

    @property
    def is_unconverged(self) -> bool:
        return bool(self.worst_mixing) and not has_converged(self.worst_mixing)

    def origin(self, seed: int | None = None) -> dict[str, Value]:
        caveats = filter(None, (self.experiment.caveat, UNCONVERGED * self.is_unconverged))
        return {
            "method": self.name,
            "label": self.label,
            **self.experiment.origin(seed, self.seeds),
            "caveat": labels.SEPARATOR.join(caveats),
        }

    def trained_on(self, split: str) -> bool:
        return split == self.shown.trained_on_ood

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

    def under_attack(self, attack: str, metric: str) -> tuple[np.ndarray, np.ndarray]:
        """Rising values of eps, and the metric as (seeds, eps)."""
        curves = [self._rows(seed, metric, "test", attack=attack) for seed in self.seeds]
        eps = _numbers(curves[0], "eps")
        order = np.argsort(eps, kind="stable")
        return eps[order], np.array([_numbers(rows, "value")[order] for rows in curves])

    def predictions(self, seed: int, split: str, step: str = FINAL) -> Summaries:
        summaries = self._all_predictions(seed)[step][split]
        if not all(np.isfinite(values).all() for values in summaries.values()):
            raise UqflowError(
                f"{self._layout.predictions(self.shown.variant, seed)} holds values that are not "
                "finite. Delete it, and it will be made again."
            )
        return summaries

    def snapshots(self, seed: int) -> list[str]:
        return sorted(self._all_predictions(seed).keys() - {FINAL}, key=int)

    def history(self, seed: int) -> list[dict[str, float]]:
        return self._model(seed)["history"]

    @cached_property
    def recipe(self) -> dict[str, Any]:
        return self._model(self.seeds[0])["recipe"]

    def sampler_moments(self, seed: int) -> dict[str, np.ndarray]:
        with np.load(self._layout.sampler_moments(self.shown.variant, seed)) as arrays:
            return dict(arrays)

    def _model(self, seed: int) -> dict[str, Any]:
        assert self.shown.predicted, f"The model of {self.name} is not an input of this job"
        return read_json(self._layout.model(self.shown.variant, seed))

    def _all_predictions(self, seed: int) -> Predictions:
        assert self.shown.predicted, f"The predictions of {self.name} are not an input of this job"
        if seed not in self._predictions:
            path = Path(self._layout.predictions(self.shown.variant, seed))
            self._predictions[seed] = load_predictions(path)
        return self._predictions[seed]

    @cached_property
    def _scores(self) -> dict[int, list[dict[str, str]]]:
        return {
            seed: [
                row
                for file in self.shown.score_files(self._layout, seed)
                for row in read_scores(Path(file))
            ]
            for seed in self.seeds
        }

    def _matching(self, seed: int, **cells: str) -> Iterator[dict[str, str]]:
        return (row for row in self._scores[seed] if cells.items() <= row.items())

    def _rows(
        self, seed: int, metric: str, split: str, step: str = "", attack: str = ""
    ) -> list[dict[str, str]]:
        rows = list(self._matching(seed, metric=metric, split=split, step=step, attack=attack))
        if not rows:
            raise UqflowError(
                f"{self.shown.variant}, seed {seed}, has no {metric} on {split}. "
                f"Check that experiments.{self.experiment.name} has the kind of data shown here."
            )
        return rows


def _numbers(rows: list[dict[str, str]], column: str) -> np.ndarray:
    return np.array([float(row[column]) for row in rows])
