"""The loops of `Backprop`. A network's outputs have the shape (samples, batch, outputs)."""

import numpy as np

from uqflow.learning.kernels.bridge import Array
from uqflow.learning.kernels.loops import ONE, ZERO, compiled


@compiled(3, 2, 2, 3)
def categorical(logits: Array, y: Array, log_probs: Array, slopes: Array) -> None:
    """`y` has a row for each sample, or one for all. `slopes` are the log-probabilities'."""
    samples, batch, classes = logits.shape
    for s in range(samples):
        for i in range(batch):
            label, largest, total = int(y[s % len(y), i]), logits[s, i, 0], ZERO
            if not 0 <= label < classes:
                raise ValueError("A label is not one of the classes.")
            for k in range(classes):
                largest = max(largest, logits[s, i, k])
            for k in range(classes):
                slopes[s, i, k] = np.exp(logits[s, i, k] - largest)
                total += slopes[s, i, k]
            log_probs[s, i] = logits[s, i, label] - largest - np.log(total)
            for k in range(classes):
                slopes[s, i, k] /= -total
            slopes[s, i, label] += ONE


@compiled(3, 2, 0, 0, 2, 3, 2)
def gaussian(
    outputs: Array,
    y: Array,
    log_std: float,
    min_variance: float,
    log_probs: Array,
    slopes: Array,
    log_std_slopes: Array,
) -> None:
    """As `categorical`, for scaled targets and without the density's constant."""
    samples, batch, width = outputs.shape
    log_variance = 2.0 * log_std
    variance = np.exp(log_variance)
    for s in range(samples):
        for i in range(batch):
            raw = np.float64(outputs[s, i, width - 1])
            if width == 2:
                variance = np.logaddexp(0, raw) + min_variance
                log_variance = np.log(variance)
            error = outputs[s, i, 0] - y[s % len(y), i]
            misfit = error * error / variance
            log_probs[s, i], log_std_slopes[s, i] = -(log_variance + misfit) / 2, misfit - 1
            slopes[s, i, 0] = -error / variance
            if width == 2:
                slopes[s, i, 1] = (misfit - 1) / (2 * variance * (1 + np.exp(-raw)))


@compiled(1, 1)
def through_relu(activated: Array, to_h: Array) -> None:
    for i in range(len(to_h)):
        to_h[i] = to_h[i] if activated[i] > ZERO else ZERO


@compiled(1, 1, reorder=False)
def through_tanh(activated: Array, to_h: Array) -> None:
    for i in range(len(to_h)):
        to_h[i] *= ONE - activated[i] * activated[i]
