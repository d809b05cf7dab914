"""Atomic, byte-reproducible files: a reader sees a whole file or none."""

import hashlib
import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from uqflow.core.errors import UqflowError

DAMAGE = (OSError, EOFError, ValueError, LookupError, TypeError)
"""What reading one of our own files raises if it is missing, cut short or edited."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UqflowError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Check the folder's free space and permissions, then run again."
        ) from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has ended without error."""
    # Another run may write the same file at once, so the scratch name is this thread's own.
    scratch = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_native_id()}.part")
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield scratch
            # Windows syncs only what is open for writing.
            with scratch.open("r+b") as written:
                os.fsync(written.fileno())
            scratch.replace(path)
    finally:
        if scratch.exists():
            scratch.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False, ensure_ascii=False) + "\n")


def read_json(path: Path | str) -> Any:
    return json.loads(Path(path).read_bytes())


def require_format(path: Path, version: int, newest: int) -> None:
    if version > newest:
        raise UqflowError(
            f"{path} has format {version}, and this uqflow reads formats up to {newest}. "
            "Upgrade uqflow."
        )


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
