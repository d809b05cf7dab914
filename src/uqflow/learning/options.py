"""The base of every method's options. It imports no torch, so a config is checked quickly."""

from typing import Any, ClassVar, NamedTuple, Self

from uqflow.core.settings import Settings, Task
from uqflow.learning.recipe import Network


class Workload(NamedTuple):
    """The sizes that decide whether a GPU would train a network faster. They may be rough."""

    network: Network
    rows: int
    batch_size: int
    inputs: int
    outputs: int


class MethodOptions(Settings):
    tasks: ClassVar[tuple[Task, ...]] = ("classification", "regression")
    regression_defaults: ClassVar[dict[str, Any]] = {}
    """Where the method's source uses other settings for regression."""
    input_dependent_noise: ClassVar[bool] = True
    """Whether the method can give a regression's noise variance as a second output."""
    needs_auxiliary: ClassVar[bool] = False
    """Whether the method trains on out-of-distribution inputs."""
    takes_module: ClassVar[bool] = False
    """Whether the method builds `network.module` itself. Any other becomes that module's head."""

    @classmethod
    def for_task(cls, task: Task, given: dict[str, Any]) -> Self:
        defaults = cls.regression_defaults if task == "regression" else {}
        return cls.model_validate(defaults | given)

    def placed(self, work: Workload, gpu_offered: bool) -> Self:
        """These options, with any choice that depends on the hardware settled."""
        return self

    def held_to_gpu(self) -> Self:
        """These options under `device=cuda`, which leaves no automatic choice to the CPU."""
        return self

    def without_effect(self, task: Task) -> dict[str, str]:
        """The options that the task, or the other options, leave without effect, and why."""
        return {}

    def modules(self) -> tuple[str, ...]:
        """Modules that these options name, whose code a result therefore depends on."""
        return ()

    def gains_from_gpu(self, work: Workload) -> bool:
        return True
