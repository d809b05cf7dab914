"""The sums of a user's data files, and holding a job to the sums that it was planned with."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from uqflow.core.errors import UqflowError
from uqflow.core.files import sha256
from uqflow.data.reading.given_splits import split_tables
from uqflow.data.reading.image_folders import list_images
from uqflow.pipeline.digests import digest
from uqflow.pipeline.edits import EditedError, untouched


def path_sum(path: Path) -> str:
    """Of a file's content, or of the names and contents of a folder's images or tables."""
    try:
        if path.is_dir():
            return digest({name: sha256(path / name) for name in _names(path)})
        return sha256(path)
    except OSError as error:
        raise UqflowError(
            f"Cannot read {error.filename}: {error.strerror}. Check the path and its permissions."
        ) from error


def path_size(path: Path) -> int:
    """The bytes of a table's files, or the count of a folder's images."""
    if tables := split_tables(path):
        return sum(file.stat().st_size for file in tables.values())
    return len(list_images(path).labels) if path.is_dir() else path.stat().st_size


@contextmanager
def as_summed(sums: Mapping[str, str]) -> Iterator[None]:
    """Fail unless each path has its sum from the start of the block to its end."""
    with untouched([part for path in sums for part in _parts(Path(path))]):
        for path, planned in sums.items():
            if path_sum(Path(path)) != planned:
                raise EditedError(path)
        yield


def _names(folder: Path) -> list[str]:
    return [file.name for file in split_tables(folder).values()] or [*list_images(folder).labels]


def _parts(path: Path) -> list[Path]:
    """The folders count too, since an image may come and go."""
    if not path.is_dir():
        return [path]
    images = list(map(Path, _names(path)))
    folders = {folder for image in images for folder in image.parents}
    return [path / each for each in (*images, *folders)]
