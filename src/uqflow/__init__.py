"""Uncertainty methods for neural networks, compared under one set of rules."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from uqflow import metrics
    from uqflow.predictor.estimators import UQClassifier, UQRegressor, load

__all__ = ["UQClassifier", "UQRegressor", "load", "metrics"]

# Every job imports this package, and most must not pay for torch or scikit-learn.


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return importlib.import_module("uqflow.metrics")
    if name in __all__:
        return getattr(importlib.import_module("uqflow.predictor.estimators"), name)
    raise AttributeError(f"module 'uqflow' has no attribute {name!r}")
