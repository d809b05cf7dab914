"""HybridBNN (Nejatbakhsh and Boussard): some weights are sampled, and the rest are optimised.

In the paper the stochastic weights are the output layer's. Its features are then computed once for
an E-step, which has a compiled sampler. Any other choice of weights, in any network, is sampled by
Pyro through the whole network, and each E-step carries on from the draws of the one before.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from uqflow.core.errors import UqflowError
from uqflow.learning import user_network
from uqflow.learning.catalog import HybridOptions
from uqflow.learning.layers import mlp, named_mlp, with_bias
from uqflow.learning.sampling.chain import Effort
from uqflow.learning.training.session import Batch, Diverged, Session
from uqflow.methods.hybrid_em import ROWS_AT_ONCE, MonteCarloEm, Sampled

MAX_FIRST_FEATURE = 1000.0
"""An untrained network makes features of about 1 from inputs of about 1."""
ANY_WEIGHTS_EFFORT = Effort(warmup=20, draws=10, max_depth=7)
"""A gradient through the whole network is dear, and the chains need no fresh start."""
START_SPREAD = 0.1
"""Chains start this many prior STDs from the weights that the network was built with."""


class HybridBnn(MonteCarloEm):
    Options = HybridOptions
    features: nn.Module
    chosen: user_network.ChosenWeights | None
    """None where the output layer alone is stochastic."""

    def build(self) -> None:
        options = self.options
        *body, outputs = self.widths
        self.chosen, self.has_bias = None, True
        if self.module:
            self._choose(user_network.build_network(self.own_network, self.shape, outputs))
        elif options.stochastic:
            self._choose(named_mlp(self.widths, self.activation))
        else:
            self.features = nn.Sequential(mlp(body, self.activation), self.activation)
            self.reserve_posterior(body[-1] + 1, outputs)

    def _choose(self, network: nn.Module) -> None:
        patterns = self.options.stochastic
        names = user_network.matching_parameters(network, patterns) if patterns else None
        if (last := user_network.final_linear(network, self.shape.inputs)) is not None:
            layer = network.get_submodule(last)
            assert isinstance(layer, nn.Linear)
            if names in (None, [name for name, _ in layer.named_parameters(last)]):
                self.features = user_network.without_layer(network, last)
                self.has_bias = layer.bias is not None
                self.reserve_posterior(layer.in_features + self.has_bias, layer.out_features)
                return
        if names is None:
            raise UqflowError(
                f"{self.module} does not end in a plain Linear layer. "
                "Name the weights to sample in the option `stochastic`."
            )
        if self.options.engine not in ("auto", "pyro"):
            raise UqflowError(
                f"engine: {self.options.engine} samples only a final Linear layer. "
                "Use auto or pyro for this choice of `stochastic`."
            )
        self.chosen = user_network.ChosenWeights(network, names)
        initial = self.chosen.initial()
        self.check_size(len(initial))
        self.reserve_posterior(len(initial))
        self.posterior.normal_(std=START_SPREAD * self.options.prior_std).add_(initial)

    def basis(self, x: Tensor) -> Tensor:
        return with_bias(self.features(x)) if self.has_bias else self.features(x)

    def outputs(self, x: Tensor, weights: Tensor) -> Tensor:
        if self.chosen is None:
            return super().outputs(x, weights)
        return torch.stack([self.chosen(x, draw) for draw in weights])

    def sampler(self, rows: int) -> tuple[str, str]:
        if self.chosen is None:
            return super().sampler(rows)
        return "pyro", "no other can sample weights before the output layer"

    def usual_effort(self) -> Effort:
        return super().usual_effort() if self.chosen is None else ANY_WEIGHTS_EFFORT

    def fit(self, session: Session) -> None:
        self._check_scale(session.data.train.x)
        super().fit(session)

    @torch.no_grad()
    def _check_scale(self, inputs: Tensor) -> None:
        """Huge features leave a posterior of sharp walls, where each tree grows to its limit."""
        for x in inputs.split(self.rows_at_once(ROWS_AT_ONCE)):
            start = self.basis(x) if self.chosen is None else self.chosen(x, self.chosen.initial())
            if (largest := start.abs().max().item()) > MAX_FIRST_FEATURE:
                raise UqflowError(
                    f"The untrained network's activations reach {largest:.3g}, from inputs that "
                    f"reach {x.abs().max().item():.3g}. NUTS cannot sample at that scale. "
                    "Standardise the inputs, or use the method `hybrid_gp`."
                )

    def sample(self, data: Batch, effort: Effort, seeds: Sequence[int], step: int) -> list[Sampled]:
        if (network := self.chosen) is None:
            return super().sample(data, effort, seeds, step)
        from uqflow.learning.sampling import pyro_nuts

        x = data.x[:]

        def potential(weights: Tensor) -> Tensor:
            outputs = network(x, weights.to(self.posterior)).double()
            fit = self.likelihood.log_prob(outputs, data.y).sum()
            return weights.square().sum() / (2 * self.options.prior_std**2) - fit

        # In single precision, the rounding of so many weights' energy would steer the chain.
        starts = self.posterior[-len(seeds) :].double()
        if not all(potential(start).isfinite() for start in starts):
            raise Diverged(step, "the posterior's density")
        warmup, draws, depth, acceptance = effort
        chains = (
            pyro_nuts.sample(potential, start, warmup, draws, seed, depth, acceptance)
            for start, seed in zip(starts, seeds, strict=True)
        )
        return [Sampled(chain.draws, chain) for chain in chains]
