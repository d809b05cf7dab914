"""What the post-hoc methods share: a plain network, and what is fitted to it afterwards."""

from abc import abstractmethod
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from uqflow.learning.contract import Model
from uqflow.learning.layers import mlp
from uqflow.learning.training.loop import find_mode
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Session
from uqflow.learning.user_network import build_features, build_network

ROWS_AT_ONCE = 1024


class PostHoc(Model):
    def build(self) -> None:
        if self.network.module:
            self.layers = build_network(self.network, self.shape, self.widths[-1])
        else:
            self.layers = mlp(self.widths, self.activation)

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x)

    def draw(self, x: Tensor, samples: int, noise: Noise) -> Tensor:
        return self(x).unsqueeze(0)

    def fit(self, session: Session) -> None:
        find_mode(self, session, self, self.options.weight_decay)
        with torch.no_grad():
            self.fit_afterwards(session)

    def fit_afterwards(self, session: Session) -> None:
        """The network has its final weights by now."""

    def batches(self, x: Tensor) -> Iterator[Tensor]:
        return iter(x.split(self.rows_at_once(ROWS_AT_ONCE)))


class OnFeatures(PostHoc):
    """It scores what the final Linear layer reads."""

    def build(self) -> None:
        *body, outputs = self.widths
        if self.network.module:
            self.features, self.head = build_features(self.network, self.shape, outputs)
        else:
            self.features = nn.Sequential(mlp(body, self.activation), self.activation)
            self.head = nn.Linear(body[-1], outputs)
        self.reserve(self.head.in_features)

    @abstractmethod
    def reserve(self, width: int) -> None:
        """Create the buffers that `fit_afterwards` fills."""

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.features(x))
