"""A digest of the code that a job runs, which Snakemake does not track by itself.

It covers the syntax trees of a module and of all that it imports from its own package, from uqflow
or from modules that are not installed, and the versions of the libraries that those import.
Comments, docstrings, formatting and file times do not count.
"""

import ast
import hashlib
import json
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import metadata
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

DISTRIBUTIONS = {"PIL": "pillow", "pyro": "pyro-ppl", "sklearn": "scikit-learn"}


@cache
def code_digest(*modules: str, without: tuple[str, ...] = ()) -> str:
    """`without` names modules that the job's settings stand in for."""
    own_packages = {"uqflow"} | {module.partition(".")[0] for module in modules}
    sources: dict[str, str] = {}
    libraries: dict[str, str] = {}
    seen = set(without)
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
    return digest([sources, libraries])


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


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
    tree = ast.parse(path.read_bytes(), str(path))
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    imports = list(_prune_and_list_imports(tree, package))
    return digest(_flatten(tree)), imports


def _flatten(tree: ast.AST) -> str:
    """Unlike `ast.dump` it leaves out empty fields, which each Python version adds to."""
    tokens: list[str] = []
    pending: list[object] = [tree]
    while pending:
        item = pending.pop()
        if isinstance(item, ast.AST):
            tokens.append(type(item).__name__)
            for field in item._fields:
                value = getattr(item, field)
                if field != "ctx" and value is not None and value != []:
                    tokens.append(f".{field}")
                    pending.append(value)
        elif isinstance(item, list):
            tokens.append(f"[{len(item)}")
            pending += item
        else:
            tokens.append(repr(item))
    return " ".join(tokens)


def _prune_and_list_imports(node: ast.AST, package: str) -> Iterator[str]:
    """Drop the statements that never run, and yield every name that may be an imported module."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        base = resolve_name("." * node.level + (node.module or ""), package)
        yield from (f"{base}.{alias.name}" for alias in node.names)
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        block = getattr(node, field, None)
        if isinstance(block, list):
            block[:] = [statement for statement in block if not _is_inert(statement)]
            for statement in block:
                yield from _prune_and_list_imports(statement, package)


def _is_inert(statement: ast.AST) -> bool:
    if isinstance(statement, ast.Expr):
        return isinstance(statement.value, ast.Constant)
    if isinstance(statement, ast.If) and not statement.orelse:
        test = statement.test
        return getattr(test, "id", getattr(test, "attr", None)) == "TYPE_CHECKING"
    return False
