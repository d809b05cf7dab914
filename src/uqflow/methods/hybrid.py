"""HybridBNN (Nejatbakhsh and Boussard), equations 2 and 3: Monte Carlo EM.

The output layer's weights theta_s are latent, with a Gaussian prior. All others, theta_d, are
parameters.

    E-step: draw theta_s^(1..M) from p(theta_s | data, theta_d) by NUTS
    M-step: raise mean_m log p(y | x, theta_s^(m), theta_d) by Adam
"""

import logging
import math
from typing import ClassVar, Literal, Self

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from uqflow.inference.chain import diagnose, faults
from uqflow.inference.engines import ENGINES
from uqflow.inference.last_layer import LastLayer, whiten
from uqflow.methods.contract import Model
from uqflow.methods.layers import mlp, with_bias
from uqflow.methods.likelihoods import Gaussian
from uqflow.methods.options import MethodOptions
from uqflow.recipe import Count, Index, Network, Positive
from uqflow.seeds import derive_seed
from uqflow.training.adam import Adam
from uqflow.training.checkpoint import prefixed
from uqflow.training.noise import Noise
from uqflow.training.session import Batch, Diverged, Session
from uqflow.training.stopping import Stopping

logger = logging.getLogger(__name__)


class Options(MethodOptions):
    input_dependent_noise: ClassVar[bool] = False
    gpu_weights: ClassVar[int] = 5000
    """`auto` prefers Pyro on a GPU from this many stochastic weights on."""

    engine: Literal["auto", "compiled", "pyro", "exact"] = Field(
        "auto", description="The E-step's sampler; `exact` is the closed form for Gaussian noise"
    )
    prior_std: Positive = 1.0
    draws: Count = Field(100, ge=10, description="M, the posterior draws of each E-step")
    warmup: Count = Field(1000, description="Warm-up steps of the last E-step")
    round_warmup: Count = Field(100, description="Warm-up steps of the E-steps before it")
    m_steps: Count = Field(20, description="Adam steps of each M-step")
    snapshot_rounds: tuple[Index, ...] = Field((), description="Rounds to evaluate as well")

    def placed(self, network: Network, outputs: int, gpu_offered: bool) -> Self:
        if self.engine != "auto":
            return self
        large = (network.hidden[-1] + 1) * outputs >= self.gpu_weights
        return self.model_copy(update={"engine": "pyro" if gpu_offered and large else "compiled"})

    def gains_from_gpu(self) -> bool:
        return self.engine == "pyro"


class HybridBnn(Model):
    Options = Options
    posterior: Tensor

    def build(self) -> None:
        *body, outputs = self.widths
        self.features = nn.Sequential(mlp(body, self.activation), self.activation)
        self.register_buffer("posterior", torch.zeros(self.options.draws, body[-1] + 1, outputs))

    def draw(self, x: Tensor, samples: int, noise: Noise) -> Tensor:
        weights = self.posterior
        if samples < len(weights):
            weights = weights[noise.permutation(len(weights))[:samples]]
        return torch.einsum("br,sro->sbo", with_bias(self.features(x)), weights)

    def expected_log_likelihood(self, batch: Batch, noise: Noise) -> Tensor:
        outputs = self.draw(batch.x, len(self.posterior), noise)
        return self.likelihood.log_prob(outputs, batch.y).mean()

    @torch.no_grad()
    def last_layer(self, data: Batch) -> LastLayer:
        """The E-step's target, with the features computed once."""
        features = with_bias(self.features(data.x)).double()
        if isinstance(self.likelihood, Gaussian):
            targets = self.likelihood.scaled(data.y).unsqueeze(1)
            variance = (2 * self.likelihood.log_std).exp().item()
        else:
            targets, variance = functional.one_hot(data.y, self.shape.classes), None
        return LastLayer(features, targets.double(), variance, self.options.prior_std)

    def fit(self, session: Session) -> None:
        options, steps = self.options, session.budget.steps
        rounds = math.ceil(steps / options.m_steps)
        optimizer = Adam(self.parameters(), session.budget.learning_rate)
        stopping = Stopping(self, session)
        state = prefixed("model", self.state_dict()) | optimizer.state() | stopping.state()

        for round_ in session.iterate(rounds, state, "EM round"):
            objective = self._e_step(session, round_, options.round_warmup)
            if stopping.has_converged(objective) or stopping.has_overfitted():
                break
            for step in range(round_ * options.m_steps, min((round_ + 1) * options.m_steps, steps)):
                loss = -self.expected_log_likelihood(session.batch(step), session.noise)
                if not loss.isfinite():
                    raise Diverged(step + 1)
                optimizer.step(loss)
        else:
            round_ = rounds
        stopping.restore_best()
        self._e_step(session, round_, options.warmup)
        self._warn_of_faults(session.history)

    @torch.no_grad()
    def _e_step(self, session: Session, round_: int, warmup: int) -> float:
        """Redraw the posterior. Returns the objective Q for one row, up to a constant."""
        layer = self.last_layer(session.data.train)
        step = min(round_ * self.options.m_steps, session.budget.steps)
        if not layer.features.isfinite().all():
            raise Diverged(step, "a feature")
        try:
            whitening = whiten(layer)
        except torch.linalg.LinAlgError:
            raise Diverged(step, "the posterior's covariance") from None
        on_gpu = layer.features.is_cuda
        engine = ENGINES[self.options.placed(self.network, layer.shape[1], on_gpu).engine]
        seed = derive_seed(session.seed, "e-step", len(session.history))
        chain = engine(layer, whitening, warmup, self.options.draws, seed)
        self.posterior.copy_(chain.draws)

        penalty = self.posterior.square().sum((1, 2)).mean() / (2 * self.options.prior_std**2)
        fit = self.expected_log_likelihood(session.data.train, session.noise)
        objective = (fit - penalty / session.size).item()
        if not math.isfinite(objective):
            raise Diverged(step, "the EM objective")
        record = {"round": round_, "objective": objective, **diagnose(chain)}
        logger.info(", ".join(f"{name} {value:.4g}" for name, value in record.items()))
        session.history.append(record)
        if round_ in self.options.snapshot_rounds:
            session.snapshot(round_, self)
        return objective

    def _warn_of_faults(self, history: list[dict[str, float]]) -> None:
        *earlier, last = (faults(record, self.options.draws) for record in history)
        if last:
            logger.warning("The last E-step may be unreliable: %s", "; ".join(last))
        if bad := [found for found in earlier if found]:
            logger.warning(
                "%d of %d earlier E-steps sampled poorly; in the latest, %s",
                len(bad),
                len(earlier),
                "; ".join(bad[-1]),
            )
