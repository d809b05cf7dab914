"""The scikit-learn estimators, `load` and the checks. Import them from `uqflow`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    validate_data,
)

from uqflow.core.errors import CoverageWarning, FitWarning, UqflowError, counted, warn
from uqflow.core.settings import explained
from uqflow.core.spelling import as_argument, spelled
from uqflow.data.reading.read import read_table
from uqflow.data.reading.table import RawTable, ReadOptions
from uqflow.estimators.base import UQEstimator
from uqflow.estimators.inputs import as_pandas, target_in_seconds
from uqflow.learning.catalog import BLEND
from uqflow.metrics.checks import checked_level
from uqflow.metrics.decisions import decide
from uqflow.metrics.quantiles import checked_levels
from uqflow.metrics.scoring import uncertainties
from uqflow.monitoring.batch import Batch
from uqflow.monitoring.check_model import check_model
from uqflow.monitoring.check_predictions import check_predictions
from uqflow.monitoring.given_predictions import GivenPredictions
from uqflow.monitoring.prediction_table import prediction_table
from uqflow.predictor.costs import Costs, checked_costs, cost_of_each
from uqflow.predictor.predictor import Predictor
from uqflow.predictor.saved.experiment_model import open_model

ARGUMENTS = """
    Args:
        method: "blend", the default, which is the strongest; "linear", "forest", "boosting", "gp"
            or "tabular_net"; a scikit-learn estimator or pipeline; or a network method, such as
            "cdn" or "mcd". A string may also be `module:Class`.
        hidden: A network method's hidden layers' widths.
        steps: Its most gradient steps. By default 2,000, or more on a large table.
        batch_size: Its rows in each step.
        learning_rate: Its step size.
        validation_fraction: The share of rows that tell it when to stop.
        calibration_fraction: The share of rows that size its sets or intervals. The other
            methods cross-validate, and so use every row for this. Under 30 rows, none is kept.
        random_state: The seed of the splits and of training.
        options: A network method's own settings. Other methods take "folds", and "blend" also
            takes "members", a list of methods.
        coverage_by: A column of X, by name or position. Each of its labels, or each quarter of its
            numbers, then has a guarantee of its own.
        time_limit: Seconds. A blend leaves out the members that have not finished by about then.
        n_jobs: The processes that fit at once, or -1 for all cores. The results are the same.
        text: Columns of a DataFrame to read as free text, whatever they look like.

    X is an array of shape (rows, columns) or a DataFrame, and may have missing values. A
    DataFrame may also hold text and dates, and its columns are matched by name.
    """


class UQClassifier(ClassifierMixin, UQEstimator):
    __doc__ = f"""A classifier that also says how sure it is.
    {ARGUMENTS}
    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> UQClassifier("linear").fit(X, y).predict_set(X[:1], level=0.9).tolist()
        [[True, False, False]]
    """

    _task = "classification"
    classes_: np.ndarray

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`y` has a label for each row. Rows with the same value in `groups` are kept together."""
        if np.asarray(y).dtype == object and np.ndim(y) and (gaps := np.ravel(pd.isna(y))).any():
            raise UqflowError(
                f"y has no label in {counted(int(gaps.sum()), 'row')}, first at position "
                f"{gaps.argmax()}. Drop those rows, or give them a label."
            )
        name, y = getattr(y, "name", None), validate_data(self, y=y)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            found = "one class" if len(classes) else "no class"
            raise UqflowError(f"y holds {found}. Give rows of at least two.")
        self._fit(X, codes, classes.tolist(), groups, name)
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities of shape (rows, classes), in the order of `classes_`."""
        return np.exp(self._summarize(X)["log_probs"])

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest class."""
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]

    def decide(self, X: Any, costs: Mapping[Any, float] | None = None) -> np.ndarray:
        """Each row's class of least expected cost.

        Args:
            X: The rows.
            costs: The cost of missing each class, such as `{"bad": 5}`, and 1 for those not named.
                By default, those that the model was compared with.
        """
        each = cost_of_each(_costs(self, costs), self.predictor_.schema.classes)
        return self.classes_[decide(self.predict_proba(X), each)]

    def predict_set(self, X: Any, level: float = 0.9, per_class: bool | None = None) -> np.ndarray:
        """Sets that hold the true class in a share `level` of rows. None is empty.

        Returns booleans of shape (rows, classes), in the order of `classes_`. That share holds
        among the rows of each class that had enough held-out rows, and of the rarer ones together.
        `per_class=True` puts each of those in every set instead, and `per_class=False` gives the
        smaller sets that hold it only on average.
        """
        return self._regions(X, level, per_class)

    def predict_table(
        self,
        X: Any,
        level: float = 0.9,
        per_class: bool | None = None,
        reasons: bool = False,
        costs: Mapping[Any, float] | None = None,
    ) -> pd.DataFrame:
        """Each row's whole answer, as `uqflow predict` writes it. It is quicker than several calls.

        The columns are `prediction`, `p_<class>` for each class, the entropies `total`,
        `aleatoric` and `epistemic`, `set`, which is a list of classes, and `unfamiliar`.

        Args:
            X: The rows. A DataFrame lends its index to the result.
            level: How often a set should hold the truth.
            per_class: For whom that holds, as in `predict_set`.
            reasons: Whether to add `unfamiliar_column` and `unfamiliar_reason`.
            costs: As in `decide`. These, or the model's own, add the column `decision`.
        """
        return _whole_answers(self, X, level, per_class, None, reasons, _costs(self, costs))


