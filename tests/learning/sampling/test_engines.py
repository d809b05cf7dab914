import pytest
import torch

from fake_gpu import fake_gpu
from laws import STANDARD_ERRORS, assert_moments
from tiny_models import noise
from uqflow.core.errors import UqflowError
from uqflow.learning.sampling.chain import MarkovChain, diagnose, effective_sizes, has_converged
from uqflow.learning.sampling.engines import ENGINES
from uqflow.learning.sampling.last_layer import LastLayer, Whitening, whiten
from uqflow.learning.sampling.subspace import Subspace

WARMUP = 100
DRAWS = {"compiled": 20_000, "pyro": 600, "exact": 20_000}
"""As many as each engine can make in a second or two."""
NUTS_SHARE = 0.3
"""For second moments, a NUTS draw is worth about this much of an independent one."""


def run(engine, layer, whitening=None):
    return ENGINES[engine](layer, whitening or whiten(layer), WARMUP, DRAWS[engine], 0)


def conjugate_posterior(layer):
    """Bayesian linear regression (Bishop, equations 3.53 and 3.54), output by output."""
    phi, (r, outputs) = layer.features, layer.shape
    covariance = (phi.T @ phi / layer.noise_variance + torch.eye(r) / layer.prior_std**2).inverse()
    mean = covariance @ phi.T @ layer.targets / layer.noise_variance
    return mean, torch.kron(covariance.contiguous(), torch.eye(outputs).double())


def importance_sampled_posterior(layer):
    """Draws from the prior, weighted by their likelihood: no gradient, no mode and no chain."""
    weights = layer.prior_std * noise().normal(400_000, layer.shape[0], layer.targets.shape[1])
    logits = torch.einsum("ir,sro->ois", layer.features, weights)
    shares = (logits.log_softmax(0) * layer.targets.T.unsqueeze(-1)).sum((0, 1)).softmax(0)
    assert 1 / shares.square().sum() > NUTS_SHARE / 3 * DRAWS["compiled"]
    flat = weights.flatten(1)
    return shares @ flat, flat.T.cov(aweights=shares)


@pytest.mark.parametrize("engine", ENGINES)
def test_every_engine_matches_the_exact_gaussian_posterior(engine, gaussian_layer):
    chain = run(engine, gaussian_layer)
    assert chain.draws.shape == (DRAWS[engine], *gaussian_layer.shape)
    share = 1.0 if engine == "exact" else NUTS_SHARE
    assert_moments(chain.draws, *conjugate_posterior(gaussian_layer), share)
    assert len(chain.diverged) == 0
    # A wrong gradient or stopping rule can leave a sampler exact, but it makes it slow.
    assert effective_sizes(chain.draws[:500]).min() > 250


@pytest.mark.slow
def test_compiled_nuts_stays_exact_under_a_poor_whitening(gaussian_layer):
    # Unlike scales force deep trees, whose bookkeeping a whitened Gaussian never reaches.
    mode, root = whiten(gaussian_layer)
    poor = Whitening(mode + 1, root * torch.tensor([1.0, 4.0, 16.0]))
    chain = run("compiled", gaussian_layer, poor)
    assert_moments(chain.draws, *conjugate_posterior(gaussian_layer), NUTS_SHARE)


@pytest.mark.parametrize("large", [False, True], ids=["dense-metric", "shared-metric"])
def test_compiled_nuts_matches_importance_sampling_on_a_softmax(softmax_layer, large, request):
    if large:
        request.getfixturevalue("every_layer_is_large")
    mean, covariance = importance_sampled_posterior(softmax_layer)
    subspace = Subspace.of_live_features(softmax_layer)
    weights = subspace.weights(run("compiled", subspace.layer).draws, noise(1))
    assert_moments(weights, mean, covariance, NUTS_SHARE / 3)


def test_a_layer_of_two_thousand_weights_converges_with_shallow_trees():
    source = noise()
    labels = torch.arange(240) % 10
    features = 1 + source.normal(10, 200)[labels] / 4 + source.normal(240, 200) / 2
    layer = LastLayer(features[:200], torch.eye(10).double()[labels[:200]], None, 1.0)
    whitening = whiten(layer)
    chains = (ENGINES["compiled"](layer, whitening, 50, 300, seed, 6) for seed in (0, 1))
    predicted = [(features[200:] @ layer.by_output(c.draws)).softmax(-1) for c in chains]
    assert has_converged(diagnose(*(MarkovChain(draws) for draws in predicted)))


def test_the_two_nuts_engines_agree_on_a_softmax(softmax_layer):
    ours, pyros = (run(engine, softmax_layer).draws.flatten(1) for engine in ("compiled", "pyro"))
    assert_moments(pyros, ours.mean(0), ours.T.cov(), NUTS_SHARE)

    # The posterior is skewed enough that a Gaussian around the mode would not have passed.
    error = ours.std(0) / torch.from_numpy(effective_sizes(pyros)).sqrt()
    assert ((pyros.mean(0) - ours.mean(0)).abs() < STANDARD_ERRORS * error).all()
    mode = whiten(softmax_layer).mode.flatten()
    assert ((mode - ours.mean(0)).abs() > STANDARD_ERRORS * error).any()


def test_warm_up_recovers_from_a_step_that_makes_every_transition_diverge(gaussian_layer):
    mode, root = whiten(gaussian_layer)
    too_wide = Whitening(mode, 100 * root)
    assert len(ENGINES["compiled"](gaussian_layer, too_wide, 0, 20, 0).diverged) == 20
    assert len(ENGINES["compiled"](gaussian_layer, too_wide, 200, 20, 0).diverged) == 0


@pytest.mark.parametrize("engine", ENGINES)
def test_the_seed_alone_decides_a_chain(engine, gaussian_layer):
    whitening, global_state = whiten(gaussian_layer), torch.get_rng_state()
    first, again, other = (
        ENGINES[engine](gaussian_layer, whitening, 2, 4, seed).draws for seed in (0, 0, 1)
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(torch.get_rng_state(), global_state)


def test_the_closed_form_refuses_a_softmax(softmax_layer):
    with pytest.raises(UqflowError, match="exact needs a Gaussian likelihood"):
        run("exact", softmax_layer)


def moved(layer, device):
    features, targets = layer.features.to(device), layer.targets.to(device)
    return LastLayer(features, targets, layer.noise_variance, layer.prior_std)


@pytest.mark.parametrize("engine", ENGINES)
def test_draws_come_back_on_the_features_device(engine, gaussian_layer):
    with fake_gpu() as device:
        layer = moved(gaussian_layer, device)
        assert ENGINES[engine](layer, whiten(layer), 1, 4, 0).draws.device == device


@pytest.mark.skipif(not torch.cuda.is_available(), reason="torch sees no CUDA GPU")
@pytest.mark.parametrize("engine", ENGINES)
def test_every_engine_matches_the_exact_gaussian_posterior_on_a_gpu(engine, gaussian_layer):
    draws = run(engine, moved(gaussian_layer, "cuda")).draws
    assert draws.is_cuda
    assert_moments(draws.cpu(), *conjugate_posterior(gaussian_layer), NUTS_SHARE)
