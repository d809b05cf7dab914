"""What a method is given to fit with: data, a budget, randomness and a checkpoint."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor, nn

from uqflow.core.deadline import stop_if_late
from uqflow.core.errors import UqflowError
from uqflow.core.progress import track
from uqflow.core.seeds import derive_seed
from uqflow.data.dataset import Dataset
from uqflow.learning.recipe import Training
from uqflow.learning.training.checkpoint import Checkpoint, portable, prefixed, under
from uqflow.learning.training.noise import Noise

if TYPE_CHECKING:
    from uqflow.learning.head import Headed

logger = logging.getLogger(__name__)


class Batch(NamedTuple):
    x: Tensor
    y: Tensor


@dataclass(frozen=True)
class TrainingData:
    train: Batch
    validation: Batch | None = None
    auxiliary: Tensor | None = None
    """Inputs known to be out of distribution, for the methods that train on some."""
    bounds: tuple[float, float] | None = None
    """The range that every input lies in, if there is one."""


class Diverged(UqflowError):
    def __init__(self, step: int, what: str = "the loss") -> None:
        super().__init__(
            f"Training diverged at step {step}: {what} is not finite. "
            "Lower training.learning_rate, or scale the data."
        )


class Session:
    """What `Model.fit` is given: batches, a budget, randomness and a checkpoint."""

    def __init__(
        self, data: TrainingData, budget: Training, seed: int, checkpoint: Checkpoint | None = None
    ) -> None:
        self.data = data
        self.budget = budget
        self.seed = seed
        self.size = len(data.train.y)
        """The number of training rows."""
        self.batch_size = min(budget.batch_size, self.size)
        self.steps_per_epoch = self.size // self.batch_size
        self.noise = Noise(derive_seed(seed, "noise"), data.train.x.device, data.train.x.dtype)
        """The source of all randomness in training. A checkpoint keeps its state."""
        self.history: list[dict[str, float]] = []
        self.snapshots: dict[str, Tensor] = {}
        self.headed: Headed | None = None
        """The whole model, if the method that is being fitted is only its head."""
        # Picking rows from a table that is stored by columns takes several times as long.
        self._train = Batch(data.train.x.contiguous(), data.train.y)
        self._checkpoint = checkpoint
        self._resumed = checkpoint.load() if checkpoint else None
        self._phase = 0
        self._orders: dict[int, tuple[int, Tensor]] = {}

    def rows(self, step: int, stream: int = 0) -> Tensor:
        """A step's rows, without replacement within an epoch. Streams shuffle independently.

        The order depends on the step alone, so a resumed run needs no more than its step.
        """
        epoch, position = divmod(step, self.steps_per_epoch)
        if stream not in self._orders or self._orders[stream][0] != epoch:
            shuffler = Noise(derive_seed(self.seed, "order", stream, epoch), self.noise.device)
            self._orders[stream] = epoch, shuffler.permutation(self.size)
        start = position * self.batch_size
        return self._orders[stream][1][start : start + self.batch_size]

    def batch(self, step: int, streams: int | None = None) -> Batch:
        """A step's batch; with `streams`, that many independent ones on a leading axis.

        A head gets the rows' features, through which its gradients reach the network below.
        """
        x, y = self._examples(step, streams)
        if self.headed:
            x = self.headed.features(x.flatten(0, -2)).unflatten(0, x.shape[:-1])
        return Batch(x, y)

    def _examples(self, step: int, streams: int | None) -> Batch:
        x, y = self._train
        if self.batch_size == self.size:
            leading = () if streams is None else (streams,)
            return Batch(x.expand(*leading, *x.shape), y.expand(*leading, *y.shape))
        if streams is None:
            rows = self.rows(step)
            return Batch(x.index_select(0, rows), y.index_select(0, rows))
        rows = torch.stack([self.rows(step, stream) for stream in range(streams)])
        return Batch(x.index_select(0, rows.flatten()).unflatten(0, rows.shape), y[rows])

    def snapshot(self, step: int, model: nn.Module) -> None:
        """Keep the model as it is now, to be evaluated beside the final one."""
        self.snapshots |= prefixed(str(step), portable(model.state_dict()))

    def iterate(self, count: int, state: dict[str, Tensor], what: str) -> Iterator[int]:
        """Count up to `count`, resuming from the checkpoint and writing it between iterations.

        `state` must hold every tensor that the loop changes, and be changed only in place.
        A method may call this several times; loops that had ended before are skipped.
        """
        self._phase += 1
        start = 0
        if self._resumed:
            tensors, facts = self._resumed
            if facts["phase"] > self._phase:
                return
            start, self.history, self._resumed = facts["next"], facts["history"], None
            for name, tensor in state.items():
                tensor.detach().copy_(tensors[f"state/{name}"])
            self.noise.generator.set_state(tensors["generator"])
            self.snapshots = under("snapshots", tensors)
            logger.info("Resuming from the checkpoint at %s %d of %d", what, start, count)
        for index in track(range(start, count), what, start):
            stop_if_late()
            yield index
            if self._checkpoint and self._checkpoint.is_due():
                self._checkpoint.save(
                    prefixed("state", state)
                    | prefixed("snapshots", self.snapshots)
                    | {"generator": self.noise.generator.get_state()},
                    {"phase": self._phase, "next": index + 1, "history": self.history},
                )


def inputs(dataset: Dataset, split: str, device: torch.device) -> torch.Tensor:
    return torch.from_numpy(dataset.x(split)).to(device)


def labelled(dataset: Dataset, split: str, device: torch.device) -> Batch:
    return Batch(inputs(dataset, split, device), torch.from_numpy(dataset.y(split)).to(device))
