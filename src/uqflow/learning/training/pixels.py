"""A large set of images, held as bytes and converted a batch at a time."""

from collections.abc import Iterator
from typing import Any, Self

import torch
from torch import Tensor

MANY_VALUES = 50_000_000
"""Fewer are converted at once, which spares each step the work."""


class Pixels:
    """Stands in for a tensor of rows from 0 to 1, as far as taking rows goes. `x[:]` gives all."""

    dtype = torch.float32

    def __init__(self, values: Tensor) -> None:
        self.values, self.shape, self.device = values, values.shape, values.device

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Tensor:
        return self.values[rows].to(self.dtype).div_(255)

    def index_select(self, dim: int, rows: Tensor) -> Tensor:
        return self[(*[slice(None)] * dim, rows)]

    def split(self, size: int) -> Iterator[Tensor]:
        return (self[start : start + size] for start in range(0, len(self), size))

    def contiguous(self) -> Self:
        return self