class UQRegressor(RegressorMixin, UQEstimator):
    __doc__ = f"""A regressor that predicts a whole distribution for each row.
    {ARGUMENTS}
    Example:
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True)
        >>> UQRegressor("linear").fit(X, y).predict_interval(X[:3], level=0.9).shape
        (3, 2)
    """

    _task = "regression"

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`y` has a number for each row. Rows with the same value in `groups` are kept together."""
        name, y = getattr(y, "name", None), target_in_seconds(y)
        y = check_array(validate_data(self, y=y), ensure_2d=False, dtype=float, input_name="y")
        return self._fit(X, y, [], groups, name)

    def predict(
        self, X: Any, return_std: bool = False
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """Each row's mean and, if asked for, the STD of a new observation, noise included."""
        summaries = self._summarize(X)
        if return_std:
            return summaries["mean"], uncertainties(summaries)["total_std"]
        return summaries["mean"]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The R² of the means. Durations count in seconds, as in `fit`."""
        return float(super().score(X, target_in_seconds(y), sample_weight))

    def predict_interval(self, X: Any, level: float = 0.9) -> np.ndarray:
        """Lower and upper bounds, as (rows, 2), that hold the truth in a share `level` of rows."""
        return self._regions(X, level)

    def predict_quantiles(self, X: Any, levels: ArrayLike = (0.05, 0.5, 0.95)) -> np.ndarray:
        """Quantiles of shape (rows, levels). Those at 0.05 and 0.95 bound the 90% interval."""
        features = self._watched_features(X)
        summaries = self.predictor_.summarize(features)
        return self.predictor_.quantiles(summaries, features, checked_levels(levels))

    def predict_table(
        self, X: Any, level: float = 0.9, quantiles: ArrayLike | None = None, reasons: bool = False
    ) -> pd.DataFrame:
        """Each row's whole answer, as `uqflow predict` writes it. It is quicker than several calls.

        The columns are `prediction`, the STDs `std`, `aleatoric` and `epistemic`, the interval's
        `lower` and `upper`, and `unfamiliar`.

        Args:
            X: The rows. A DataFrame lends its index to the result.
            level: How often an interval should hold the truth.
            quantiles: Levels, such as `[0.05, 0.5]`, which add the columns `q0.05` and `q0.5`.
            reasons: Whether to add `unfamiliar_column` and `unfamiliar_reason`.
        """
        levels = None if quantiles is None else checked_levels(quantiles)
        return _whole_answers(self, X, level, None, levels, reasons, {})

    def log_density(self, X: Any, y: ArrayLike) -> np.ndarray:
        """The log density of each row's `y`, in the target's units, as (rows,).

        For counts it is the log probability.
        """
        summaries = self._summarize(X)
        values = np.ravel(check_array(y, ensure_2d=False, dtype=float, input_name="y"))
        check_consistent_length(summaries["mean"], values)
        return self.predictor_.log_density(summaries, values)


def _costs(model: UQClassifier, given: Any) -> Costs:
    check_is_fitted(model)
    return checked_costs(given, model.predictor_.schema.classes) or model.predictor_.manifest.costs


def _whole_answers(
    model: UQEstimator,
    X: Any,
    level: float,
    per_class: bool | None,
    levels: np.ndarray | None,
    reasons: bool,
    costs: Costs,
) -> pd.DataFrame:
    features, predictor = model._watched_features(X), model.predictor_
    guarantee, classes = (
        predictor.guarantee(level, per_class),
        np.asarray(getattr(model, "classes_", ())),
    )
    warn(CoverageWarning, guarantee.warnings(features))
    table = prediction_table(predictor, features, guarantee, levels, reasons, classes, costs)
    if isinstance(X, pd.DataFrame):
        table.index = X.index
    return table


def load(path: str | os.PathLike[str]) -> UQClassifier | UQRegressor:
    """A fitted estimator, from a folder.

    Args:
        path: What `save` wrote, the folder of a comparison (for its winner), or one of its
            `models/<method>`. A comparison's classes are text. Or a model that the workflow
            trained, at `results/<run>/models/<experiment>/<entry>/<seed>`.

    Example:
        model = load("results/penguins")
    """
    predictor = open_model(Path(path))
    warn(FitWarning, predictor.manifest.warnings)
    return estimator_of(predictor)


def evaluate(
    model: UQEstimator | str | os.PathLike[str],
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    level: float = 0.9,
    per_class: bool | None = None,
    coverage_by: str | None = None,
) -> dict[str, Any]:
    """Check a fitted model on new rows. It returns what `uqflow evaluate --json` prints.

    Args:
        model: A fitted `UQClassifier` or `UQRegressor`, or a folder that `load` opens.
        X: Rows that it has not seen.
        y: Their labels. Without them, only drift is checked.
        groups: Each row's group, if rows are not independent.
        level: The level of the sets or intervals to check.
        per_class: Which sets to check, as in `predict_set`.
        coverage_by: A column of X by which to list the coverage.

    The main keys are `verdict`, `scores`, `coverage`, `drift` and `warnings`.

    Example:
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True)
        >>> evaluate(UQRegressor("linear").fit(X[::2], y[::2]), X[1::2], y[1::2])["drift"]
        []
    """
    if isinstance(model, str | os.PathLike):
        model = estimator_of(open_model(Path(model)))
    if not isinstance(model, UQEstimator):
        raise UqflowError(
            f"evaluate takes a UQClassifier or a UQRegressor, and not a {type(model).__name__}. "
            "Wrap the model in one, or give its predictions to `evaluate_predictions`."
        )
    rows = Batch.given(model._features(X), y, groups, model.predictor_.manifest)
    return check_model(model.predictor_, rows, level, per_class, coverage_by)


@spelled(as_argument)
def evaluate_predictions(
    frame: Any,
    target: str | int,
    *,
    level: float = 0.9,
    group: str | None = None,
    coverage_by: str | None = None,
    probabilities: Sequence[str] | str | None = None,
    mean: str | None = None,
    std: str | None = None,
    lower: str | None = None,
    upper: str | None = None,
    **reading: Any,
) -> dict[str, Any]:
    """Judge any model by its predictions, and say how much recalibrating them would help.

    It returns what `uqflow evaluate --predictions FILE --json` prints. The main keys are
    `verdict`, `scores`, `coverage`, `recalibrated` and `warnings`. Columns named `p_<class>`, or
    `mean` and `std`, or `lower` and `upper`, are found by themselves.

    Args:
        frame: A DataFrame of the truth and the predictions, or the path of a file of them.
        target: The column of the truth, by name or position.
        level: How often a set or an interval should hold the truth.
        group: A column whose equal values mark rows that are not independent.
        coverage_by: A column by whose labels, or ranges of numbers, to list the coverage.
        probabilities: The columns of the classes' probabilities. Each name ends in its class.
        mean: The column of predicted means.
        std: The column of predicted STDs, noise included.
        lower: The column of lower bounds at `level`.
        upper: The column of upper bounds.
        **reading: The command's reading options, such as `missing=["-99"]`.

    Example:
        >>> frame = pd.DataFrame({"y": [1, 2, 3, 9], "lower": 0, "upper": 5})
        >>> evaluate_predictions(frame, "y")["coverage"]
        0.75
    """
    with explained(ReadOptions):
        options = ReadOptions(**reading)
    if isinstance(frame := as_pandas(frame), pd.DataFrame):
        table = RawTable.from_frame(frame, options)
    elif isinstance(frame, str | os.PathLike):
        table = read_table(Path(frame), options)
    else:
        raise UqflowError(f"Give a DataFrame or a file's path, and not a {type(frame).__name__}.")
    named = {"probabilities": probabilities, "mean": mean, "std": std, "lower": lower}
    given = GivenPredictions.read(table, str(target), named | {"upper": upper}, group, coverage_by)
    return check_predictions(given, checked_level(level))


def estimator_of(predictor: Predictor) -> UQClassifier | UQRegressor:
    schema, manifest = predictor.schema, predictor.manifest
    methods = {name: _method_of(name, own[0].learner) for name, own in predictor.members.items()}
    method = BLEND if manifest.blend else next(iter(methods.values()))
    parameters: dict[str, Any] = {"method": method}
    if manifest.blend:
        parameters["options"] = {"members": list(methods.values())}
    elif recipes := next(iter(predictor.members.values()))[0].learner.settings.get("recipes"):
        training = {
            key: recipes[0]["training"][key] for key in ("steps", "batch_size", "learning_rate")
        }
        parameters |= training | {"options": recipes[0]["options"]}
        parameters["hidden"] = recipes[0]["network"]["hidden"]
    parameters["text"] = list(schema.reading.text) or None
    parameters |= manifest.parameters | ({} if isinstance(method, str) else {"method": method})
    if slicing := manifest.strata.slicing:
        parameters["coverage_by"] = slicing.column
    estimator = (UQClassifier if schema.classes else UQRegressor)(**parameters)
    estimator.hidden = tuple(estimator.hidden)
    estimator.predictor_ = predictor
    if isinstance(estimator, UQClassifier):
        estimator.classes_ = np.array(manifest.labels or schema.classes)
    names = [column.name for column in schema.given]
    estimator.n_features_in_ = len(names)
    if schema.has_header and not schema.images:
        estimator.feature_names_in_ = np.array(names, dtype=object)
    return estimator


def _method_of(name: str, learner: Any) -> Any:
    """What would fit this learner again."""
    if "estimator" in learner.settings:
        return clone(learner.estimator)
    return learner.settings["recipes"][0]["method"] if "recipes" in learner.settings else name
