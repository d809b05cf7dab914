"""Uncertainty methods for neural networks, compared under one set of rules."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from uqflow import metrics
    from uqflow.estimators.classifier import UQClassifier
    from uqflow.estimators.loading import load
    from uqflow.estimators.regressor import UQRegressor

__all__ = ["UQClassifier", "UQRegressor", "load", "metrics"]

# Every job imports this package, and most must not pay for torch or scikit-learn.
_MODULES = {"UQClassifier": "classifier", "UQRegressor": "regressor", "load": "loading"}


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return importlib.import_module("uqflow.metrics")
    if name in _MODULES:
        return getattr(importlib.import_module(f"uqflow.estimators.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'uqflow' has no attribute {name!r}")
