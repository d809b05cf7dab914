"""Sphinx's settings for `make docs`.

The site's source is the whole repository, so that a link between files works in both. The pages
stay plain Markdown: what only Sphinx can read is added to them here.
"""

import re
from importlib import import_module, metadata
from inspect import isclass, ismodule
from pathlib import Path

from sphinx.application import Sphinx

project = "uqflow"
release = metadata.version(project)
html_title = f"{project} {release}"
root_doc = "docs/index"
include_patterns = ["*.md", "docs/*.md", "config/README.md", "results/reference/README.md"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]

myst_heading_anchors = 3
default_role = "literal"
highlight_language = "text"
smartquotes = False  # It would turn --flag into a dash.
autodoc_member_order = "bysource"
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["tables.css"]
html_show_copyright = False
html_show_sourcelink = False

OUTSIDE_THE_NAVIGATION = ("README", "results/reference/README")
ADDED_BY_SCIKIT_LEARN = re.compile(r"set_\w+_request")
# The other members of these classes serve the built-in methods, and may change.
PUBLIC_MEMBERS = {
    "Method": "label, colour, marker, table_options, tune, max_table_size, summary",
    "MethodOptions": "tasks",
    "Model": "build, fit, draw",
    "Noise": "normal, uniform, mask, rows",
    "Session": "batch",
}


def navigation(index: str) -> str:
    """A table of contents for each heading of the index, from the links that start its items."""
    trees = []
    for part in index.split("\n## ")[1:]:
        pages = re.findall(r"^- \[(.+?)\]\((.+?)\.md\)", part, re.MULTILINE)
        entries = "".join(f"{title} <{page}>\n" for title, page in pages)
        trees.append(f"```{{toctree}}\n:hidden:\n:caption: {part.splitlines()[0]}\n{entries}```")
    return "\n\n".join(trees)


def docstrings(module: str) -> str:
    """Each public name of the module, under its public path."""
    directives = []
    for name in import_module(module).__all__:
        value = getattr(import_module(module), name)
        if isclass(value):
            directives.append(f".. autoclass:: {module}.{name}\n   {_members(value)}")
        elif callable(value) and not ismodule(value):
            directives.append(f".. autofunction:: {module}.{name}")
    return _as_rst("\n\n".join(directives))


def _members(cls: type) -> str:
    if cls.__name__ in PUBLIC_MEMBERS:
        return f":members: {PUBLIC_MEMBERS[cls.__name__]}\n   :undoc-members:"
    libraries = [base.__name__ for base in cls.__mro__ if not base.__module__.startswith(project)]
    return f":members:\n   :inherited-members: {', '.join(libraries)}"


def _as_rst(directives: str) -> str:
    return f"```{{eval-rst}}\n{directives}\n```"


def expand(app: Sphinx, name: str, source: list[str]) -> None:
    page = re.sub(r"<!-- docstrings (\S+) -->", lambda found: docstrings(found[1]), source[0])
    commands = ".. click:: uqflow.cli:main\n   :prog: uqflow\n   :nested: full"
    page = page.replace("<!-- help -->", _as_rst(commands))
    if name == root_doc:
        page += f"\n{navigation(page)}\n"
    if name in OUTSIDE_THE_NAVIGATION:
        page = f"---\norphan: true\n---\n{page}"
    source[0] = page


def skip_member(app: Sphinx, kind: str, name: str, *_: object) -> bool | None:
    return True if ADDED_BY_SCIKIT_LEARN.fullmatch(name) else None


def write_front_door(app: Sphinx, error: Exception | None) -> None:
    redirect = f'<meta http-equiv="refresh" content="0; url={root_doc}.html">'
    Path(app.outdir, "index.html").write_text(f"<!DOCTYPE html>\n{redirect}\n")


def setup(app: Sphinx) -> None:
    app.connect("source-read", expand)
    app.connect("autodoc-skip-member", skip_member)
    app.connect("build-finished", write_front_door)
