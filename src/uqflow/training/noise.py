"""The source of a model's randomness, passed as an argument."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

CPU = torch.device("cpu")


class Noise:
    """Seeded random tensors on one device.

    With `shared_by_rows`, every row of a batch gets the same noise. Each row's law is unchanged,
    but its prediction no longer depends on which rows stand beside it.
    """

    def __init__(
        self,
        seed: int,
        device: torch.device = CPU,
        dtype: torch.dtype = torch.float32,
        shared_by_rows: bool = False,
    ) -> None:
        self.device = device
        self.dtype = dtype
        self.shared_by_rows = shared_by_rows
        self.generator = torch.Generator(CPU if device.type == "meta" else device)
        self.generator.manual_seed(seed)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device, dtype=self.dtype)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.generator, device=self.device, dtype=self.dtype)

    def mask(self, keep: float, *shape: int) -> Tensor:
        """Ones with probability `keep`, and zeros otherwise."""
        return self.uniform(*shape).lt_(keep)

    def integers(self, high: int, count: int) -> Tensor:
        return torch.randint(high, (count,), generator=self.generator, device=self.device)

    def permutation(self, count: int) -> Tensor:
        return torch.randperm(count, generator=self.generator, device=self.device)

    def rows(self, count: int) -> int:
        """How many rows of noise to draw for a batch of `count`: one broadcasts over all."""
        return 1 if self.shared_by_rows else count


@contextmanager
def seeded(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Seed torch's global generators for code that takes none, and restore them afterwards."""
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        yield
