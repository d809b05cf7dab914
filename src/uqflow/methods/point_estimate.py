"""Training one set of weights, which several methods then build a posterior around."""

from collections.abc import Callable

from torch import Tensor

from uqflow.methods.contract import Model
from uqflow.training.loop import minimize
from uqflow.training.session import Session


def decay_or_default(weight_decay: float | None, session: Session) -> float:
    """Against a mean NLL, an N(0, 1) prior is an L2 weight of 1 / N."""
    return 1 / session.size if weight_decay is None else weight_decay


def find_mode(
    model: Model,
    session: Session,
    forward: Callable[[Tensor], Tensor],
    weight_decay: float | None = None,
) -> None:
    """Minimise the mean NLL of `forward`'s outputs, plus weight_decay |theta|^2 / 2.

    Early stopping scores `model.draw`, whose spread should be nil until this has returned.
    """

    def loss(step: int) -> Tensor:
        x, y = session.batch(step)
        return -model.likelihood.log_prob(forward(x), y).mean()

    minimize(model, session, loss, decay_or_default(weight_decay, session))
