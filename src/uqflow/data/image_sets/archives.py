"""Reading the real data sets' files, and refusing any whose content is not the recorded one."""

import gzip
import hashlib
import io
import logging
import tarfile
import zipfile
import zlib
from pathlib import PurePosixPath

import numpy as np
from PIL import Image

from uqflow.data.image_sets.sources import NOTMNIST_ARCHIVE_SUMS, NOTMNIST_FILE

logger = logging.getLogger(__name__)

DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    SyntaxError,
    zlib.error,
    tarfile.TarError,
    zipfile.BadZipFile,
)
"""What gzip, tarfile, zipfile and Pillow raise, depending on which byte is wrong."""


class BadContent(Exception):
    """The message completes the sentence "The file ..."."""


def read_checked(file: str, content: bytes, expected_sum: str) -> np.ndarray:
    """Images as rows of pixels, or labels."""
    try:
        if file == NOTMNIST_FILE:
            return _read_letters(content, expected_sum)
        return _read_idx(content, expected_sum)
    except DAMAGE as error:
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise BadContent(f"is cut short or is not the right kind of file ({reason})") from error


def _read_idx(content: bytes, expected_sum: str) -> np.ndarray:
    if content.startswith(b"\x1f\x8b"):
        content = gzip.decompress(content)
    if hashlib.sha256(content).hexdigest() != expected_sum:
        raise BadContent("does not have the recorded content")
    dimensions = content[3]
    values = np.frombuffer(content, np.uint8, offset=4 + 4 * dimensions)
    return values if dimensions == 1 else values.reshape(int.from_bytes(content[4:8], "big"), -1)


def _read_letters(content: bytes, expected_sum: str) -> np.ndarray:
    files = _png_files(content)
    images = [
        np.asarray(Image.open(io.BytesIO(files[name])).convert("L")).ravel()
        for name in sorted(files)
        if files[name]
    ]
    is_known_archive = any(
        hashlib.new(algorithm, content, usedforsecurity=False).hexdigest() == known
        for algorithm, known in NOTMNIST_ARCHIVE_SUMS.items()
    )
    if (
        not is_known_archive
        and hashlib.sha256(b"".join(map(bytes, images))).hexdigest() != expected_sum
    ):
        raise BadContent("does not have the recorded content")
    logger.info("Read %d images and skipped %d empty files", len(images), len(files) - len(images))
    return np.stack(images)


def _png_files(content: bytes) -> dict[tuple[str, ...], bytes]:
    """Each PNG by its class folder and name. Nothing is extracted to disk."""
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
    else:
        with tarfile.open(fileobj=io.BytesIO(content)) as tar:
            members = {m.name: file.read() for m in tar if (file := tar.extractfile(m))}
    paths = {PurePosixPath(name): data for name, data in members.items()}
    return {
        path.parts[-2:]: data
        for path, data in paths.items()
        if path.suffix == ".png" and not path.name.startswith(".")
    }
