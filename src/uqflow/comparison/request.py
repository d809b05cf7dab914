"""From what a user asked for to checked data and a schedule. No result is written here."""

import hashlib
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from uqflow.comparison import folder
from uqflow.comparison.row_losses import Trial
from uqflow.core.errors import UqflowError, errors_of
from uqflow.core.settings import Count, Index, Settings, Task
from uqflow.core.spelling import setting
from uqflow.data.backbones import folders
from uqflow.data.backbones.extractor import Extractor
from uqflow.data.columns.describe import describe
from uqflow.data.prepared import Prepared, Source, labels_of, read_labelled, read_other
from uqflow.data.reading.table import ReadOptions
from uqflow.data.splits import NEVER_HELD_OUT, default_folds
from uqflow.learning.catalog import (
    BLEND,
    BUILT_IN,
    GPU_METHODS,
    NO_SKILL,
    RULES,
    known_networks,
    record_of,
)
from uqflow.learning.entry import Entry
from uqflow.learning.forecasting.calendar import Calendar
from uqflow.predictor.calibration.slices import slicing_column
from uqflow.predictor.costs import Costs, checked_costs
from uqflow.predictor.fitting import entries
from uqflow.predictor.fitting.entries import NetworkSettings
from uqflow.predictor.fitting.schedule import Schedule
from uqflow.predictor.fitting.training_rows import SAMPLED_ROWS

NO_SEASON = "The training rows show no season that recurs."
LARGE_TABLE = 5 * SAMPLED_ROWS
ROWS_TO_RACE_ON = 100
"""A first fold of fewer rows says too little, so the race takes two."""


class Request(Settings):
    target: str | None
    task: Task | None = None
    group: str | None = None
    time: str | None = None
    coverage_by: str | None = None
    costs: Any = None
    """As the user gave them. No job depends on them, so that changing them trains nothing."""
    methods: tuple[Any, ...] = ()
    """Empty for all that apply."""
    folds: Count | None = Field(None, ge=2)
    seeds: Count = 1
    steps: Count | None = None
    split_seed: Index = 0
    gpus: Index = 0
    backbone: str | None = Field(None, min_length=1)
    reading: ReadOptions = ReadOptions()


@dataclass(frozen=True)
class CheckedData:
    request: Request
    trial: Trial
    """The first seed's."""
    account: dict[str, Any]
    """What the report says of the data."""
    source: Path | None
    costs: Costs

    @cached_property
    def digest(self) -> str:
        prepared = self.trial.prepared
        cells = pd.util.hash_pandas_object(prepared.features).to_numpy().tobytes()
        return hashlib.sha256(cells + prepared.labels.targets.tobytes()).hexdigest()[:16]

    @property
    def splits(self) -> pd.DataFrame:
        prepared, folds = self.trial.prepared, self.trial.rows.folds
        splits = pd.DataFrame({"split": "train", "fold": None}, prepared.features.index)
        splits.loc[prepared.test, "split"] = "test"
        splits.loc[prepared.train[folds != NEVER_HELD_OUT], "fold"] = folds[folds != NEVER_HELD_OUT]
        return splits

    def claim(self, out: Path) -> AbstractContextManager[None]:
        return folder.claimed(out, self.trial.prepared.schema, self.source, self.digest)


