"""Holding a job to the spec, the code and the templates that Snakemake planned it with.

A module is checked as it is imported, and runs from the very bytes that were checked. So no edited
code ever reaches a result or a checkpoint, and an edit after the import disturbs nothing.
"""

import py_compile
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import MAGIC_NUMBER, cache_from_source
from pathlib import Path
from types import CodeType, ModuleType

from uqflow.pipeline import ledger
from uqflow.pipeline.edits import EditedError, untouched
from uqflow.pipeline.syntax import parse, short_sum

TEMPLATES = Path(__file__).parents[1] / "report/templates"
CHECKED_BY_HASH = MAGIC_NUMBER + (0b11).to_bytes(4, "little")
"""How a .pyc file starts if Python compares it with its source's content."""


@contextmanager
def as_planned(spec_json: str, templates: Mapping[str, str]) -> Iterator[None]:
    if (planned := ledger.planned()) is None:
        yield
        return
    if short_sum(spec_json.encode()) not in planned.specs:
        raise EditedError("The config, the code or a data file")
    finder = _Finder(planned.modules)
    for name in planned.modules.keys() & sys.modules.keys():
        finder.read(name, Path(str(sys.modules[name].__file__)))
    finder.read("uqflow.jobs.__main__", Path(__file__).with_name("__main__.py"))
    sys.meta_path.insert(0, finder)
    try:
        with untouched([TEMPLATES / name for name in templates]):
            for name, content_sum in templates.items():
                if short_sum((TEMPLATES / name).read_bytes()) != content_sum:
                    raise EditedError(TEMPLATES / name)
            yield
    finally:
        sys.meta_path.remove(finder)
        # The job may have caught the error, or have taken it for another.
        if finder.edited:
            raise EditedError(finder.edited)


class _Finder:
    def __init__(self, modules: Mapping[str, tuple[str, str]]) -> None:
        self.modules = modules
        self.edited: Path | None = None

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.modules:
            return None
        # Those before it have been asked, and one that opens a model asks this one in turn.
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        if spec and spec.origin:
            spec.loader = _Loader(name, spec.origin, self.read(name, Path(spec.origin)))
        return spec

    def read(self, name: str, path: Path) -> bytes:
        """A module's source, if it differs from the planned one in comments at most."""
        source = path.read_bytes()
        if name not in self.modules or short_sum(source) == self.modules[name][0]:
            return source
        with suppress(SyntaxError, ValueError, ImportError):
            if parse(name, path, source)[0] == self.modules[name][1]:
                return source
        self.edited = path
        raise EditedError(path)


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, source: bytes) -> None:
        super().__init__(name, path)
        self.source = source

    def get_data(self, path: str) -> bytes:
        return self.source if path == self.path else super().get_data(path)

    def get_code(self, fullname: str) -> CodeType | None:
        """An ordinary .pyc file goes by the second, and would outlive an edit undone within one."""
        with suppress(OSError), Path(cache_from_source(self.path)).open("rb") as compiled:
            if compiled.read(len(CHECKED_BY_HASH)) == CHECKED_BY_HASH:
                return super().get_code(fullname)
        if not sys.dont_write_bytecode:
            by_hash = py_compile.PycInvalidationMode.CHECKED_HASH
            with suppress(OSError):
                py_compile.compile(self.path, invalidation_mode=by_hash, quiet=2)
        return self.source_to_code(self.source, self.path)
