"""L-infinity attacks on any classifier that meets the model contract."""

import logging
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from uqflow.errors import UqflowError
from uqflow.evaluation.attack_settings import Attacks
from uqflow.evaluation.prediction import log_mean_exp
from uqflow.methods.contract import Model
from uqflow.progress import track
from uqflow.training.noise import Noise

logger = logging.getLogger(__name__)

BATCH = 500
PGD_TRAVEL = 2.5
"""PGD's steps add up to this many times eps: twenty steps of eps / 8."""


@dataclass(frozen=True)
class Attacker:
    model: Model
    settings: Attacks
    bounds: tuple[float, float]
    draws: int
    noise: Noise

    @torch.no_grad()
    def run(self, attack: str, x: Tensor, y: Tensor) -> Tensor:
        """Log predictive probabilities under attack, as (eps, images, classes).

        `attack` is `fgsm`, `pgd`, `authors`, or `authors<n>` for the n-sample attack.
        """
        parts = []
        for images, labels in zip(x.split(BATCH), y.split(BATCH), strict=True):
            if attack.startswith("authors"):
                passes = int(attack.removeprefix("authors") or 1)
                repeats = track(range(self.draws), "draw")
                draws = [self._one_draw_at(self.authors(images, passes)) for _ in repeats]
                parts.append(log_mean_exp(torch.stack(draws)))
            else:
                attacked = {"fgsm": self.fgsm, "pgd": self.pgd}[attack](images, labels)
                parts.append(torch.stack([self.log_probs(one, self.draws) for one in attacked]))
        result = torch.cat(parts, 1)
        if not result.isfinite().all():
            raise UqflowError(f"Predictions under {attack} are not finite. Lower attacks.eps.")
        return result

    def log_probs(self, x: Tensor, samples: int) -> Tensor:
        """The log of the mean probability. A finite mixture always gives its full mean."""
        exact = self.model.exact_log_probs(x)
        if exact is not None:
            return exact
        return log_mean_exp(self.model.draw(x, samples, self.noise).double().log_softmax(-1))

    def authors(self, x: Tensor, passes: int) -> Tensor:
        """One image for each eps, by the CDN authors' code, averaged over `passes` attacks.

        The label, the softmax residual and the Jacobian each come from a draw of their own.
        The residual is in single precision, as theirs is. It underflows on a confident draw,
        which leaves the image as it was, and most of the paper's robustness rests on that.
        """
        ups, downs = torch.zeros_like(x), torch.zeros_like(x)
        for _ in range(passes):
            labels, probs = self._logits(x).argmax(-1), self._logits(x).float().softmax(-1)
            residual = probs - functional.one_hot(labels, probs.shape[-1])
            with torch.enable_grad():
                images = x.detach().requires_grad_()
                gradient = _pull_back(self._logits(images), images, residual)
            ups += gradient > 0
            downs += gradient < 0
        # A clipped pixel is x, x + eps or x - eps, so two counts give the mean for every eps.
        low, high = self.bounds
        eps = self._eps(x)
        rise, fall = torch.minimum(eps, high - x), torch.minimum(eps, x - low)
        return (x + ups / passes * rise - downs / passes * fall).clamp_(low, high)

    def fgsm(self, x: Tensor, y: Tensor) -> Tensor:
        """One image for each eps, from one pass with the true label."""
        return (x + self._eps(x) * self.gradient(x, y, 1).sign()).clamp_(*self.bounds)

    def pgd(self, x: Tensor, y: Tensor) -> Tensor:
        """Small steps can stall in a local optimum, so FGSM's image is kept where it hurts more."""
        attacked = []
        for eps, leap in zip(track(self.settings.eps, "eps"), self.fgsm(x, y), strict=True):
            walk = self._pgd_at(x, y, eps)
            at_leap, at_walk = (
                self.log_probs(images, self.settings.pgd_draws).gather(1, y.unsqueeze(1))
                for images in (leap, walk)
            )
            stalled = at_leap < at_walk
            logger.info("At eps %g, FGSM beat PGD on %d of %d", eps, stalled.sum(), len(x))
            attacked.append(torch.where(stalled, leap, walk))
        return torch.stack(attacked)

    def _pgd_at(self, x: Tensor, y: Tensor, eps: float) -> Tensor:
        if eps == 0:
            return x
        steps, flat = self.settings.pgd_steps, 0
        lowest, highest = (x - eps).clamp(*self.bounds), (x + eps).clamp(*self.bounds)
        for _ in range(steps):
            direction = self.gradient(x, y, self.settings.pgd_draws).sign()
            # An image with no gradient would stay where it is and pass for robust.
            stuck = ~direction.any(-1)
            if count := int(stuck.sum()):
                direction[stuck] = self.noise.normal(count, x.shape[1]).sign()
                flat += count
            x = (x + PGD_TRAVEL * eps / steps * direction).clamp(lowest, highest)
        if flat:
            logger.warning(
                "At eps %g, %d of %d PGD steps met no gradient and went in a random direction",
                eps,
                flat,
                steps * len(x),
            )
        return x

    def gradient(self, x: Tensor, labels: Tensor, samples: int) -> Tensor:
        """The gradient of -log p(label), divided for each image by 1 - p(label).

        That factor changes no sign, but it underflows on confident predictions.
        """
        with torch.enable_grad():
            x = x.detach().requires_grad_()
            log_probs = self.log_probs(x, samples)
        is_label = functional.one_hot(labels, log_probs.shape[-1])
        residual = log_probs.masked_fill(is_label.bool(), -torch.inf).softmax(-1) - is_label
        return _pull_back(log_probs, x, residual)

    def _logits(self, x: Tensor) -> Tensor:
        """One draw's, or the logs of the full predictive mean where that can be had."""
        exact = self.model.exact_log_probs(x)
        if exact is not None:
            return exact
        logits = self.model.draw(x, 1, self.noise)
        return logits[0] if len(logits) == 1 else log_mean_exp(logits.log_softmax(-1))

    def _eps(self, x: Tensor) -> Tensor:
        return x.new_tensor(self.settings.eps).view(-1, 1, 1)

    def _one_draw_at(self, attacked: Tensor) -> Tensor:
        return torch.stack([self.log_probs(images, 1) for images in attacked])


def _pull_back(outputs: Tensor, x: Tensor, residual: Tensor) -> Tensor:
    (gradient,) = torch.autograd.grad(outputs, x, residual.to(outputs.dtype))
    if not gradient.isfinite().all():
        raise UqflowError(
            "An attack's gradient is not finite, so its result would pass for robustness. "
            "Check the model for overflow, or lower attacks.eps."
        )
    return gradient
