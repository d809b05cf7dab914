"""A figure that is laid out from the top down, in inches, and grows with what it is given.

Matplotlib's layout engines would take longer than the drawing does.
"""

import io
import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox, BboxTransformTo, ScaledTranslation
from PIL import Image

from uqflow.core.csv_files import Value
from uqflow.report.figures.numbers import Numbers
from uqflow.report.figures.style import FONT_SIZE, GREY, SMALL_FONT_SIZE, WARNING_COLOUR
from uqflow.report.results import Results

WIDTH, DPI = 7.0, 150
EDGE, GAP = 0.1, 0.12
Y_AXIS, X_AXIS, COLOUR_BAR = 0.58, 0.42, 0.62
"""The room that each takes beside a panel."""
LINE_SPACING = 1.3
CHARACTER_WIDTH = {"normal": 0.55, "bold": 0.66}
LEGEND_HANDLE_WIDTH = 5.5
"""Both are in ems, with some to spare."""
TICK_FORMAT = "{x:g}"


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
        bar.set_label(label, size=SMALL_FONT_SIZE, labelpad=2)
        return bar.ax.yaxis


class Sheet:
    def __init__(self, results: Results) -> None:
        self.figure = Figure((WIDTH, 1), DPI)
        self._canvas = FigureCanvasAgg(self.figure)
        self.numbers = Numbers()
        origins = [results.seeds_note, *results.origin_notes] if results.experiments else []
        self._labels_by_note: dict[str, list[str]] = {note: [] for note in origins}
        self._warning = results.warning
        self._boxes: dict[Axes, Bbox] = {}
        self._y = -EDGE
        top_left = ScaledTranslation(0, 1, BboxTransformTo(self.figure.bbox))
        self._inches = self.figure.dpi_scale_trans + top_left
        if results.warning:
            self._paragraph(results.warning, SMALL_FONT_SIZE, "bold", WARNING_COLOUR)
            self._y -= GAP / 2

    def section(self, title: str) -> None:
        self._paragraph(title, FONT_SIZE + 1, "bold")
        self._y -= GAP / 3

    def panels(
        self,
        headings: Sequence[Heading],
        columns: int,
        aspect: float = 0.75,
        shared_y: bool = False,
        colour_bar: bool = False,
    ) -> list[Panel]:
        """Rows of panels. `shared_y` shows only a row's first y axis: give the row one range."""
        between = GAP if shared_y else Y_AXIS + GAP / 2
        room = WIDTH - Y_AXIS - 2 * EDGE - COLOUR_BAR * colour_bar
        width = (room - (columns - 1) * between) / columns
        panels = []
        for start in range(0, len(headings), columns):
            row = headings[start : start + columns]
            lefts = [EDGE / 2 + Y_AXIS + (width + between) * index for index in range(len(row))]
            depths = [self._heading(h, left, width) for h, left in zip(row, lefts, strict=True)]
            self._y -= max(depths) + GAP / 3 + aspect * width
            for index, (heading, left) in enumerate(zip(row, lefts, strict=True)):
                box = Bbox.from_bounds(left, self._y, width, aspect * width)
                axes = self._plot_area(box, shows_y=index == 0 or not shared_y)
                panels.append(Panel(self, heading.label, axes, box))
            self._y -= X_AXIS
        return panels

    def canvas(self, height: float) -> Axes:
        """Bare axes across the whole sheet."""
        self._y -= height
        axes = self.place(Bbox.from_bounds(EDGE, self._y, WIDTH - 2 * EDGE, height))
        axes.set_axis_off()
        return axes

    def legend(self, items: Sequence[tuple[Artist, str]]) -> None:
        """Below what has been drawn so far, where it can hide nothing."""
        handles = [handle for handle, _ in items]
        labels = [_wrap(label, WIDTH / 2.6, FONT_SIZE, "normal") for _, label in items]
        lengths = np.array([max(map(len, label.split("\n"))) for label in labels])
        widths = (lengths * CHARACTER_WIDTH["normal"] + LEGEND_HANDLE_WIDTH) * FONT_SIZE / 72
        rows = 1 if widths.sum() < WIDTH else math.ceil(len(items) / (WIDTH // widths.max()))
        legend = self.figure.legend(
            handles,
            labels,
            loc="upper center",
            ncols=math.ceil(len(items) / rows),
            bbox_to_anchor=(WIDTH / 2, self._y),
            bbox_transform=self._inches,
        )
        self._y -= legend.get_window_extent().height / DPI + GAP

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

    def finish(self) -> None:
        for note in self.notes:
            self._paragraph(note, SMALL_FONT_SIZE, colour=GREY)
        self.figure.set_size_inches(WIDTH, round((EDGE - self._y) * DPI) / DPI)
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
        return {"width": width, "height": height, "notes": self.notes, "warning": self._warning}

    def _plot_area(self, box: Bbox, shows_y: bool) -> Axes:
        axes = self.place(box)
        for axis, length in ((axes.xaxis, box.width), (axes.yaxis, box.height)):
            axis.set_major_locator(MaxNLocator(6 if length > 1.3 else 4, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(TICK_FORMAT)
        axes.xaxis.set_label_coords(0.5, -0.19 / box.height)
        axes.yaxis.set_visible(shows_y)
        return axes

    def _heading(self, heading: Heading, left: float, width: float) -> float:
        title = f"{heading.label}  {heading.title}".strip()
        depth = self._write(title, left, self._y, width + GAP / 2, FONT_SIZE, "bold")
        below = self._y - depth
        return depth + self._write(heading.subtitle, left, below, width + GAP / 2, SMALL_FONT_SIZE)

    def _paragraph(
        self, text: str, size: float, weight: str = "normal", colour: str = "black"
    ) -> None:
        self._y -= self._write(text, EDGE, self._y, WIDTH - 2 * EDGE, size, weight, colour)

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
        lines = _wrap(text, width, size, weight).splitlines()
        pitch = size * LINE_SPACING / 72
        for index, line in enumerate(lines):
            baseline = top - size / 72 - index * pitch
            self.figure.text(
                left, baseline, line, size=size, weight=weight, color=colour, transform=self._inches
            )
        return len(lines) * pitch


def share_y(panels: Sequence[Panel]) -> None:
    """Give all the range that holds each one's own."""
    limits = [panel.axes.get_ylim() for panel in panels]
    for panel in panels:
        panel.axes.set_ylim(np.min(limits), np.max(limits))


def _wrap(text: str, width: float, size: float, weight: str) -> str:
    characters = int(width * 72 / (size * CHARACTER_WIDTH[weight]))
    return "\n".join(textwrap.fill(line, characters) for line in text.split("\n"))
