"""The post-hoc methods, against scikit-learn and their papers' formulas."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp, softmax
from sklearn.covariance import EmpiricalCovariance
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from tiny_models import examples, recipe, shape, training_data
from uqflow import UQClassifier
from uqflow.core.errors import UqflowError
from uqflow.data.dataset import Dataset, Facts
from uqflow.learning.catalog import known_networks
from uqflow.learning.prediction import predict
from uqflow.learning.training.fit import fit
from uqflow.learning.training.session import Batch, TrainingData
from uqflow.metrics.scoring import score_splits

NEW = 2 * examples("regression", 20).x


def fitted(method, options=None, data=None):
    settings = recipe(method, options, (8,), "relu", steps=10)
    return fit(settings, shape(), data or training_data(), 0).model.requires_grad_(False)


def scores(model, x=NEW):
    return predict(model, x, None, 1, 0, detects=True)


def test_the_temperature_minimises_the_validation_loss():
    x, y = examples(seed=2)
    y = torch.where(torch.arange(len(y)) % 5 == 0, (y + 1) % 3, y)
    model = fitted("temperature", data=TrainingData(examples(), Batch(x, y)))
    logits = model(x).double().numpy()
    best = minimize_scalar(lambda t: log_loss(y, softmax(logits / t, 1)), bounds=(0.05, 20)).x
    assert_allclose(np.exp(scores(model, x)["log_probs"]), softmax(logits / best, 1), atol=1e-4)
    assert abs(best - 1) > 0.05


def test_the_energy_is_the_papers():
    model = fitted("energy", {"temperature": 3})
    assert_allclose(scores(model)["ood_score"], -3 * logsumexp(model(NEW) / 3, 1), rtol=1e-5)


def test_knn_is_the_distance_to_the_kth_neighbour_among_normalised_features():
    model = fitted("knn", {"k": 7})
    known, new = (normalize(model.features(x)) for x in (examples().x, NEW))
    distances, _ = NearestNeighbors(n_neighbors=7).fit(known).kneighbors(new)
    assert_allclose(scores(model)["ood_score"], distances[:, -1], atol=1e-5)
    with pytest.raises(UqflowError, match="only 6 rows"):
        fitted("knn", {"k": 7, "max_rows": 6})


def test_mahalanobis_is_the_distance_to_the_nearest_class_though_a_unit_is_dead():
    model, data = fitted("mahalanobis"), training_data()
    model.features[0][0].bias[0] = -1e3
    model.fit_afterwards(type("Session", (), {"data": data}))
    h, new = (model.features(x).double().numpy() for x in (data.train.x, NEW))
    means = np.stack([h[data.train.y == label].mean(0) for label in range(3)])
    tied = EmpiricalCovariance(assume_centered=True).fit(h - means[data.train.y])
    expected = np.min([tied.mahalanobis(new - mean) for mean in means], 0)
    assert_allclose(scores(model)["ood_score"], expected, rtol=1e-3)


def test_detection_goes_by_a_methods_own_score_and_says_so():
    model, (x, y) = fitted("knn"), examples(seed=3)
    splits = {"test": scores(model, x), "far": scores(model)}
    dataset = Dataset(Facts("classification", 3, ("far",)), {"y/test": y.numpy()})
    rows = {r["metric"]: r["value"] for r in score_splits(splits, dataset) if r["split"] == "far"}
    is_far = np.arange(len(x) + len(NEW)) >= len(x)
    own, log_probs = (
        np.concatenate([s[k] for s in splits.values()]) for k in ("ood_score", "log_probs")
    )
    assert rows["auroc"] == pytest.approx(roc_auc_score(is_far, own))
    assert rows["auroc_mmc"] == pytest.approx(roc_auc_score(is_far, -log_probs.max(1)))
    assert rows["own_ood_score"] == 1


def test_they_stay_out_of_comparisons_where_they_would_only_repeat_the_plain_network():
    assert {"temperature", "energy", "knn", "mahalanobis"}.isdisjoint(known_networks())
    with pytest.raises(UqflowError, match="only a study"):
        UQClassifier("energy").fit(*(part.numpy() for part in examples()))
