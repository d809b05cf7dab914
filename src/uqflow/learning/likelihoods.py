"""Likelihoods: what a network's outputs say about a target."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from uqflow.learning.recipe import Observation
from uqflow.learning.training.noise import Noise

MIN_VARIANCE = 1e-6
LOG_SQRT_2PI = math.log(2 * math.pi) / 2
FEW_CLASSES, MANY_LOGITS = 16, 8000


def log_softmax(logits: Tensor) -> Tensor:
    """Over the last axis. A CPU's vectors are longer than a few classes, so they run over rows."""
    if logits.is_cpu and logits.shape[-1] < FEW_CLASSES and logits.numel() >= MANY_LOGITS:
        return logits.movedim(-1, 0).contiguous().log_softmax(0).movedim(0, -1)
    return logits.log_softmax(-1)


class Categorical(nn.Module):
    """Outputs are logits."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.outputs = classes

    def adapt(self, y: Tensor) -> None:
        """Labels need no scaling."""

    def log_prob(self, outputs: Tensor, y: Tensor) -> Tensor:
        labels = y.expand(outputs.shape[:-1]).unsqueeze(-1)
        return log_softmax(outputs).gather(-1, labels).squeeze(-1)

    def sample(self, outputs: Tensor, noise: Noise) -> Tensor:
        gumbel = -noise.uniform(*outputs.shape).log().neg().log()
        return (outputs + gumbel).argmax(-1)


class Gaussian(nn.Module):
    """The first output is the mean of the scaled target. A second one may set its variance.

    Targets go in, and moments come out, in their own units.
    """

    shift: Tensor
    scale: Tensor
    log_std: Tensor

    def __init__(self, observation: Observation) -> None:
        super().__init__()
        self.observation = observation
        self.outputs = 2 if observation.variance == "input" else 1
        self.register_buffer("shift", torch.tensor(0.0))
        self.register_buffer("scale", torch.tensor(1.0))
        if observation.variance == "learned":
            self.log_std = nn.Parameter(torch.tensor(0.0))
        else:
            self.register_buffer("log_std", torch.tensor(0.0))

    def adapt(self, y: Tensor) -> None:
        if self.observation.standardize:
            spread = y.std(correction=0)
            self.shift.copy_(y.mean())
            self.scale.copy_(torch.where(spread > 0, spread, 1.0))
        if not isinstance(self.observation.variance, str):
            self.log_std.copy_(math.log(self.observation.variance) / 2 - self.scale.log())

    def scaled(self, y: Tensor) -> Tensor:
        return (y - self.shift) / self.scale

    def moments(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the noise's standard deviation."""
        mean = self.shift + self.scale * outputs[..., 0]
        if self.outputs == 2:
            return mean, self.scale * (functional.softplus(outputs[..., 1]) + MIN_VARIANCE).sqrt()
        return mean, (self.scale * self.log_std.exp()).expand_as(mean)

    def log_prob(self, outputs: Tensor, y: Tensor) -> Tensor:
        # In the scaled target's units, where autograd has the fewest operations to follow.
        if self.outputs == 2:
            mean, raw_variance = outputs.unbind(-1)
            log_variance = (functional.softplus(raw_variance) + MIN_VARIANCE).log()
        else:
            mean, log_variance = outputs.squeeze(-1), self.log_std + self.log_std
        error = mean - self.scaled(y)
        twice_nll = torch.addcdiv(log_variance, error * error, log_variance.exp())
        return torch.sub(-LOG_SQRT_2PI - self.scale.log(), twice_nll, alpha=0.5)

    def sample(self, outputs: Tensor, noise: Noise) -> Tensor:
        mean, std = self.moments(outputs)
        return mean + std * noise.normal(*mean.shape)
