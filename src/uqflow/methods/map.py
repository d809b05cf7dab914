"""A plain network at a mode of its posterior: the baseline with no epistemic uncertainty.

    theta = argmin  mean NLL + weight_decay |theta|^2 / 2

This is the mode under the prior theta ~ N(0, I / (N weight_decay)).
"""

from torch import Tensor

from uqflow.learning.catalog import MapOptions
from uqflow.learning.contract import Model
from uqflow.learning.layers import mlp
from uqflow.learning.training.loop import find_mode
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Session
from uqflow.learning.user_network import build_network


class MaximumAPosteriori(Model):
    Options = MapOptions

    def build(self) -> None:
        if self.network.module:
            self.layers = build_network(self.network, self.shape, self.widths[-1])
        else:
            self.layers = mlp(self.widths, self.activation)

    def draw(self, x: Tensor, samples: int, noise: Noise) -> Tensor:
        return self.layers(x).unsqueeze(0)

    def fit(self, session: Session) -> None:
        find_mode(self, session, self.layers, self.options.weight_decay)
