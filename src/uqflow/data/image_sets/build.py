"""Image experiments: a labelled set's splits, with OOD and auxiliary images beside them."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from uqflow.core.errors import UqflowError
from uqflow.data.dataset import Dataset, Facts
from uqflow.data.image_sets import stand_ins
from uqflow.data.image_sets.archives import BadContent, read_checked
from uqflow.data.image_sets.sources import IDX_FILES, IMAGE_SETS, NOTMNIST_FILE, SOURCES, STAND_INS
from uqflow.data.settings import ROTATED, Images

Locate = Callable[[str, str], Path]
"""Gives the path of a source's file."""

FLIPPED_AXES = {"flipped_horizontally": 2, "flipped_vertically": 1}


def build_images(settings: Images, locate: Locate, rng: np.random.Generator) -> Dataset:
    load = cache(lambda name: _load(name, locate))
    main = load(settings.source)
    rows = np.arange(len(main["y/train"]))
    validation, train = rows[: settings.validation_size], rows[settings.validation_size :]
    if len(train) < (settings.train_size or 1):
        raise UqflowError(
            f"{settings.source} has only {len(rows)} training images. "
            "Lower dataset.validation_size or dataset.train_size."
        )
    if settings.train_size:
        train = train[_stratified(main["y/train"][train], settings.train_size, rng)]

    arrays = {}
    for part in "xy":
        arrays[f"{part}/train"] = main[f"{part}/train"][train]
        arrays[f"{part}/validation"] = main[f"{part}/train"][validation]
        arrays[f"{part}/test"] = main[f"{part}/test"][: settings.test_size]
    test = arrays["x/test"]
    for name in settings.ood:
        if name == "noise":
            images = rng.standard_normal(test.shape, np.float32)
        elif name in FLIPPED_AXES:
            square = test.reshape(-1, stand_ins.SIDE, stand_ins.SIDE)
            images = np.flip(square, FLIPPED_AXES[name]).reshape(test.shape)
        elif name == "notmnist" and settings.test_size:
            # The archive is ordered by letter, so its own first images are all A.
            letters = np.random.default_rng(0).permutation(load(name)["x/test"])
            images = letters[: settings.test_size]
        else:
            images = load(name)["x/test"][: settings.test_size]
        arrays[f"x/{name}"] = images
    for angle in settings.rotations:
        arrays[f"x/{ROTATED}{angle}"] = _rotated(test[: settings.rotated_size], angle)
        arrays[f"y/{ROTATED}{angle}"] = arrays["y/test"][: settings.rotated_size]
    if settings.auxiliary:
        arrays["x/auxiliary"] = load(settings.auxiliary)["x/train"]
    return Dataset(Facts("classification", settings.outputs, settings.ood, (0.0, 1.0)), arrays)


def _load(name: str, locate: Locate) -> dict[str, np.ndarray]:
    if name in STAND_INS:
        made = getattr(stand_ins, STAND_INS[name].content)()
    elif SOURCES[name].labelled:
        keys = ("x/train", "y/train", "x/test", "y/test")
        made = {key: _read(name, file, locate) for key, file in zip(keys, IDX_FILES, strict=True)}
    else:
        made = _read(name, NOTMNIST_FILE, locate)
    return made if IMAGE_SETS[name].labelled else {"x/train": made, "x/test": made}


def _read(name: str, file: str, locate: Locate) -> np.ndarray:
    path = locate(name, file)
    try:
        return read_checked(file, path.read_bytes(), SOURCES[name].content_sums[file])
    except BadContent as error:
        raise UqflowError(
            f"The file {path} {error}. Replace it, or move it away so that it is downloaded."
        ) from error


def _rotated(images: np.ndarray, angle: int) -> np.ndarray:
    """Turned about the centre. Corners that leave the frame are lost, and new ones are black."""
    squares = map(Image.fromarray, images.reshape(-1, stand_ins.SIDE, stand_ins.SIDE))
    turned = [np.asarray(square.rotate(angle, Image.Resampling.BILINEAR)) for square in squares]
    return np.reshape(turned, images.shape)


def _stratified(labels: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Rows drawn at random, with class counts that differ by at most one."""
    order = rng.permutation(len(labels))
    rank_in_class = np.empty(len(labels), int)
    for label in np.unique(labels):
        members = labels[order] == label
        rank_in_class[members] = np.arange(members.sum())
    return order[np.argsort(rank_in_class, kind="stable")[:size]]
