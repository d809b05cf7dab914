"""The contract between a method and everything that uses one."""

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

from torch import Tensor, nn

from uqflow.learning.likelihoods import Categorical, Gaussian
from uqflow.learning.options import MethodOptions
from uqflow.learning.recipe import Network, Observation, Shape
from uqflow.learning.training.noise import Noise

if TYPE_CHECKING:
    from uqflow.learning.training.session import Session

MODULE_INPUTS_AT_ONCE = 200_000
"""Rows times inputs. A convolutional network holds hundreds of activations for each input."""


class Model(nn.Module, ABC):
    """A network under a likelihood, with a distribution over its outputs.

    All that a fitted model needs is in its `state_dict`, whose shapes the constructor fixes.
    """

    Options: ClassVar[type[MethodOptions]] = MethodOptions

    input_limit: ClassVar[float] = math.inf
    """Prediction refuses inputs of a larger magnitude."""

    def __init__(
        self, shape: Shape, network: Network, observation: Observation, options: Any
    ) -> None:
        super().__init__()
        self.shape = shape
        self.network = network
        self.options = options
        """Its settings, as an instance of `Options`."""
        self.likelihood: Categorical | Gaussian = (
            Categorical(shape.classes) if shape.task == "classification" else Gaussian(observation)
        )
        """It turns outputs into log probabilities of the targets."""
        self.widths = (shape.inputs, *network.hidden, self.likelihood.outputs)
        """Those of a perceptron's layers, from the inputs to the outputs."""
        self.activation = nn.ReLU() if network.activation == "relu" else nn.Tanh()
        """What the config asks for between layers."""
        self.build()

    def rows_at_once(self, usual: int) -> int:
        """How many rows one pass may take, where a perceptron would take `usual`."""
        if not self.network.module:
            return usual
        return max(1, min(usual, MODULE_INPUTS_AT_ONCE // self.shape.inputs))

    @abstractmethod
    def build(self) -> None:
        """Create parameters and buffers. torch's random functions are seeded for this call."""

    @abstractmethod
    def fit(self, session: "Session") -> None:
        """Train in place, taking all randomness from `session`."""

    @abstractmethod
    def draw(self, x: Tensor, samples: int, noise: Noise) -> Tensor:
        """Outputs of shape (samples, batch, outputs), differentiable in `x`.

        A finite mixture may return each of its components once instead, whatever `samples` is.
        """

    def exact_log_probs(self, x: Tensor) -> Tensor | None:
        """Log predictive class probabilities, if they can be had without sampling."""
        return None

    def ood_score(self, x: Tensor) -> Tensor | None:
        """A number for each row, higher if it is more unusual. A study's AUROC then goes by it."""
        return None
