"""A line on each score, for a reader who knows none of them."""

from uqflow.metrics import scoring

_USUAL = [scoring.SCORES[name] for name in ("crps", "nll", "rmse", "accuracy", "ece")]
SCORES = {each.label: each.meaning for each in _USUAL} | {
    "ROC AUC": "The chance that a row of a class gets a higher probability of it than another row "
    "does, as a mean over the classes. 0.5 is no better than a coin, and 1 is perfect.",
    "Coverage": "The share of rows whose truth lay in the 90% set or interval that comes with "
    "each prediction. It should be near 0.9, or above it for sets.",
    "Width": "The mean width of those intervals.",
    "Set size": "The mean number of classes in those sets.",
    "OOD AUROC": "The chance that an unusual row gets more uncertainty than an ordinary one. "
    "0.5 is no better than a coin.",
    "Standing": "Tied means that these rows cannot tell it from the best. Dropped means that it "
    "ran only the first folds, so its validation score comes from fewer rows.",
}
