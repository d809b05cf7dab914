"""The directions of a wide output layer's weights that its data say anything about.

Smooth features of few inputs span few directions. Along all others the posterior is the prior,
which needs no chain.
"""

import math
from dataclasses import replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from uqflow.learning.sampling.last_layer import LastLayer
from uqflow.learning.training.noise import Noise

NEGLIGIBLE = 0.02
"""Along a direction that is left out, a prior STD moves the outputs of all rows together by less
than this many logits, or noise STDs."""


def principal_directions(features: Tensor, floor: float) -> Tensor:
    """As columns, the right singular vectors whose values exceed `floor`, and at least one."""
    is_wide = len(features) < features.shape[1]
    squares, vectors = torch.linalg.eigh(
        features @ features.T if is_wide else features.T @ features
    )
    kept = max(1, int((squares > floor**2).sum()))
    squares, vectors = squares[-kept:], vectors[:, -kept:]
    return features.T @ vectors / squares.sqrt() if is_wide else vectors


class Subspace(NamedTuple):
    layer: LastLayer
    """The posterior of the weights' coordinates along `directions`."""
    directions: Tensor

    @classmethod
    def of(cls, layer: LastLayer) -> Self:
        floor = NEGLIGIBLE * math.sqrt(layer.noise_variance or 1.0) / layer.prior_std
        directions = principal_directions(layer.features, floor)
        return cls(replace(layer, features=layer.features @ directions), directions)

    def weights(self, coordinates: Tensor, noise: Noise) -> Tensor:
        """Draws of the whole layer, with all other directions drawn from the prior."""
        draws, _, outputs = coordinates.shape
        prior = self.layer.prior_std * noise.normal(draws, len(self.directions), outputs)
        return prior + self.directions @ (coordinates - self.directions.T @ prior)
