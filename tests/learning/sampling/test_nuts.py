"""The compiled sampler's own arithmetic, stopping rule and warm-up."""

import math

import numpy as np
import pytest
import torch

from uqflow.learning.sampling import nuts
from uqflow.learning.sampling.engines import nuts_target
from uqflow.learning.sampling.last_layer import LastLayer, Whitening


def random_problem(rows, r, outputs, variance=None, shared_root=False):
    rng = np.random.default_rng(0)
    features = torch.from_numpy(rng.standard_normal((rows, r)))
    targets = torch.eye(outputs).double()[rng.integers(outputs, size=rows)]
    layer = LastLayer(features, targets, variance, prior_std=1.0)
    size = r if shared_root else math.prod(layer.shape)
    mode, root = rng.standard_normal(layer.shape) / 10, np.triu(rng.standard_normal((size, size)))
    return layer, Whitening(torch.from_numpy(mode), torch.from_numpy(root / mode.size))


def standard_normal_target(size):
    """Features of zero leave only the prior."""
    return nuts.Target(
        np.zeros((1, size)), np.zeros((1, 1)), np.zeros((size, 1)), np.eye(size), 0.0, 1.0, 1.0
    )


def constant(layer, whitening, target, work):
    """By how much the compiled potential exceeds the plain one."""
    origin = np.zeros(target.mode.size)
    return (
        nuts.potential(target, work, origin, origin.copy()) - layer.potential(whitening.mode).item()
    )


def test_the_vectorisable_exp_has_thirteen_digits_down_to_its_floor():
    points = np.linspace(nuts.EXP_FLOOR, 0, 10_001)
    np.testing.assert_allclose([*map(nuts.exp, points)], [*map(math.exp, points)], rtol=1e-13)
    assert nuts.exp(0.0) == 1
    assert nuts.exp(-1e6) == nuts.exp(-math.inf) == nuts.exp(nuts.EXP_FLOOR)


@pytest.mark.parametrize("blas_from", [0, math.inf], ids=["blas", "own-products"])
@pytest.mark.parametrize("variance", [None, 0.5], ids=["softmax", "gaussian"])
@pytest.mark.parametrize("shape", [(128, 21, 10), (37, 4, 2), (1003, 7, 9), (128, 2, 400)], ids=str)
def test_both_kinds_of_product_match_autograd(shape, variance, blas_from, monkeypatch):
    # These shapes leave different remainders, and the last would overflow a single product.
    monkeypatch.setattr(nuts, "MIN_BLAS_OUTPUTS", blas_from)
    layer, whitening = random_problem(*shape, variance)
    target = nuts_target(layer, whitening)
    z = torch.linspace(-2, 2, target.mode.size, dtype=torch.float64, requires_grad=True)
    work, gradient = nuts.workspace(target), np.empty(len(z))
    expected = layer.potential(whitening.weights(z)) + constant(layer, whitening, target, work)

    for _ in range(2):  # Nothing may be left over in the workspace.
        value = nuts.potential(target, work, z.detach().numpy(), gradient)
        assert value == pytest.approx(expected.item(), rel=1e-12)
    np.testing.assert_allclose(gradient, torch.autograd.grad(expected, z)[0], atol=1e-10)


@pytest.mark.parametrize("step", [0.05, -0.3])
@pytest.mark.parametrize("shared_root", [False, True], ids=["dense", "shared"])
@pytest.mark.parametrize("shape", [(128, 21, 10), (37, 4, 2), (40, 7, 9), (40, 1, 3)], ids=str)
def test_leapfrog_steps_that_look_ahead_match_plain_ones(shape, shared_root, step):
    layer, whitening = random_problem(*shape, shared_root=shared_root)
    target = nuts_target(layer, whitening)
    slope = torch.func.grad_and_value(lambda z: layer.potential(whitening.weights(z)))
    z, p = torch.from_numpy(np.random.default_rng(1).standard_normal((2, target.mode.size)))

    work, state = nuts.workspace(target), np.stack([z, p, slope(z)[0], np.full(len(z), np.nan)])
    offset = constant(layer, whitening, target, work)
    nuts.look_ahead(target, work, state, step)
    for _ in range(10):
        p = p - step / 2 * slope(z)[0]
        z = z + step * p
        gradient, value = slope(z)
        p = p - step / 2 * gradient
        energy = nuts.leapfrog(target, work, state, step)
        assert energy == pytest.approx((value + p @ p / 2).item() + offset, rel=1e-11)
        np.testing.assert_allclose(state[:3], np.stack([z, p, gradient]), atol=1e-9)


@pytest.mark.parametrize("variance", [None, 1.0], ids=["softmax", "gaussian"])
@pytest.mark.parametrize("field", ["features", "mode", "root"])
@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_an_energy_that_is_not_finite_is_a_divergence(bad, field, variance):
    target = nuts_target(*random_problem(40, 5, 3, variance))
    getattr(target, field)[0, 0] = bad
    with np.errstate(invalid="ignore"):
        z, diverged = nuts.sample(target, 0, 5, 0.8, 10, np.random.default_rng(0))
    assert len(diverged) == 5
    assert (z == z[0]).all()


def test_a_trajectory_stops_though_its_length_is_a_whole_orbit():
    # Eight steps of this size go once round. Unless the halves are checked against each other,
    # trees grow to the depth limit, which shows in the random numbers that they use.
    target, step = standard_normal_target(200), 2 * math.sin(math.pi / 7.9)

    def chain(max_depth):
        rng = np.random.default_rng(0)
        z, work = rng.standard_normal(200), nuts.workspace(target)
        for _ in range(50):
            nuts._transition(target, work, z, step, max_depth, rng)
        return z

    np.testing.assert_array_equal(chain(4), chain(10))


@pytest.mark.parametrize(("warmup", "shallow"), [(50, 0), (100, 0), (1000, 900), (2000, 1800)])
def test_only_the_start_of_a_long_warm_up_is_shallow(warmup, shallow, monkeypatch):
    transition, calls = nuts._transition, []

    def recorded(target, work, z, step, depth, rng):
        acceptance, diverged = transition(target, work, z, step, depth, rng)
        calls.append((step, depth, acceptance))
        return acceptance, diverged

    monkeypatch.setattr(nuts, "_transition", recorded)
    nuts.sample(standard_normal_target(50), warmup, 500, 0.8, 10, np.random.default_rng(0))
    steps, depths, acceptances = zip(*calls, strict=True)
    assert depths == (nuts.SHALLOW_DEPTH,) * shallow + (10,) * (warmup - shallow + 500)
    assert len(set(steps[warmup:])) == 1
    assert np.mean(acceptances[warmup:]) == pytest.approx(0.8, abs=0.1)
