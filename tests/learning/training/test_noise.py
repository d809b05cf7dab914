import pytest
import torch

from laws import assert_moments
from tiny_models import noise


@pytest.mark.parametrize("keep", [0.5, 0.9])
def test_a_masks_entries_are_independent_coins(keep):
    masks = noise().mask(keep, 20_001, 11)
    assert masks.unique().tolist() == [0, 1]
    mean = torch.full((11,), keep, dtype=torch.float64)
    assert_moments(masks, mean, (mean * (1 - mean)).diag())


def test_fair_coins_are_the_bits_of_torchs_bytes():
    octets = torch.randint(256, (5, 1), generator=torch.Generator().manual_seed(1))
    bits = (octets >> torch.arange(8) & 1).flatten()[:35].view(5, 7)
    assert torch.equal(noise(1).mask(0.5, 5, 7), bits.double())
