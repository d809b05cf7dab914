"""Choosing the device inside a job, where the hardware is known."""

import getpass
import itertools
import logging
import os
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import torch
from filelock import BaseFileLock, FileLock, Timeout
from torch import nn

from uqflow.core.errors import UqflowError

logger = logging.getLogger(__name__)
Network = TypeVar("Network", bound=nn.Module)

REMEDY = (
    "If the card or its driver is too old for this build of torch, install another, as "
    "docs/clusters.md says."
)


def resolve_device(requested: str) -> torch.device:
    """The device for `auto`, `cpu` or `cuda`."""
    if requested == "cpu":
        logger.info("Running on the CPU")
        return torch.device("cpu")
    # cuBLAS reads this at its first product, and needs it to repeat its results.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    device = torch.device("cuda", take_gpu()[0])
    if not (fault := fault_of(device)):
        logger.info("Running on GPU %d, %s", device.index, torch.cuda.get_device_name(device))
        return device
    if requested == "cuda":
        raise UqflowError(
            f"device=cuda, but torch sees no GPU here that works: {fault}. {REMEDY} Otherwise use "
            "device=auto or device=cpu; on a cluster, add gpus=1 so that the job requests one."
        )
    # `auto` gets here only in a job that holds a GPU, so the user should know.
    logger.warning("No GPU found; using the CPU. torch says: %s. %s", fault, REMEDY)
    return torch.device("cpu")


def fault_of(gpu: torch.device) -> str | None:
    """Why kernels fail there. `torch.cuda.is_available` is true even of a card that runs none."""
    try:
        torch.cuda.set_device(gpu)
        ones = torch.ones(2, 2, device=gpu)
        (ones @ ones).sum().item()
    # A build without CUDA raises either of the last two.
    except (RuntimeError, AssertionError, AttributeError) as error:
        reason = str(error) if torch.version.cuda or torch.version.hip else "it has no CUDA"
        return reason.strip().partition("\n")[0].rstrip(".") or type(error).__name__
    return None


@cache
def take_gpu() -> tuple[int, BaseFileLock | None]:
    """A visible GPU that no other job of this user holds, and a lock that lasts until exit.

    Once all are held, jobs share them evenly.
    """
    count = torch.cuda.device_count()
    # A scheduler that gives each job a GPU of its own may call every one of them 0.
    if count <= 1:
        return 0, None
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",")[:count] if visible else range(count)
    folder = Path(tempfile.gettempdir(), f"uqflow-gpus-{getpass.getuser()}")
    for sharers in itertools.count():
        for index, name in enumerate(names):
            lock = FileLock(folder / f"{str(name).strip().replace('/', '-')}.{sharers}")
            with suppress(Timeout):
                lock.acquire(blocking=False)
                return index, lock
    raise AssertionError


def claim_process(requested: str) -> torch.device:
    """Resolve the device and set torch's process-wide switches. For jobs, not for library calls."""
    device = resolve_device(requested)
    # Weight decay leaves denormal numbers behind, which slow a CPU many times over.
    torch.set_flush_denormal(True)
    if device.type == "cuda":
        # TF32 keeps ten bits of each number, and is on by default for convolutions.
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
        torch.use_deterministic_algorithms(True, warn_only=True)
    return device


def move(network: Network, device: torch.device) -> Network:
    """`network.to(device)`, ready to be differentiated there."""
    layers = network.modules()
    if device.type != "cpu" and any(isinstance(layer, nn.RNNBase) for layer in layers):
        logger.info("Switching cuDNN off: its recurrent layers have no gradient in evaluation mode")
        torch.backends.cudnn.enabled = False
    return network.to(device)
