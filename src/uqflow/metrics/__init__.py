"""Calibration and OOD metrics on NumPy arrays. The names below are public."""

from uqflow.metrics.calibration import ece, mce
from uqflow.metrics.ood import ood_auroc
from uqflow.metrics.temperature import calibrated_log_likelihood, fit_temperature

__all__ = ["calibrated_log_likelihood", "ece", "fit_temperature", "mce", "ood_auroc"]
