"""A method of one's own: a plain network whose inputs are jittered, in training and afterwards."""

from itertools import pairwise

from pydantic import Field
from torch import Tensor, nn

from uqflow.plugin import Method, MethodOptions, Model, Noise, Session, minimize


class NoisyInputs(Model):
    class Options(MethodOptions):
        jitter: float = Field(0.1, gt=0, description="STD of the noise on each input")

    def build(self) -> None:
        self.layers = nn.ModuleList(nn.Linear(*widths) for widths in pairwise(self.widths))

    def draw(self, x: Tensor, samples: int, noise: Noise) -> Tensor:
        h = x + self.options.jitter * noise.normal(samples, noise.rows(len(x)), x.shape[1])
        for layer in self.layers[:-1]:
            h = self.activation(layer(h))
        return self.layers[-1](h)

    def fit(self, session: Session) -> None:
        def loss(step: int) -> Tensor:
            x, y = session.batch(step)
            return -self.likelihood.log_prob(self.draw(x, 1, session.noise), y).mean()

        minimize(self, session, loss)


# Optional: under the name `noisy_inputs:NOISY`, `compare` tunes the jitter, not the learning rate.
NOISY = Method(
    "noisy_inputs:NoisyInputs", NoisyInputs.Options, "Noisy inputs", tune={"jitter": (0.1, 0.03)}
)
