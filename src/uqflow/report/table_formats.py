"""A table as plain text, and that text escaped for a terminal or Markdown."""

import html
import re
from dataclasses import dataclass, field

from uqflow.report.maths import outside_formulas


@dataclass(frozen=True)
class Printed:
    warning: str
    headings: list[str]
    numeric: list[bool]
    """Which columns are set flush right."""
    rows: list[list[str]]
    notes: list[str]
    best: list[list[int]] = field(default_factory=list)
    """The row and the column of each value that no other beats."""
    formulas: list[str] = field(default_factory=list)

    def as_text(self) -> str:
        """For a terminal."""
        lines = [self.headings, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        aligned = (
            "  ".join(
                cell.rjust(width) if is_number else cell.ljust(width)
                for cell, width, is_number in zip(line, widths, self.numeric, strict=True)
            ).rstrip()
            for line in lines
        )
        return "\n".join([*aligned, "", *self.notes])


LEFT, RIGHT = ":--", "--:"
# An underscore inside a word starts no emphasis.
MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])")


def to_markdown(table: Printed) -> str:
    def escaped(text: str) -> str:
        # A bar would end the cell, and an angle bracket might start a tag.
        formulas = [each for each in table.formulas if not {*"|<>"} & {*each}]
        return outside_formulas(text, formulas, _markdown_escaped)

    lines = [
        list(map(escaped, table.headings)),
        [RIGHT if numeric else LEFT for numeric in table.numeric],
        *(list(map(escaped, row)) for row in table.rows),
    ]
    blocks = [f"**{escaped(table.warning)}**"] if table.warning else []
    blocks.append("\n".join(f"| {' | '.join(cells)} |" for cells in lines))
    return "\n\n".join([*blocks, *map(escaped, table.notes)]) + "\n"


def _markdown_escaped(text: str) -> str:
    return MARKDOWN_SPECIAL.sub(r"\\\g<0>", html.escape(text, quote=False))
