"""A random-feature Gaussian process's length scale, amplitude and first noise level."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import pairwise

import torch
from torch import Tensor

from uqflow.learning.sampling.last_layer import LastLayer, whiten
from uqflow.learning.sampling.subspace import Subspace, principal_directions

LENGTH_SCALES = tuple(2.0**power for power in range(-3, 4))
"""In units of the rows' RMS distance from their mean."""
REFINEMENTS = (2 ** (2 / 3), 2 ** (1 / 3))
RIDGES = tuple(10.0**power for power in range(-4, 3))
TOLERANCE = 0.003
"""The share of the targets' variance that a longer length scale may leave unexplained."""
AMPLITUDES = (8.0, 4.0, 2.0, 1.0, 0.5)
"""Separable classes would ask for more without end, and each doubling slows NUTS."""
MIN_NOISE_VARIANCE = 1e-6


def leave_one_out_errors(features: Tensor, targets: Tensor) -> Tensor:
    """Ridge regression's mean squared error on each row left out, for each of RIDGES."""
    rotated = features @ principal_directions(features, floor=min(RIDGES))
    moments, squares = rotated.T @ targets, rotated.square()
    spectrum = squares.sum(0)
    errors = []
    for ridge in RIDGES:
        shrinkage = 1 / (spectrum + ridge).unsqueeze(1)
        residuals = targets - rotated @ (shrinkage * moments)
        errors.append((residuals / (1 - squares @ shrinkage)).square().mean())
    return torch.stack(errors)


def choose_length_scale(features_at: Callable[[float], Tensor], targets: Tensor) -> float:
    """The longest that predicts rows left out nearly as well as the best one does.

    The best one itself is so short that it leaves doubt in the gaps between training rows.
    """
    centred = targets - targets.mean(0)

    @cache
    def error(scale: float) -> float:
        return leave_one_out_errors(features_at(scale), centred).min().item()

    limit = min(map(error, LENGTH_SCALES)) + TOLERANCE * centred.square().mean().item()
    longest = max(scale for scale in LENGTH_SCALES if error(scale) <= limit)
    return next((longest * f for f in REFINEMENTS if error(longest * f) <= limit), longest)


def log_evidence(layer: LastLayer) -> float:
    """Laplace's estimate of log p(targets | features), less the likelihood's constant factor."""
    mode, root = whiten(layer)
    log_volume = root.diagonal().log().sum() * (mode.numel() // len(root))
    return (log_volume - layer.potential(mode)).item() - mode.numel() * math.log(layer.prior_std)


def noise_variance(layer: LastLayer) -> float:
    """An estimate from above: the best error on rows left out."""
    return max(leave_one_out_errors(layer.features, layer.targets).min().item(), MIN_NOISE_VARIANCE)


def choose_amplitude(layer: LastLayer) -> float:
    """The factor on the features at which the evidence peaks."""
    if layer.noise_variance is not None:
        # The model's own noise level may be yet to be learned.
        layer = replace(layer, noise_variance=noise_variance(layer))
    widest = Subspace.of(replace(layer, prior_std=layer.prior_std * AMPLITUDES[0])).layer

    @cache
    def evidence(amplitude: float) -> float:
        return log_evidence(replace(widest, prior_std=layer.prior_std * amplitude))

    peaks = (a for a, smaller in pairwise(AMPLITUDES) if evidence(a) >= evidence(smaller))
    return next(peaks, AMPLITUDES[-1])
