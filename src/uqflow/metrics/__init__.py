"""Calibration, regression, conformal and OOD metrics on NumPy arrays. These names are public."""

from uqflow.metrics.calibration import ece, mce
from uqflow.metrics.conformal import conformal_intervals, conformal_sets
from uqflow.metrics.ood import ood_auroc
from uqflow.metrics.regression import (
    gaussian_crps,
    gaussian_nll,
    interval_coverage,
    interval_score,
    rmse,
)
from uqflow.metrics.temperature import calibrated_log_likelihood, fit_temperature
from uqflow.metrics.thresholds import conformal_threshold

__all__ = [
    "calibrated_log_likelihood",
    "conformal_intervals",
    "conformal_sets",
    "conformal_threshold",
    "ece",
    "fit_temperature",
    "gaussian_crps",
    "gaussian_nll",
    "interval_coverage",
    "interval_score",
    "mce",
    "ood_auroc",
    "rmse",
]
