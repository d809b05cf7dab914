"""A line on each score, for a reader who knows none of them."""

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
