"""The two ways to stop before the budget is spent."""

import math

import torch
from torch import Tensor

from uqflow.core.seeds import derive_seed
from uqflow.learning.contract import Model
from uqflow.learning.training.checkpoint import prefixed
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Batch, Session

CALM_ITERATIONS = 10
VALIDATION_DRAWS = 30
VALIDATION_ROWS = 2000


@torch.no_grad()
def validation_nll(model: Model, validation: Batch, seed: int) -> float:
    """The predictive NLL, under the same noise at every call so that calls can be compared."""
    x, y = validation.x[:VALIDATION_ROWS], validation.y[:VALIDATION_ROWS]
    noise = Noise(derive_seed(seed, "validation"), x.device, x.dtype)
    parts = x.split(model.rows_at_once(VALIDATION_ROWS))
    outputs = torch.cat([model.draw(part, VALIDATION_DRAWS, noise) for part in parts], 1)
    log_probs = model.likelihood.log_prob(outputs, y)
    nll = math.log(len(log_probs)) - log_probs.logsumexp(0).mean().item()
    return nll if math.isfinite(nll) else math.inf


class Stopping:
    """HybridBNN's rule on the training loss, and early stopping on validation data."""

    def __init__(self, model: Model, session: Session) -> None:
        self.model = model
        self.session = session
        self.last_loss = torch.tensor(math.inf, dtype=torch.float64)
        self.calm = torch.tensor(0)
        self.best_nll = torch.tensor(math.inf, dtype=torch.float64)
        self.stale = torch.tensor(0)
        self.best: dict[str, Tensor] = {}
        if session.budget.patience and session.data.validation:
            self.best = {name: tensor.clone() for name, tensor in model.state_dict().items()}

    def state(self) -> dict[str, Tensor]:
        counters = ("last_loss", "calm", "best_nll", "stale")
        return {name: getattr(self, name) for name in counters} | prefixed("best", self.best)

    def has_converged(self, loss: float) -> bool:
        tolerance = self.session.budget.tolerance
        if tolerance is None:
            return False
        self.calm.fill_(self.calm.item() + 1 if abs(loss - self.last_loss) < tolerance else 0)
        self.last_loss.fill_(loss)
        return self.calm.item() >= CALM_ITERATIONS

    def has_overfitted(self) -> bool:
        patience, validation = self.session.budget.patience, self.session.data.validation
        if not patience or not validation:
            return False
        nll = validation_nll(self.model, validation, self.session.seed)
        if nll < self.best_nll:
            self.best_nll.fill_(nll)
            self.stale.zero_()
            for name, tensor in self.model.state_dict().items():
                self.best[name].copy_(tensor)
        else:
            self.stale += 1
        return self.stale.item() >= patience

    def restore_best(self) -> None:
        if self.best_nll.isfinite():
            self.model.load_state_dict(self.best)
