"""Uncertainty methods for neural networks, compared under one set of rules.

compare                    find the method that predicts a table's column best
UQClassifier, UQRegressor  scikit-learn estimators that say how sure they are
load                       open a saved model, or a comparison's winner
evaluate                   check a model on new rows: its errors, its coverage, and drift
metrics                    calibration, conformal and out-of-distribution scores on arrays
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from uqflow import metrics
    from uqflow.comparison.in_process import compare
    from uqflow.estimators.public import UQClassifier, UQRegressor, evaluate, load

__all__ = ["UQClassifier", "UQRegressor", "compare", "evaluate", "load", "metrics"]

# Every job imports this package, and most must not pay for torch or scikit-learn.


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return importlib.import_module("uqflow.metrics")
    if name == "compare":
        return importlib.import_module("uqflow.comparison.in_process").compare
    if name in __all__:
        return getattr(importlib.import_module("uqflow.estimators.public"), name)
    raise AttributeError(f"module 'uqflow' has no attribute {name!r}")
