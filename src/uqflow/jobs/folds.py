"""The jobs that fit a comparison's methods, fold by fold, and put the folds together."""

from pathlib import Path
from typing import Any

import numpy as np

from uqflow.comparison import folder, ranking
from uqflow.comparison.contest import Contest
from uqflow.comparison.row_losses import Trial
from uqflow.core.files import sha256, write_json
from uqflow.core.spelling import as_flag, spelled
from uqflow.data.dataset import FINAL, Dataset, save_arrays, save_predictions
from uqflow.data.prepared import Prepared
from uqflow.learning.catalog import BLEND
from uqflow.learning.entry import Entry
from uqflow.learning.learner import Arrays
from uqflow.pipeline.digests import digest
from uqflow.predictor.fitting import folds
from uqflow.predictor.predictor import Predictor
from uqflow.predictor.saved.member_files import load_members, save_members


def fit_fold(spec: dict[str, Any], dataset: Path, fit: Path) -> None:
    entry, device = Entry(**spec["entry"]), "cpu"
    for path in spec["tuned"]:
        entry = folds.after_tuning(entry, _fit(path).member)
    if entry.is_network:
        from uqflow.learning.training.device import claim_process

        device = claim_process("auto" if entry.settings["on_gpu"] else "cpu").type
    # Snakemake deletes a failed job's outputs, so checkpoints are not declared as such.
    identity = digest([spec, entry.settings, sha256(dataset), device])
    checkpoint = fit.with_name(f"{fit.name}.checkpoint"), identity
    rows = _trial(dataset).rows
    done = folds.fit_fold(entry, rows, spec["fold"], spec["seed"], device, checkpoint)
    save_members([done.member], fit)
    save_arrays(fit / folder.HELD_OUT, done.held_out)


def race(spec: dict[str, Any], dataset: Path, dropped: Path) -> None:
    trial = _trial(dataset)
    first = {
        name: trial.validation(folds.assemble(name, list(map(_fit, paths)), trial.rows))
        for name, paths in spec["fits"].items()
    }
    write_json(dropped, ranking.race(Contest(**spec["contest"]), first))


@spelled(as_flag)
def assess_method(spec: dict[str, Any], dataset: Path, assessed: Path) -> None:
    trial = _trial(dataset, spec["coverage_by"])
    if spec["name"] == BLEND:
        members = {
            path.parent.name: folds.Trained(Predictor.load(path / folder.MODEL), _held_out(path))
            for path in map(Path, spec["parts"])
        }
        trained = folds.blend(members, trial.rows)
    else:
        trained = folds.assemble(spec["name"], list(map(_fit, spec["parts"])), trial.rows)
    predictor, splits, notes = trial.assess(trained)
    predictor.save(assessed / folder.MODEL)
    save_arrays(assessed / folder.HELD_OUT, trained.held_out)
    write_json(assessed / folder.NOTES, notes)
    save_predictions(assessed / folder.PREDICTIONS, {FINAL: splits})


def _trial(dataset: Path, coverage_by: str | None = None) -> Trial:
    return Trial(Prepared.load(Path(folder.PREPARED)), Dataset.load(dataset), coverage_by)


def _fit(path: str) -> folds.Fit:
    return folds.Fit(load_members(Path(path))[0], _held_out(Path(path)))


def _held_out(path: Path) -> Arrays:
    with np.load(path / folder.HELD_OUT) as arrays:
        return dict(arrays)
