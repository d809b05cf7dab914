"""`uqflow.compare`: the command's comparison, in this process, for a script or a notebook."""

import os
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from tqdm import tqdm

from uqflow.comparison import folder
from uqflow.comparison.contest import Contest
from uqflow.comparison.outputs import Outputs, as_text, disclosure, write_report
from uqflow.comparison.ranking import race
from uqflow.comparison.request import CheckedData, Request, Source, check_data, contest_for
from uqflow.comparison.row_losses import Assessment, Trial
from uqflow.comparison.saved_models import publish
from uqflow.core.errors import UqflowError
from uqflow.core.files import write_json
from uqflow.core.settings import Task, explained
from uqflow.core.spelling import as_argument, spelled
from uqflow.estimators.inputs import as_pandas
from uqflow.estimators.public import UQClassifier, UQRegressor, estimator_of
from uqflow.learning.catalog import BLEND, NO_SKILL
from uqflow.pipeline.digests import code_digest
from uqflow.pipeline.provenance import circumstances
from uqflow.predictor.fitting import folds as fitting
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
    ood: Data | None = None,
    backbone: str | None = None,
    methods: Sequence[Any] | str = (),
    folds: int | None = None,
    seeds: int = 1,
    steps: int | None = None,
    split_seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    **reading: Any,
) -> Comparison:
    """Find the method that predicts a table's column best, and hand it over fitted.

    Args:
        data: A DataFrame, or the path of a file that `uqflow compare` reads.
        target: The column to predict. A folder of images needs none.
        task: "classification" or "regression", if the target leaves it unclear.
        group: A column whose equal values must stay on one side of every split.
        time: A column of dates or numbers. Models then train on the past and test on the future.
        coverage_by: A column whose labels, or ranges of numbers, each get their own guarantee.
        ood: Rows unlike the data, to test their detection. By default it uses synthetic shifts.
        backbone: For images, a pretrained network of timm's, whose features replace the pixels.
        methods: Ids, `module:Class` strings or scikit-learn estimators. By default all that apply.
        folds: The folds of the cross-validation: by default 5, or 3 past 10,000 rows.
        seeds: How often to repeat the cross-validation.
        steps: The most gradient steps of one network.
        split_seed: Draws the test rows and the folds.
        out: A folder for the report and the models. Without it nothing is written.
        reading: The command's reading options, such as `ignore=["id"]` or `missing=["-99"]`.

    Example:
        >>> from sklearn.datasets import load_diabetes
        >>> frame = load_diabetes(as_frame=True).frame
        >>> found = compare(frame, "target", methods=["linear", "forest"])
        >>> found.best.predict_interval(frame[:3]).shape
        (3, 2)
    """
    data, ood = as_pandas(data), as_pandas(ood)
    with explained(Request):
        request = Request(
            target=None if target is None else str(target),
            task=task,
            group=group,
            time=time,
            coverage_by=coverage_by,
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
    cache = None if out is None else folder.features_cache(Path(out))
    checked = check_data(_source(data), None if ood is None else _source(ood), request, cache)
    schema, contest = checked.prepared.schema, contest_for(request, checked)
    for warning in checked.account["table"]["warnings"]:
        warnings.warn(warning, stacklevel=2)
    with nullcontext() if out is None else checked.claim(Path(out)):
        contest, done = _Run(contest, checked, split_seed).finish()
        assessed = {name: [each.splits for each in seeds] for name, seeds in done.items()}
        notes = {name: seeds[0].notes for name, seeds in done.items()}
        outputs = Outputs(contest, schema, checked.first.facts, assessed, notes)
        predictors = {name: seeds[0].predictor for name, seeds in done.items() if name != NO_SKILL}
        if out is not None:
            _write(Path(out), outputs, predictors, checked, request)
    failed = (f"Left out {n}: {why}" for n, why in contest.skipped.items() if request.methods)
    for warning in (*failed, *outputs.ranking["warnings"]):
        warnings.warn(warning, stacklevel=2)
    labels = _labels(data, checked)
    models = {name: estimator_of(each.changed(labels=labels)) for name, each in predictors.items()}
    best = models[outputs.ranking["winner"]]
    return Comparison(pd.DataFrame(outputs.rows), best, models, as_text(outputs.ranking))


class _Run:
    """The steps of workflow/compare.smk, one after another, with nothing on disk."""

    def __init__(self, contest: Contest, data: CheckedData, split_seed: int) -> None:
        self.contest = contest
        splits = (data.prepared.split(split_seed, data.folds, s) for s in range(contest.seeds))
        self.trials = [Trial(data.prepared, dataset, contest.coverage_by) for dataset in splits]
        self.fits: dict[tuple[str, int, str], fitting.Fit] = {}

    def finish(self) -> tuple[Contest, dict[str, list[Assessment]]]:
        dropped = {}
        if self.contest.racers:
            first = self.contest.first_folds
            losses = self._each(
                "First folds", lambda n: self.trials[0].validation(self._train(n, 0, first))
            )
            dropped = race(self.contest, losses)
        self.contest = self.contest.changed(dropped=dropped)

        def in_full(name: str) -> list[tuple[fitting.Trained, Assessment]]:
            trained = [self._train(name, seed) for seed in self.contest.seeds_of(name)]
            return [(each, self.trials[seed].assess(each)) for seed, each in enumerate(trained)]

        done = self._each("All folds", in_full)
        for seed, trial in enumerate(self.trials if BLEND in self.contest.names else ()):
            blend = fitting.blend({n: done[n][seed][0] for n in self.contest.finishers}, trial.rows)
            done.setdefault(BLEND, []).append((blend, trial.assess(blend)))
        return self.contest, {name: [each for _, each in seeds] for name, seeds in done.items()}

    def _each(self, title: str, work: Callable[[str], Any]) -> dict[str, Any]:
        """A method that fails is left out, and the rest carry on."""
        done = {}
        for name in tqdm(list(self.contest.entrants), title, leave=False, delay=2, unit="method"):
            try:
                done[name] = work(name)
            except Exception as error:  # A user's method may raise anything.
                kind = "" if isinstance(error, UqflowError) else f"{type(error).__name__}: "
                self.contest = self.contest.without({name: f"It failed. {kind}{error}"})
        return done

    def _train(self, name: str, seed: int, folds: int | None = None) -> fitting.Trained:
        rows, candidate = self.trials[seed].rows, self.contest.entrants[name]
        keys = [(name, seed, fold) for fold in self.contest.folds_of(name)[:folds]]
        for key in keys:
            if first := self.fits.get((name, 0, "0")):
                candidate = fitting.after_tuning(candidate, first.member)
            if key not in self.fits:
                self.fits[key] = fitting.fit_fold(candidate, rows, key[2], seed)
        return fitting.assemble(name, [self.fits[key] for key in keys], rows)


def _source(data: Data) -> Source:
    if not isinstance(data, pd.DataFrame | str | os.PathLike):
        raise UqflowError(f"Give a DataFrame or a file's path, and not a {type(data).__name__}.")
    return data if isinstance(data, pd.DataFrame) else Path(data)


def _labels(data: Data, checked: CheckedData) -> list[Any]:
    """The classes as the DataFrame had them, if they were numbers or booleans."""
    schema, codes = checked.prepared.schema, checked.prepared.labels.targets
    if not (schema.classes and isinstance(data, pd.DataFrame) and schema.target in data):
        return []
    values = np.asarray(data[schema.target].dropna())
    if values.dtype.kind not in "biuf" or len(values) != len(codes):
        return []
    return values[np.unique(codes, return_index=True)[1]].tolist()


def _write(
    out: Path,
    outputs: Outputs,
    predictors: dict[str, Predictor],
    data: CheckedData,
    request: Request,
) -> None:
    # The command's caches would vouch for results that they did not make.
    folder.clear_caches(out)
    savers = {name: predictor.save for name, predictor in predictors.items()}
    notes = [*publish(out, savers, outputs.contest.dropped), disclosure(outputs.ranking)]
    for note in filter(None, notes):
        warnings.warn(note, stacklevel=3)
    config = request.model_dump() | {"methods": list(map(str, request.methods))}
    record = {"format": 1, "fingerprint": code_digest(__name__), "config": config}
    write_json(out / folder.LAYOUT.provenance, record | circumstances(()))
    folder.write_splits(out, data.splits)
    outputs.write_ranking(out)
    outputs.write_figure(out)
    write_report(out, data.account)
