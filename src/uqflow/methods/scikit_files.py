"""Saving a user's scikit-learn estimator by skops, and never by pickle."""

import io
import json
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from typing import Any
from zipfile import ZipFile

from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning
from threadpoolctl import threadpool_limits

from uqflow.core.errors import UqflowError, VersionWarning, refusing, warn
from uqflow.core.foreign_code import no_foreign_code
from uqflow.learning.learner import Arrays, as_bytes
from uqflow.learning.store import COPY_AGAIN
from uqflow.methods.scikit_types import is_trusted

SCIKIT_LEARN = "scikit-learn"
ALWAYS_RECORDED = ("sklearn", "skops", "numpy", "scipy")


def stored(estimator: Any) -> Arrays:
    import skops.io

    try:
        content = skops.io.dumps(estimator)
        _loads(content)
    except Exception as error:  # skops raises whatever an object's own reduction does.
        raise UqflowError(
            f"{type(estimator).__name__} cannot be saved without pickle: "
            f"{str(error).rstrip('.')}. Write any function in it as a scikit-learn transformer in "
            "a module of its own, and any SciPy distribution or pandas index as a list."
        ) from error
    packages = {module.partition(".")[0] for module in _values(content, "__module__")}
    versions = {
        library: metadata.version(library)
        for package in sorted({*packages, *ALWAYS_RECORDED} - sys.stdlib_module_names)
        for library in _providers().get(package, ())
    }
    return {"estimator": as_bytes(content), "versions": as_bytes(json.dumps(versions).encode())}


def restored(state: Arrays) -> Any:
    with (
        refusing((Exception,), "This model's estimator cannot be opened", COPY_AGAIN),
        blaming_versions(state),
        warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning),
    ):
        estimator = _loads(state["estimator"].tobytes())
        clone(estimator)  # It fails if another version has added a parameter.
    if SCIKIT_LEARN in (others := _other_versions(state)):
        warn(VersionWarning, [f"This model may predict otherwise here. {_advice(others)}"])
    return estimator


@contextmanager
def blaming_versions(state: Arrays) -> Iterator[None]:
    """If a saved estimator fails under other versions than its own, says which to install."""
    try:
        yield
    except Exception as error:
        cause = error.__cause__ if isinstance(error, UqflowError) else error
        others = _other_versions(state) if "estimator" in state else {}
        if not _may_explain(others, cause):
            raise
        failure = f"{type(cause).__name__}: {cause}"
        raise UqflowError(f"This model fails here ({failure}). {_advice(others)}") from error


def _may_explain(others: dict[str, str], cause: BaseException | None) -> bool:
    """Not a refusal, nor the absence of a system's library or of a user's own module."""
    if cause is None or isinstance(cause, OSError):
        return False
    # Some versions of scikit-learn call their compiled losses' module just `_loss`.
    if isinstance(cause, ModuleNotFoundError) and re.fullmatch(r"[^_.][^.]*", cause.name or ""):
        return not all(map(_installed, others))
    return bool(others)


def _loads(content: bytes) -> Any:
    with no_foreign_code():
        import skops.io

        names = skops.io.get_untrusted_types(data=content)
        for name in names:
            if not is_trusted(name):
                raise UqflowError(
                    f"It holds {name}, which is neither a scikit-learn estimator nor a part that "
                    "uqflow trusts in one."
                )
        # LightGBM would parse its trees in threads, which can crash beside torch's on macOS.
        with threadpool_limits(1, "openmp"):
            return skops.io.loads(content, trusted=names)


def _other_versions(state: Arrays) -> dict[str, str]:
    """The libraries that it was saved with, where this machine has other versions or none."""
    if "versions" in state:
        saved = json.loads(state["versions"].tobytes())
    else:  # scikit-learn leaves its own version in every estimator.
        found = _values(state["estimator"].tobytes(), "_sklearn_version")
        saved = {SCIKIT_LEARN: json.loads(found[0]["content"])} if found else {}
    return {name: version for name, version in saved.items() if _installed(name) != version}


def _advice(others: dict[str, str]) -> str:
    pairs = (f"{name} {own} (here: {_installed(name) or 'none'})" for name, own in others.items())
    pins = (f"{name}=={own}" for name, own in others.items())
    return (
        f"It was saved with {', '.join(pairs)}. Train it again, or run: "
        f"pip install {' '.join(pins)}"
    )


def _installed(library: str) -> str | None:
    return next((each.version for each in metadata.distributions(name=library)), None)


_providers = cache(metadata.packages_distributions)


def _values(content: bytes, key: str) -> list[Any]:
    """All that skops's description of the objects holds under that key."""
    found = []

    def note(node: dict[str, Any]) -> dict[str, Any]:
        if key in node:
            found.append(node[key])
        return node

    with ZipFile(io.BytesIO(content)) as archive:
        json.loads(archive.read("schema.json"), object_hook=note)
    return found
