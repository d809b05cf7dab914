"""Monte Carlo dropout (Gal and Ghahramani 2016): dropout after each hidden layer, kept on."""

from itertools import pairwise

from torch import Tensor, nn

from uqflow.learning.catalog import McdOptions
from uqflow.learning.contract import Model
from uqflow.learning.layers import Linear
from uqflow.learning.training.loop import minimize
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Session


class MonteCarloDropout(Model):
    Options = McdOptions

    def build(self) -> None:
        self.layers = nn.ModuleList(Linear(*widths) for widths in pairwise(self.widths))

    def draw(self, x: Tensor, samples: int, noise: Noise) -> Tensor:
        keep = 1 - self.options.dropout
        first, *rest = self.layers
        h = first(x)
        for layer in rest:
            mask = noise.mask(keep, samples, noise.rows(len(x)), h.shape[-1]).div_(keep)
            h = layer(self.activation(h) * mask)
        return h

    def fit(self, session: Session) -> None:
        def loss(step: int) -> Tensor:
            x, y = session.batch(step)
            outputs = self.draw(x, self.options.samples, session.noise)
            return -self.likelihood.log_prob(outputs, y).mean()

        decay = self.options.weight_decay
        minimize(self, session, loss, weight_decay=1 / session.size if decay is None else decay)
