"""The source of a model's randomness, passed as an argument."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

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
        self.device = torch.device(device)
        self.dtype = dtype
        self.shared_by_rows = shared_by_rows
        self.generator = torch.Generator(CPU if device.type == "meta" else device)
        self.generator.manual_seed(seed)

    def normal(self, *shape: int) -> Tensor:
        """Standard normal numbers."""
        return torch.randn(shape, generator=self.generator, device=self.device, dtype=self.dtype)

    def uniform(self, *shape: int) -> Tensor:
        """Numbers from 0 up to 1."""
        return torch.rand(shape, generator=self.generator, device=self.device, dtype=self.dtype)

    def mask(self, keep: float, *shape: int) -> Tensor:
        """Ones with probability `keep`, and zeros otherwise."""
        if keep != 0.5:
            return self.uniform(*shape).lt_(keep)
        # A fair coin needs one random bit, so a draw can serve eight.
        if self.device.type == "cpu":
            return torch.from_numpy(self.coins(*shape)).to(self.dtype)
        count = math.prod(shape)
        bits = self._bits_of_bytes.index_select(0, self.integers(256, math.ceil(count / 8)))
        return bits.view(-1)[:count].view(shape)

    def coins(self, *shape: int) -> np.ndarray:
        """`mask(0.5, *shape)` as bytes, on the CPU."""
        count = math.prod(shape)
        octets = self.integers(256, math.ceil(count / 8)).numpy().astype(np.uint8)
        return np.unpackbits(octets, count=count, bitorder="little").reshape(shape)

    @cached_property
    def _bits_of_bytes(self) -> Tensor:
        values = torch.arange(256, device=self.device)
        return (values.unsqueeze(1) >> values[:8] & 1).to(self.dtype)

    def integers(self, high: int, count: int) -> Tensor:
        return torch.randint(high, (count,), generator=self.generator, device=self.device)

    def permutation(self, count: int) -> Tensor:
        return torch.randperm(count, generator=self.generator, device=self.device)

    def rows(self, count: int) -> int:
        """How many rows of noise to draw for a batch of `count`: one broadcasts over all."""
        return 1 if self.shared_by_rows else count


_seeding = threading.RLock()


@contextmanager
def seeded(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Seed torch's global generators, and restore them afterwards. Threads take turns.

    For what `OwnGenerators` does not suit: dropout, and the many small operations of Pyro.
    """
    gpus = [device] if device.type == "cuda" else []
    with _seeding, torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        yield


DRAWING = frozenset(
    {
        *("rand", "randn", "randint", "randperm", "rand_like", "randn_like", "randint_like"),
        *("normal", "bernoulli", "binomial", "multinomial", "poisson"),
        *("uniform_", "normal_", "bernoulli_", "random_", "exponential_", "geometric_"),
        *("cauchy_", "log_normal_", "_standard_gamma", "_sample_dirichlet"),
    }
)
"""torch's functions that take a `generator`. Those of `nn.init` always name theirs."""


class OwnGenerators(TorchFunctionMode):
    """Hands seeded generators to code that names none, such as a layer's constructor.

    They draw what the global ones would under this seed, and leave those to other threads.
    """

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.generator_on = cache(lambda device: Noise(seed, device).generator)

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        draws = "generator" in kwargs or getattr(function, "__name__", None) in DRAWING
        if draws and kwargs.get("generator") is None:
            devices = (each.device for each in (*args, *kwargs.values()) if torch.is_tensor(each))
            device = torch.device(kwargs.get("device") or next(devices, CPU))
            kwargs = kwargs | {"generator": self.generator_on(device)}
        return function(*args, **kwargs)
