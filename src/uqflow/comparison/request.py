"""From what a user asked for to checked data and a contest. No result is written here."""

import hashlib
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pydantic import Field

from uqflow.comparison import folder
from uqflow.comparison.contest import Contest
from uqflow.core.errors import UqflowError
from uqflow.core.settings import Count, Index, Settings, Task
from uqflow.data.backbones import folders
from uqflow.data.backbones.extractor import Extractor
from uqflow.data.columns.describe import describe
from uqflow.data.columns.matching import parse_features, read_like
from uqflow.data.columns.understand import understand
from uqflow.data.columns.wild_cells import wild_warnings
from uqflow.data.dataset import Dataset
from uqflow.data.prepared import Prepared
from uqflow.data.reading.read import read_table
from uqflow.data.reading.table import RawTable, ReadOptions
from uqflow.data.splits import NEVER_HELD_OUT, Labels, default_folds
from uqflow.learning.catalog import BLEND, BUILT_IN, NO_SKILL, RULES, known_networks, record_of
from uqflow.learning.entry import Entry
from uqflow.learning.forecasting.calendar import Calendar
from uqflow.pipeline.config import Config
from uqflow.pipeline.entries import device_for
from uqflow.predictor.calibration.slices import slicing_column
from uqflow.predictor.fitting import entries
from uqflow.predictor.fitting.entries import NetworkSettings

Source: TypeAlias = pd.DataFrame | Path
TOO_SLOW = "It is slow on a table of this size. Name it in --methods to run it anyway."
NO_SEASON = "The training rows show no season that recurs."
ROWS_TO_RACE_ON = 100
"""A first fold of fewer rows says too little, so the race takes two."""


class Request(Settings):
    target: str | None
    task: Task | None = None
    group: str | None = None
    time: str | None = None
    coverage_by: str | None = None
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
    prepared: Prepared
    folds: int
    """As many as were asked for. Few groups may fill fewer."""
    first: Dataset
    """The first seed's split."""
    splits: pd.DataFrame
    account: dict[str, Any]
    """What the report says of the data."""
    source: Path | None

    def claim(self, out: Path) -> AbstractContextManager[None]:
        table = self.prepared.features.reset_index(drop=True)
        cells = pd.util.hash_pandas_object(table).to_numpy().tobytes()
        data = hashlib.sha256(cells + self.prepared.labels.targets.tobytes()).hexdigest()[:16]
        return folder.claimed(out, self.prepared.schema, self.source, data)


def check_data(
    data: Source, ood: Source | None, request: Request, cache: Path | None = None
) -> CheckedData:
    """All that can be wrong with the data is raised here. `cache` keeps a backbone's features."""
    for method in request.methods:
        record_of(method)
    if request.backbone:
        folders.require_images(data)
    extractor = Extractor(request.backbone, cache) if request.backbone else None
    if isinstance(data, pd.DataFrame):
        table = RawTable.from_frame(data, request.reading)
    else:
        table = read_table(data, request.reading)
    found = understand(
        table,
        request.target,
        request.task,
        request.group,
        request.time,
        for_pipelines=entries.pipelines_need(request.methods),
    )
    if found.schema.target is None:
        raise UqflowError("Name the column to predict with --target. `uqflow inspect` lists them.")
    if extractor:
        found = folders.through_backbone(found, table, extractor)
    else:
        found.warnings.extend(folders.suggestions(table))
    schema = found.schema
    ood_features, remarks = None, list(found.warnings)
    if ood is not None:
        try:
            other = (
                RawTable.from_frame(ood)
                if isinstance(ood, pd.DataFrame)
                else read_like(ood, schema)
            )
            ood_features = parse_features(other, schema, extractor)
        except UqflowError as error:
            raise UqflowError(f"--ood: {error}") from error
        remarks += [f"--ood: {warning}" for warning in other.warnings]
    features, targets = found.features, found.targets
    is_test = None if table.parts is None else table.parts == "test"
    labels = Labels(targets, found.groups, found.times, is_test, found.copies)
    prepared = Prepared(schema, features.reset_index(drop=True), labels, ood_features)
    folds = request.folds or default_folds(len(targets))
    first = prepared.split(request.split_seed, folds, seed=0)

    train, test = (first.arrays[f"rows/{split}"] for split in ("train", "test"))
    splits = pd.DataFrame({"split": "train", "fold": None}, pd.RangeIndex(len(features)))
    splits.loc[test, "split"] = "test"
    remarks += wild_warnings(features, targets, schema, train)
    is_held = first.arrays["folds"] != NEVER_HELD_OUT
    splits.loc[train[is_held], "fold"] = first.arrays["folds"][is_held]
    split_by = [column.role for column in schema.columns if column.role in ("group", "time")]
    account = {
        "file": _name(data),
        "ood_file": None if ood is None else _name(ood),
        "images": schema.images,
        "table": describe(found) | {"warnings": remarks},
        "sizes": {"train": len(train), "test": len(test)},
        "split_by": ["their folders"] if is_test is not None and is_test.any() else split_by,
    }
    return CheckedData(
        prepared, folds, first, splits, account, data if isinstance(data, Path) else None
    )


