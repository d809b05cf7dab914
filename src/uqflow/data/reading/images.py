"""Read a folder of images as a table of pixels, with the sub-folder's name as the label."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError, counted
from uqflow.core.progress import track
from uqflow.data.dataset import ImageShape
from uqflow.data.reading import limits
from uqflow.data.reading.cells import listed
from uqflow.data.reading.image_folders import Listing, list_images
from uqflow.data.reading.table import RawTable

ImageSize = tuple[int, int] | Literal["own"]
"""Height and width."""

SIDE = 28
LABEL = "label"
MIXED_SIDE = 128
"""Images of mixed sizes are mostly photographs, and far too large for dense layers."""
_LUMINANCE = np.array([0.299, 0.587, 0.114], dtype=np.float32)  # ITU-R 601, as in Pillow
_FARTHEST = 1e3  # in widths of the training range; it keeps a network's activations finite
_TIFF_BITS, _TIFF_SAMPLE_FORMAT = 258, 339
_ORIENTATION, _QUARTER_TURNS = 274, (5, 6, 7, 8)


class _Pixels(NamedTuple):
    shown: np.ndarray  # red, green and blue from 0 to 255; NaN where the file has no such scale
    measured: np.ndarray | None  # the values of a grey image that has more than 8 bits
    is_cut: bool  # whether `shown` has lost bits


def read_images(folder: Path, size: ImageSize | None = None) -> RawTable:
    """Without a `size` they become thumbnails, SIDE pixels square."""
    return _read(folder, list_images(folder), size)


def read_image_files(paths: Sequence[Path], size: ImageSize | None = None) -> RawTable:
    """A row for each path, in order."""
    names = list(map(str, paths))
    table = _read(Path(), Listing(dict.fromkeys(names, "")), size)
    rows = table.frame.index.get_indexer(names)
    measured = None if table.measured is None else table.measured[rows]
    return replace(table, frame=table.frame.iloc[rows], measured=measured)


def whole_image(path: Path) -> _Pixels:
    if (image := _load(path, None)) is None:
        raise UqflowError(f"Cannot read {path} as an image. Replace or remove it.")
    return image


def _read(folder: Path, listing: Listing, size: ImageSize | None) -> RawTable:
    labels, warnings = listing.labels, list[str]()
    if size == "own":
        size = _own_size([folder / name for name in labels], warnings)
    height, width = size or (SIDE, SIDE)
    limits.check_images(len(labels), limits.MAX_IMAGES if size else limits.MAX_THUMBNAILS)
    limits.check_pixels(len(labels), height, width)
    # Filled in place, since a second copy of a large set would not fit.
    pixels: np.ndarray = np.empty((len(labels), 3, height, width), np.uint8)
    images, unreadable, cut, measured, is_grey = list[str](), [], [], [], True
    for name in track(labels, "image"):
        if (image := _load(folder / name, (height, width))) is None:
            unreadable.append(name)
            continue
        pixels = pixels.astype(np.result_type(pixels, image.shown), copy=False)
        pixels[len(images)] = image.shown.transpose(2, 0, 1)
        is_grey = is_grey and not (np.ptp(image.shown, axis=-1) > 0).any()
        images.append(name)
        cut += [name] * image.is_cut
        measured += [] if image.measured is None else [image.measured]
    is_flat = not any(labels.values())
    # A flat folder is for prediction, which owes an answer for every file.
    if unreadable and (is_flat or not images):
        raise UqflowError(f"Cannot read {listed(unreadable)} as an image. Replace or remove it.")

    shape = (1 if is_grey else 3, height, width)
    pixels = pixels[: len(images), : shape[0]]
    pixels = np.ascontiguousarray(pixels if size else pixels.transpose(0, 2, 3, 1))
    frame = pd.DataFrame(
        pixels.reshape(len(pixels), -1),
        index=pd.Index(images, name="image"),
        columns=pixel_names(shape, by_channel=bool(size)),
        copy=False,
    )
    shade = "grey" if is_grey else "colour"
    how = f"{'at' if size else 'resized to'} {height} by {width} pixels"
    notes = [f"Read {counted(len(frame), f'{shade} image')}, {how}."]
    table = RawTable(frame, notes, warnings, source="images", image_shape=shape if size else None)
    table.folder = folder
    if listing.parts:
        table.parts = np.array([listing.parts[name] for name in images])
    if len(measured) == len(images):
        table.measured = np.stack(measured).reshape(len(images), -1)
    elif cut:
        table.warnings.append(
            f"Only the top 8 bits of {listed(cut)} were read. Images keep their full range if "
            "all of them are grey and have more than 8 bits."
        )
    if not is_flat:
        frame[LABEL] = [labels[name] for name in images]
    for names, why in [(unreadable, "cannot be read"), (listing.loose, "lie in no class folder")]:
        if names:
            table.warnings.append(f"Skipped the images that {why}: {listed(names)}.")
    return table


def pixel_names(shape: ImageShape, by_channel: bool = False) -> list[str]:
    """A row's columns, pixel by pixel. `by_channel` gives torch's order: all red values first."""
    channels = ("grey",) if shape[0] == 1 else ("red", "green", "blue")
    places = [f"{row}_{column}" for row in range(shape[1]) for column in range(shape[2])]
    if by_channel:
        return [f"{channel}_{place}" for channel in channels for place in places]
    return [f"{channel}_{place}" for place in places for channel in channels]


def _own_size(paths: list[Path], warnings: list[str]) -> tuple[int, int]:
    """The size that all share, or else a small one with their usual proportions."""
    from PIL import Image

    sizes = []
    for path in paths:
        with suppress(*_unreadable()), Image.open(path) as image:
            is_turned = image.getexif().get(_ORIENTATION) in _QUARTER_TURNS
            sizes.append(image.size if is_turned else image.size[::-1])
    if len(set(sizes)) <= 1:
        return sizes[0] if sizes else (SIDE, SIDE)
    median = np.median(sizes, axis=0)
    height, width = np.ceil(median * min(1, MIXED_SIDE / median.max())).astype(int).tolist()
    warnings.append(
        f"The images differ in size, so all were resized to a height of {height} and a width of "
        f"{width} pixels. Set dataset.image_size to choose another."
    )
    return height, width


def _unreadable() -> tuple[type[Exception], ...]:
    from PIL import Image

    return OSError, ValueError, SyntaxError, Image.DecompressionBombError


def _load(path: Path, size: tuple[int, int] | None) -> _Pixels | None:
    from PIL import Image, ImageOps

    def resized(image: Image.Image) -> np.ndarray:
        return np.asarray(image.resize(size[::-1], Image.Resampling.BILINEAR) if size else image)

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
                    unscaled = np.full((*measured.shape, 3), np.nan, np.float32)
                    return _Pixels(unscaled, measured, False)
                image = Image.fromarray(values.astype(np.uint8))
            # Transparent pixels hide an arbitrary colour, so they are shown as on a white page.
            page = Image.new("RGBA", image.size, "white")
            page.alpha_composite(image.convert("RGBA"))
            return _Pixels(resized(page.convert("RGB")), measured, is_cut)
    except _unreadable():
        return None


def pixel_range(table: RawTable) -> tuple[float, float] | None:
    """The values that become 0 and 1, if the images are deep: one scale for the whole set."""
    if table.measured is None:
        return None
    return float(table.measured.min()), float(table.measured.max())


def scaled_pixels(
    table: RawTable, scale: tuple[float, float] | None, names: list[str] | None = None
) -> pd.DataFrame:
    """Pixels on a `pixel_range`, turned to grey or colour if `names` are the other kind's."""
    frame = table.frame.drop(columns=LABEL, errors="ignore")
    shape, names = table.image_shape, names or list(frame.columns)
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
        pixels = np.tile(pixels, 3) if shape else pixels.repeat(3, axis=1)
    elif len(names) < frame.shape[1]:
        planes = pixels.reshape(len(frame), 3, -1).swapaxes(1, 2) if shape else pixels
        pixels = (np.ascontiguousarray(planes).reshape(len(frame), -1, 3) @ _LUMINANCE).clip(0, 1)
    return pd.DataFrame(pixels, columns=names, copy=False)


def pixel_bytes(table: RawTable) -> pd.DataFrame | None:
    """The pixels from 0 to 255, uncopied, if they were read at a given size and have 8 bits."""
    if not table.image_shape or table.measured is not None:
        return None
    frame = table.frame.iloc[:, : math.prod(table.image_shape)]
    return frame.reset_index(drop=True) if frame.dtypes.iloc[0] == np.uint8 else None
