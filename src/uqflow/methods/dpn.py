"""Dirichlet prior network (Malinin and Gales 2018): class probabilities ~ Dir(exp(logits)).

loss = KL(Dir(target) || Dir(alpha)) on training data + KL(Dir(1) || Dir(alpha)) on OOD data
target = concentration ((1 - K smoothing) onehot + smoothing)
"""

import torch
from torch import Tensor
from torch.distributions import Gamma

from uqflow.core.errors import UqflowError
from uqflow.learning.catalog import DpnOptions
from uqflow.learning.contract import Model
from uqflow.learning.layers import mlp
from uqflow.learning.training.loop import minimize
from uqflow.learning.training.noise import Noise, OwnGenerators
from uqflow.learning.training.session import Batch, Session
from uqflow.learning.user_network import build_network

MAX_LOG_ALPHA = 30.0
"""Past this, lgamma's rounding error swamps the KL even in double precision."""


def _alpha(logits: Tensor) -> Tensor:
    """exp(logits) in double precision, kept in range by a shift that preserves the mean."""
    logits = logits.double()
    excess = (logits.detach().amax(-1, keepdim=True) - MAX_LOG_ALPHA).clamp_min(0)
    return (logits - excess).exp().clamp_min(1e-30)


def _log_beta(alpha: Tensor) -> Tensor:
    return alpha.lgamma().sum(-1) - alpha.sum(-1).lgamma()


class PriorNetwork(Model):
    Options = DpnOptions

    def build(self) -> None:
        if self.shape.classes * self.options.smoothing >= 1:
            raise UqflowError(
                f"dpn's smoothing of {self.options.smoothing} leaves the true class no lead among "
                f"{self.shape.classes} classes. Set it below {1 / self.shape.classes:.3g}."
            )
        if self.network.module:
            self.logits = build_network(self.network, self.shape, self.widths[-1])
        else:
            self.logits = mlp(self.widths, self.activation)

    def exact_log_probs(self, x: Tensor) -> Tensor:
        return self.logits(x).double().log_softmax(-1)

    def draw(self, x: Tensor, samples: int, noise: Noise) -> Tensor:
        """Logs of Gamma(alpha) variates, whose softmax is a draw from the Dirichlet."""
        alpha = _alpha(self.logits(x)).expand(samples, -1, -1)
        seed, parts = int(noise.integers(2**31, 1)), []
        # A rejection sampler's noise can be shared only by starting it anew for each row.
        for part in alpha.split(1, 1) if noise.shared_by_rows else [alpha]:
            with OwnGenerators(seed):
                parts.append(Gamma(part + 1, 1.0, validate_args=False).rsample())
        larger = torch.cat(parts, 1)
        # Gamma(alpha) = Gamma(alpha + 1) U^(1 / alpha), which cannot underflow in log space.
        uniform = 1 - noise.uniform(samples, noise.rows(len(x)), alpha.shape[-1])
        return (larger.log() + uniform.log() / alpha).to(x.dtype)

    def loss(self, batch: Batch, auxiliary: Tensor) -> Tensor:
        alpha = _alpha(self.logits(torch.cat([batch.x, auxiliary])))
        classes, smoothing = self.shape.classes, self.options.smoothing
        # A target for each label, and then the flat one. Their gamma functions serve all rows.
        targets = alpha.new_ones(classes + 1, classes)
        targets[:-1].fill_(smoothing).diagonal().add_(1 - classes * smoothing)
        targets[:-1] *= self.options.concentration
        mean_logs = targets.digamma() - targets.sum(-1, keepdim=True).digamma()
        own_terms = (targets * mean_logs).sum(-1) - _log_beta(targets)
        kinds = torch.cat([batch.y, batch.y.new_full((len(auxiliary),), classes)])
        kl = own_terms[kinds] + _log_beta(alpha) - (alpha * mean_logs[kinds]).sum(-1)
        kl_inside, kl_outside = kl.split([len(batch.y), len(auxiliary)])
        return kl_inside.mean() + kl_outside.mean()

    def fit(self, session: Session) -> None:
        auxiliary = session.data.auxiliary
        if auxiliary is None:
            raise UqflowError("dpn trains on out-of-distribution inputs. Set dataset.auxiliary.")
        auxiliary = auxiliary.contiguous()

        def loss(step: int) -> Tensor:
            rows = session.noise.integers(len(auxiliary), session.batch_size)
            return self.loss(session.batch(step), auxiliary.index_select(0, rows))

        minimize(self, session, loss)
