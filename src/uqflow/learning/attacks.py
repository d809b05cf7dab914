"""L-infinity attacks on any classifier that meets the model contract."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from uqflow.core.errors import UqflowError
from uqflow.core.progress import track
from uqflow.learning.contract import Model
from uqflow.learning.likelihoods import log_softmax
from uqflow.learning.prediction import log_mean_exp
from uqflow.learning.recipe import Attacks
from uqflow.learning.training.noise import Noise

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
        parts, size = [], self.model.rows_at_once(BATCH)
        for images, labels in zip(x.split(size), y.split(size), strict=True):
            if attack.startswith("authors"):
                passes = int(attack.removeprefix("authors") or 1)
                with _flushing_denormals(x):
                    parts.append(self._under_authors(images, passes))
            else:
                attacked = {"fgsm": self.fgsm, "pgd": self.pgd}[attack](images, labels)
                parts.append(torch.stack([self.log_probs(one, self.draws) for one in attacked]))
        result = torch.cat(parts, 1).contiguous()
        if not result.isfinite().all():
            raise UqflowError(f"Predictions under {attack} are not finite. Lower attacks.eps.")
        return result

    def log_probs(self, x: Tensor, samples: int) -> Tensor:
        """The log of the mean probability. A finite mixture always gives its full mean."""
        exact = self.model.exact_log_probs(x)
        if exact is not None:
            return exact
        return log_mean_exp(log_softmax(self.model.draw(x, samples, self.noise).double()))

    def authors(self, x: Tensor, passes: int) -> Iterator[Tensor]:
        """One image for each eps, by the CDN authors' code, averaged over `passes` attacks."""
        low, high = self.bounds
        signs = self._authors_signs(x, passes)
        if passes == 1:
            (sign,) = signs
            return (x.add(sign, alpha=eps).clamp_(low, high) for eps in self.settings.eps)
        # A clipped pixel is x, x + eps or x - eps, so two shares give the mean for every eps.
        net, moved = torch.zeros_like(x), torch.zeros_like(x)
        for sign in signs:
            net.add_(sign)
            moved.add_(sign.abs_())
        up, down = (moved + net) / (2 * passes), (moved - net) / (2 * passes)
        above, below = high - x, low - x
        return (
            x.addcmul(up, above.clamp_max(eps))
            .addcmul_(down, below.clamp_min(-eps))
            .clamp_(low, high)
            for eps in self.settings.eps
        )

    def _authors_signs(self, x: Tensor, passes: int) -> Iterator[Tensor]:
        """The Jacobian, the label and the softmax residual each come from a draw of their own.

        The residual is in single precision, as theirs is. It underflows on a confident draw,
        which leaves the image as it was, and most of the paper's robustness rests on that.
        """
        spare: list[Tensor] = []
        for remaining in range(passes, 0, -1):
            with torch.enable_grad():
                images = x.detach().requires_grad_()
                logits, is_whole_mean = self._logits(images)
            # Draws that need no gradient are made together, so that they share what they can.
            while len(spare) < 2:
                spare += (
                    [logits] if is_whole_mean else self.model.draw(x, 2 * remaining, self.noise)
                )
            labels, probs = spare.pop(0).argmax(-1), spare.pop(0).float().softmax(-1)
            residual = probs - functional.one_hot(labels, probs.shape[-1])
            yield _pull_back(logits, images, residual).sign_()

    def _under_authors(self, x: Tensor, passes: int) -> Tensor:
        """Every predictive draw gets an adversarial image of its own."""
        draws, untouched = [], self.noise.generator.get_state()
        for _ in track(range(self.draws), "draw"):
            draws.append(torch.stack([self.log_probs(one, 1) for one in self.authors(x, passes)]))
            # A model that takes no noise would only repeat itself.
            if torch.equal(self.noise.generator.get_state(), untouched):
                break
        return log_mean_exp(torch.stack(draws))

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

    def _logits(self, x: Tensor) -> tuple[Tensor, bool]:
        """One draw's, or the logs of the whole predictive mean where that can be had, and which."""
        exact = self.model.exact_log_probs(x)
        if exact is not None:
            return exact, True
        logits = self.model.draw(x, 1, self.noise)
        return (
            (logits[0], False) if len(logits) == 1 else (log_mean_exp(logits.log_softmax(-1)), True)
        )

    def _eps(self, x: Tensor) -> Tensor:
        return x.new_tensor(self.settings.eps).view(-1, 1, 1)


@contextmanager
def _flushing_denormals(like: Tensor) -> Iterator[None]:
    """Where a gradient underflows depends on every sum on its way, so no cut-off can mimic this."""

    def is_flushing() -> bool:
        smallest = like.new_full((), torch.finfo(torch.float32).tiny, dtype=torch.float32)
        return not (smallest / 2).item()

    was_flushing = is_flushing()
    torch.set_flush_denormal(True)
    try:
        if not is_flushing():
            raise UqflowError(
                "The authors' attack needs denormal numbers flushed to zero, which this device "
                "does not do. Run it on an x86 or a 64-bit ARM CPU."
            )
        yield
    finally:
        torch.set_flush_denormal(was_flushing)


def _pull_back(outputs: Tensor, x: Tensor, residual: Tensor) -> Tensor:
    (gradient,) = torch.autograd.grad(outputs, x, residual.to(outputs.dtype))
    if not all(extreme.isfinite() for extreme in gradient.aminmax()):
        raise UqflowError(
            "An attack's gradient is not finite, so its result would pass for robustness. "
            "Check the model for overflow, or lower attacks.eps."
        )
    return gradient
