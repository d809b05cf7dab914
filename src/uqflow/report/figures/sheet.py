"""A figure that is laid out from the top down, in inches, and grows with what it is given.

Matplotlib's layout engines would take longer than the drawing does.
"""

import io
import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox, BboxTransformTo, ScaledTranslation
from PIL import Image

from uqflow.core.csv_files import Value
from uqflow.report.figures.numbers import PlottedNumbers
from uqflow.report.figures.style import FAINT_GREY, FONT_SIZE, GREY, SMALL, WARNING_COLOUR
from uqflow.report.maths import outside_formulas
from uqflow.report.results import Results

DPI = 150
EDGE, GAP = 0.1, 0.12
Y_AXIS, X_AXIS, COLOUR_BAR = 0.58, 0.42, 0.62
"""The room that each takes beside a panel, at the usual font size."""
NARROWEST_PANEL, NARROWEST_MAP = 0.9, 0.65
LINE_SPACING = 1.3
CHARACTER_WIDTH = {"normal": 0.55, "bold": 0.66}
LEGEND_HANDLE_WIDTH = 5.5
"""Both are in ems, with some to spare."""
TICK_FORMAT = "{x:g}"
SQUARE_ROOT = lambda x: np.sign(x) * np.sqrt(np.abs(x)), lambda x: x * np.abs(x)
"""The scale of an axis that is stretched near 0, and its inverse."""


class Heading(NamedTuple):
    label: str
    """The paper's name for the panel, such as `A1` or `(a)`."""
    title: str = ""
    subtitle: str = ""


@dataclass(frozen=True)
class Panel:
    sheet: "Sheet"
    label: str
    axes: Axes
    box: Bbox
    """In inches from the sheet's top left corner."""

    def label_axes(self, x: str, y: str) -> None:
        self.axes.set_xlabel(x)
        self.axes.set_ylabel(y)

    def record(self, origin: Mapping[str, Value], **columns: Value | np.ndarray) -> None:
        """Add what was plotted to the figure's CSV file."""
        self.sheet.numbers.add({"panel": self.label, **origin, **columns})

    def note(self, text: str) -> None:
        """It goes at the foot, after the labels of all the panels that have it."""
        self.sheet.note(text, self.label)

    def colour_bar(self, image: ScalarMappable, label: str) -> Axis:
        """To the right, in the room that `Sheet.panels` was asked to leave."""
        box = Bbox.from_bounds(self.box.x1 + 0.07, self.box.y0, 0.07, self.box.height)
        bar = self.sheet.figure.colorbar(image, self.sheet.place(box), format=TICK_FORMAT)
        bar.set_label(label, size=self.sheet.small_size, labelpad=2)
        return bar.ax.yaxis


