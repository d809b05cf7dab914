"""Temperature scaling (Guo et al. 2017): p = softmax(logits / T).

T minimises the NLL of the validation rows. It changes no predicted class.
"""

import logging

import torch
from torch import Tensor

from uqflow.core.errors import UqflowError
from uqflow.learning.catalog import TemperatureOptions
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Session
from uqflow.methods.post_hoc import PostHoc
from uqflow.metrics.temperature import MAX_TEMPERATURE, MIN_TEMPERATURE, best_temperature

logger = logging.getLogger(__name__)


class TemperatureScaling(PostHoc):
    Options = TemperatureOptions
    temperature: Tensor

    def build(self) -> None:
        super().build()
        self.register_buffer("temperature", torch.ones(()))

    def draw(self, x: Tensor, samples: int, noise: Noise) -> Tensor:
        return super().draw(x, samples, noise) / self.temperature

    def fit_afterwards(self, session: Session) -> None:
        if not (held_out := session.data.validation):
            raise UqflowError("A temperature is fitted on validation rows. Hold some out.")
        logits = torch.cat([self(x) for x in self.batches(held_out.x)]).double()
        found = best_temperature(logits.cpu().numpy(), held_out.y.cpu().numpy())
        if not MIN_TEMPERATURE < found < MAX_TEMPERATURE:
            logger.warning(
                "The temperature reached its bound, %g, so the probabilities mean little. That "
                "happens if no validation row is wrong, or if the network only guesses",
                found,
            )
        self.temperature.fill_(found)
        session.history.append({"temperature": found})
