"""Uncertainty methods for neural networks, compared under one set of rules.

compare                    find the method that predicts a table's column best
UQClassifier, UQRegressor  scikit-learn estimators that say how sure they are
load                       open a saved model, or a comparison's winner
evaluate                   check a model on new rows: its errors, its coverage, and drift
evaluate_predictions       check any model by a table of its predictions
metrics                    calibration, conformal and out-of-distribution scores on arrays
"""

import importlib
from typing import TYPE_CHECKING, Any

from uqflow.core.errors import (
    CoverageWarning,
    DataWarning,
    DriftWarning,
    FitWarning,
    PrivacyWarning,
    UqflowError,
    UqflowWarning,
    VersionWarning,
)

if TYPE_CHECKING:
    from uqflow import metrics
    from uqflow.comparison.in_process import compare
    from uqflow.estimators.public import (
        UQClassifier,
        UQRegressor,
        evaluate,
        evaluate_predictions,
        load,
    )

__all__ = [
    "CoverageWarning",
    "DataWarning",
    "DriftWarning",
    "FitWarning",
    "PrivacyWarning",
    "UQClassifier",
    "UQRegressor",
    "UqflowError",
    "UqflowWarning",
    "VersionWarning",
    "compare",
    "evaluate",
    "evaluate_predictions",
    "load",
    "metrics",
]

# Every job imports this package, and most must not pay for torch or scikit-learn.


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("uqflow")
    if name == "metrics":
        return importlib.import_module("uqflow.metrics")
    if name == "compare":
        return importlib.import_module("uqflow.comparison.in_process").compare
    if name in __all__:
        return getattr(importlib.import_module("uqflow.estimators.public"), name)
    raise AttributeError(f"module 'uqflow' has no attribute {name!r}")
