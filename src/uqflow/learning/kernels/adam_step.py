"""Clipping, weight decay and Adam's update in one pass over a parameter."""

import numpy as np

from uqflow.learning.kernels.bridge import Array
from uqflow.learning.kernels.loops import compiled


@compiled(1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, reorder=False)
def update(
    gradient: Array,
    values: Array,
    first: Array,
    second: Array,
    first_rate: float,
    second_rate: float,
    clip: float,
    weight_decay: float,
    step_size: float,
    eps: float,
    second_correction: float,
) -> None:
    """The rates are 1 - beta. `step_size` and `second_correction` undo the moments' bias."""
    for i in range(len(values)):
        slope = clip if gradient[i] > clip else -clip if gradient[i] < -clip else gradient[i]
        slope += weight_decay * values[i]
        mean = first[i] + first_rate * (slope - first[i])
        square = second[i] + second_rate * (slope * slope - second[i])
        first[i], second[i] = mean, square
        values[i] -= step_size * mean / (np.sqrt(square) * second_correction + eps)
