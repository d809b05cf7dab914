"""Summaries of a model's predictive distribution, one for each example."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Normal

from uqflow.core.errors import UqflowError
from uqflow.core.progress import track
from uqflow.core.seeds import derive_seed
from uqflow.learning.contract import Model
from uqflow.learning.likelihoods import Gaussian, log_softmax
from uqflow.learning.training.noise import Noise


@dataclass(frozen=True)
class GaussianMixture:
    means: Tensor
    """(draws, rows)"""
    stds: Tensor

    def log_density(self, y: Tensor) -> Tensor:
        log_densities = Normal(self.means, self.stds, validate_args=False).log_prob(y)
        return log_densities.logsumexp(0) - math.log(len(self.means))

    def cdf(self, y: Tensor) -> Tensor:
        return torch.special.ndtr((y - self.means) / self.stds).mean(0)

    def crps(self, y: Tensor) -> Tensor:
        """E|X - y| - E|X - X'| / 2, in closed form."""
        between = sum(
            _mean_absolute(self.means[i + 1 :] - mean, self.stds[i + 1 :].hypot(std)).sum(0)
            for i, (mean, std) in enumerate(zip(self.means, self.stds, strict=True))
        )
        within = self.stds.sum(0) / math.sqrt(math.pi)
        spread = (between + within) / len(self.means) ** 2
        return _mean_absolute(self.means - y, self.stds).mean(0) - spread


def _mean_absolute(mean: Tensor, std: Tensor) -> Tensor:
    """E|X| for X ~ N(mean, std^2)."""
    z = mean / (std * math.sqrt(2))
    # An exponential that underflows is many times slower, and adds nothing.
    return std * math.sqrt(2 / math.pi) * (-z.square()).clamp_min(-100).exp() + mean * z.erf()


ROWS_TIMES_DRAWS = 50_000
"""The size of one batch, which bounds memory."""
ROWS_TIMES_SHARED_DRAWS = 10_000
"""Users' models run in double precision, on machines that may be small."""


def log_mean_exp(log_values: Tensor) -> Tensor:
    if len(log_values) == 1:
        return log_values[0]
    return log_values.logsumexp(0) - math.log(len(log_values))


@torch.no_grad()
def predict(
    model: Model,
    x: Tensor,
    y: Tensor | None,
    draws: int,
    seed: int,
    shared_noise: bool = False,
) -> dict[str, np.ndarray]:
    """With `shared_noise` all rows see the same draws, so the result is a function of the row."""
    largest = x.abs().max().item()
    if not math.isfinite(largest):
        raise UqflowError("The inputs hold NaN or infinite values. Remove or replace them.")
    if largest > model.input_limit:
        raise UqflowError(
            f"An input of magnitude {largest:.3g} is past this method's range of "
            f"+-{model.input_limit:g}. Scale the inputs as the training data were scaled."
        )
    size = max(1, (ROWS_TIMES_SHARED_DRAWS if shared_noise else ROWS_TIMES_DRAWS) // draws)
    size = model.rows_at_once(size)
    summaries: dict[str, Tensor] = {}
    for start in track(range(0, len(x), size), "batch"):
        rows = slice(start, start + size)
        batch_seed = derive_seed(seed, 0 if shared_noise else start)
        outputs = model.draw(x[rows], draws, Noise(batch_seed, x.device, x.dtype, shared_noise))
        if isinstance(model.likelihood, Gaussian):
            mixture = GaussianMixture(*model.likelihood.moments(outputs.double()))
            part = _summarize_regression(mixture, None if y is None else y[rows].double())
        else:
            part = _summarize_classes(outputs.double(), model.exact_log_probs(x[rows]))
        # Small results kept between large, freed draws would fragment the heap by a gigabyte.
        for name, values in part.items():
            if name not in summaries:
                summaries[name] = values.new_empty((len(x), *values.shape[1:]), device="cpu")
            summaries[name][rows] = values.cpu()

    for name, values in summaries.items():
        if not values.isfinite().all():
            row = int((~values.isfinite()).nonzero()[0, 0])
            raise UqflowError(
                f"The model's {name} for row {row} is not finite: that input is too far from the "
                "training data for single precision. Scale it, or use a shallower network."
            )
    return {name: values.numpy() for name, values in summaries.items()}


def predict_for_use(
    model: Model, x: Tensor, y: Tensor | None, draws: int, seed: int
) -> dict[str, np.ndarray]:
    """A fixed function of each row, as conformal prediction needs. It makes `model` double."""
    # In single precision the rounding, though not the noise, would depend on a batch's size.
    return predict(model.double(), x.double(), y, draws, seed, shared_noise=True)


def _summarize_classes(logits: Tensor, exact_log_probs: Tensor | None) -> dict[str, Tensor]:
    log_probs = log_softmax(logits)
    probs = log_probs.exp()
    return {
        "log_probs": log_mean_exp(log_probs) if exact_log_probs is None else exact_log_probs,
        "aleatoric": -(probs * log_probs).sum(-1).mean(0),
        "logit_std": _std(logits).mean(-1),
        "prob_std": _std(probs).mean(-1),
    }


def _summarize_regression(mixture: GaussianMixture, y: Tensor | None) -> dict[str, Tensor]:
    summaries = {
        "mean": mixture.means.mean(0),
        "std": _std(mixture.means),
        "noise_std": mixture.stds.square().mean(0).sqrt(),
    }
    if y is not None:
        summaries |= {
            "log_density": mixture.log_density(y),
            "cdf": mixture.cdf(y),
            "crps": mixture.crps(y),
        }
    return summaries


def _std(draws: Tensor) -> Tensor:
    """The STD of the mixture that the draws form. `Tensor.std` is slow along a leading axis."""
    return (draws - draws.mean(0)).square().mean(0).sqrt()
