"""The directions of an output layer's weights that its data say anything about.

Smooth features of few inputs span few directions, and a dead unit spans none. Along all others
the posterior is the prior, which needs no chain.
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
    vectors = features.T @ vectors / squares.sqrt() if is_wide else vectors
    # Each one's sign is arbitrary, and would let the same noise give other draws elsewhere.
    return vectors * vectors.gather(0, vectors.abs().argmax(0, keepdim=True)).sign()


class Subspace(NamedTuple):
    layer: LastLayer
    """The posterior of the weights' coordinates along `directions`."""
    directions: Tensor

    @classmethod
    def of(cls, layer: LastLayer) -> Self:
        floor = NEGLIGIBLE * math.sqrt(layer.noise_variance or 1.0) / layer.prior_std
        directions = principal_directions(layer.features, floor)
        return cls(replace(layer, features=layer.features @ directions), directions)

    @classmethod
    def of_live_features(cls, layer: LastLayer) -> Self:
        """It leaves out only features that are zero in every row, and so approximates nothing."""
        is_live = layer.features.any(0)
        is_live[-1] = True
        identity = torch.eye(len(is_live), dtype=layer.features.dtype, device=is_live.device)
        return cls(replace(layer, features=layer.features[:, is_live]), identity[:, is_live])

    def sampled_part(self, coordinates: Tensor) -> Tensor:
        """Draws of the whole layer, which are zero wherever the posterior is the prior."""
        return self.directions @ self.layer.by_output(coordinates)

    def weights(self, coordinates: Tensor, noise: Noise) -> Tensor:
        """Draws of the whole layer, with all other directions drawn from the prior."""
        sampled = self.sampled_part(coordinates)
        prior = self.layer.prior_std * noise.normal(*sampled.shape)
        covered = prior - prior.mean(-1, keepdim=True) if self.layer.is_softmax else prior
        return sampled + prior - self.directions @ (self.directions.T @ covered)
