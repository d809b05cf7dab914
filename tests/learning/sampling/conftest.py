import pytest
import torch

from tiny_models import noise
from uqflow.learning.sampling import last_layer
from uqflow.learning.sampling.last_layer import LastLayer


def correlated_features(rows, columns):
    source = noise()
    features = source.normal(rows, 1) + source.normal(rows, columns) / 2
    features[:, -1] = 1
    return features


@pytest.fixture
def gaussian_layer():
    """Two outputs, and a prior strong enough to matter."""
    features = correlated_features(12, 3)
    targets = features @ noise(1).normal(3, 2) + noise(2).normal(12, 2) / 2
    return LastLayer(features, targets, noise_variance=0.3, prior_std=0.5)


@pytest.fixture
def softmax_layer():
    """Separable classes under a wide prior, so the posterior is skewed and far from Gaussian."""
    features = correlated_features(9, 2)
    labels = features[:, 0].argsort().argsort() // 3
    return LastLayer(features, torch.eye(3).double()[labels], noise_variance=None, prior_std=4.0)


@pytest.fixture(params=["gaussian_layer", "softmax_layer"])
def layer(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def every_layer_is_large(monkeypatch):
    monkeypatch.setattr(last_layer, "MAX_DENSE_WEIGHTS", 0)
