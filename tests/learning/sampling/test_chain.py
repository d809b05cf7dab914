import json

import pytest
import torch
from pyro.ops import stats
from scipy import signal

from tiny_models import noise
from uqflow.learning.sampling.chain import Chain, diagnose, effective_sizes, faults, split_r_hats


def autoregressive(correlation, draws=1000, weights=2):
    shocks = noise().normal(draws, weights, 1)
    return torch.from_numpy(signal.lfilter([1], [1, -correlation], shocks, axis=0))


def faults_of(draws, divergences=0):
    return faults(diagnose(Chain(draws, divergences)), len(draws))


@pytest.mark.parametrize("correlation", [-0.3, 0.0, 0.8])
def test_the_effective_size_of_an_autoregressive_chain_matches_its_closed_form(correlation):
    sizes = effective_sizes(autoregressive(correlation, 1000, weights=16))
    expected = 1000 * (1 - correlation) / (1 + correlation)
    assert sizes.mean().item() == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("length", [40, 101])
@pytest.mark.parametrize("count", [1, 3])
def test_effective_sizes_and_r_hats_are_pyros(count, length):
    chains = autoregressive(0.6, count * length, weights=8).view(count, length, 8)
    chains = chains + torch.arange(count).view(-1, 1, 1) / 3
    torch.testing.assert_close(effective_sizes(*chains), stats.effective_sample_size(chains))
    torch.testing.assert_close(split_r_hats(*chains), stats.split_gelman_rubin(chains))


def test_an_antithetic_chains_effective_size_is_positive_and_capped():
    assert effective_sizes(autoregressive(-0.99)).tolist() == pytest.approx([3000, 3000])


def test_independent_draws_have_no_faults():
    assert faults_of(autoregressive(0.0)) == []


def test_a_single_divergence_is_a_fault():
    assert faults_of(autoregressive(0.0), divergences=1) == ["1 of 1000 transitions diverged"]


def test_one_slow_weight_among_good_ones_is_a_fault():
    draws = torch.cat([autoregressive(0.0), autoregressive(0.92, weights=1)], 1)
    assert faults_of(draws)[0].startswith("the smallest ESS is ")


def test_split_r_hat_measures_a_shift_between_the_halves():
    draws = autoregressive(0.0)
    draws[500:, 0] += 2
    # Within-half variance 1 and between-half variance 2.
    assert diagnose(Chain(draws, 0))["max_r_hat"] == pytest.approx(3**0.5, rel=0.1)
    assert faults_of(draws)[-1].startswith("split R-hat reaches 1.")


@pytest.mark.parametrize("value", [0.0, 1.0, 0.1])
def test_a_stuck_chain_reads_as_bad_and_can_still_be_written_as_json(value):
    draws = torch.full((100, 2, 1), value, dtype=torch.float64)
    diagnostics = json.loads(json.dumps(diagnose(Chain(draws, 0)), allow_nan=False))
    assert diagnostics["min_ess"] < 2
    assert faults(diagnostics, 100)
