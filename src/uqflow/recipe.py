"""Everything that determines one trained model, apart from its data."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

Task = Literal["classification", "regression"]


def _refuse_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number, not true or false")
    return value


Count = Annotated[int, BeforeValidator(_refuse_flag), Field(gt=0)]
Index = Annotated[int, BeforeValidator(_refuse_flag), Field(ge=0)]
Positive = Annotated[float, BeforeValidator(_refuse_flag), Field(gt=0)]
NonNegative = Annotated[float, BeforeValidator(_refuse_flag), Field(ge=0)]


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys and non-finite numbers."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Network(Settings):
    hidden: tuple[Count, ...] = Field((100,), min_length=1, description="Hidden layers' widths")
    activation: Literal["relu", "tanh"] = "relu"


class Training(Settings):
    steps: Count = Field(2000, description="Gradient steps; EM counts those of its M-steps")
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


class Recipe(Settings):
    method: str
    implementation: str = Field(description="The method's class, as module:Class")
    options: dict[str, Any]
    network: Network
    training: Training
    observation: Observation
