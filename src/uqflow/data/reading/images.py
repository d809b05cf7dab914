"""Read a folder of images as a table of pixels, with the sub-folder's name as the label."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError, counted
from uqflow.data.reading import limits
from uqflow.data.reading.cells import listed
from uqflow.data.reading.table import Table

SIDE = 28
LABEL = "label"
_PLACES = [f"{row}_{column}" for row in range(SIDE) for column in range(SIDE)]
_GREY = [f"grey_{place}" for place in _PLACES]
_COLOUR = [f"{channel}_{place}" for place in _PLACES for channel in ("red", "green", "blue")]
_LUMINANCE = np.array([0.299, 0.587, 0.114], dtype=np.float32)  # ITU-R 601, as in Pillow
_SUFFIXES = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")
_FARTHEST = 1e3  # in widths of the training range; it keeps a network's activations finite
_TIFF_BITS, _TIFF_SAMPLE_FORMAT = 258, 339


class _Pixels(NamedTuple):
    shown: np.ndarray  # red, green and blue from 0 to 255; NaN where the file has no such scale
    measured: np.ndarray | None  # the values of a grey image that has more than 8 bits
    is_cut: bool  # whether `shown` has lost bits


def read_images(folder: Path) -> Table:
    labels, loose = _list_images(folder)
    if len(labels) > limits.MAX_IMAGES:
        raise UqflowError(
            f"The folder has {len(labels):,} images, and the limit is {limits.MAX_IMAGES:,}. "
            "Use a sample of them."
        )
    loaded = {name: _load(folder / name) for name in labels}
    images = {name: image for name, image in loaded.items() if image is not None}
    unreadable = [name for name in loaded if name not in images]
    is_flat = not any(labels.values())
    # A flat folder is for prediction, which owes an answer for every file.
    if unreadable and (is_flat or not images):
        raise UqflowError(f"Cannot read {listed(unreadable)} as an image. Replace or remove it.")

    pixels = np.stack([image.shown for image in images.values()])
    is_grey = not (np.ptp(pixels, axis=-1) > 0).any()
    frame = pd.DataFrame(
        (pixels[..., 0] if is_grey else pixels).reshape(len(pixels), -1),
        index=pd.Index(images, name="image"),
        columns=_GREY if is_grey else _COLOUR,
    )
    shade = "grey" if is_grey else "colour"
    notes = [f"Read {counted(len(frame), f'{shade} image')}, resized to {SIDE} by {SIDE} pixels."]
    table = Table(frame, notes, source="images")
    measured = [image.measured for image in images.values() if image.measured is not None]
    if len(measured) == len(images):
        table.measured = np.stack(measured).reshape(len(images), -1)
    elif cut := [name for name, image in images.items() if image.is_cut]:
        table.warnings.append(
            f"Only the top 8 bits of {listed(cut)} were read. Images keep their full range if "
            "all of them are grey and have more than 8 bits."
        )
    if not is_flat:
        frame[LABEL] = [labels[name] for name in images]
    for names, why in [(unreadable, "cannot be read"), (loose, "lie in no class folder")]:
        if names:
            table.warnings.append(f"Skipped the images that {why}: {listed(names)}.")
    return table


def _list_images(folder: Path) -> tuple[dict[str, str], list[str]]:
    """Each image's label ("" in a flat folder), and the images left outside the class folders."""
    found = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        # Hidden files and folders are the litter of macOS and Jupyter.
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        inside = Path(parent).relative_to(folder)
        found += [
            inside / name for name in files if name[0] != "." and name.lower().endswith(_SUFFIXES)
        ]
    found.sort(key=lambda path: (path.parts[0], str(path.parent), path.name))
    loose = [path.name for path in found if len(path.parts) == 1]
    if labels := {path.as_posix(): path.parts[0] for path in found if len(path.parts) > 1}:
        return labels, loose
    if not loose:
        raise UqflowError(
            "The folder holds no images. Give a table file, or a folder with one sub-folder of "
            "images for each class."
        )
    return dict.fromkeys(loose, ""), []


def _load(path: Path) -> _Pixels | None:
    from PIL import Image, ImageOps

    def resized(image: Image.Image) -> np.ndarray:
        return np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR))

    try:
        with Image.open(path) as opened:
            # Pillow keeps 8 bits of deeper colour, which only the undecoded tiles betray.
            is_cut = any(";16" in str(tile[3]) for tile in opened.tile)
            image, measured = ImageOps.exif_transpose(opened), None
            if image.mode[0] in "IF":
                values, tags = np.asarray(image), getattr(opened, "tag_v2", {})
                if tags.get(_TIFF_BITS) == (32,) and tags.get(_TIFF_SAMPLE_FORMAT, (1,)) == (1,):
                    values = values.view(np.uint32)  # Pillow reads these as signed
                measured = resized(Image.fromarray(values.astype(np.float32)))
                if not np.isfinite(measured).all():
                    return None
                if is_cut := image.mode.startswith("I;16") or (image.mode, opened.format) == (
                    "I",
                    "PPM",
                ):
                    values = values >> 8
                if not np.array_equal(values, values.clip(0, 255).round()):
                    return _Pixels(np.full((SIDE, SIDE, 3), np.nan, np.float32), measured, False)
                image = Image.fromarray(values.astype(np.uint8))
            # Transparent pixels hide an arbitrary colour, so they are shown as on a white page.
            page = Image.new("RGBA", image.size, "white")
            page.alpha_composite(image.convert("RGBA"))
            return _Pixels(resized(page.convert("RGB")), measured, is_cut)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None


def pixel_range(table: Table) -> tuple[float, float] | None:
    """The values that become 0 and 1, if the images are deep: one scale for the whole set."""
    if table.measured is None:
        return None
    return float(table.measured.min()), float(table.measured.max())


def scaled_pixels(
    table: Table, scale: tuple[float, float] | None, names: list[str] | None = None
) -> pd.DataFrame:
    """Pixels on a `pixel_range`, turned to grey or colour if `names` are the other kind's."""
    frame = table.frame.drop(columns=LABEL, errors="ignore")
    names = names or list(frame.columns)
    if scale:
        if table.measured is None:
            raise UqflowError(
                "The training images were grey with more than 8 bits, and not all of these are. "
                "Save them as the training images were, so that their values compare."
            )
        pixels = (table.measured.astype(np.float64) - scale[0]) / (scale[1] - scale[0] or 1)
        return pd.DataFrame(pixels.clip(-_FARTHEST, _FARTHEST), columns=names, dtype=np.float32)
    pixels = frame.to_numpy(dtype=np.float32) / np.float32(255)
    if len(unscaled := frame.index[np.isnan(pixels[:, 0])]):
        raise UqflowError(
            f"The values in {listed(unscaled)} share no scale with 8-bit images. Save all images, "
            "for training and for prediction, with the same depth."
        )
    if len(names) > frame.shape[1]:
        pixels = pixels.repeat(3, axis=1)
    elif len(names) < frame.shape[1]:
        pixels = (pixels.reshape(len(frame), -1, 3) @ _LUMINANCE).clip(0, 1)
    return pd.DataFrame(pixels, columns=names, copy=False)
