"""CDN, Figure 2: probabilistic hypernetworks on an MLP with one hidden layer (equations 3, 5)."""

from typing import NamedTuple

from matplotlib.patches import FancyArrowPatch

from uqflow.report.figures.sheet import Sheet
from uqflow.report.figures.style import GREY, SMALL, WIDTH
from uqflow.report.results import Results

HYPER_COLOUR = "#D55E00"
FILLS = {"state": "#F0F0F0", "layer": "white", "hypernetwork": "#F8DCC6", "weights": "#F8DCC6"}


class Node(NamedTuple):
    kind: str
    x: float
    y: float
    text: str


def _layer(number: int, x: float, source: str) -> dict[str, Node]:
    """Layer `number`, with the hypernetwork that reads its input `source`."""
    state, weights = rf"\mathbf{{{source}}}", rf"\mathbf{{W}}_{number}"
    moments = (rf"\mathbf{{{symbol}}}_{number}" for symbol in "Mab")
    law = r"\mathcal{{MN}}({}, \mathrm{{diag}}\,{}, \mathrm{{diag}}\,{})".format(*moments)
    return {
        f"g{number}": Node("hypernetwork", x - 2, 2, rf"$g_{number}({state}; \psi_{number})$"),
        f"W{number}": Node("weights", x, 2, rf"${weights} \sim$" + f"\n${law}$"),
        f"f{number}": Node("layer", x, 0.6, rf"$f_{number}({weights}^\top {state})$"),
    }


NODES = {
    "x": Node("state", 0.8, 0.6, r"$\mathbf{x}$"),
    **_layer(1, 2.8, "x"),
    "h": Node("state", 5.0, 0.6, r"$\mathbf{h}$"),
    **_layer(2, 7.0, "h"),
    "y": Node("state", 9.0, 0.6, r"$p(\mathbf{y}; f(\mathbf{x}; \theta))$"),
}
EDGES = {
    "x": ("g1", "f1"),
    "g1": ("W1",),
    "W1": ("f1",),
    "f1": ("h",),
    "h": ("g2", "f2"),
    "g2": ("W2",),
    "W2": ("f2",),
    "f2": ("y",),
}


def cdn_fig2(results: Results) -> Sheet:
    sheet = Sheet(results)
    # The boxes leave no room to spare, so their text follows the width.
    size = 8 * sheet.width / WIDTH
    axes = sheet.canvas(height=sheet.width / 4)
    axes.set(xlim=(0, 10), ylim=(0, 2.6))
    boxes = {}
    for name, node in NODES.items():
        edge = HYPER_COLOUR if node.kind in ("hypernetwork", "weights") else GREY
        shape = "square" if node.kind in ("hypernetwork", "layer") else "round"
        frame = {"boxstyle": f"{shape},pad=0.55", "fc": FILLS[node.kind], "ec": edge, "lw": 0.8}
        look = {"size": size, "ha": "center", "va": "center", "bbox": frame}
        boxes[name] = axes.text(node.x, node.y, node.text, look, parse_math=True).get_bbox_patch()
        feeds = " ".join(EDGES.get(name, ()))
        sheet.numbers.add({"node": name, "kind": node.kind, "x": node.x, "y": node.y, "to": feeds})
    for start, ends in EDGES.items():
        for end in ends:
            arrow = FancyArrowPatch(
                (NODES[start].x, NODES[start].y),
                (NODES[end].x, NODES[end].y),
                patchA=boxes[start],
                patchB=boxes[end],
                arrowstyle="-|>",
                mutation_scale=8,
                color=GREY,
                linewidth=0.8,
                # Text is drawn first, which is what sizes the boxes that an arrow stops at.
                zorder=4,
            )
            axes.add_patch(arrow)
        if NODES[start].kind == "weights":
            axes.text(NODES[start].x + 0.08, 1.2, "draw", size=SMALL**2 * size, color=GREY)
    sheet.note(
        "Below is the MLP, and above are its hypernetworks. Each reads its layer's input and gives "
        "the matrix normal distribution that the layer's weights are drawn from. So every input "
        "has weights of its own, and the second hypernetwork reads a hidden state that is random."
    )
    return sheet
