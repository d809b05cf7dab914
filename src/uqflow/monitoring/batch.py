"""Rows that a saved model has not seen, with their labels and groups if they have any."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError, counted
from uqflow.core.spelling import can_set, setting
from uqflow.data.columns.matching import parse_features, parse_targets, read_like
from uqflow.data.columns.schema import Column, Schema
from uqflow.data.copies import find_copies
from uqflow.data.reading import images
from uqflow.data.reading.cells import as_text, listed
from uqflow.data.reading.table import RawTable, ReadOptions, find_column, match_name
from uqflow.data.splits import Labels
from uqflow.metrics.conformal import NEW_CLASS
from uqflow.predictor.saved.manifest import Manifest


@dataclass(frozen=True)
class Batch:
    features: pd.DataFrame
    targets: np.ndarray | None = None
    """Numbers, or the numbers of classes. NaN where a row has no label."""
    groups: np.ndarray | None = None
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def read(
        cls,
        path: Path,
        manifest: Manifest,
        reading: ReadOptions | None = None,
        target: str | None = None,
        group: str | None = None,
    ) -> Self:
        """`target` and `group` name their columns, if those are not called as in training."""
        schema = manifest.preprocessing.table
        table = read_like(path, schema, reading)
        groups = None
        if name := _column(table, group, "group", _group_column(schema)):
            groups = group_codes(as_text(table.frame[name]).replace("", None))
        if schema.images or (target is None and _has_target_by_position(table, schema)):
            features = parse_features(table, schema)
            is_labelled = not schema.images or images.LABEL in table.frame
            targets = parse_targets(table, schema, NEW_CLASS) if is_labelled else None
        elif name := _column(table, target, "target", schema.target or manifest.target_name):
            if table.has_header and name in {each.name for each in schema.features}:
                raise UqflowError(f"The model reads {name!r}, so it cannot be the target.")
            features = parse_features(replace(table, frame=table.frame.drop(columns=name)), schema)
            targets = targets_in(table, name, schema)
        else:
            features, targets = parse_features(table, schema), None
        return cls(features, targets, groups, table.warnings)

    @classmethod
    def given(cls, features: pd.DataFrame, y: Any, groups: Any, manifest: Manifest) -> Self:
        for name, values in {"y": y, "groups": groups}.items():
            if values is not None and np.size(values) != len(features):
                raise UqflowError(
                    f"X has {counted(len(features), 'row')}, but {name} has {np.size(values):,} "
                    "values. Give one for each row."
                )
        if y is None:
            return cls(features, None, group_codes(groups))
        values = pd.Series(np.ravel(y))
        targets = pd.Index(manifest.labels, dtype=object).get_indexer(values.astype(object))
        if targets.min() < 0:
            table = RawTable.from_frame(values.to_frame("y"))
            targets = targets_in(table, "y", manifest.preprocessing.table)
        return cls(features, targets.astype(float), group_codes(groups))

    @property
    def has_labels(self) -> bool:
        return self.targets is not None and not np.isnan(self.targets).all()

    def labelled(self, manifest: Manifest) -> tuple[pd.DataFrame, Labels, list[str]]:
        """The rows that have a label, and what a user should know of them."""
        assert self.targets is not None
        classes, is_known = manifest.preprocessing.table.classes, ~np.isnan(self.targets)
        features, y = self.features[is_known], self.targets[is_known]
        y = y.astype(int) if classes else y
        groups = None if self.groups is None else self.groups[is_known]
        labels = Labels(y, groups, copies=find_copies(features, y, groups))
        warnings = []
        if not is_known.all():
            warnings.append(f"Left out {counted(int((~is_known).sum()), 'row')} with no label.")
        if labels.copies is not None:
            repeated = counted(len(y) - len(np.unique(labels.copies)), "duplicate row")
            warnings.append(f"The data has {repeated}. Copies add no evidence of coverage.")
        if classes and (new := int(np.sum(y == NEW_CLASS))):
            if new == len(y):
                raise UqflowError(
                    f"No row has one of the model's classes, which are {listed(classes)}. "
                    "Spell the labels as in training."
                )
            first = np.argmax(self.targets == NEW_CLASS) + 1
            warnings.append(
                f"A class that the model does not know is in {counted(new, 'row')}, first in data "
                f"row {first}. Such a row counts as a miss. Check its spelling."
            )
        if groups is None and manifest.strata.by_group:
            warnings.append(
                "The model was calibrated over groups, but these rows name none, so each is taken "
                f"to be independent. Give their groups with {setting('group')}."
            )
        return features, labels, warnings


def how_to_give_labels() -> str:
    if can_set("target"):
        return f"Add the target's column, or name it with {setting('target')}."
    return "Pass them as y."


def group_codes(groups: Any) -> np.ndarray | None:
    if groups is None:
        return None
    codes = pd.factorize(np.ravel(groups))[0]
    if codes.min() < 0:
        raise UqflowError(f"Every row needs a group, but data row {codes.argmin() + 1} has none.")
    return codes


def _group_column(schema: Schema) -> str | None:
    return next((each.name for each in schema.columns if each.role == "group"), None)


def _column(table: RawTable, asked: str | None, role: str, remembered: str | None) -> str | None:
    if asked is not None:
        return find_column(table, asked, role)
    if remembered is None or not table.has_header:
        return None
    return match_name(remembered, table.names) or table.aliases.get(remembered)


def _has_target_by_position(table: RawTable, schema: Schema) -> bool:
    is_whole = len(table.names) == len(schema.columns)
    return schema.target is not None and not schema.has_header and is_whole


def targets_in(
    table: RawTable, name: str, schema: Schema, new_class: int | None = NEW_CLASS
) -> np.ndarray:
    """An estimator was given its target apart from its columns, and has no record of it."""
    plain = Column(name=name, kind="categorical" if schema.classes else "numeric", role="target")
    column = next((each for each in schema.columns if each.role == "target"), plain)
    columns = [column.model_copy(update={"name": name})]
    alone = {"columns": columns, "target": name, "has_header": True, "images": False}
    return parse_targets(
        replace(table, has_header=True), schema.model_copy(update=alone), new_class
    )
