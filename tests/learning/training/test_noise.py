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
