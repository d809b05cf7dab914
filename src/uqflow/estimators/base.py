"""What the classifier and the regressor share."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Self, get_args

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from uqflow.core.errors import (
    CoverageWarning,
    DataWarning,
    DriftWarning,
    PrivacyWarning,
    UqflowError,
    warn,
)
from uqflow.core.settings import Task, explained
from uqflow.data.columns.schema import ClassType
from uqflow.data.columns.understand import MIN_ROWS, Understood
from uqflow.data.copies import copies_warnings, find_copies
from uqflow.data.prepared import Prepared
from uqflow.data.reading.table import name_by_position
from uqflow.data.splits import (
    NEVER_HELD_OUT,
    ROWS_FOR_95_PERCENT,
    Labels,
    calibration_size,
    default_folds,
)
from uqflow.estimators.inputs import matching_columns, training_columns
from uqflow.learning.catalog import BLEND, BlendOptions, FoldOptions, is_estimator
from uqflow.learning.entry import Entry
from uqflow.learning.learner import Arrays
from uqflow.metrics.scoring import COVERAGE_LEVEL
from uqflow.metrics.thresholds import needed_for
from uqflow.monitoring.batch import Batch, group_codes
from uqflow.monitoring.drift import drift_warnings
from uqflow.monitoring.recalibration import recalibrated
from uqflow.monitoring.unfamiliar import unfamiliar_rows
from uqflow.predictor.calibration.guarantees import IMBALANCE
from uqflow.predictor.calibration.slices import Slicing, slicing_column
from uqflow.predictor.fitting import defaults
from uqflow.predictor.fitting.cautions import table_warnings, warn_of_fit
from uqflow.predictor.fitting.entries import (
    NetworkSettings,
    entry_for,
    named,
    pipelines_need,
    short_list,
)
from uqflow.predictor.fitting.in_process import fit_entries
from uqflow.predictor.fitting.schedule import deadline_for
from uqflow.predictor.fitting.training_rows import TrainingRows
from uqflow.predictor.predictor import Predictor

UNNAMED = "".join(BLEND)
"""Equal to "blend", but told from a caller's by identity: scikit-learn allows no other marker."""
NETWORK_ARGUMENTS = (
    "hidden",
    "steps",
    "batch_size",
    "learning_rate",
    "validation_fraction",
    "calibration_fraction",
)