class Sheet:
    def __init__(self, results: Results, seeds_note: str = "") -> None:
        """It has the width and font size of `paper_style`. `seeds_note` replaces the usual one."""
        self.figure = Figure(dpi=DPI)
        self.width, self.font_size = self.figure.get_figwidth(), rcParams["font.size"]
        self.small_size, self._scale = SMALL * self.font_size, self.font_size / FONT_SIZE
        self.formulas, self.results = results.formulas, results
        self._canvas = FigureCanvasAgg(self.figure)
        self.numbers = PlottedNumbers()
        seeds = seeds_note or results.seeds_note
        origins = [seeds, *results.origin_notes] if results.experiments else []
        self._labels_by_note: dict[str, list[str]] = {note: [] for note in origins}
        self.warning = results.warning
        self._boxes: dict[Axes, Bbox] = {}
        self._y = -EDGE
        top_left = ScaledTranslation(0, 1, BboxTransformTo(self.figure.bbox))
        self._inches = self.figure.dpi_scale_trans + top_left
        if results.warning:
            self._paragraph(results.warning, self.small_size, "bold", WARNING_COLOUR)
            self._y -= GAP / 2

    def section(self, title: str) -> None:
        self._paragraph(title, self.font_size + 1, "bold")
        self._y -= GAP / 3

    def remark(self, text: str, is_warning: bool = False) -> None:
        """What must be read with the panels below it, even if the notes are left out."""
        look = ("bold", WARNING_COLOUR) if is_warning else ("normal", "black")
        self._paragraph(text, self.small_size, *look)
        self._y -= GAP / 3

    def panels(
        self,
        headings: Sequence[Heading],
        columns: int,
        aspect: float = 0.75,
        shared_y: bool = False,
        colour_bar: bool = False,
        beside: Heading | None = None,
    ) -> list[Panel]:
        """Rows of panels. `shared_y` shows only a row's first y axis: give the row one range.

        The panel `beside` comes last, in a further column with a y axis of its own. A narrow sheet
        gets fewer `columns`, and has that panel below the rest.
        """
        y_axis = Y_AXIS * self._scale
        between = GAP if shared_y else y_axis + GAP / 2
        room = self.width - y_axis - 2 * EDGE - COLOUR_BAR * self._scale * colour_bar
        narrowest = (NARROWEST_MAP if colour_bar else NARROWEST_PANEL) * self._scale
        if beside:
            width = (room - y_axis - GAP / 2 - (columns - 1) * between) / (columns + 1)
            if width < NARROWEST_PANEL * self._scale:
                rest = self.panels(headings, columns, aspect, shared_y, colour_bar)
                return rest + self.panels([beside], 2, aspect)
        else:
            if (most := max(1, int((room + between) / (narrowest + between)))) < columns:
                columns = math.ceil(columns / math.ceil(columns / most))
            width = (room - (columns - 1) * between) / columns
        panels = []
        for start in range(0, len(headings), columns):
            row = [
                (heading, EDGE / 2 + y_axis + (width + between) * index, not (index and shared_y))
                for index, heading in enumerate(headings[start : start + columns])
            ]
            if beside and start + columns >= len(headings):
                row.append((beside, self.width - 1.5 * EDGE - width, True))
            panels += self._row(row, width, aspect * width)
        return panels

    def named_rows(
        self, headings: Sequence[Heading], names: Sequence[str], row_height: float = 0.19
    ) -> list[Panel]:
        """Panels with a row for each name, at y = 0, 1 and so on, from the top down."""
        wrapped = [self._wrap(name, self.width / 3, self.small_size, "normal") for name in names]
        lines = [name.split("\n") for name in wrapped]
        left = 2 * EDGE + max(_width(line, self.small_size) for name in lines for line in name)
        text_height = max(map(len, lines)) * self.small_size * LINE_SPACING / 72
        height = len(names) * max(row_height * self._scale, text_height)
        room = self.width - left - 1.5 * EDGE
        columns = 2 if len(headings) > 1 and room > 3 * self._scale else 1
        width, panels = (room - (columns - 1) * 2 * GAP) / columns, []
        for start in range(0, len(headings), columns):
            places = enumerate(headings[start : start + columns])
            row = [(heading, left + (width + 2 * GAP) * index, False) for index, heading in places]
            for index, panel in enumerate(made := self._row(row, width, height)):
                self._name_rows(panel, [""] * len(names) if index else wrapped)
            panels += made
        return panels

    def name_rows(self, panel: Panel, names: Sequence[str]) -> None:
        """As `named_rows` does, but in the room of a y axis, which holds two short lines."""
        room, size = (Y_AXIS + GAP / 2) * self._scale, self.small_size
        lines = (self._wrap(name, room, size, "normal").split("\n") for name in names)
        self._name_rows(panel, ["\n".join(each[:2]) + "…" * (len(each) > 2) for each in lines])

    def canvas(self, height: float) -> Axes:
        """Bare axes across the whole sheet."""
        self._y -= height
        axes = self.place(Bbox.from_bounds(EDGE, self._y, self.width - 2 * EDGE, height))
        axes.set_axis_off()
        return axes

    def legend(self, items: Sequence[tuple[Artist, str]]) -> None:
        """Below what has been drawn so far, where it can hide nothing."""
        handles = [handle for handle, _ in items]
        room = min(2.7 * self._scale, 0.8 * self.width)
        labels = [self._wrap(label, room, self.font_size, "normal") for _, label in items]
        lengths = np.array([max(map(len, label.split("\n"))) for label in labels])
        widths = (lengths * CHARACTER_WIDTH["normal"] + LEGEND_HANDLE_WIDTH) * self.font_size / 72
        most = len(items) if widths.sum() < self.width else max(1, self.width // widths.max())
        rows = math.ceil(len(items) / most)
        legend = self.figure.legend(
            handles,
            labels,
            loc="upper center",
            ncols=math.ceil(len(items) / rows),
            bbox_to_anchor=(self.width / 2, self._y),
            bbox_transform=self._inches,
        )
        for text in legend.get_texts():
            self._set_formulas(text)
        self._y -= legend.get_window_extent().height / DPI + GAP

    def label_in(self, panel: Panel, text: str, place: tuple[float, float]) -> Text:
        """To the right of a point. It may hold a formula."""
        label = panel.axes.text(*place, text, va="center", size=self.small_size)
        self._set_formulas(label)
        return label

    def note(self, text: str, label: str = "") -> None:
        """Notes go at the foot, each of them once."""
        labels = self._labels_by_note.setdefault(text, [])
        if label and label not in labels:
            labels.append(label)

    @property
    def notes(self) -> list[str]:
        return [
            f"{', '.join(labels)}: {text}" if labels else text
            for text, labels in self._labels_by_note.items()
        ]

    def place(self, box: Bbox) -> Axes:
        axes = self.figure.add_axes((0, 0, 1, 1))
        self._boxes[axes] = box
        return axes

    def finish(self, with_notes: bool = True) -> None:
        for note in self.notes if with_notes else ():
            self._paragraph(note, self.small_size, colour=GREY)
        self.figure.set_size_inches(self.width, round((EDGE - self._y) * DPI) / DPI)
        for axes, box in self._boxes.items():
            axes.set_position(box.transformed(self._inches - self.figure.transFigure))

    def pdf(self) -> bytes:
        content = io.BytesIO()
        self.figure.savefig(content, format="pdf", metadata={"CreationDate": None})
        return content.getvalue()

    def png(self) -> bytes:
        content = io.BytesIO()
        self._canvas.draw()
        # Matplotlib's own writer keeps an alpha channel, which only makes the file larger.
        pixels = Image.fromarray(np.asarray(self._canvas.buffer_rgba())).convert("RGB")
        pixels.save(content, "png", dpi=(DPI, DPI))
        return content.getvalue()

    def description(self) -> dict[str, object]:
        """What a page needs to show the picture."""
        width, height = self._canvas.get_width_height()
        return {"width": width, "height": height, "notes": self.notes, "warning": self.warning}

    def _row(
        self, row: Sequence[tuple[Heading, float, bool]], width: float, height: float
    ) -> list[Panel]:
        """`row` has each panel's heading, its left edge, and whether it shows its y axis."""
        depths = [self._heading(heading, left, width) for heading, left, _ in row]
        self._y -= max(depths) + GAP / 3 + height
        panels = []
        for heading, left, shows_y in row:
            box = Bbox.from_bounds(left, self._y, width, height)
            panels.append(Panel(self, heading.label, self._plot_area(box, shows_y), box))
        self._y -= X_AXIS * self._scale
        return panels

    def _name_rows(self, panel: Panel, names: Sequence[str]) -> None:
        axes = panel.axes
        axes.yaxis.set_visible(False)
        axes.set_ylim(len(names) - 0.5, -0.5)
        for place, name in enumerate(names):
            if place:
                axes.axhline(place - 0.5, color=FAINT_GREY, linewidth=0.4, zorder=0)
            label = self.label_in(panel, name, (-GAP / 3 / panel.box.width, place))
            label.set(ha="right", transform=axes.get_yaxis_transform())

    def _plot_area(self, box: Bbox, shows_y: bool) -> Axes:
        axes = self.place(box)
        for axis, length in ((axes.xaxis, box.width), (axes.yaxis, box.height)):
            axis.set_major_locator(
                MaxNLocator(6 if length > 1.3 * self._scale else 4, steps=[1, 2, 5, 10])
            )
            axis.set_major_formatter(TICK_FORMAT)
        axes.xaxis.set_label_coords(0.5, -0.19 * self._scale / box.height)
        axes.yaxis.set_visible(shows_y)
        return axes

    def _heading(self, heading: Heading, left: float, width: float) -> float:
        title = f"{heading.label}  {heading.title}".strip()
        depth = self._write(title, left, self._y, width + GAP / 2, self.font_size, "bold")
        below = self._y - depth
        return depth + self._write(heading.subtitle, left, below, width + GAP / 2, self.small_size)

    def _paragraph(
        self, text: str, size: float, weight: str = "normal", colour: str = "black"
    ) -> None:
        self._y -= self._write(text, EDGE, self._y, self.width - 2 * EDGE, size, weight, colour)

    def _write(
        self,
        text: str,
        left: float,
        top: float,
        width: float,
        size: float,
        weight: str = "normal",
        colour: str = "black",
    ) -> float:
        """Returns the height that the wrapped text takes."""
        lines = self._wrap(text, width, size, weight).splitlines()
        pitch = size * LINE_SPACING / 72
        for index, line in enumerate(lines):
            baseline = top - size / 72 - index * pitch
            look = {"size": size, "weight": weight, "color": colour, "transform": self._inches}
            self._set_formulas(self.figure.text(left, baseline, line, look))
        return len(lines) * pitch

    def _wrap(self, text: str, width: float, size: float, weight: str) -> str:
        """A formula is never broken."""
        if weight == "bold" and "\n" not in text and _width(text, size, weight) < width:
            return text
        characters = max(1, int(width * 72 / (size * CHARACTER_WIDTH[weight])))
        for formula in (held := [each for each in self.formulas if each in text]):
            text = text.replace(formula, formula.replace(" ", "\0"))
        wrapper = textwrap.TextWrapper(characters)
        wrapper.break_long_words = wrapper.break_on_hyphens = not held
        return "\n".join(map(wrapper.fill, text.split("\n"))).replace("\0", " ")

    def _set_formulas(self, text: Text) -> None:
        words = text.get_text()
        if any(formula in words for formula in self.formulas):
            text.set_text(outside_formulas(words, self.formulas, lambda s: s.replace("$", r"\$")))
            text.set_parse_math(True)


def _width(line: str, size: float, weight: str = "normal") -> float:
    """In inches."""
    font = FontProperties(size=size, weight=weight)
    return text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] / 72


def panel_letters() -> Iterator[str]:
    return (letter * times for times in count(1) for letter in ascii_lowercase)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def share_y(panels: Sequence[Panel]) -> None:
    """Give all the range that holds each one's own."""
    limits = [panel.axes.get_ylim() for panel in panels]
    for panel in panels:
        panel.axes.set_ylim(np.min(limits), np.max(limits))
