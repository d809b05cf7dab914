"""HybridBNN's Monte Carlo EM (Nejatbakhsh and Boussard, equations 2 and 3).

The weights theta_s are latent, with a Gaussian prior. All others, theta_d, are parameters.

    E-step: draw theta_s^(1..M) from p(theta_s | data, theta_d) by NUTS
    M-step: raise mean_m log p(y | x, theta_s^(m), theta_d), and any log p(theta_d), by Adam
"""

import logging
import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from uqflow.core.deadline import stop_if_late
from uqflow.core.errors import UqflowError
from uqflow.core.seeds import derive_seed
from uqflow.learning.contract import Model
from uqflow.learning.em_options import EmOptions
from uqflow.learning.likelihoods import Gaussian
from uqflow.learning.recipe import Network
from uqflow.learning.sampling.chain import (
    MAX_TREE_DEPTH,
    Effort,
    MarkovChain,
    diagnose,
    has_converged,
    sampling_warning,
)
from uqflow.learning.sampling.engines import ENGINES
from uqflow.learning.sampling.last_layer import LastLayer, whiten
from uqflow.learning.sampling.subspace import Subspace
from uqflow.learning.training.checkpoint import prefixed
from uqflow.learning.training.loop import optimizer_for
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Batch, Diverged, Session
from uqflow.learning.training.stopping import Stopping

logger = logging.getLogger(__name__)

ROWS_AT_ONCE = 1024
OUTPUTS_AT_ONCE = 2**22
MONITORED_ROWS, ROUND_MONITORED_ROWS = 100, 4
"""Those that judge the last E-step, and each earlier one. A row takes a millisecond."""
MIN_ROUND_ESS_SHARE = 0.1
TRAINING_ONLY = (
    *(
        nn.Dropout,
        nn.Dropout1d,
        nn.Dropout2d,
        nn.Dropout3d,
        nn.AlphaDropout,
        nn.FeatureAlphaDropout,
    ),
    *(nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm),
)


class Sampled(NamedTuple):
    weights: Tensor
    monitored: MarkovChain
    """The weights as far as the chain set them. Their predictions are what is diagnosed."""


