"""A CDN layer's draw and KL, in as few passes over rows x width arrays as they allow.

The three heads are one product, with columns d | log a | log b. `scales` holds a | sqrt(b).
Names that start with `to_` are gradients of the loss.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch

from uqflow.learning.kernels.bridge import Array, Differentiable
from uqflow.learning.training.backprop import Gradients, Pass
from uqflow.learning.training.noise import Noise
from uqflow.methods.kernels import hyper_loops as loops

BLOCK = 300_000
"""The numbers in the heads of one block of rows. A block's arrays stay in cache."""


class Hypernetwork:
    """The heads before their biases, from only those hidden units that some row activates.

    In a trained CDN that is a third to a half of them.
    """

    def __init__(self, h: Array, trunk_weight: Array, trunk_bias: Array, *weights: Array) -> None:
        self.h, self.trunk_weight = h, trunk_weight
        hidden, flags = h @ trunk_weight.T + trunk_bias, _empty(len(trunk_weight))
        loops.rectify(hidden, flags)
        self.active = np.flatnonzero(flags)
        self.hidden = _empty(len(h), len(self.active))
        loops.gather(hidden, self.active, self.hidden)
        self.weight, first = _empty(sum(map(len, weights)), len(self.active)), 0
        for weight in weights:
            loops.gather(weight, self.active, self.weight[first : first + len(weight)])
            first += len(weight)
        self.heads = self.hidden @ self.weight.T

    def to_hidden(self, to_heads: Array) -> Array:
        return (to_heads @ self.weight) * (self.hidden > 0)

    def to_h(self, to_hidden: Array) -> Array:
        return to_hidden @ self.trunk_weight[self.active]

    def to_parameters(self, to_heads: Array, to_hidden: Array) -> tuple[Array, Array, Array]:
        """The gradients in the trunk's weight and bias, and in the heads' joined weight."""
        units = len(self.trunk_weight)
        to_trunk_weight, to_trunk_bias = (
            np.zeros_like(self.trunk_weight),
            np.zeros(units, np.float32),
        )
        to_trunk_weight[self.active] = to_hidden.T @ self.h
        to_trunk_bias[self.active] = to_hidden.sum(0)
        to_weight = np.zeros((len(self.weight), units), np.float32)
        loops.scatter(self.hidden.T @ to_heads, self.active, to_weight)
        return to_trunk_weight, to_trunk_bias, to_weight


def draw_with_kl(
    samples: int,
    noise: Noise,
    cap: float,
    tiny: float,
    needs_to_h: bool,
    inputs: Array,
    v: Array,
    trunk_weight: Array,
    trunk_bias: Array,
    *heads_parameters: Array,
) -> Pass:
    """`heads_parameters` are the weight and bias of d, of log a and of log b, in turn."""
    r, c = v.shape
    h = inputs.reshape(-1, r - 1)
    rows, batch = len(h), inputs.shape[-2]
    eps = noise.normal(samples, batch, c).numpy().reshape(-1, rows, c)
    hyper = Hypernetwork(h, trunk_weight, trunk_bias, *heads_parameters[::2])
    heads, bias = hyper.heads, np.concatenate(heads_parameters[1::2])
    v_square = np.einsum("ij,ij->i", v, v)

    scaled, scales, kl = _empty(rows, r), _empty(rows, r + c), _empty(rows)
    loops.finish_heads(h, heads, bias, v_square, cap, scaled, scales, kl)
    outputs, sums = np.empty_like(eps), _empty(rows, 3)
    loops.perturb(h, scales, scaled @ v, eps, tiny, outputs, sums, kl)

    def backward(to_outputs: Array, to_mean_kl: float) -> Gradients:
        to_outputs, to_kl = to_outputs.reshape(eps.shape), to_mean_kl / rows
        to_mean, to_u_square = _empty(rows, c), _empty(rows)
        loops.through_outputs(
            to_outputs, to_kl, eps, scales, sums, cap, heads, to_mean, to_u_square
        )
        to_v = scaled.T @ to_mean
        # The heads' gradients take the place of their values, which keeps the working set small.
        to_scaled, to_heads = np.dot(to_mean, v.T), heads
        to_h, to_bias = _empty(rows if needs_to_h else 0, r - 1), np.zeros_like(bias)
        loops.through_rows(
            to_scaled,
            to_kl,
            to_u_square,
            h,
            scales,
            sums,
            v,
            v_square,
            cap,
            heads,
            to_h,
            to_bias,
            to_v,
        )
        to_hidden = hyper.to_hidden(to_heads)
        *to_trunk, to_weight = hyper.to_parameters(to_heads, to_hidden)
        if needs_to_h:
            to_h += hyper.to_h(to_hidden)
        parts = slice(r), slice(r, 2 * r), slice(2 * r, None)
        return (
            to_h,
            to_v,
            *to_trunk,
            *(whole[part] for part in parts for whole in (to_weight, to_bias)),
        )

    return outputs.reshape(samples, batch, c), kl.sum() / rows, backward


def draw(
    samples: int,
    noise: Noise,
    cap: float,
    tiny: float,
    needs_to_h: bool,
    parameters: Sequence[Array],
    inputs: Array,
) -> Differentiable:
    """A draw for prediction or attack, whose gradient is that of explicit weights, in h alone."""
    v, trunk_weight, trunk_bias, *heads_parameters = parameters
    r, c = v.shape
    h, bias = inputs.reshape(-1, r - 1), np.concatenate(heads_parameters[1::2])
    rows, batch = len(h), inputs.shape[-2]
    size = math.ceil(rows / math.ceil(rows * len(bias) / BLOCK))
    mean, std, u_norms, blocks = _empty(rows, c), _empty(rows, c), _empty(rows), []
    for part in (slice(first, first + size) for first in range(0, rows, size)):
        hyper = Hypernetwork(h[part], trunk_weight, trunk_bias, *heads_parameters[::2])
        scaled, scales = _empty(len(hyper.h), r), _empty(len(hyper.h), r + c)
        loops.moments(hyper.h, hyper.heads, bias, cap, scaled, scales, std[part], u_norms[part])
        mean[part] = scaled @ v
        if needs_to_h:
            blocks.append((part, hyper, scales))
    eps = noise.normal(samples, batch, c).view(-1, rows, c)
    xi = noise.normal(rows, r).numpy() if needs_to_h else _empty(0, r)
    around = torch.from_numpy(mean), torch.from_numpy(std)
    outputs = torch.addcmul(*around, eps, out=None if needs_to_h else eps).numpy()

    def backward(to_outputs: Array) -> Array:
        to_mean, to_std, lengths = (_empty(rows, c) for _ in range(3))
        loops.over_samples(to_outputs.reshape(eps.shape), eps.numpy(), to_mean, to_std, lengths)
        to_h = np.empty_like(h)
        for part, hyper, scales in blocks:
            to_moments = to_mean[part] @ v.T, to_std[part], lengths[part]
            saved = xi[part], hyper.h, scales, u_norms[part]
            loops.through_moments(*to_moments, *saved, cap, tiny, hyper.heads, to_h[part])
            to_h[part] += hyper.to_h(hyper.to_hidden(hyper.heads))
        return to_h.reshape(inputs.shape)

    return outputs.reshape(samples, batch, c), backward


def _empty(*shape: int) -> Array:
    return np.empty(shape, np.float32)
