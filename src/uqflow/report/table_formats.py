"""A table as plain text, and that text escaped for a terminal, Markdown or LaTeX."""

import html
import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Printed:
    warning: str
    headings: list[str]
    numeric: list[bool]
    """Which columns are set flush right."""
    rows: list[list[str]]
    notes: list[str]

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
    lines = [
        [_markdown_escaped(heading) for heading in table.headings],
        [RIGHT if numeric else LEFT for numeric in table.numeric],
        *([_markdown_escaped(cell) for cell in row] for row in table.rows),
    ]
    blocks = [f"**{_markdown_escaped(table.warning)}**"] if table.warning else []
    blocks.append("\n".join(f"| {' | '.join(cells)} |" for cells in lines))
    return "\n\n".join([*blocks, *map(_markdown_escaped, table.notes)]) + "\n"


def _markdown_escaped(text: str) -> str:
    return MARKDOWN_SPECIAL.sub(r"\\\g<0>", html.escape(text, quote=False))


ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # At the start of a row, these would be read as arguments of the line break before it.
    | {character: "{" + character + "}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
        "λ": r"$\lambda$",
    }
)


def to_latex(table: Printed) -> str:
    alignments = "".join("r" if numeric else "l" for numeric in table.numeric)
    warning = [rf"\textbf{{{_latex_escaped(table.warning)}}}"] if table.warning else []
    notes = [*warning, *map(_latex_escaped, table.notes)]
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\toprule",
        _row(table.headings),
        r"\midrule",
        *map(_row, table.rows),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\par\smallskip",
        r"{\footnotesize\raggedright",
        *(rf"{note}\par" for note in notes),
        "}",
    ]
    return "\n".join(lines) + "\n"


def _row(cells: list[str]) -> str:
    return " & ".join(map(_latex_escaped, cells)) + r" \\"


def _latex_escaped(text: str) -> str:
    return text.translate(ESCAPES)
