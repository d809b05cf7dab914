"""The jobs that fit a comparison's methods, fold by fold, and put the folds together."""

from pathlib import Path
from typing import Any

import numpy as np

from uqflow.comparison import folder, ranking
from uqflow.comparison.assessment import Trial
from uqflow.comparison.contest import Contest
from uqflow.core.files import sha256, write_json
from uqflow.data.dataset import FINAL, Dataset, save_arrays, save_predictions
from uqflow.data.prepared import Prepared
from uqflow.learning.learner import Arrays
from uqflow.pipeline.digests import digest
from uqflow.predictor import fitting
from uqflow.predictor.candidates import BLEND, NETWORK, Candidate
from uqflow.predictor.member_files import load_members, save_members
from uqflow.predictor.predictor import Predictor


def fit_fold(spec: dict[str, Any], dataset: Path, fit: Path) -> None:
    candidate, device = Candidate(**spec["candidate"]), "cpu"
    for path in spec["tuned"]:
        candidate = fitting.after_tuning(candidate, _fit(path).member)
    if candidate.learner == NETWORK:
        from uqflow.learning.training.device import claim_process

        device = claim_process("auto" if candidate.settings["on_gpu"] else "cpu").type
    # Snakemake deletes a failed job's outputs, so checkpoints are not declared as such.
    identity = digest([spec, candidate.settings, sha256(dataset), device])
    checkpoint = fit.with_name(f"{fit.name}.checkpoint"), identity
    rows = _trial(dataset).rows
    done = fitting.fit_fold(candidate, rows, spec["fold"], spec["seed"], device, checkpoint)
    save_members([done.member], fit)
    save_arrays(fit / folder.HELD_OUT, done.held_out)


def race(spec: dict[str, Any], dataset: Path, dropped: Path) -> None:
    trial = _trial(dataset)
    first = {
        name: trial.validation(fitting.assemble(name, list(map(_fit, paths)), trial.rows))
        for name, paths in spec["fits"].items()
    }
    write_json(dropped, ranking.race(Contest(**spec["contest"]), first))


def assess_method(spec: dict[str, Any], dataset: Path, assessed: Path) -> None:
    trial = _trial(dataset, spec["coverage_by"])
    if spec["name"] == BLEND:
        members = {
            path.parent.name: fitting.Trained(Predictor.load(path / folder.MODEL), _held_out(path))
            for path in map(Path, spec["parts"])
        }
        trained = fitting.blend(members, trial.rows)
    else:
        trained = fitting.assemble(spec["name"], list(map(_fit, spec["parts"])), trial.rows)
    predictor, splits, notes = trial.assess(trained)
    predictor.save(assessed / folder.MODEL)
    save_arrays(assessed / folder.HELD_OUT, trained.held_out)
    write_json(assessed / folder.NOTES, notes)
    save_predictions(assessed / folder.PREDICTIONS, {FINAL: splits})


def _trial(dataset: Path, coverage_by: str | None = None) -> Trial:
    return Trial(Prepared.load(Path(folder.PREPARED)), Dataset.load(dataset), coverage_by)


def _fit(path: str) -> fitting.Fit:
    return fitting.Fit(load_members(Path(path))[0], _held_out(Path(path)))


def _held_out(path: Path) -> Arrays:
    with np.load(path / folder.HELD_OUT) as arrays:
        return dict(arrays)
