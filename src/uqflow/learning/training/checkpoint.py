"""A resumable training state on disk, trusted only if whole and made by the same settings."""

import hashlib
import json
import logging
import os
import time
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from uqflow.core.errors import UqflowError
from uqflow.core.files import write_bytes

logger = logging.getLogger(__name__)

FORMAT = 1
DEFAULT_SECONDS = 30.0


def _interval() -> float:
    text = os.environ.get("UQFLOW_CHECKPOINT_SECONDS", DEFAULT_SECONDS)
    try:
        return float(text)
    except ValueError:
        raise UqflowError(
            f"UQFLOW_CHECKPOINT_SECONDS is {text!r}. Set it to a number of seconds, or unset it."
        ) from None


class Checkpoint:
    """The file holds a SHA-256 line, a JSON line, and then safetensors."""

    def __init__(self, path: Path, identity: str) -> None:
        self.path = path
        self.identity = f"{FORMAT}:{identity}"
        self.interval = _interval()
        self.saved_at = time.monotonic()

    def is_due(self) -> bool:
        return time.monotonic() - self.saved_at >= self.interval

    def save(self, tensors: dict[str, Tensor], facts: dict[str, Any]) -> None:
        header = json.dumps({"identity": self.identity, "facts": facts}).encode()
        body = header + b"\n" + safetensors.torch.save(portable(tensors))
        write_bytes(self.path, hashlib.sha256(body).hexdigest().encode() + b"\n" + body)
        self.saved_at = time.monotonic()

    def load(self) -> tuple[dict[str, Tensor], dict[str, Any]] | None:
        if not self.path.exists():
            return None
        digest, _, body = self.path.read_bytes().partition(b"\n")
        if hashlib.sha256(body).hexdigest().encode() != digest:
            self._discard("it is corrupt")
            return None
        header, _, tensors = body.partition(b"\n")
        stored = json.loads(header)
        if stored["identity"] != self.identity:
            self._discard("it comes from other settings, code or data")
            return None
        return safetensors.torch.load(tensors), stored["facts"]

    def _discard(self, reason: str) -> None:
        logger.warning("Discarding checkpoint %s: %s", self.path, reason)
        self.path.unlink()


def portable(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Unshared, contiguous copies on the CPU, which load on any machine."""
    return {name: t.detach().to("cpu", copy=True).contiguous() for name, t in tensors.items()}


def prefixed(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """The inverse of `prefixed`."""
    start = f"{prefix}/"
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}
