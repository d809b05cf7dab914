"""Tables and captions for a LaTeX document."""

import textwrap
import unicodedata
from collections.abc import Collection, Iterator, Sequence

from uqflow.report.maths import outside_formulas
from uqflow.report.table_formats import Printed

GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
}
ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # At the start of a row, these would be read as arguments of the line break before it.
    | {character: "{" + character + "}" for character in "[]*"}
    | {c: rf"$\{name.capitalize() if c.isupper() else name}$" for c, name in GREEK.items()}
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
        "§": r"\S{}",
        "∞": r"$\infty$",
        "≤": r"$\le$",
        "≥": r"$\ge$",
    }
)
COLUMN_CHARACTERS = 58
"""What fits across one of a page's two columns in small type, with the gaps between cells."""
BOLD_NOTE = "Bold marks the best mean, which may lead by less than chance."


def escaped(text: str, formulas: Collection[str] = ()) -> str:
    return outside_formulas(text, formulas, lambda part: part.translate(ESCAPES))


def to_caption(caption: str, warning: str, notes: Sequence[str], formulas: Collection[str]) -> str:
    lines = [escaped(caption), *[rf"\textbf{{{escaped(warning)}}}"] * bool(warning)]
    return "\\caption{" + "\n".join([*lines, *(escaped(n, formulas) for n in notes)]) + "}\n"


def to_latex(table: Printed) -> str:
    """Where the whole would be too wide for the page, its columns are set in stacked parts."""
    parts = [_tabular(table, columns) for columns in _parts(table)]
    body = [line for part in parts for line in (*_shrunk_to_fit(part), r"\par\smallskip")]
    if len(parts) > 1:
        whole = _tabular(table, range(len(table.headings)))
        fits = r"\ifdim\wd0<\linewidth\noindent\usebox0\par\smallskip\else"
        body = [r"\sbox0{%", *whole, "}%", fits, *body, r"\fi"]
    notes = [rf"\textbf{{{escaped(table.warning)}}}"] * bool(table.warning)
    notes += [escaped(note, table.formulas) for note in table.notes]
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        r"{\footnotesize\setlength{\tabcolsep}{3pt}",
        *body,
        r"\raggedright",
        *(rf"{note}\par" for note in notes + [BOLD_NOTE] * bool(table.best)),
        "}",
    ]
    return "\n".join(lines) + "\n"


def _parts(table: Printed) -> Iterator[list[int]]:
    """The columns of each. All start with those that name a row."""
    widths = [2 + _width(table, column) for column in range(len(table.headings))]
    names = list(range(max(1, [*table.numeric, True].index(True))))
    part = list(names)
    for column in range(len(names), len(widths)):
        if part != names and sum(widths[each] for each in (*part, column)) > COLUMN_CHARACTERS:
            yield part
            part = list(names)
        part.append(column)
    yield part


def _width(table: Printed, column: int) -> int:
    words = table.headings[column].split()
    return max(map(len, [*words, *(row[column] for row in table.rows)]), default=0)


def _tabular(table: Printed, columns: Sequence[int]) -> list[str]:
    def heading(column: int) -> str:
        width = max(_width(table, column), 8)
        lines = list(map(escaped, textwrap.wrap(table.headings[column], width)))
        stacked = r"\\".join(lines)
        return rf"\shortstack[{sides[column]}]{{{stacked}}}" if len(lines) > 1 else stacked

    def cell(row: int, column: int) -> str:
        text = escaped(table.rows[row][column], table.formulas)
        return rf"\textbf{{{text}}}" if [row, column] in table.best else text

    sides = ["r" if numeric else "l" for numeric in table.numeric]
    rows = ([cell(row, column) for column in columns] for row in range(len(table.rows)))
    return [
        rf"\begin{{tabular}}{{@{{}}{''.join(sides[column] for column in columns)}@{{}}}}",
        r"\toprule",
        " & ".join(map(heading, columns)) + r" \\",
        r"\midrule",
        *(" & ".join(cells) + r" \\" for cells in rows),
        r"\bottomrule",
        r"\end{tabular}%",
    ]


def _shrunk_to_fit(tabular: list[str]) -> list[str]:
    """Only a very long label needs it."""
    return [
        r"\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        *tabular,
        "}",
    ]
