"""Marked regions of a Markdown page. tools/generate.py describes the markers."""

import inspect
import re
import shlex

from excerpts import Excerpts
from uqflow.core.errors import UqflowError, suggest

START, END = "<!-- reference ", "<!-- end -->"
REGION = re.compile(rf"({START}((?:(?!-->).)+)-->)(?:(?!{START}).)*?{END}", re.DOTALL)
BLOCKS = ("table", "verdicts", "compute")
INLINE = ("value", "cell", "verdict", "tally", "total", "provenance")


def fill_regions(page: str, excerpts: Excerpts) -> str:
    if not page.count(START) == page.count(END) == len(REGION.findall(page)):
        raise UqflowError(f"Each {START}... --> needs an {END} of its own, before the next one.")

    def fill(region: re.Match[str]) -> str:
        marker, request = region.groups()
        starts_line = not page[: region.start()].rpartition("\n")[2].strip(" ->*0123456789.")
        try:
            return marker + _content(request, starts_line, excerpts) + END
        except (ValueError, LookupError) as error:
            raise UqflowError(f"Cannot fill {marker}: {error}") from None

    return REGION.sub(fill, page)


def _content(request: str, starts_line: bool, excerpts: Excerpts) -> str:
    kind, *words = shlex.split(request)
    if kind not in (*BLOCKS, *INLINE):
        raise UqflowError(f"There is no kind {kind!r}. {suggest(kind, (*BLOCKS, *INLINE))}")
    if kind in INLINE and starts_line:
        raise UqflowError("Markdown takes a line that starts with it for HTML. Put a word first.")
    make = getattr(excerpts, kind)
    options = dict(word.split("=", 1) for word in words if "=" in word)
    try:
        call = inspect.signature(make).bind(*(word for word in words if "=" not in word), **options)
    except TypeError as error:
        raise UqflowError(f"{error}. tools/generate.py lists what each marker takes.") from None
    text = make(*call.args, **call.kwargs)
    return f"\n\n{text}\n" if kind in BLOCKS else text
