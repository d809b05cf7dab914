"""The CPU's fast random numbers and softmax against torch's own."""

import pytest
import torch

from uqflow.learning.kernels import random
from uqflow.learning.likelihoods import log_softmax
from uqflow.learning.training import noise
from uqflow.learning.training.noise import Noise


def test_compiled_noise_is_torchs_stream_wherever_a_draw_starts_and_ends(monkeypatch):
    if not random.matches_torch():
        pytest.fail("This torch draws its numbers otherwise, so the compiled ones go unused.")

    def stream():
        source = Noise(7)
        draws = [
            draw
            for count in (16, 17, 31, 623, 624, 2048, 2049, 100_003)
            for draw in (source.normal(count), source.uniform(3), source.mask(0.5, count))
        ]
        return torch.cat(draws), source.generator.get_state()

    monkeypatch.setattr(noise, "MANY", 10**9)
    expected, expected_state = stream()
    monkeypatch.setattr(noise, "MANY", 16)
    drawn, state = stream()
    torch.testing.assert_close(drawn, expected, rtol=0, atol=5e-6)
    assert torch.equal(state, expected_state)


@pytest.mark.parametrize(
    ("name", "value"),
    [("LEFT", 0), ("WORDS", 10**6), ("_fill_normal", lambda state, _: state.fill(0))],
)
def test_noise_is_left_to_a_torch_whose_state_is_laid_out_otherwise(name, value, monkeypatch):
    monkeypatch.setattr(random, name, value)
    monkeypatch.setattr(random, "matches_torch", random.matches_torch.__wrapped__)
    expected = torch.randn(noise.MANY, generator=torch.Generator().manual_seed(1))
    assert torch.equal(Noise(1).normal(noise.MANY), expected)


def test_fair_coins_are_the_bits_of_torchs_bytes():
    octets = torch.randint(256, (5, 1), generator=torch.Generator().manual_seed(1))
    bits = (octets >> torch.arange(8) & 1).flatten()[:35].view(5, 7)
    assert torch.equal(Noise(1).mask(0.5, 5, 7), bits.float())


def test_the_softmax_over_rows_is_torchs():
    logits = 30 * Noise(0).normal(20, 50, 10)
    torch.testing.assert_close(log_softmax(logits), logits.log_softmax(-1))
