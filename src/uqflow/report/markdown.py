"""Tables in Markdown. The report reads them back, so that it shows the very same text."""

import html
import re

from uqflow.report.printed import Printed

LEFT, RIGHT = ":--", "--:"
# An underscore inside a word starts no emphasis.
SPECIAL = re.compile(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])")
CELL = re.compile(r"((?:\\.|[^\\|])*)\|")


def to_markdown(table: Printed) -> str:
    lines = [
        [_escape(heading) for heading in table.headings],
        [RIGHT if numeric else LEFT for numeric in table.numeric],
        *([_escape(cell) for cell in row] for row in table.rows),
    ]
    blocks = [f"**{_escape(table.warning)}**"] if table.warning else []
    blocks.append("\n".join(f"| {' | '.join(cells)} |" for cells in lines))
    return "\n\n".join([*blocks, *map(_escape, table.notes)]) + "\n"


def from_markdown(text: str) -> Printed:
    """The inverse of `to_markdown`."""
    blocks = text.strip().split("\n\n")
    warning = "" if blocks[0].startswith("|") else _unescape(blocks.pop(0)[2:-2])
    headings, alignments, *rows = (
        [_unescape(cell.strip()) for cell in CELL.findall(line[1:])]
        for line in blocks[0].split("\n")
    )
    numeric = [alignment == RIGHT for alignment in alignments]
    return Printed(warning, headings, numeric, rows, [_unescape(note) for note in blocks[1:]])


def _escape(text: str) -> str:
    return SPECIAL.sub(r"\\\g<0>", html.escape(text, quote=False))


def _unescape(text: str) -> str:
    return html.unescape(re.sub(r"\\(.)", r"\1", text))
