from dataclasses import replace

import pytest
import torch

from laws import assert_moments
from tiny_models import noise
from uqflow.learning.sampling.engines import sample_exact
from uqflow.learning.sampling.last_layer import LastLayer, whiten
from uqflow.learning.sampling.subspace import Subspace


def smooth_layer(rows):
    """Twelve slow waves of one input, which span only a few directions."""
    x = torch.linspace(-1, 1, rows, dtype=torch.float64).unsqueeze(1)
    features = (x * noise(1).normal(12) + noise(2).normal(12)).cos()
    return LastLayer(features, x.sin(), noise_variance=0.1, prior_std=2.0)


@pytest.mark.parametrize("rows", [8, 40], ids=["wide", "tall"])
def test_draws_from_few_directions_and_the_prior_have_the_whole_layers_posterior(rows):
    layer = smooth_layer(rows)
    subspace = Subspace.of(layer)
    assert subspace.layer.shape[0] <= 6
    coordinates = sample_exact(subspace.layer, whiten(subspace.layer), 0, 20_000, seed=1).draws
    mode, root = whiten(layer)
    assert_moments(subspace.weights(coordinates, noise(2)), mode, root @ root.T)


def test_sharper_data_reach_more_directions():
    layer = smooth_layer(40)
    sharper = replace(layer, noise_variance=1e-7)
    assert Subspace.of(sharper).layer.shape[0] > Subspace.of(layer).layer.shape[0]


def test_a_dead_feature_gets_no_chain_and_is_drawn_from_the_prior(gaussian_layer):
    gaussian_layer.features[:, 1] = 0
    subspace = Subspace.of_live_features(gaussian_layer)
    assert subspace.layer.shape == (2, 2)
    coordinates = sample_exact(subspace.layer, whiten(subspace.layer), 0, 20_000, seed=1).draws
    mode, root = whiten(gaussian_layer)
    covariance = torch.kron(root @ root.T, torch.eye(2).double())
    assert_moments(subspace.weights(coordinates, noise(2)), mode, covariance)
