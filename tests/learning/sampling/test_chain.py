import json
import subprocess
import sys

import pytest
import torch
from scipy import signal

from tiny_models import noise
from uqflow.learning.sampling.chain import (
    MarkovChain,
    diagnose,
    effective_sizes,
    r_hats,
    sampling_warning,
)


def autoregressive(correlation, draws=1000, weights=2):
    shocks = noise().normal(draws, weights, 1)
    return torch.from_numpy(signal.lfilter([1], [1, -correlation], shocks, axis=0))


def warning_of(draws, divergences=0):
    return sampling_warning([diagnose(MarkovChain(draws, range(divergences)))])


@pytest.mark.parametrize("correlation", [-0.3, 0.0, 0.8])
def test_the_effective_size_of_an_autoregressive_chain_matches_its_closed_form(correlation):
    sizes = effective_sizes(autoregressive(correlation, 1000, weights=16))
    expected = 1000 * (1 - correlation) / (1 + correlation)
    assert sizes.mean() == pytest.approx(expected, rel=0.15)


def test_the_effective_size_goes_by_ranks():
    draws = autoregressive(0.6)
    assert effective_sizes((5 * draws).exp()) == pytest.approx(effective_sizes(draws))


def test_r_hat_notices_chains_that_differ_in_spread_alone():
    first, second = autoregressive(0.0).split(500)
    assert r_hats(first, second).max() < 1.01 < 1.1 < r_hats(first, 4 * second).min()


def test_a_well_mixed_chain_and_a_method_without_chains_get_no_warning():
    assert warning_of(autoregressive(0.0)) is None
    assert sampling_warning([{"step": 1, "loss": 0.3}]) is None
    assert sampling_warning([]) is None


def test_a_single_divergence_is_warned_of():
    assert warning_of(autoregressive(0.0), divergences=1).startswith("1 of the chains' transitions")


def test_one_slow_column_among_good_ones_is_warned_of():
    draws = torch.cat([autoregressive(0.0), autoregressive(0.92, weights=1)], 1)
    assert "have not converged" in warning_of(draws)


@pytest.mark.parametrize(
    ("ess", "r_hat", "is_sound"), [(100, 1.05, True), (99.9, 1.0, False), (900, 1.051, False)]
)
def test_the_last_e_step_must_meet_both_bounds(ess, r_hat, is_sound):
    history = [
        {"divergences": 9, "min_ess": 1, "max_r_hat": 3},
        {"divergences": 0, "min_ess": ess, "max_r_hat": r_hat},
    ]
    assert (sampling_warning(history) is None) == is_sound


def test_the_warning_neither_rounds_an_ess_up_to_its_bound_nor_cuts_it_short():
    assert "ESS is 99.6," in sampling_warning([{"divergences": 0, "min_ess": 99.6, "max_r_hat": 1}])


def test_r_hat_notices_a_shift_between_the_halves_of_one_chain():
    draws = autoregressive(0.0)
    draws[500:, 0] += 2
    shifted, steady = r_hats(draws)
    assert steady < 1.01 < 1.4 < shifted


@pytest.mark.parametrize("value", [0.0, 1.0, 0.1])
def test_a_stuck_chain_reads_as_bad_and_can_still_be_written_as_json(value):
    draws = torch.full((100, 2, 1), value, dtype=torch.float64)
    diagnostics = json.loads(json.dumps(diagnose(MarkovChain(draws)), allow_nan=False))
    assert diagnostics["min_ess"] == 1
    assert diagnostics["max_r_hat"] > 10


def test_the_warning_needs_neither_torch_nor_arviz():
    program = "import sys, uqflow.learning.sampling.chain; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"torch", "arviz_stats"} & set(loaded)
