"""Monte Carlo dropout (Gal and Ghahramani 2016): dropout after each hidden layer, kept on."""

from itertools import pairwise

from pydantic import Field
from torch import Tensor, nn

from uqflow.methods.contract import Model
from uqflow.methods.options import MethodOptions
from uqflow.recipe import Count, NonNegative
from uqflow.training.loop import minimize
from uqflow.training.noise import Noise
from uqflow.training.session import Session


class Options(MethodOptions):
    dropout: float = Field(0.1, gt=0, lt=1, description="Probability of dropping a unit")
    weight_decay: NonNegative | None = Field(
        None, description="Adam's L2 weight; unset, it is that of an N(0, 1) prior, 1 / N"
    )
    samples: Count = Field(1, description="Draws for each example in training")


class MonteCarloDropout(Model):
    Options = Options

    def build(self) -> None:
        self.layers = nn.ModuleList(nn.Linear(*widths) for widths in pairwise(self.widths))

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
