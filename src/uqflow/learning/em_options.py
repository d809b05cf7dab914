"""The options that `hybrid` and `hybrid_gp` share. It imports no torch."""

import re
from abc import abstractmethod
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator

from uqflow.core.settings import Count, Index, Positive
from uqflow.learning.options import MethodOptions
from uqflow.learning.recipe import Network


class EmOptions(MethodOptions):
    input_dependent_noise: ClassVar[bool] = False
    gpu_weights: ClassVar[int] = 5000
    """`auto` prefers Pyro on a GPU from this many stochastic weights on."""

    module: str | None = Field(None, description="A torch.nn.Module's class, as module:Class")
    engine: Literal["auto", "compiled", "pyro", "exact"] = Field(
        "auto", description="The E-step's sampler; `exact` is the closed form for Gaussian noise"
    )
    prior_std: Positive = Field(1.0, description="Of the stochastic weights")
    deterministic_prior_std: Positive | None = Field(
        None, description="Of the other weights; unset, they have no prior"
    )
    chains: Count = 1
    draws: Count = Field(100, ge=10, description="The posterior draws of each chain")
    warmup: Count = Field(1000, description="Warm-up steps of the last E-step")
    thinning: Count = Field(
        1, description="The last E-step's chains run this many transitions for each draw kept"
    )
    round_draws: Count | None = Field(None, ge=10, description="Draws of the E-steps before it")
    round_warmup: Count | None = Field(None, description="Warm-up steps of the E-steps before it")
    max_tree_depth: Count | None = Field(
        None, le=15, description="A NUTS transition takes fewer than 2^depth gradients"
    )
    max_weights: Count = Field(10_000, description="More stochastic weights are refused")
    m_steps: Count = Field(20, description="Adam steps of each M-step")
    max_rounds: Count | None = Field(None, description="Ends EM before the steps are spent")
    snapshot_rounds: tuple[Index, ...] = Field((), description="Rounds to evaluate as well")

    @field_validator("module", mode="before")
    @classmethod
    def _names_a_class(cls, module: Any) -> Any:
        if module is None or (isinstance(module, str) and re.fullmatch(r"\w[\w.]*:\w+", module)):
            return module
        raise ValueError(
            "name the module's class, as in 'my_networks:Net' or '__main__:Net', so that a saved "
            "model can build it again. To use an instance, wrap it in a class"
        )

    def modules(self) -> tuple[str, ...]:
        return (self.module.partition(":")[0],) if self.module else ()

    @abstractmethod
    def basis_size(self, network: Network) -> int | None:
        """r, the stochastic weights of each output. None if only the built network can tell."""

    def engine_for(self, weights: int, on_gpu: bool) -> tuple[str, str]:
        """An output layer's sampler, and the reason for it."""
        size = f"{weights:,} weights, and a GPU is chosen from {self.gpu_weights:,} on"
        if not on_gpu:
            usual = "compiled", f"the job has no GPU. The layer has {size}, or by device=cuda"
        else:
            usual = "pyro" if weights >= self.gpu_weights else "compiled", f"the layer has {size}"
        if self.engine in ("auto", usual[0]):
            return usual
        if self.engine == "exact":
            return "exact", "Gaussian noise gives the posterior a closed form"
        asking = "device=cuda or the" if on_gpu and self.engine == "pyro" else "the"
        return self.engine, f"{asking} option engine asks for it"

    def placed(self, network: Network, outputs: int, gpu_offered: bool) -> Self:
        if (r := self.basis_size(network)) is None:
            return self
        return self.model_copy(update={"engine": self.engine_for(r * outputs, gpu_offered)[0]})

    def held_to_gpu(self) -> Self:
        return self.model_copy(update={"engine": "pyro"}) if self.engine == "auto" else self

    def gains_from_gpu(self) -> bool:
        return self.engine in ("auto", "pyro") or self.module is not None
