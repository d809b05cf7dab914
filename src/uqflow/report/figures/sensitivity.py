"""Every claim against every set-up."""

from pathlib import Path
from typing import Any

from matplotlib.lines import Line2D

from uqflow.core.csv_files import read_csv
from uqflow.report.figures.sheet import Sheet
from uqflow.report.figures.style import GREY, LIGHT_GREY
from uqflow.report.results import Results

LOOKS: dict[str, dict[str, Any]] = {
    "reproduced": {"marker": "o", "color": "#117733"},
    "not reproduced": {"marker": "X", "color": "#CC3311"},
    "inconclusive": {"marker": "D", "color": "#DDAA33"},
    "not judged": {"marker": "_", "color": GREY},
}
LINE, LETTER = 0.022, 0.0085
"""The height of a row and the width of a letter, in inches for each point of the font."""


def sensitivity(results: Results, verdicts: str) -> Sheet:
    rows, sheet = read_csv(Path(verdicts)), Sheet(results)
    setups = list(dict.fromkeys(row["setup"] for row in rows))
    readings = list(dict.fromkeys((row["id"], row["reading"]) for row in rows))
    names = [", ".join(filter(None, reading)) for reading in readings]
    line, letter = LINE * sheet.font_size, LETTER * sheet.font_size
    top, left = letter * max(map(len, setups)) + line, letter * max(map(len, names)) + line
    axes = sheet.canvas(height := top + line * len(readings) + line / 2)
    axes.set(xlim=(0, sheet.width), ylim=(height, 0))
    step = min(4 * line, (sheet.width - left - line) / len(setups))
    for index, setup in enumerate(setups):
        axes.text(left + step * index, top - line / 2, setup, rotation=90, ha="center", va="bottom")
    for index, name in enumerate(names):
        y = top + line * (index + 0.5)
        axes.text(0, y, name, va="center")
        axes.hlines(y, left, left + step * (len(setups) - 1), LIGHT_GREY, linewidth=0.5, zorder=0)
    for row in rows:
        x, y = setups.index(row["setup"]), readings.index((row["id"], row["reading"])) + 0.5
        axes.plot(left + step * x, top + line * y, markersize=6, **LOOKS[row["verdict"]])
        sheet.numbers.add({key: row[key] for key in ("id", "reading", "setup", "verdict", "seeds")})
    sheet.legend(
        [(Line2D([], [], linestyle="", markersize=6, **look), name) for name, look in LOOKS.items()]
    )
    sheet.note("Where there is no marker, the set-up changes no run that the claim reads.")
    for row in rows:
        if row["choice"]:
            sheet.note(f"{row['setup']}: {row['choice']}.")
    return sheet
