"""Tables in LaTeX, to be put inside a document's own `table` environment."""

from uqflow.report.printed import Printed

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
        "λ": r"$\lambda$",
    }
)


def to_latex(table: Printed) -> str:
    alignments = "".join("r" if numeric else "l" for numeric in table.numeric)
    warning = [rf"\textbf{{{_escape(table.warning)}}}"] if table.warning else []
    notes = [*warning, *map(_escape, table.notes)]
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
    return " & ".join(map(_escape, cells)) + r" \\"


def _escape(text: str) -> str:
    return text.translate(ESCAPES)
