"""A line on each method and each score, for a reader who knows none of them."""

from typing import Any

from uqflow.learning.catalog import FOR_TABLES, record_of
from uqflow.predictor.candidates import BLEND, NO_SKILL, is_estimator

METHODS = {
    BLEND: "A weighted average of the methods that ran in full, recalibrated.",
    NO_SKILL: "Guessing: it ignores every column, and repeats what the training targets were like.",
    "linear": "A weighted sum of the columns: ridge or logistic regression.",
    "forest": "An average of many randomised decision trees.",
    "boosting": "Decision trees that each correct the last (LightGBM).",
    "gp": "A Gaussian process: a smooth curve through the rows, strong on small tables.",
    "tabular_net": "A few neural networks that are made for tables, averaged.",
    "hybrid": "A network whose last layer is sampled by MCMC (HybridBNN).",
    "hybrid_gp": "HybridBNN under a last layer that knows how far a row is from the data.",
    "cdn": "A network whose weights are drawn anew for each row (compound density network).",
    "vi": "A network with an independent Gaussian for each weight.",
    "vmg": "A network with correlated Gaussian weights.",
    "mnf": "A network whose weights follow a learned, flexible distribution.",
    "kfac": "A network whose weights' uncertainty follows the loss's curvature.",
    "mcd": "A network that drops units at random when it predicts (MC dropout).",
    "ensemble": "Five plain networks, averaged.",
    "map": "One plain network, with no doubt about its own weights.",
    "laplace": "A plain network with a Gaussian fitted to its last layer afterwards.",
    "swag": "A network with a Gaussian fitted to the weights that training passed through.",
    "sngp": "A network that ends in an approximate Gaussian process.",
}
SCORES = {
    "CRPS": "How far the whole predicted distribution lies from the truth, in the target's units. "
    "For a single number it would be the absolute error. Lower is better.",
    "NLL": "How surprised the model was by the truth: minus its log probability. Lower is better.",
    "RMSE": "The typical error of the predicted mean, in the target's units.",
    "Accuracy": "The share of rows whose likeliest class is the true one.",
    "ECE": "The average gap between how sure the model is and how often it is right.",
    "Coverage": "The share of rows whose truth lay in the 90% set or interval that comes with "
    "each prediction. It should be near 0.9, or above it for sets.",
    "Width": "The mean width of those intervals.",
    "Set size": "The mean number of classes in those sets.",
    "OOD AUROC": "The chance that an unusual row gets more uncertainty than an ordinary one. "
    "0.5 is no better than a coin.",
    "Standing": "Tied means that these rows cannot tell it from the best. Dropped means that it "
    "ran only the first folds, so its validation score comes from fewer rows.",
}


def about(name: str, method: Any) -> tuple[str, str]:
    """Its label, and what it is."""
    if is_estimator(method):
        return name, "Your scikit-learn estimator."
    if method in (BLEND, NO_SKILL, *FOR_TABLES):
        return method.replace("_", " ").capitalize().replace("Gp", "GP"), METHODS[method]
    return record_of(method).label or name, METHODS.get(method, "Your own network method.")
