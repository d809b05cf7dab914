"""Small image sets made from files that installed packages ship, for runs without a network."""

from functools import cache
from importlib.resources import files
from pathlib import Path

import matplotlib
import mlxtend
import numpy as np
from PIL import Image, ImageDraw, ImageFont

SIDE = 28
COUNT = 1000
FONTS = ("DejaVuSans*.ttf", "DejaVuSerif*.ttf", "STIXGeneral*.ttf", "cm[brt]*10.ttf")


@cache
def digits() -> dict[str, np.ndarray]:
    """mlxtend's 5,000 MNIST images: 4,000 to train on and 1,000 to test."""
    # mlxtend's own loader parses the same file ten times more slowly.
    table = np.loadtxt(str(files(mlxtend) / "data/data/mnist_5k.csv.gz"), delimiter=",")
    table = np.random.default_rng(0).permutation(table.astype(np.uint8))
    parts = {"train": table[COUNT:], "test": table[:COUNT]}
    return {f"x/{name}": part[:, :-1] for name, part in parts.items()} | {
        f"y/{name}": part[:, -1] for name, part in parts.items()
    }


def letters() -> np.ndarray:
    """The letters A to J in matplotlib's fonts, each filling its image as in notMNIST."""
    folder = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
    paths = sorted(p for pattern in FONTS for p in folder.glob(pattern) if "Display" not in p.name)
    fonts = [ImageFont.truetype(path, 64) for path in paths]
    rng = np.random.default_rng(0)
    images = []
    for _ in range(COUNT):
        canvas = Image.new("L", (128, 128))
        letter, font = "ABCDEFGHIJ"[rng.integers(10)], fonts[rng.integers(len(fonts))]
        ImageDraw.Draw(canvas).text(
            (64, 64), letter, 255, font, anchor="mm", stroke_width=int(rng.integers(4))
        )
        canvas = canvas.rotate(rng.uniform(-10, 10), Image.Resampling.BILINEAR)
        images.append(_pixels(canvas.crop(canvas.getbbox())))
    return np.stack(images)


def patches() -> np.ndarray:
    """Grey patches of scikit-learn's two photographs."""
    from sklearn.datasets import load_sample_images

    photographs = [Image.fromarray(image).convert("L") for image in load_sample_images().images]
    rng = np.random.default_rng(0)
    images = []
    for photograph in photographs * COUNT:
        side = int(rng.integers(SIDE, 4 * SIDE))
        left, top = (int(rng.integers(extent - side)) for extent in photograph.size)
        images.append(_pixels(photograph.crop((left, top, left + side, top + side))))
    return np.stack(images)


def _pixels(image: Image.Image) -> np.ndarray:
    return np.asarray(image.resize((SIDE, SIDE), Image.Resampling.LANCZOS)).ravel()
