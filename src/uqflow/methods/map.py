"""A plain network at a mode of its posterior: the baseline with no epistemic uncertainty.

    theta = argmin  mean NLL + weight_decay |theta|^2 / 2

This is the mode under the prior theta ~ N(0, I / (N weight_decay)).
"""

from pydantic import Field
from torch import Tensor

from uqflow.methods.contract import Model
from uqflow.methods.layers import mlp
from uqflow.methods.options import MethodOptions
from uqflow.methods.point_estimate import find_mode
from uqflow.recipe import NonNegative
from uqflow.training.noise import Noise
from uqflow.training.session import Session


class Options(MethodOptions):
    weight_decay: NonNegative | None = Field(
        None, description="Adam's L2 weight; unset, it is that of an N(0, 1) prior, 1 / N"
    )


class MaximumAPosteriori(Model):
    Options = Options

    def build(self) -> None:
        self.layers = mlp(self.widths, self.activation)

    def draw(self, x: Tensor, samples: int, noise: Noise) -> Tensor:
        return self.layers(x).unsqueeze(0)

    def fit(self, session: Session) -> None:
        find_mode(self, session, self.layers, self.options.weight_decay)
