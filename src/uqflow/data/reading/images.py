"""Read a folder of images as a table of pixels, with the sub-folder's name as the label."""

from pathlib import Path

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

    pixels = np.stack(list(images.values()))
    is_grey = bool((pixels == pixels[..., :1]).all())
    frame = pd.DataFrame(
        (pixels[..., 0] if is_grey else pixels).reshape(len(pixels), -1),
        index=pd.Index(images, name="image"),
        columns=_GREY if is_grey else _COLOUR,
    )
    shade = "grey" if is_grey else "colour"
    notes = [f"Read {counted(len(frame), f'{shade} image')}, resized to {SIDE} by {SIDE} pixels."]
    table = Table(frame, notes, source="images")
    if not is_flat:
        frame[LABEL] = [labels[name] for name in images]
    for names, why in [(unreadable, "cannot be read"), (loose, "lie in no class folder")]:
        if names:
            table.warnings.append(f"Skipped the images that {why}: {listed(names)}.")
    return table


def _list_images(folder: Path) -> tuple[dict[str, str], list[str]]:
    """Each image's label ("" in a flat folder), and the images left outside the class folders."""
    from torchvision.datasets.folder import ImageFolder, is_image_file

    def is_image(path: str) -> bool:
        # Hidden files and folders are the litter of macOS and Jupyter.
        parts = Path(path).relative_to(folder).parts
        return is_image_file(path) and not any(part.startswith((".", "__MACOSX")) for part in parts)

    loose = sorted(path.name for path in folder.iterdir() if is_image(str(path)))
    if any(path.is_dir() for path in folder.iterdir()):
        found = ImageFolder(folder, is_valid_file=is_image, allow_empty=True)
        if found.samples:
            return {
                Path(path).relative_to(folder).as_posix(): found.classes[index]
                for path, index in found.samples
            }, loose
    if not loose:
        raise UqflowError(
            "The folder holds no images. Give a table file, or a folder with one sub-folder of "
            "images for each class."
        )
    return dict.fromkeys(loose, ""), []


def _load(path: Path) -> np.ndarray | None:
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as opened:
            image = ImageOps.exif_transpose(opened)
            if image.mode.startswith("I;16"):  # Pillow would clip these to white, not scale them
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            # Transparent pixels hide an arbitrary colour, so they are shown as on a white page.
            page = Image.new("RGBA", image.size, "white")
            page.alpha_composite(image.convert("RGBA"))
            return np.asarray(page.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BILINEAR))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None


def scaled_pixels(table: Table, names: list[str] | None = None) -> pd.DataFrame:
    """Pixels in [0, 1], turned to grey or colour if `names` are the other kind's."""
    frame = table.frame.drop(columns=LABEL, errors="ignore")
    names = names or list(frame.columns)
    pixels = frame.to_numpy(dtype=np.float32) / np.float32(255)
    if len(names) > frame.shape[1]:
        pixels = pixels.repeat(3, axis=1)
    elif len(names) < frame.shape[1]:
        pixels = (pixels.reshape(len(frame), -1, 3) @ _LUMINANCE).clip(0, 1)
    return pd.DataFrame(pixels, columns=names, copy=False)
