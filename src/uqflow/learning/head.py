"""A method with layers of its own, in the place of the final Linear layer of a user's network."""

from typing import Any

from torch import Tensor

from uqflow.core.errors import UqflowError
from uqflow.learning.contract import Model
from uqflow.learning.recipe import Network, Observation, Shape
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Session
from uqflow.learning.user_network import build_features


class Headed(Model):
    """The head sees the features as its inputs, and its loss trains the network below it too."""

    def __init__(
        self,
        method: type[Model],
        shape: Shape,
        network: Network,
        observation: Observation,
        options: Any,
    ) -> None:
        super().__init__(shape, network, observation, options)
        features = shape.model_copy(update={"inputs": self.width})
        self.head = method(features, network, observation, options)
        self.likelihood = self.head.likelihood

    def build(self) -> None:
        self.features, final = build_features(self.network, self.shape, self.widths[-1])
        self.width = final.in_features

    def draw(self, x: Tensor, samples: int, noise: Noise) -> Tensor:
        return self.head.draw(self.features(x), samples, noise)

    def exact_log_probs(self, x: Tensor) -> Tensor | None:
        if type(self.head).exact_log_probs is Model.exact_log_probs:
            return None
        return self.head.exact_log_probs(self.features(x))

    def ood_score(self, x: Tensor) -> Tensor | None:
        if type(self.head).ood_score is Model.ood_score:
            return None
        return self.head.ood_score(self.features(x))

    def fit(self, session: Session) -> None:
        starts = {p: p.detach().clone() for p in self.features.parameters() if p.requires_grad}
        session.headed = self
        self.head.fit(session)
        if starts and all(parameter.equal(start) for parameter, start in starts.items()):
            raise UqflowError(
                f"{type(self.head).__name__} left {self.network.module} untrained. As a head, a "
                "method must take its rows from session.batch and train with minimize."
            )
