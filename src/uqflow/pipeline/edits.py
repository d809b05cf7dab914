"""Refusing a result whose files were edited while it was made."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from uqflow.core.errors import UqflowError


class EditedError(UqflowError):
    def __init__(self, what: object) -> None:
        super().__init__(
            f"{what} changed after this run was planned, so this job's result would be kept "
            "under the wrong code or data. Run the command again."
        )


@contextmanager
def untouched(paths: Collection[Path]) -> Iterator[None]:
    """It goes by the time of the last change, which even restoring a file moves on."""
    before = list(map(_state, paths))
    yield
    for path, state in zip(paths, before, strict=True):
        if _state(path) != state:
            raise EditedError(path)


def _state(path: Path) -> list[tuple[int, ...]]:
    try:
        stats = path.stat(), path.lstat()
    except OSError:
        return []
    return [(each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in stats]
