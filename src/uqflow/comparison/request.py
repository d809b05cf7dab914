"""From what a user asked for to an experiment like the papers' own."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from uqflow.comparison.folder import EXPERIMENT, NO_SKILL, PREPARED
from uqflow.core.errors import UqflowError
from uqflow.core.settings import Task
from uqflow.data.columns.matching import parse_features
from uqflow.data.columns.preprocessing import Preprocessing
from uqflow.data.columns.understand import Understood, understand
from uqflow.data.prepared import GIVEN_OOD, save_prepared
from uqflow.data.reading.read import read_table
from uqflow.data.settings import Tabular
from uqflow.data.shifts import possible_shifts
from uqflow.data.splits import split_rows
from uqflow.learning.catalog import Budget, known_methods, record_of
from uqflow.predictor import defaults


@dataclass(frozen=True)
class Request:
    data: Path
    target: str | None
    task: Task | None
    group: str | None
    time: str | None
    ood: Path | None
    methods: tuple[str, ...]
    """Empty for all that apply."""
    seeds: int
    steps: int | None
    split_seed: int
    gpus: int


@dataclass(frozen=True)
class CheckedData:
    understood: Understood
    ood: pd.DataFrame | None
    splits: dict[str, np.ndarray]
    """The first seed's rows."""


def read_data(request: Request) -> CheckedData:
    """All that can be wrong with the data is raised here, before anything is written."""
    table = read_table(request.data)
    found = understand(table, request.target, request.task, request.group, request.time)
    if found.schema.target is None:
        raise UqflowError("Name the column to predict with --target. `uqflow inspect` lists them.")
    splits = split_rows(found.targets, found.groups, found.times, request.split_seed, fold=0)
    Preprocessing.fit(found.schema, found.features.iloc[:1], found.targets)
    ood = None
    if request.ood:
        try:
            ood = parse_features(read_table(request.ood), found.schema)
        except UqflowError as error:
            raise UqflowError(f"--ood: {error}") from error
    return CheckedData(found, ood, splits)


def named_methods(request: Request) -> dict[str, str]:
    """Each method under a name that is fit for a folder."""
    methods: dict[str, str] = {}
    for method in dict.fromkeys(request.methods or known_methods()):
        if request.methods:
            record_of(method)
        name = re.sub(r"[^A-Za-z0-9_-]", "_", method.rpartition(":")[2]).lstrip("_-") or "method"
        while name.casefold() in {NO_SKILL, *map(str.casefold, methods)}:
            name += "_"
        methods[name] = method
    return methods


def reason_to_skip(method: str, found: Understood, was_named: bool) -> str | None:
    task, size = found.schema.task, len(found.targets) * (len(found.schema.classes) or 1)
    try:
        record = record_of(method)
    except UqflowError as error:
        return str(error)
    if not was_named and size > (record.max_table_size or size):
        return "It is slow on a table of this size. Name it in --methods to run it anyway."
    if task not in record.options.tasks:
        return f"It does not do {task}."
    if record.options.needs_auxiliary:
        return "It trains on out-of-distribution rows, and a comparison keeps those for testing."
    return None


def prepare_config(
    request: Request, data: CheckedData, methods: dict[str, str], out: Path
) -> dict[str, Any]:
    """Save the parsed table under `out`, and give the config of an experiment on it."""
    found = data.understood
    dataset = Tabular(
        source="table",
        folder=PREPARED,
        sums=save_prepared(found, data.ood, out / PREPARED),
        task=found.schema.task,
        classes=len(found.schema.classes),
        ood=possible_shifts(found.features) if data.ood is None else (GIVEN_OOD,),
        split_seed=request.split_seed,
    )
    rows = len(found.targets)
    training = defaults.default_training(rows, request.steps)
    budget = Budget(rows, training["steps"])
    experiment = {
        "seeds": request.seeds,
        "dataset": dataset.model_dump(mode="json"),
        "network": {"hidden": defaults.HIDDEN},
        "training": training,
        "draws": defaults.DRAWS,
        "methods": {name: _entry(name, method, budget) for name, method in methods.items()},
    }
    return {"run": "comparison", "gpus": request.gpus, "experiments": {EXPERIMENT: experiment}}


def _entry(name: str, method: str, budget: Budget) -> dict[str, Any]:
    record = record_of(method)
    return {
        "method": method,
        "label": None if name == method else name,
        "options": defaults.default_options(record, budget),
        "observation": {"variance": defaults.default_noise(record)},
        "alternatives": defaults.candidates(record, budget)[1:],
    }