def check_data(
    data: Source, ood: Source | None, request: Request, out: Path | None = None
) -> CheckedData:
    """All that can be wrong with the data is raised here. `out` keeps a backbone's features."""
    cache = out and folder.features_cache(out)
    for method in request.methods:
        record_of(method)
    if request.backbone:
        folders.require_images(data)
    extractor = Extractor(request.backbone, cache) if request.backbone else None
    needed = entries.pipelines_need(request.methods)
    table, found = read_labelled(data, request, request.reading, extractor, for_pipelines=needed)
    schema, unusual, remarks = found.schema, None, [] if extractor else folders.suggestions(table)
    costs = checked_costs(request.costs, schema.classes)
    if ood is not None:
        with errors_of(name := setting("ood", _name(ood))):
            other, unusual = read_other(ood, schema, extractor)
        remarks += [f"{name}: {warning}" for warning in other.warnings]
    labels = labels_of(found, found.parts)
    is_test = labels.test_rows(request.split_seed)
    prepared = Prepared.of(found, np.flatnonzero(~is_test), np.flatnonzero(is_test), unusual)
    folds = request.folds or default_folds(len(is_test))
    column = request.coverage_by and slicing_column(request.coverage_by, schema)
    split_by = [each.role for each in schema.columns if each.role in ("group", "time")]
    account = {
        "file": _name(data),
        "ood_file": None if ood is None else _name(ood),
        "images": schema.images,
        "table": describe(found) | {"warnings": prepared.warnings + remarks},
        "sizes": {"train": len(prepared.train), "test": len(prepared.test)},
        "split_by": ["their folders"] if is_test is labels.is_test else split_by,
    }
    trial = Trial(prepared, request.split_seed, folds, 0, column)
    return CheckedData(request, trial, account, data if isinstance(data, Path) else None, costs)


def _name(source: Source) -> str:
    return "a DataFrame" if isinstance(source, pd.DataFrame) else source.resolve().name


def schedule_for(data: CheckedData) -> Schedule:
    request, schema, folds = data.request, data.trial.prepared.schema, data.trial.rows.folds
    assert schema.task
    rows, outputs = len(folds), len(schema.classes) or 1
    rules = _rules(data.trial)
    methods = [method for method in request.methods if method not in (BLEND, *rules)]
    blends = BLEND in request.methods or not request.methods
    if blends and len(methods) < 2:
        methods = entries.short_list(rows) + methods
    racers = [] if request.methods else known_networks()
    entrants, on_sample, skipped = {}, {}, {}
    for name, method in entries.named([*methods, *racers, NO_SKILL]).items():
        network = NetworkSettings(
            steps=request.steps,
            tunes=method not in racers,
            gpu_offered=bool(request.gpus) and method in GPU_METHODS,
            inputs=len(schema.inputs),
        )
        entry_for = partial(entries.entry_for, name, method, schema.task, outputs)
        try:
            entry = entry_for(rows, network)
            if entry.is_network:
                _require_suitable(method, rows * outputs if method in racers else 0)
        except UqflowError as error:
            skipped[name] = str(error)
        else:
            entrants[name] = entry
            if racers and rows > LARGE_TABLE and name != NO_SKILL:
                on_sample[name] = entry_for(SAMPLED_ROWS, network)
    entrants |= {name: Entry.of(name, name, BUILT_IN[name]) for name in rules}
    if schema.time and "last_value" in rules and "last_season" not in rules:
        skipped["last_season"] = NO_SEASON
    if not request.methods:
        too_large = {*entries.short_list(rows=0)} - entrants.keys() - skipped.keys()
        skipped |= dict.fromkeys(sorted(too_large), _too_slow())
    count = int(folds.max()) + 1
    return Schedule(
        entries=entrants,
        blends=blends,
        seeds=tuple(range(request.seeds)),
        folds=count,
        by_time=request.time is not None,
        reference=NO_SKILL,
        racers=tuple(name for name in racers if name in entrants),
        first_folds=min(count, 1 if np.sum(folds == 0) >= ROWS_TO_RACE_ON else 2),
        on_sample=on_sample,
    ).without(skipped)


def _too_slow() -> str:
    return f"It is slow on a table of this size. Name it in {setting('methods')} to run it anyway."


def _rules(trial: Trial) -> list[str]:
    """The plain forecasts that apply."""
    schema, rows = trial.prepared.schema, trial.rows
    if not schema.time or schema.classes:
        return []
    times, y = rows.features[schema.time], rows.labels.targets
    return list(RULES)[: 2 if Calendar.fit(times, y).cycles else 1]


def _require_suitable(method: str, size: int) -> None:
    record = record_of(method)
    if size > (record.max_table_size or size):
        raise UqflowError(_too_slow())
    if record.options.needs_auxiliary:
        raise UqflowError(
            "It trains on out-of-distribution rows, and a comparison keeps those for testing."
        )
