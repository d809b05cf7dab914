"""A digest of one module's syntax tree, without its comments, docstrings and formatting."""

import ast
import hashlib
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path


def parse(module: str, path: Path, source: bytes) -> tuple[str, list[str]]:
    """The digest, and every name that the module may import."""
    tree = ast.parse(source, str(path))
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    imports = list(_prune_and_list_imports(tree, package))
    return short_sum(_flatten(tree).encode()), imports


def short_sum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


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