def _name(source: Source) -> str:
    return "a DataFrame" if isinstance(source, pd.DataFrame) else source.resolve().name


def contest_for(request: Request, data: CheckedData) -> Contest:
    schema, folds = data.prepared.schema, data.first.arrays["folds"]
    assert schema.task
    rows, outputs = len(folds), len(schema.classes) or 1
    rules = _rules(data)
    methods = [method for method in request.methods if method not in (BLEND, *rules)]
    blends = BLEND in request.methods or not request.methods
    if blends and len(methods) < 2:
        methods = entries.short_list(rows) + methods
    racers = [] if request.methods else known_networks()
    config = Config(gpus=request.gpus, experiments={})
    entrants, skipped = {}, {}
    for name, method in entries.named([*methods, *racers, NO_SKILL]).items():
        network = NetworkSettings(
            steps=request.steps,
            tunes=method not in racers,
            gpu_offered=device_for(config, method) != "cpu",
        )
        try:
            entry = entries.entry_for(name, method, schema.task, outputs, rows, network)
            if entry.is_network:
                _require_suitable(method, rows * outputs if method in racers else 0)
        except UqflowError as error:
            skipped[name] = str(error)
        else:
            entrants[name] = entry
    entrants |= {name: Entry.of(name, name, BUILT_IN[name]) for name in rules}
    if schema.time and "last_value" in rules and "last_season" not in rules:
        skipped["last_season"] = NO_SEASON
    if not request.methods:
        too_large = {*entries.short_list(rows=0)} - entrants.keys() - skipped.keys()
        skipped |= dict.fromkeys(sorted(too_large), TOO_SLOW)
    count = int(folds.max()) + 1
    return Contest(
        entrants=entrants,
        racers=[name for name in racers if name in entrants],
        blends=blends,
        seeds=request.seeds,
        folds=count,
        first_folds=min(count, 1 if np.sum(folds == 0) >= ROWS_TO_RACE_ON else 2),
        by_time=request.time is not None,
        coverage_by=request.coverage_by and slicing_column(request.coverage_by, schema),
    ).without(skipped)


def _rules(data: CheckedData) -> list[str]:
    """The plain forecasts that apply."""
    schema, train = data.prepared.schema, data.first.arrays["rows/train"]
    if not schema.time or schema.classes:
        return []
    times, y = data.prepared.features[schema.time].iloc[train], data.prepared.labels.targets[train]
    return list(RULES)[: 2 if Calendar.fit(times, y).cycles else 1]


def _require_suitable(method: str, size: int) -> None:
    record = record_of(method)
    if size > (record.max_table_size or size):
        raise UqflowError(TOO_SLOW)
    if record.options.needs_auxiliary:
        raise UqflowError(
            "It trains on out-of-distribution rows, and a comparison keeps those for testing."
        )
