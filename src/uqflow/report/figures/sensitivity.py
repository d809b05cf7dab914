"""Every claim against every set-up."""

from collections import defaultdict
from operator import itemgetter
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from uqflow.core.csv_files import read_csv
from uqflow.report.figures.sheet import Sheet
from uqflow.report.figures.style import GREY, LIGHT_GREY
from uqflow.report.labels import UNCONVERGED
from uqflow.report.results import UNCONVERGED_MARK, Results

LOOKS: dict[str, dict[str, Any]] = {
    "reproduced": {"marker": "o", "color": "#117733"},
    "not reproduced": {"marker": "X", "color": "#CC3311"},
    "inconclusive": {"marker": "D", "color": "#DDAA33"},
    "at chance": {"marker": "o", "color": GREY, "markerfacecolor": "white"},
    "not judged": {"marker": "_", "color": GREY},
}
BOX: dict[str, Any] = {
    "marker": "s",
    "markersize": 9,
    "color": "black",
    "fillstyle": "none",
    "markeredgewidth": 0.6,
}
PLOTTED = ("id", "reading", "setup", "verdict", "turns", "seeds")
LINE, LETTER = 0.02, 0.0078
"""The height of a row and the width of a letter, in inches for each point of the font."""
Row = dict[str, str]


class Block:
    """One paper's claims, under the set-ups that touch any of them."""

    def __init__(self, rows: list[Row], font_size: float) -> None:
        self.setups = list(dict.fromkeys(row["setup"] for row in rows))
        self.readings: dict[str, list[Row]] = {}
        for row in rows:
            name = ", ".join(filter(None, (row["id"], row["reading"])))
            self.readings.setdefault(name, []).append(row)
        self.line, letter = LINE * font_size, LETTER * font_size
        self.top = letter * max(map(len, self.setups)) + self.line
        self.left = letter * max(map(len, self.readings)) + self.line
        self.height = self.top + self.line * (len(self.readings) + 0.5)

    def draw(self, axes: Axes, x: float, y: float, step: float) -> None:
        places = {setup: x + self.left + step * i for i, setup in enumerate(self.setups)}
        for setup, place in places.items():
            axes.text(place, y + self.top - self.line / 4, setup, rotation=90, ha="center")
        for index, (name, rows) in enumerate(self.readings.items()):
            middle = y + self.top + self.line * (index + 0.5)
            turns = any(map(_turns, rows))
            axes.text(x, middle, name, va="center", fontweight="bold" if turns else "normal")
            ends = min(places.values()), max(places.values())
            axes.hlines(middle, *ends, LIGHT_GREY, linewidth=0.5, zorder=0)
            for row in rows:
                axes.plot(places[row["setup"]], middle, markersize=5, **LOOKS[row["verdict"]])
                if _turns(row):
                    axes.plot(places[row["setup"]], middle, **BOX)
                if _is_unconverged(row):
                    axes.text(
                        places[row["setup"]] + step / 4, middle, UNCONVERGED_MARK, va="center"
                    )


def sensitivity(results: Results, verdicts: str) -> Sheet:
    rows = read_csv(Path(verdicts))
    sheet = Sheet(results, _seeds_note(rows))
    papers = dict.fromkeys(row["paper"] for row in rows)
    blocks = [Block([r for r in rows if r["paper"] == each], sheet.font_size) for each in papers]
    line = blocks[0].line
    room = sheet.width - sum(each.left for each in blocks)
    shared_step = room / sum(len(each.setups) for each in blocks)
    side_by_side = shared_step >= 0.8 * line
    heights = [each.height for each in blocks]
    axes = sheet.canvas(height := max(heights) if side_by_side else sum(heights))
    axes.set(xlim=(0, sheet.width), ylim=(height, 0))
    x = y = 0.0
    for block in blocks:
        own_step = (sheet.width - block.left) / len(block.setups)
        step = min(4 * line, shared_step if side_by_side else own_step)
        block.draw(axes, x, y, step)
        x += (block.left + step * len(block.setups)) * side_by_side
        y += block.height * (not side_by_side)
    for row in rows:
        sheet.numbers.add({key: row[key] for key in PLOTTED})
    shown = {name: look for name, look in LOOKS.items() if any(r["verdict"] == name for r in rows)}
    shown |= {"turns the verdict": BOX} if any(map(_turns, rows)) else {}
    sheet.legend([(_legend_marker(look), name) for name, look in shown.items()])
    sheet.note(
        "A claim in bold depends on the set-up. A verdict that differs only because it rests on "
        "more or fewer seeds turns nothing."
    )
    sheet.note("Where there is no marker, the set-up changes no run that the claim reads.")
    if "at chance" in shown:
        sheet.note("At chance: a model learns nothing, which neither refutes nor supports a claim.")
    if any(map(_is_unconverged, rows)):
        sheet.note(f"{UNCONVERGED_MARK} Some seeds have {UNCONVERGED}.")
    choices: dict[str, dict[str, None]] = defaultdict(dict)
    for row in filter(itemgetter("choice"), rows):
        owner = f"{row['paper']}, " * (len(blocks) > 1 and bool(row["paper"]))
        choices[owner + row["setup"]][row["choice"]] = None
    for setup, said in choices.items():
        sheet.note(f"{setup}: {'; '.join(said)}.")
    return sheet


def _seeds_note(rows: list[Row]) -> str:
    counts = sorted({int(row["seeds"]) for row in rows} - {0})
    span = " to ".join(map(str, dict.fromkeys(counts[:1] + counts[-1:]))) or "no"
    return (
        f"Verdicts rest on {span} seed{'s' * (span != '1')}. The CSV file has the number for each."
    )


def _turns(row: Row) -> bool:
    return row["turns"] == "true"


def _is_unconverged(row: Row) -> bool:
    return UNCONVERGED in row["reason"]


def _legend_marker(look: dict[str, Any]) -> Line2D:
    sized: dict[str, Any] = {"markersize": 5} | look
    return Line2D([], [], linestyle="", **sized)
