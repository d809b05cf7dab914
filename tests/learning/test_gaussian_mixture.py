import numpy as np
import pytest
import torch
from scipy import integrate, special, stats

from uqflow.learning.prediction import GaussianMixture

Y = np.array([0.4, -6.0])
MEANS = np.array([[-2.0, 1.0], [0.5, 1.0], [3.0, -1.0]])
STDS = np.array([[0.3, 1.0], [1.0, 2.0], [2.0, 0.5]])


@pytest.fixture(params=[1, 3], ids=["one-draw", "three-draws"])
def mixture(request):
    return GaussianMixture(*(torch.from_numpy(part[: request.param]) for part in (MEANS, STDS)))


def on_grid(mixture, row, start, end):
    grid = np.linspace(start, end, 4001)
    return grid, stats.norm(mixture.means[:, row, None], mixture.stds[:, row, None])


@pytest.mark.parametrize("row", [0, 1])
def test_the_cdf_is_the_integral_of_the_density(mixture, row):
    grid, components = on_grid(mixture, row, -25, Y[row])
    expected = integrate.simpson(components.pdf(grid).mean(0), x=grid)
    assert mixture.cdf(torch.from_numpy(Y))[row].item() == pytest.approx(expected)


@pytest.mark.parametrize("row", [0, 1])
def test_the_crps_is_the_integral_of_the_squared_distance_to_a_step(mixture, row):
    below, components = on_grid(mixture, row, -25, Y[row])
    above, _ = on_grid(mixture, row, Y[row], 25)
    expected = integrate.simpson(components.cdf(below).mean(0) ** 2, x=below)
    expected += integrate.simpson(components.sf(above).mean(0) ** 2, x=above)
    assert mixture.crps(torch.from_numpy(Y))[row].item() == pytest.approx(expected)


@pytest.mark.parametrize("y", [Y, 1000 * Y], ids=["near", "where-the-density-underflows"])
def test_the_log_density_matches_scipy(mixture, y):
    log_densities = stats.norm(mixture.means, mixture.stds).logpdf(y)
    expected = special.logsumexp(log_densities, axis=0, b=1 / len(log_densities))
    np.testing.assert_allclose(mixture.log_density(torch.from_numpy(y)), expected)
