"""Keeps the code that lies in a saved model's folder from being imported.

A model names modules, and Python would find one inside its folder whenever that folder, or one
above it, is on `sys.path`, as the working directory often is.
"""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from uqflow.core.errors import UqflowError

_distrusted: dict[str, Path] = {}
"""By their paths in lower case, because some file systems take either."""
_changing = threading.Lock()


def distrust(folder: Path) -> None:
    """For as long as the process lives, because a model keeps names that it resolves later."""
    folder = folder.resolve()
    _distrusted[str(folder).casefold()] = folder


@contextmanager
def no_foreign_code() -> Iterator[None]:
    """In this block, importing a file of a distrusted folder is an error, whoever asks for it."""
    guard = _Guard()
    # A new list each time, because an import in another thread may be walking the old one.
    with _changing:
        sys.meta_path = [guard, *sys.meta_path]
    try:
        yield
    finally:
        with _changing:
            sys.meta_path = [finder for finder in sys.meta_path if finder is not guard]


class _Guard:
    """Finds nothing itself. It only looks at what the other finders would import."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> None:
        if not _distrusted:
            return
        finders = (each for each in sys.meta_path if hasattr(each, "find_spec"))
        others = (finder for finder in finders if not isinstance(finder, _Guard))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if not (spec and spec.has_location and spec.origin):
            return
        if folders := _folders_around(spec.origin) - _in_use(name, spec.origin):
            raise UqflowError(
                f"{spec.origin} was not imported, because it lies in {min(folders)}, and opening "
                "a model never runs code that came with it. If you trust that file, move it out "
                "of the folder and onto PYTHONPATH, or import it yourself first."
            )


def _folders_around(file: str) -> set[Path]:
    """The distrusted ones. A link counts both where it lies and where it leads."""
    lies_in = Path(file).parent.resolve()
    return {
        folder
        for place in {lies_in, *lies_in.parents, *Path(file).resolve().parents}
        if (folder := _distrusted.get(str(place).casefold()))
        and folder.exists()
        and place.exists()
        and folder.samefile(place)
    }


def _in_use(module: str, file: str) -> set[Path]:
    """Folders from which the user already runs this module's package, or its whole environment."""
    package = getattr(sys.modules.get(module.partition(".")[0]), "__file__", None)
    if not package and Path(file).is_relative_to(sys.prefix):
        package = sys.prefix
    return _folders_around(package) if package else set()
