"""The one gradient loop."""

import math
from collections.abc import Callable

from torch import Tensor

from uqflow.learning.contract import Model
from uqflow.learning.training.adam import Adam
from uqflow.learning.training.checkpoint import prefixed
from uqflow.learning.training.session import Diverged, Session
from uqflow.learning.training.stopping import Stopping

CHECKS = 50
"""How often in a whole budget the loss is recorded and the validation data consulted."""


def descend(
    model: Model,
    session: Session,
    update: Callable[[int], Tensor],
    optimizer_state: dict[str, Tensor],
) -> None:
    """Call `update(step)`, which moves the model and returns its loss, until it is time to stop."""
    steps = session.budget.steps
    stopping = Stopping(model, session)
    state = prefixed("model", model.state_dict()) | optimizer_state | stopping.state()
    for step in session.iterate(steps, state, "step"):
        loss = update(step).item()
        if not math.isfinite(loss):
            raise Diverged(step + 1)
        if stopping.has_converged(loss):
            session.history.append({"step": step + 1, "loss": loss})
            break
        if (steps - 1 - step) % math.ceil(steps / CHECKS) == 0:
            session.history.append({"step": step + 1, "loss": loss})
            if stopping.has_overfitted():
                break
    stopping.restore_best()


def minimize(
    model: Model,
    session: Session,
    loss_at: Callable[[int], Tensor],
    weight_decay: float = 0.0,
    clip: float | None = None,
) -> None:
    """Minimise `loss_at(step)` with Adam. The likelihood's own parameters are never decayed."""
    rate = session.budget.learning_rate
    parameters = [p for p in model.parameters() if p.requires_grad]
    optimizer = Adam(parameters, rate, weight_decay, clip, model.likelihood.parameters())

    def update(step: int) -> Tensor:
        loss = loss_at(step)
        optimizer.step(loss)
        return loss

    descend(model, session, update, optimizer.state())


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
