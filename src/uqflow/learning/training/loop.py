"""The one gradient loop."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from torch import Tensor

from uqflow.core.errors import UqflowError
from uqflow.core.seeds import derive_seed
from uqflow.learning.contract import Model
from uqflow.learning.training.adam import Adam
from uqflow.learning.training.backprop import Differentiated
from uqflow.learning.training.checkpoint import prefixed
from uqflow.learning.training.noise import seeded
from uqflow.learning.training.session import Diverged, Session
from uqflow.learning.training.stopping import Stopping

CHECKS = 50
"""How often in a whole budget the loss is recorded and the validation data consulted."""


class Losses:
    """The latest steps' losses, left on their device, since reading one waits for all its work."""

    def __init__(self, capacity: int, like: Tensor, what: str = "the loss") -> None:
        self.values = like.new_zeros(capacity)
        self.what = what
        self.latest: float | None = None

    def state(self) -> dict[str, Tensor]:
        return {"losses": self.values}

    def note(self, step: int, loss: Tensor | float) -> None:
        if isinstance(loss, Tensor) and not loss.is_cpu:
            self.values[step % len(self.values)] = loss.detach()
            return
        # A CPU has nothing to wait for, so it need not train on after a divergence.
        self.latest = loss.item() if isinstance(loss, Tensor) else loss
        if not math.isfinite(self.latest):
            raise Diverged(step + 1, self.what)

    def read(self, step: int) -> float:
        """The loss just noted. Call it at least once in `capacity` steps."""
        if self.latest is not None:
            return self.latest
        values = self.values.cpu().numpy()
        if len(broken := np.flatnonzero(~np.isfinite(values))):
            steps_ago = (step - broken) % len(values)
            raise Diverged(step + 1 - int(steps_ago.max()), self.what)
        return float(values[step % len(values)])


def descend(
    model: Model,
    session: Session,
    update: Callable[[int], Tensor | float],
    optimizer_state: dict[str, Tensor],
) -> None:
    """Call `update(step)`, which moves the model and returns its loss, until it is time to stop."""
    model = session.headed or model
    steps, stopping = session.budget.steps, Stopping(model, session)
    interval = math.ceil(steps / CHECKS)
    losses = Losses(interval, session.data.train.x)
    state = prefixed("model", model.state_dict()) | optimizer_state | stopping.state()
    for step in session.iterate(steps, state | losses.state(), "step"):
        if model.network.module:
            with _training_mode(model, session, step):
                losses.note(step, update(step))
        else:
            losses.note(step, update(step))
        is_check = (steps - 1 - step) % interval == 0
        if not is_check and session.budget.tolerance is None:
            continue
        loss = losses.read(step)
        has_converged = stopping.has_converged(loss)
        if has_converged or is_check:
            session.history.append({"step": step + 1, "loss": loss})
            if has_converged or stopping.has_overfitted():
                break
    stopping.restore_best()


@contextmanager
def _training_mode(model: Model, session: Session, step: int) -> Iterator[None]:
    """For the batch norm and the dropout of a user's network, which takes no generator."""
    with seeded(derive_seed(session.seed, "module", step), session.noise.device):
        model.train()
        try:
            yield
        finally:
            model.eval()


def minimize(
    model: Model,
    session: Session,
    loss_at: Callable[[int], Tensor | Differentiated],
    weight_decay: float = 0.0,
    clip: float | None = None,
) -> None:
    """Minimise `loss_at(step)` with Adam. The likelihood's own parameters are never decayed."""
    model, rate = session.headed or model, session.budget.learning_rate
    if not (parameters := [p for p in model.parameters() if p.requires_grad]):
        raise UqflowError("The network has no parameter to train. Unfreeze at least one.")
    optimizer = Adam(parameters, rate, weight_decay, clip, model.likelihood.parameters())

    def update(step: int) -> Tensor | float:
        loss = loss_at(step)
        if isinstance(loss, Differentiated):
            optimizer.apply(loss.gradients)
            return loss.loss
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
