"""The options that `hybrid` and `hybrid_gp` share. It imports no torch."""

from abc import abstractmethod
from typing import ClassVar, Literal, Self

from pydantic import Field

from uqflow.core.settings import Count, Index, Positive, Task
from uqflow.learning.options import MethodOptions, Workload
from uqflow.learning.recipe import ModuleName, Network


class EmOptions(MethodOptions):
    input_dependent_noise: ClassVar[bool] = False
    takes_module: ClassVar[bool] = True
    needs_steps: ClassVar[bool] = False
    gpu_work: ClassVar[int] = 5_000_000
    """`auto` prefers Pyro on a GPU from this many multiplications a gradient on. The compiled
    sampler then takes 2 ms for one. Pyro's own Python and its 39 launches should take about 1.3."""

    module: ModuleName = Field(None, description="Replaces the experiment's `network.module`")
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
    retries: Index = Field(
        3,
        description="How often the last E-step may be run again: twice as long if its chains have "
        "not converged, and with shorter steps if a transition diverged",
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

    def modules(self) -> tuple[str, ...]:
        return (self.module.partition(":")[0],) if self.module else ()

    @abstractmethod
    def basis_size(self, network: Network) -> int | None:
        """r, the stochastic weights of each output. None if only the built network can tell."""

    def engine_for(self, rows: int, r: int, outputs: int, on_gpu: bool) -> tuple[str, str]:
        """An output layer's sampler, and the reason for it."""
        # The weights meet the features and the whitening. A regression condenses its rows to r.
        work = r * outputs * (r + (rows if outputs > 1 else min(rows, r)))
        size = f"takes {work:,} multiplications, and a GPU is chosen from {self.gpu_work:,} on"
        if not on_gpu:
            usual = "compiled", f"the job has no GPU. A gradient {size}, or by device=cuda"
        else:
            usual = "pyro" if work >= self.gpu_work else "compiled", f"a gradient {size}"
        if self.engine in ("auto", usual[0]):
            return usual
        if self.engine == "exact":
            return "exact", "Gaussian noise gives the posterior a closed form"
        asking = "device=cuda or the" if on_gpu and self.engine == "pyro" else "the"
        return self.engine, f"{asking} option engine asks for it"

    def placed(self, work: Workload, gpu_offered: bool) -> Self:
        if (r := self.basis_size(work.network)) is None:
            return self
        engine, _ = self.engine_for(work.rows, r, work.outputs, gpu_offered)
        return self.model_copy(update={"engine": engine})

    def without_effect(self, task: Task) -> dict[str, str]:
        of_nuts = ("warmup", "round_warmup", "max_tree_depth", "retries")
        idle = of_nuts if self.engine == "exact" else ()
        return dict.fromkeys(idle, "the engine `exact` runs no chain. Leave it out")

    def held_to_gpu(self) -> Self:
        return self.model_copy(update={"engine": "pyro"}) if self.engine == "auto" else self

    def gains_from_gpu(self, work: Workload) -> bool:
        return self.engine in ("auto", "pyro") or self.module is not None