class UQEstimator(BaseEstimator):
    _task: ClassVar[Task]
    predictor_: Predictor

    def __init__(
        self,
        method: Any = UNNAMED,
        *,
        hidden: tuple[int, ...] = defaults.HIDDEN,
        steps: int | None = None,
        batch_size: int = defaults.BATCH_SIZE,
        learning_rate: float = defaults.LEARNING_RATE,
        validation_fraction: float = 0.1,
        calibration_fraction: float = 0.1,
        random_state: int | np.random.RandomState | None = 0,
        options: dict[str, Any] | None = None,
        coverage_by: str | int | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        text: str | Sequence[str | int] | None = None,
    ) -> None:
        self.method = method
        self.hidden = hidden
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.validation_fraction = validation_fraction
        self.calibration_fraction = calibration_fraction
        self.random_state = random_state
        self.options = options
        self.coverage_by = coverage_by
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.text = text

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def uncertainty(self, X: Any) -> pd.DataFrame:
        """A DataFrame of each row's `total`, `aleatoric` and `epistemic` uncertainty.

        Aleatoric uncertainty is noise in the data, and epistemic is what more data would remove.
        For classes they are entropies in nats, which add up. For numbers they are STDs, whose
        squares add up.
        """
        summaries = self._summarize(X)
        frame = self.predictor_.uncertainty(summaries)
        return frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame

    def draws(self, X: Any) -> np.ndarray:
        """What each draw of a network's weights predicts. The usual prediction pools these.

        For classes they are probabilities, of shape (draws, rows, classes). For numbers they are
        the centres of the noise, of shape (draws, rows).
        """
        features = self._features(X)
        return self.predictor_.draws(features)

    def posterior(self, fold: int = 0) -> dict[str, Arrays]:
        """The chains of `hybrid` or `hybrid_gp`, for `arviz.from_dict`.

        `["posterior"]["weights"]` has the shape (chains, draws, ...), and
        `["sample_stats"]["diverging"]` the shape (chains, draws). A cross-validated model has a
        posterior for each `fold`, over that fold's own features.
        """
        check_is_fitted(self)
        own, *others = self.predictor_.members.values()
        if not 0 <= fold < len(own):
            raise UqflowError(f"fold must be from 0 to {len(own) - 1}, and not {fold}.")
        if others or (groups := own[fold].learner.posterior()) is None:
            raise UqflowError("Only hybrid and hybrid_gp run chains. For others, use `draws`.")
        return groups

    def unfamiliar(self, X: Any, reasons: bool = False) -> np.ndarray | pd.DataFrame:
        """Booleans of shape (rows,): true where a prediction should not be relied on.

        Such a row lies far from the training rows, or has a value far outside a column's range,
        a new category or a new kind of gap. With `reasons`, it gives a DataFrame of `unfamiliar`,
        the `column` that is most to blame, and the `reason`.
        """
        features = self._features(X)
        frame = unfamiliar_rows(self.predictor_.manifest, features)
        if not reasons:
            return frame["unfamiliar"].to_numpy(copy=True)
        return frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame

    def recalibrate(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Size the sets or intervals anew on these rows, which it must not have been fitted on.

        Nothing is trained. Like `fit`, it changes this estimator and returns it. Drift is measured
        against these rows from then on.
        """
        rows = Batch.given(self._features(X), y, groups, self.predictor_.manifest)
        self.predictor_ = recalibrated(self.predictor_, rows, self._coverage_column)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a folder that `uqflow.load` and `uqflow predict` read. It holds no pickle.

        A model that is already there is replaced, and a folder of anything else is refused.
        """
        check_is_fitted(self)
        self.predictor_.save(Path(path))
        warn(PrivacyWarning, [self.predictor_.disclosure])

    def _fit(
        self, X: Any, targets: np.ndarray, classes: list[Any], groups: Any, target: Any
    ) -> Self:
        """`target` is the name that y had, if any."""
        deadline = deadline_for(self.time_limit)
        members = (self.options or {}).get("members") if self._blends else None
        needed = pipelines_need(
            [self.method, *(members if isinstance(members, list | tuple) else ())]
        )
        schema, features, remarks = training_columns(self, X, needed, self.text)
        check_consistent_length(features, targets, groups)
        target_facts: dict[str, Any] = {"task": self._task, "classes": list(map(str, classes))}
        if (class_type := type(next(iter(classes), "")).__name__) in get_args(ClassType):
            target_facts["class_type"] = class_type
        schema = schema.model_copy(update=target_facts)
        column = self._coverage_column and slicing_column(self._coverage_column, schema)
        entries, folds = self._entries(len(targets), len(classes) or 1)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        if (groups := group_codes(groups)) is not None and not groups.any():
            raise UqflowError("groups needs at least two different values.")
        copies = find_copies(features, targets, groups)
        remarks += copies_warnings(copies)
        found = Understood(schema, features, targets, groups, None, copies, [], remarks)
        prepared = Prepared.of(found, train=np.arange(len(targets)), test=np.arange(0))
        labels = prepared.labels
        folds = folds or self._folds_if_rare(labels, features[column] if column else None)
        rows = TrainingRows.of(prepared, self._folds(labels, folds, seed), column)
        final = fit_entries(entries, rows, seed, self._blends, self.n_jobs, deadline)
        self.predictor_ = final.predictor.changed(
            labels=classes,
            parameters={name: _plain(value) for name, value in self.get_params(deep=False).items()},
            target_name=target if isinstance(target, str) else None,
        )
        sound = np.flatnonzero(rows.is_sound)
        remarks = table_warnings(rows.inputs.features.iloc[sound], labels.take(sound), schema)
        warn(DataWarning, prepared.warnings + remarks)
        warn_of_fit(final, rows)
        return self

    @property
    def _coverage_column(self) -> str | None:
        """An array's columns are named by their positions."""
        wanted = self.coverage_by
        if wanted is None or isinstance(wanted, str):
            return wanted
        names = getattr(self, "feature_names_in_", None)
        is_named = names is not None and -len(names) <= wanted < len(names)
        return names[wanted] if names is not None and is_named else name_by_position(wanted)

    def _folds_if_rare(self, labels: Labels, sliced_by: pd.Series | None) -> int | None:
        """A network cross-validates if one split holds too few groups, or rows of a rare kind."""
        rows, kinds = len(labels.targets), []
        share = calibration_size(rows, self.calibration_fraction) / rows
        if labels.targets.dtype.kind != "f":
            kinds.append(labels.targets)
        if sliced_by is not None:
            kinds.append(Slicing.fit(sliced_by).codes(sliced_by.to_frame()))
        counts = [
            n for sizes in map(np.bincount, kinds) for n in sizes if IMBALANCE * n <= sizes.max()
        ]
        if (units := len(np.unique(labels.unit_of_each))) <= rows / 2:
            counts.append(units)
        helps = any(
            share * n < ROWS_FOR_95_PERCENT and n >= needed_for(COVERAGE_LEVEL) for n in counts
        )
        return default_folds(rows) if helps and self.calibration_fraction else None

    @property
    def _blends(self) -> bool:
        return isinstance(self.method, str) and self.method == BLEND

    def _entries(self, rows: int, outputs: int) -> tuple[list[Entry], int | None]:
        """And the number of folds, which is None for a lone network: that is fitted once."""
        self._require_a_named_network()
        shares = self.calibration_fraction, self.validation_fraction
        if not all(0 <= share < 0.5 for share in shares):
            raise UqflowError(
                "calibration_fraction and validation_fraction must be at least 0 and below 0.5, "
                f"but they are {shares[0]} and {shares[1]}."
            )
        network = NetworkSettings(
            hidden=_plain(self.hidden),
            steps=self.steps,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            stops_on=self.validation_fraction if rows >= MIN_ROWS else 0,
            options={} if self._blends else self.options or {},
        )
        methods = [self.method]
        if self._blends:
            with explained(BlendOptions, "options"):
                blend = BlendOptions(**self.options or {})
            methods = list(blend.members or short_list(rows))
            network = network.model_copy(update={"steps": blend.steps or self.steps})
        entries = [
            entry_for(name, method, self._task, outputs, rows, network)
            for name, method in named(methods).items()
        ]
        if not self._blends and entries[0].is_network:
            return entries, None
        kind = BlendOptions if self._blends else FoldOptions
        with explained(kind, "options"):
            return entries, kind(**self.options or {}).folds or default_folds(rows)

    def _require_a_named_network(self) -> None:
        if self.method is not UNNAMED:
            return
        usual = type(self)().get_params()
        given = [n for n in NETWORK_ARGUMENTS if _plain(getattr(self, n)) != _plain(usual[n])]
        given += [
            f"options[{key!r}]"
            for key in self.options or {}
            if key not in BlendOptions.model_fields
        ]
        if given:
            raise UqflowError(
                f"{given[0]} is a network's setting, but no method is named, and the default is "
                f"'blend'. Name the network, as in {type(self).__name__}('cdn', ...), or leave "
                f"{given[0]} out."
            )

    def _folds(self, labels: Labels, folds: int | None, seed: int) -> np.ndarray:
        """A tiny data set is all for training."""
        rows, size = len(labels.targets), 0
        if rows >= MIN_ROWS and folds:
            return labels.folds(folds, seed)
        if rows >= MIN_ROWS and self.calibration_fraction:
            size = calibration_size(rows, self.calibration_fraction)
        return np.where(labels.first(size, seed), 0, NEVER_HELD_OUT)

    def _features(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        return matching_columns(self, X, self.predictor_.schema)

    def _watched_features(self, X: Any) -> pd.DataFrame:
        features = self._features(X)
        warn(DriftWarning, drift_warnings(self.predictor_, features))
        return features

    def _summarize(self, X: Any) -> Arrays:
        features = self._watched_features(X)
        return self.predictor_.summarize(features)

    def _regions(self, X: Any, level: float, per_class: bool | None = None) -> np.ndarray:
        features, predictor = self._watched_features(X), self.predictor_
        guarantee = predictor.guarantee(level, per_class)
        warn(CoverageWarning, guarantee.warnings(features))
        return predictor.regions(predictor.summarize(features), features, guarantee)


def _plain(value: Any) -> Any:
    """As JSON can hold it. A grid search passes NumPy's numbers, and a generator has no form."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if not isinstance(value, str) and is_estimator(value):
        kind = value if isinstance(value, type) else type(value)
        return f"{kind.__module__}:{kind.__name__}"
    return None if isinstance(value, np.random.RandomState) else value
