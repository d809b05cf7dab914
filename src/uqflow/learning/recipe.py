"""The settings of a model: its network, its training, and the attacks on it."""

import math
import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    ValidationInfo,
    field_validator,
    model_validator,
)

from uqflow.core.settings import Count, Index, NonNegative, Positive, Settings, Task


def _names_a_class(module: Any) -> Any:
    if module is None or (isinstance(module, str) and re.fullmatch(r"\w[\w.]*:\w+", module)):
        return module
    raise ValueError(
        "name the module's class, as in 'my_networks:Net' or '__main__:Net', so that a saved "
        "model can build it again. To start from an instance's weights, give them as `checkpoint`"
    )


PERCEPTRON, AUGMENTATION = "uqflow.networks:Perceptron", "uqflow.learning.training.augmentation"
WARMUP_SHARE = 0.05
ModuleName = Annotated[str | None, BeforeValidator(_names_a_class)]


class Network(Settings):
    module: ModuleName = Field(None, description="A torch.nn.Module's class, as module:Class")
    hidden: tuple[Count, ...] = Field(
        (100,), description="Hidden layers' widths. With a `module`, a head's, and none by default"
    )
    activation: Literal["relu", "tanh"] = "relu"
    args: dict[str, JsonValue] = Field({}, description="Arguments of the module's constructor")
    checkpoint: str | None = Field(
        None,
        min_length=1,
        description="The module's trained weights, in a torch or safetensors file",
    )

    @model_validator(mode="before")
    @classmethod
    def _heads_have_one_layer(cls, given: Any) -> Any:
        has_module = isinstance(given, dict) and given.get("module")
        return {"hidden": ()} | given if has_module else given

    @field_validator("hidden")
    @classmethod
    def _has_a_layer(cls, hidden: tuple[int, ...], info: ValidationInfo) -> tuple[int, ...]:
        # A module that is absent from the data has been refused already.
        if not hidden and info.data.get("module", "refused") is None:
            raise ValueError("give at least 1 item, as in [100]")
        return hidden

    @field_validator("args", "checkpoint")
    @classmethod
    def _has_a_module(cls, given: Any, info: ValidationInfo) -> Any:
        if given and info.data.get("module", "refused") is None:
            raise ValueError("it is for a module of your own. Name its class as `module`")
        return given

    def modules(self) -> tuple[str, ...]:
        """Python modules whose code a result depends on."""
        return (self.module.partition(":")[0],) if self.module else ()

    def as_module(self) -> dict[str, Any]:
        """The `module` and `args` that build this network, even if it is the perceptron."""
        if self.module:
            return {"module": self.module, "args": self.args}
        layers = {"hidden": list(self.hidden), "activation": self.activation}
        return {"module": PERCEPTRON, "args": layers}


class Training(Settings):
    steps: Index = Field(2000, description="Gradient steps; EM counts those of its M-steps")
    batch_size: Count = 200
    learning_rate: Positive = 1e-3
    tolerance: Positive | None = Field(
        None, description="Stop once the loss has moved by less than this ten times in a row"
    )
    patience: Count | None = Field(
        None,
        description="Keep the state with the best validation NLL, and stop after this many "
        "checks without a better one",
    )
    optimizer: Literal["adam", "adamw", "sgd"] = "adam"
    schedule: Literal["constant", "cosine", "warmup_cosine", "step"] = "constant"
    weight_decay: NonNegative | None = Field(None, description="Replaces the method's default")
    augment: tuple[str | dict[str, dict[str, JsonValue]], ...] = Field(
        (), description="Names in torchvision.transforms.v2, each alone or with its arguments"
    )

    @field_validator("augment")
    @classmethod
    def _suits_test_images(cls, augment: tuple[Any, ...]) -> tuple[Any, ...]:
        if any("Normalize" in ([item] if isinstance(item, str) else item) for item in augment):
            raise ValueError("test images are not augmented, so normalise inside your module")
        return augment

    def rate_at(self, step: int) -> float:
        if self.schedule == "constant":
            return self.learning_rate
        if self.schedule == "step":
            return self.learning_rate / 10 ** sum(step >= s * self.steps for s in (0.5, 0.75))
        warmup = round(WARMUP_SHARE * self.steps) if self.schedule == "warmup_cosine" else 0
        if step < warmup:
            return self.learning_rate * (step + 1) / warmup
        done = (step - warmup) / (self.steps - warmup)
        return self.learning_rate * (1 + math.cos(math.pi * done)) / 2

    def modules(self) -> tuple[str, ...]:
        """It is imported by name, so that only its users' results depend on torchvision."""
        return (AUGMENTATION,) if self.augment else ()


class Observation(Settings):
    """The Gaussian likelihood of a regression model. Classification ignores it."""

    variance: Positive | Literal["learned", "input"] = Field(
        "learned", description="A fixed value, one learned value, or a function of the input"
    )
    standardize: bool = Field(True, description="Fit targets scaled to zero mean and unit STD")


class Shape(Settings):
    """What a model must know of its data before it sees any."""

    task: Task
    inputs: Count
    classes: Index = 0
    image_shape: tuple[Count, Count, Count] | None = None
    whole_numbers: bool = False
    """Whether the inputs are unscaled, and all whole."""


class Recipe(Settings):
    method: str
    implementation: str = Field(description="The method's class, as module:Class")
    options: dict[str, Any]
    network: Network = Network()
    training: Training = Training()
    observation: Observation = Observation()


def ranked_candidates(
    recipes: Sequence[Recipe], nlls: list[float], seeds: int
) -> list[dict[str, Any]]:
    """Of several recipes, the `settings` in which they differ, as `options.dropout`, each one's
    `validation_nll`, and which was `chosen`. One that diverged has None for its NLL. Where
    the NLL is a mean, `seeds` says over how many."""
    dumps = [each.model_dump(mode="json", exclude={"method", "implementation"}) for each in recipes]
    flat = [{f"{p}.{k}": v for p, part in dump.items() for k, v in part.items()} for dump in dumps]
    keys = dict.fromkeys(key for each in flat for key in each)
    varied = [key for key in keys if any(each.get(key) != flat[0].get(key) for each in flat)]
    return [
        {
            "settings": {key: each[key] for key in varied if key in each},
            "validation_nll": nll if nll < math.inf else None,
            "chosen": index == nlls.index(min(nlls)),
        }
        | ({"seeds": seeds} if seeds > 1 else {})
        for index, (each, nll) in enumerate(zip(flat, nlls, strict=True))
        if len(recipes) > 1
    ]


class Attacks(Settings):
    images: Count = Field(1000, description="The first images of the test set")
    eps: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field(
        tuple(step / 10 for step in range(11)), min_length=1, description="L-infinity radii"
    )
    pgd_steps: Count = 20
    pgd_draws: Count = Field(20, description="Draws averaged at each step of PGD")
    pgd_small_radii: Index = Field(
        3, description="PGD also tries this many radii, evenly spaced below the smallest eps"
    )

    @property
    def small_eps(self) -> tuple[float, ...]:
        """PGD often wins at the smallest eps already, which leaves its curve nothing to show."""
        smallest, parts = min(filter(None, self.eps), default=0), self.pgd_small_radii + 1
        return tuple(round(smallest * n / parts, 9) for n in range(1, parts) if smallest)
