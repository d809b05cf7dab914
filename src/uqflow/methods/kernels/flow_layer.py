"""An MNF layer's draw and penalty, in the notation of `methods/mnf.py`.

Names that start with `to_` are gradients of the loss.
"""

import numpy as np

from uqflow.learning.kernels.bridge import Array
from uqflow.learning.kernels.loops import ONE, TWO, ZERO, compiled
from uqflow.learning.training.backprop import Gradients, Pass
from uqflow.learning.training.noise import Noise
from uqflow.methods.kernels.flow_steps import flow


def draw_with_penalty(
    samples: int,
    noise: Noise,
    max_std: float,
    needs_to_h: bool,
    h: Array,
    *parameters: Array,
) -> Pass:
    """`parameters` are the layer's own in their order, and then its two flows'."""
    mu, log_sigma, bias, bias_log_variance, m, log_v, c, b1, b2, *flows = parameters
    n, outputs = mu.shape
    batch, cap = h.shape[-2], max_std**2
    variance = np.exp(2 * log_sigma)
    capped, bias_variance = np.minimum(variance, cap), np.exp(bias_log_variance)

    # The penalty's z is one more row beside the examples'.
    eps_z, std_z = noise.normal(samples * batch + 1, n).numpy(), np.exp(log_v / 2)
    _start(eps_z, std_z, m, z0 := np.empty_like(eps_z))
    all_z, log_det_q, back_through_q = flow(z0, flows[: len(flows) // 2], noise)
    row_z, z = all_z[:-1], all_z[-1]

    inputs = np.broadcast_to(h, (samples, batch, n)).reshape(-1, n)
    scaled, squared = inputs * row_z, inputs * inputs
    std = np.sqrt(squared @ capped + np.minimum(bias_variance, cap))
    eps = noise.normal(samples * batch, outputs).numpy()
    drawn = scaled @ mu + bias + std * eps

    mu_square = np.einsum("ij,ij->i", mu, mu)
    kl_weights = (variance.sum() + z * z @ mu_square - mu.size) / 2 - log_sigma.sum()
    kl_bias = (bias_variance + bias * bias - 1 - bias_log_variance).sum() / 2
    projected_std, eps_projected = np.sqrt(c * c @ variance), noise.normal(outputs).numpy()
    bends = np.tanh(c * z @ mu + projected_std * eps_projected)
    e = bends.mean()
    (z_r,), log_det_r, back_through_r = flow(z[None].copy(), flows[len(flows) // 2 :], noise)
    precision, miss = np.exp(b2 * e), z_r - b1 * e
    # Each density's n log(2 pi) / 2 cancels the other's.
    log_q = -(log_v + 1).sum() / 2 - log_det_q
    log_r = (b2 * e - precision * miss * miss).sum() / 2 + log_det_r
    penalty = kl_weights + kl_bias + log_q - log_r

    def backward(to_drawn: Array, weight: float) -> Gradients:
        to_mean = to_drawn.reshape(-1, outputs)
        to_miss = weight * precision * miss
        to_log_precision = (to_miss * miss - weight) / 2
        (to_z,), to_flow_r = back_through_r(to_miss[None].copy(), -weight)
        to_projected = (to_log_precision @ b2 - to_miss @ b1) / outputs * (1 - bends * bends)
        to_projected_variance = to_projected * eps_projected / (2 * projected_std)
        to_cz = mu @ to_projected

        to_variance, to_all_z = to_mean * eps / (2 * std), np.empty_like(all_z)
        to_mu, to_log_sigma = scaled.T @ to_mean, squared.T @ to_variance
        to_scaled = np.dot(to_mean, mu.T, out=to_all_z[:-1])
        _through_weights(
            mu,
            variance,
            z,
            c,
            to_projected,
            to_projected_variance,
            weight,
            cap,
            to_mu,
            to_log_sigma,
        )
        to_h = None
        if needs_to_h:
            to_inputs = to_scaled * row_z + inputs * np.dot(2 * to_variance, capped.T)
            to_h = to_inputs.reshape(-1, *h.shape).sum(0)
        to_scaled *= inputs
        to_all_z[-1] = to_z + to_cz * c + weight * z * mu_square
        to_z0, to_flow_q = back_through_q(to_all_z, -weight)
        to_bias_variance = to_variance.sum(0) * (bias_variance <= cap) + weight / 2
        return (
            to_h,
            to_mu,
            to_log_sigma,
            to_mean.sum(0) + weight * bias,
            to_bias_variance * bias_variance - weight / 2,
            to_z0.sum(0),
            (np.einsum("ri,ri->i", to_z0, eps_z) * std_z - weight) / 2,
            to_cz * z + 2 * c * (variance @ to_projected_variance),
            -to_miss * e,
            to_log_precision * e,
            *to_flow_q,
            *to_flow_r,
        )

    return drawn.reshape(samples, batch, outputs), penalty, backward


@compiled(2, 1, 1, 2)
def _start(eps: Array, std: Array, m: Array, z: Array) -> None:
    for row in range(z.shape[0]):
        for i in range(z.shape[1]):
            z[row, i] = m[i] + std[i] * eps[row, i]


@compiled(2, 2, 1, 1, 1, 1, 0, 0, 2, 2)
def _through_weights(
    mu: Array,
    variance: Array,
    z: Array,
    c: Array,
    to_projected: Array,
    to_projected_variance: Array,
    weight: float,
    cap: float,
    to_mu: Array,
    to_log_sigma: Array,
) -> None:
    """Add the penalty's parts. `to_log_sigma` comes as the gradient in the capped variance."""
    for i in range(len(z)):
        cz, c_square, to_mu_square = c[i] * z[i], c[i] * c[i], weight * z[i] * z[i]
        for j in range(len(to_projected)):
            to_mu[i, j] += cz * to_projected[j] + to_mu_square * mu[i, j]
        for j in range(len(to_projected)):
            through_draw = ZERO if variance[i, j] > cap else to_log_sigma[i, j]
            to_variance = through_draw + c_square * to_projected_variance[j]
            to_log_sigma[i, j] = TWO * variance[i, j] * to_variance + weight * (
                variance[i, j] - ONE
            )
