"""A digest of the code that a job runs, which Snakemake does not track by itself.

It covers the syntax trees of a module and of all that it imports from its own package, from uqflow
or from modules that are not installed, and the versions of the libraries that those import.
Comments, docstrings, formatting and file times do not count.
"""

import json
import sys
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from uqflow.pipeline import ledger
from uqflow.pipeline.syntax import parse, short_sum

DISTRIBUTIONS = {"PIL": "pillow", "pyro": "pyro-ppl", "sklearn": "scikit-learn"}


class Code(NamedTuple):
    sources: dict[str, str]
    """The digest of each module."""
    libraries: dict[str, str]
    """The version of each."""


def code_digest(*modules: str, without: tuple[str, ...] = ()) -> str:
    return digest(code_of(*modules, without=without))


@cache
def code_of(*modules: str, without: tuple[str, ...] = ()) -> Code:
    """`without` names modules that the job's settings stand in for."""
    own_packages = {"uqflow"} | {module.partition(".")[0] for module in modules}
    sources: dict[str, str] = {}
    libraries: dict[str, str] = {}
    seen = set(without)
    # They do not count, but a job must still find them as they were when it was planned.
    for name in without:
        _read(name)
    pending = list(modules)
    while pending:
        name = pending.pop()
        package = name.partition(".")[0]
        if name in seen or package in sys.stdlib_module_names:
            continue
        seen.add(name)
        if package not in own_packages and (version := library_version(package)):
            libraries[package] = version
        elif source_of(name):
            sources[name], imports = _read(name)
            pending += imports
        if "." in name:
            pending.append(name.rpartition(".")[0])
    return Code(sources, libraries)


def digest(content: object) -> str:
    return short_sum(json.dumps(content, sort_keys=True).encode())


@cache
def library_version(package: str) -> str | None:
    """None if nothing installed provides it, as for a user's module beside their method."""
    try:
        return metadata.version(DISTRIBUTIONS.get(package, package))
    except metadata.PackageNotFoundError:
        return " ".join(sorted(map(metadata.version, _providers().get(package, ())))) or None


@cache
def _providers() -> Mapping[str, list[str]]:
    """It reads every installed file list, which DISTRIBUTIONS spares the built-in methods."""
    return metadata.packages_distributions()


@cache
def source_of(module: str) -> Path | None:
    """A module's file, found without importing its parents. None if the name is no module."""
    parent, _, _ = module.rpartition(".")
    if not parent:
        spec = find_spec(module)
    elif folders := _folders_of(parent):
        spec = PathFinder.find_spec(module.rpartition(".")[2], folders)
    else:
        return None
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None


def _folders_of(package: str) -> list[str]:
    top, *inner = package.split(".")
    spec = find_spec(top)
    folders = spec.submodule_search_locations if spec else None
    return [str(Path(folder, *inner)) for folder in folders or ()]


@cache
def _read(module: str) -> tuple[str, list[str]]:
    path = source_of(module)
    assert path
    source = path.read_bytes()
    syntax, imports = parse(module, path, source)
    ledger.note_module(module, short_sum(source), syntax)
    return syntax, imports
