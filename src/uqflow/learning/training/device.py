"""Choosing the device inside a job, where the hardware is known."""

import logging
import os

import torch

from uqflow.core.errors import UqflowError

logger = logging.getLogger(__name__)


def resolve_device(requested: str) -> torch.device:
    """The device for `auto`, `cpu` or `cuda`."""
    if requested != "cpu" and torch.cuda.is_available():
        logger.info("Running on %s", torch.cuda.get_device_name())
        return torch.device("cuda")
    if requested == "cuda":
        raise UqflowError(
            "device=cuda, but torch sees no GPU here. Use device=auto or device=cpu; "
            "on a cluster, add gpus=1 so that the job requests one."
        )
    logger.info("Running on the CPU" if requested == "cpu" else "No GPU found; using the CPU")
    return torch.device("cpu")


def claim_process(requested: str) -> torch.device:
    """Resolve the device and set torch's process-wide switches. For jobs, not for library calls."""
    device = resolve_device(requested)
    # Weight decay leaves denormal numbers behind, which slow a CPU many times over.
    torch.set_flush_denormal(True)
    if device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True, warn_only=True)
    return device
