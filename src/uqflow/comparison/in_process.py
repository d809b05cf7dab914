"""`uqflow.compare`: the command's comparison, in this process, for a script or a notebook."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from uqflow.comparison.course import conduct
from uqflow.comparison.outputs import as_text, disclosure
from uqflow.comparison.request import CheckedData, Request, check_data
from uqflow.comparison.row_losses import RowLosses
from uqflow.core.errors import FitWarning, PrivacyWarning, UqflowError, warn
from uqflow.core.settings import Task, explained
from uqflow.core.spelling import as_argument, spelled
from uqflow.data.prepared import Source
from uqflow.estimators.inputs import as_pandas
from uqflow.estimators.public import UQClassifier, UQRegressor, estimator_of
from uqflow.learning.catalog import NO_SKILL
from uqflow.learning.learner import Arrays
from uqflow.predictor.fitting.in_process import InProcess
from uqflow.predictor.fitting.schedule import CUT_SHORT, Job, by_reason, deadline_for
from uqflow.predictor.predictor import Predictor

Data: TypeAlias = pd.DataFrame | str | os.PathLike[str]


@dataclass(frozen=True)
class Comparison:
    """What `uqflow.compare` found. Printing it shows the leaderboard and the advice."""

    leaderboard: pd.DataFrame
    """One row for each method, best first, with the columns of leaderboard.csv."""
    best: UQClassifier | UQRegressor
    """The winner, fitted."""
    models: dict[str, UQClassifier | UQRegressor]
    """Every method, fitted, by its name in the leaderboard."""
    text: str = field(repr=False)

    def __repr__(self) -> str:
        return self.text


@spelled(as_argument)
def compare(
    data: Data,
    target: str | int | None = None,
    *,
    task: Task | None = None,
    group: str | None = None,
    time: str | None = None,
    coverage_by: str | None = None,
    costs: Mapping[Any, float] | None = None,
    ood: Data | None = None,
    backbone: str | None = None,
    methods: Sequence[Any] | str = (),
    folds: int | None = None,
    seeds: int = 1,
    steps: int | None = None,
    split_seed: int = 0,
    time_limit: float | None = None,
    n_jobs: int | None = None,
    out: str | os.PathLike[str] | None = None,
    **reading: Any,
) -> Comparison:
    """Find the method that predicts a table's column best, and hand it over fitted.

    After an interrupt, such as Ctrl-C, it ranks the methods that had finished.

    Args:
        data: A DataFrame, or the path of a file that `uqflow compare` reads.
        target: The column to predict. A folder of images needs none.
        task: "classification" or "regression", if the target leaves it unclear.
        group: A column whose equal values must stay on one side of every split.
        time: A column of dates or numbers. Models then train on the past and test on the future.
        coverage_by: A column whose labels, or ranges of numbers, each get their own guarantee.
        costs: The cost of missing each class, such as `{"bad": 5}`, and 1 for those not named.
            The result says what deciding by them costs, and the models' `decide` uses them.
        ood: Rows unlike the data, to test their detection. By default it uses synthetic shifts.
        backbone: For images, a pretrained network of timm's, whose features replace the pixels.
        methods: Ids, `module:Class` strings or scikit-learn estimators. By default all that apply.
        folds: The folds of the cross-validation: by default 5, or 3 past 10,000 rows.
        seeds: How often to repeat the cross-validation.
        steps: The most gradient steps of one network.
        split_seed: Draws the test rows and the folds.
        time_limit: Seconds. Methods that have not finished by about then are left out.
        n_jobs: The processes that fit at once, or -1 for all cores. The results are the same.
        out: A folder for the report and the models. Without it nothing is written.
        reading: The command's reading options, such as `ignore=["id"]` or `missing=["-99"]`.

    Example:
        >>> from sklearn.datasets import load_diabetes
        >>> frame = load_diabetes(as_frame=True).frame
        >>> found = compare(frame, "target", methods=["linear", "forest"])
        >>> found.best.predict_interval(frame[:3]).shape
        (3, 2)
    """
    deadline = deadline_for(time_limit)
    data, ood = as_pandas(data), as_pandas(ood)
    with explained(Request):
        request = Request(
            target=None if target is None else str(target),
            task=task,
            group=group,
            time=time,
            coverage_by=coverage_by,
            costs=costs,
            methods=tuple(
                map(str.strip, methods.split(",")) if isinstance(methods, str) else methods
            ),
            folds=folds,
            seeds=seeds,
            steps=steps,
            split_seed=split_seed,
            backbone=backbone,
            reading=reading,
        )
    place = None if out is None else Path(out)
    checked = check_data(_source(data), None if ood is None else _source(ood), request, place)
    executor = _Testing(checked, n_jobs)
    outputs = conduct(checked, executor, place, deadline, time_limit, outlives_interrupt=True)
    schedule, ranking = outputs.schedule, outputs.ranking
    # That a default leaves some methods out is no surprise.
    told = {n: why for n, why in schedule.skipped.items() if request.methods or why in CUT_SHORT}
    warn(FitWarning, (f"Left out {names}: {why}" for names, why in by_reason(told).items()))
    for kind, messages in outputs.warnings.items():
        warn(kind, messages)
    warn(PrivacyWarning, [disclosure(ranking) if place else None])
    labels = _labels(data, checked)
    models = {
        job.name: estimator_of(executor.predictor(job).changed(labels=labels))
        for job in (schedule.models(name)[0] for name in schedule.names if name != NO_SKILL)
    }
    best = models[ranking["winner"]]
    return Comparison(pd.DataFrame(outputs.rows), best, models, as_text(ranking))


class _Testing(InProcess):
    def __init__(self, data: CheckedData, n_jobs: int | None) -> None:
        seeds = range(1, data.request.seeds)
        trials = [data.trial, *(replace(data.trial, seed=seed) for seed in seeds)]
        rows, tests = {t.seed: t.rows for t in trials}, {t.seed: t.test for t in trials}
        super().__init__(rows, n_jobs, tests)
        self.costs = data.costs

    def held_out(self, job: Job) -> Arrays:
        return self.results[job].held_out

    def scored(self, job: Job) -> tuple[RowLosses, dict[str, Any]]:
        return self.tested[job][1:]

    def save(self, job: Job, path: Path) -> None:
        self.predictor(job).save(path)

    def predictor(self, job: Job) -> Predictor:
        return self.tested[job].predictor.changed(costs=self.costs)


def _source(data: Data) -> Source:
    if not isinstance(data, pd.DataFrame | str | os.PathLike):
        raise UqflowError(f"Give a DataFrame or a file's path, and not a {type(data).__name__}.")
    return data if isinstance(data, pd.DataFrame) else Path(data)


def _labels(data: Data, checked: CheckedData) -> list[Any]:
    """The classes as the DataFrame had them, if they were numbers or booleans."""
    schema, codes = checked.trial.prepared.schema, checked.trial.prepared.labels.targets
    if not (schema.classes and isinstance(data, pd.DataFrame) and schema.target in data):
        return []
    values = np.asarray(data[schema.target].dropna())
    if values.dtype.kind not in "biuf" or len(values) != len(codes):
        return []
    return values[np.unique(codes, return_index=True)[1]].tolist()