class MonteCarloEm(Model):
    """The outputs are basis(x) @ theta_s, unless a subclass replaces `outputs` and `sample`."""

    Options: ClassVar[type[EmOptions]]
    posterior: Tensor
    """Draws of theta_s, in which the chains take turns. Each chain's latest comes last."""

    @property
    def module(self) -> str | None:
        return self.options.module or self.network.module

    @property
    def own_network(self) -> Network:
        """The option `module` replaces another class's arguments and weights too."""
        is_same = self.module == self.network.module
        return self.network if is_same else Network(module=self.module)

    @abstractmethod
    def basis(self, x: Tensor) -> Tensor:
        """(batch, r): what a stochastic output layer reads, with any column for its bias."""

    def outputs(self, x: Tensor, weights: Tensor) -> Tensor:
        return torch.einsum("br,sro->sbo", self.basis(x), weights)

    def draw(self, x: Tensor, samples: int, noise: Noise) -> Tensor:
        weights = self.posterior
        if samples < len(weights):
            weights = weights[noise.permutation(len(weights))[:samples]]
        return self.outputs(x, weights)

    def chains(self) -> Tensor:
        """The posterior as (chains, draws, ...)."""
        return self.posterior.unflatten(0, (-1, self.options.chains)).transpose(0, 1)

    def reserve_posterior(self, *shape: int) -> None:
        count = self.options.chains * self.options.draws
        self.register_buffer("posterior", torch.zeros(count, *shape))

    def check_size(self, weights: int) -> None:
        if weights > self.options.max_weights:
            raise UqflowError(
                f"NUTS on {weights:,} stochastic weights can take days, and the limit is "
                f"{self.options.max_weights:,}. Make the stochastic layers narrower (for "
                "hybrid_gp, lower the option features), merge rare classes, or use the method "
                "`laplace`. To run it anyway, raise the option max_weights, and lower "
                "max_tree_depth to bound the time."
            )

    def usual_effort(self) -> Effort:
        """That of a round's E-step, where the options leave it open."""
        return Effort(100, self.options.draws, MAX_TREE_DEPTH)

    def round_effort(self) -> Effort:
        options, usual = self.options, self.usual_effort()
        return Effort(
            options.round_warmup or usual.warmup,
            min(options.round_draws or usual.draws, options.draws),
            options.max_tree_depth or usual.max_depth,
        )

    def fit(self, session: Session) -> None:
        self.check_size(self.posterior[0].numel())
        steps = session.budget.steps
        if steps and any(isinstance(layer, TRAINING_ONLY) for layer in self.modules()):
            logger.warning(
                "%s runs in evaluation mode: dropout is off, and batch norm keeps its statistics",
                self.module,
            )
        engine, reason = self.sampler(session.size)
        device = "cpu" if engine == "compiled" else self.posterior.device
        logger.info("E-steps use the %s sampler on %s: %s", engine, device, reason)
        parameters: list[Tensor] = [p for p in self.parameters() if p.requires_grad]
        # Where every weight is stochastic, there is nothing for an M-step to do.
        rounds = self._alternate(session, parameters) if parameters and steps else 0
        self._last_e_step(session, rounds)
        self._warn_of_faults(session.history)

    def last_effort(self) -> Effort:
        """That of the last E-step's first try."""
        draws = self.options.draws * self.options.thinning
        return self.round_effort()._replace(warmup=self.options.warmup, draws=draws)

    def _last_e_step(self, session: Session, round_: int) -> None:
        """It is run again until its chains can be trusted, and the history keeps the last try."""
        effort = self.last_effort()
        self._e_step(session, round_, effort, MONITORED_ROWS)
        for retry in range(1, self.options.retries + 1):
            if effort == (effort := effort.raised(session.history[-1])):
                break
            stop_if_late()
            logger.info("Again: %d transitions, acceptance %g", effort.draws, effort.acceptance)
            session.history.pop()
            self._e_step(session, round_, effort, MONITORED_ROWS, retry)
            session.history[-1] |= {"transitions": effort.draws, "acceptance": effort.acceptance}

    def _alternate(self, session: Session, parameters: list[Tensor]) -> int:
        """Run rounds of an E-step and an M-step. Returns how many were completed."""
        options, steps, effort = self.options, session.budget.steps, self.round_effort()
        rounds = min(math.ceil(steps / options.m_steps), options.max_rounds or steps)
        # The schedule ends with the last round.
        budget = session.budget.model_copy(update={"steps": min(steps, rounds * options.m_steps)})
        optimizer = optimizer_for(self, session, parameters)
        stopping = Stopping(self, session)
        state = prefixed("model", self.state_dict()) | optimizer.state() | stopping.state()

        for round_ in session.iterate(rounds, state, "EM round"):
            objective = self._e_step(session, round_, effort)
            if stopping.has_converged(objective) or stopping.has_overfitted():
                break
            weights = self.posterior[-options.chains * effort.draws :]
            for step in range(round_ * options.m_steps, min((round_ + 1) * options.m_steps, steps)):
                loss = self.m_step_loss(session.batch(step), weights, session.size)
                if not loss.isfinite():
                    raise Diverged(step + 1)
                optimizer.learning_rate = budget.rate_at(step)
                optimizer.step(loss)
        else:
            round_ = rounds
            if stopping.best:
                # Early stopping would otherwise undo the last M-step without having seen it.
                self._e_step(session, round_, effort)
                stopping.has_overfitted()
        stopping.restore_best()
        return round_

    def m_step_loss(self, batch: Batch, weights: Tensor, size: int) -> Tensor:
        """A batch's estimate of -Q / size, less the terms that theta_d leaves alone."""
        loss = -self.likelihood.log_prob(self.outputs(batch.x, weights), batch.y).mean()
        if self.options.deterministic_prior_std is None:
            return loss
        return loss + self._deterministic_penalty() / size

    def _deterministic_penalty(self) -> Tensor | float:
        """-log p(theta_d), up to a constant. The noise level is no weight, and has no prior."""
        if (std := self.options.deterministic_prior_std) is None:
            return 0.0
        weights = (
            p
            for name, p in self.named_parameters()
            if p.requires_grad and not name.startswith("likelihood.")
        )
        return sum(p.square().sum() for p in weights) / (2 * std**2)

    @torch.no_grad()
    def last_layer(self, data: Batch) -> LastLayer:
        """The E-step's target, with the features computed once."""
        parts = data.x.split(self.rows_at_once(ROWS_AT_ONCE))
        features = torch.cat([self.basis(x) for x in parts]).double()
        if isinstance(self.likelihood, Gaussian):
            targets = self.likelihood.scaled(data.y).unsqueeze(1)
            variance = (2 * self.likelihood.log_std).exp().item()
        else:
            targets, variance = functional.one_hot(data.y, self.shape.classes), None
        return LastLayer(features, targets.double(), variance, self.options.prior_std)

    def sample(self, data: Batch, effort: Effort, seeds: Sequence[int], step: int) -> list[Sampled]:
        """A chain for each seed. `step` is for messages."""
        layer = self.last_layer(data)
        if not layer.features.isfinite().all():
            raise Diverged(step, "a feature")
        try:
            return self._sample_subspace(self.subspace(layer), effort, seeds)
        except torch.linalg.LinAlgError:
            raise Diverged(step, "the posterior's covariance") from None

    def subspace(self, layer: LastLayer) -> Subspace:
        return Subspace.of_live_features(layer)

    def _sample_subspace(
        self, subspace: Subspace, effort: Effort, seeds: Sequence[int]
    ) -> list[Sampled]:
        layer = subspace.layer
        engine = ENGINES[self.sampler(len(layer.features))[0]]
        whitening = whiten(layer)
        warmup, draws, depth, acceptance = effort
        chains = (engine(layer, whitening, warmup, draws, s, depth, acceptance) for s in seeds)
        noise = Noise(derive_seed(seeds[0], "prior"), layer.features.device, torch.float64)
        # The chain alone is monitored: fresh draws from the prior would hide one that is stuck.
        return [
            Sampled(
                subspace.weights(chain.draws, noise),
                chain._replace(draws=subspace.sampled_part(chain.draws)),
            )
            for chain in chains
        ]

    def sampler(self, rows: int) -> tuple[str, str]:
        """The E-step's engine, and the reason for it."""
        on_gpu = self.posterior.device.type != "cpu"
        return self.options.engine_for(rows, *self.posterior.shape[1:], on_gpu)

    @torch.no_grad()
    def _e_step(
        self,
        session: Session,
        round_: int,
        effort: Effort,
        rows: int = ROUND_MONITORED_ROWS,
        retry: int = 0,
    ) -> float:
        """Redraw the posterior. Returns the objective Q for one row, up to a constant."""
        data, step = session.data.train, min(round_ * self.options.m_steps, session.budget.steps)
        first = derive_seed(session.seed, "e-step", len(session.history))
        first = derive_seed(first, "retry", retry) if retry else first
        seeds = [first, *(derive_seed(first, chain) for chain in range(1, self.options.chains))]
        chains = self.sample(data, effort, seeds, step)
        stride = math.ceil(effort.draws / self.options.draws)
        kept = [each.weights[stride - 1 :: stride] for each in chains]
        weights = torch.stack(kept, 1).flatten(0, 1).to(self.posterior)
        # A short E-step's draws are repeated to fill the posterior.
        places = torch.arange(-len(self.posterior), 0, device=weights.device)
        self.posterior.copy_(weights[places % len(weights)])

        objective = self._log_joint(data, weights) / session.size
        if not math.isfinite(objective):
            raise Diverged(step, "the EM objective")
        held_out = Batch(*(column[:rows] for column in session.data.validation or data))
        diagnostics = diagnose(*(self.predicted(each.monitored, held_out) for each in chains))
        record: dict[str, Any] = {"round": round_, "objective": objective, **diagnostics}
        logger.info(", ".join(f"{name} {value:.4g}" for name, value in record.items()))
        if diagnostics["divergences"]:
            # A kept draw stands for the transitions since the one before it.
            record["diverged"] = [
                sorted({place // stride for place in each.monitored.diverged}) for each in chains
            ]
        session.history.append(record)
        if round_ in self.options.snapshot_rounds:
            session.snapshot(round_, self)
        return objective

    def predicted(self, chain: MarkovChain, rows: Batch) -> MarkovChain:
        """The chain of each row's mean, or of the log-odds of its label.

        Weights would mislead: hidden units can trade places, and no prediction would change.
        """
        parts = chain.draws.split(math.ceil(OUTPUTS_AT_ONCE / (len(rows.y) * self.widths[-1])))
        return chain._replace(draws=torch.cat([self._monitored(each, rows) for each in parts]))

    def _monitored(self, weights: Tensor, rows: Batch) -> Tensor:
        outputs = self.outputs(rows.x, weights.to(self.posterior))
        if isinstance(self.likelihood, Gaussian):
            return outputs
        is_label = functional.one_hot(rows.y, self.shape.classes).bool()
        others = outputs.masked_fill(is_label, -math.inf).logsumexp(-1)
        return (outputs * is_label).sum(-1) - others

    def _log_joint(self, data: Batch, weights: Tensor) -> float:
        """Its mean over `weights`, in memory that does not grow with the data."""
        rows = min(ROWS_AT_ONCE, math.ceil(OUTPUTS_AT_ONCE / (len(weights) * self.widths[-1])))
        rows = self.rows_at_once(rows)
        fit = sum(
            self.likelihood.log_prob(self.outputs(x, weights), y).sum()
            for x, y in zip(data.x.split(rows), data.y.split(rows), strict=True)
        )
        penalty = weights.square().sum() / (2 * self.options.prior_std**2)
        return float((fit - penalty) / len(weights) - self._deterministic_penalty())

    def _warn_of_faults(self, history: list[dict[str, float]]) -> None:
        if warning := sampling_warning(history):
            advice = "" if has_converged(history[-1]) else " Raise the option retries."
            logger.warning("%s%s", warning, advice)
        *earlier, _ = history
        least = MIN_ROUND_ESS_SHARE * self.options.chains * self.round_effort().draws
        if poor := sum(record["min_ess"] < least for record in earlier):
            logger.warning(
                "%d of %d earlier E-steps had an ESS under %.0f", poor, len(earlier), least
            )
