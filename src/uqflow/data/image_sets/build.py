"""Image experiments: a labelled set's splits, with OOD and auxiliary images beside them."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from uqflow.core.errors import UqflowError
from uqflow.data.corruptions import corrupted
from uqflow.data.dataset import Dataset, Facts, ImageShape
from uqflow.data.held_out import kept_classes, renumbered
from uqflow.data.image_sets import stand_ins
from uqflow.data.image_sets.archives import BadContent, read_checked
from uqflow.data.image_sets.sources import IDX_FILES, IMAGE_SETS, NOTMNIST_FILE, SOURCES, STAND_INS
from uqflow.data.reading.limits import check_pixels
from uqflow.data.settings import HELD_OUT_CLASSES, ROTATED, Images, Stored, corrupted_split

Locate = Callable[[str, str], Path]
"""Gives the path of a source's file."""


SHAPE = (1, stand_ins.SIDE, stand_ins.SIDE)
FLIPPED_AXES = {"flipped_horizontally": 3, "flipped_vertically": 2}


def locator(data_dir: Path, downloads: Path) -> Locate:
    return lambda source, file: SOURCES[source].find(file, data_dir) or downloads / source / file


def build_images(
    settings: Images,
    locate: Locate,
    rng: np.random.Generator,
    from_paths: Mapping[str, np.ndarray] | None = None,
) -> Dataset:
    """`from_paths` holds the inputs of the splits that come from a user's files."""
    main, given = dict(_load(settings.source, locate)), dict(from_paths or {})
    kept = kept_classes(settings.class_names, settings.held_out_classes)
    if settings.held_out_classes:
        is_held = ~np.isin(main["y/test"], kept)
        given[HELD_OUT_CLASSES] = main["x/test"][is_held][: settings.test_size]
        for split in ("train", "test"):
            y = renumbered(main[f"y/{split}"], kept)
            main |= {f"x/{split}": main[f"x/{split}"][y >= 0], f"y/{split}": y[y >= 0]}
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
    arrays |= further_splits(settings, arrays, SHAPE, locate, rng, given)
    numbers = tuple(kept) if settings.held_out_classes else ()
    facts = Facts("classification", len(kept), settings.ood_names, (0.0, 1.0), SHAPE, numbers)
    return Dataset(facts, arrays)


def further_splits(
    settings: Stored,
    main: Mapping[str, np.ndarray],
    shape: ImageShape,
    locate: Locate,
    rng: np.random.Generator,
    from_paths: Mapping[str, np.ndarray],
) -> dict[str, np.ndarray]:
    """The OOD, rotated, corrupted and auxiliary images that go with `main`'s, of this `shape`."""
    load = cache(lambda name: _load(name, locate))
    arrays, test = {}, main["x/test"]
    for name in settings.ood_names:
        if name in from_paths:
            images = from_paths[name]
        elif name == "noise":
            images = rng.standard_normal(test.shape, np.float32)
        elif name in FLIPPED_AXES:
            images = np.flip(test.reshape(-1, *shape), FLIPPED_AXES[name]).reshape(test.shape)
        else:
            images = load(name)["x/test"]
            if name == "notmnist" and settings.test_size:
                # The archive is ordered by letter, so its own first images are all A.
                images = np.random.default_rng(0).permutation(images)
            images = _reshaped(images[: settings.test_size], shape)
        arrays[f"x/{name}"] = images
    for angle in settings.rotations:
        arrays[f"x/{ROTATED}{angle}"] = _rotated(test[: settings.rotated_size], shape, angle)
        arrays[f"y/{ROTATED}{angle}"] = main["y/test"][: settings.rotated_size]
    for name, severities in settings.corruptions.items():
        clean = test[: settings.shifted_size].reshape(-1, *shape)
        for severity in severities:
            split = corrupted_split(name, severity)
            damaged = [corrupted(one, name, severity, number) for number, one in enumerate(clean)]
            arrays[f"x/{split}"] = np.reshape(damaged, (len(clean), -1))
            arrays[f"y/{split}"] = main["y/test"][: len(clean)]
    if "auxiliary" in from_paths:
        arrays["x/auxiliary"] = from_paths["auxiliary"]
    elif settings.auxiliary:
        arrays["x/auxiliary"] = _reshaped(load(settings.auxiliary)["x/train"], shape)
    return arrays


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


def _rotated(images: np.ndarray, shape: ImageShape, angle: int) -> np.ndarray:
    """Turned about the centre. Corners that leave the frame are lost, and new ones are black."""
    planes = map(Image.fromarray, images.reshape(-1, *shape[1:]))
    turned = [np.asarray(plane.rotate(angle, Image.Resampling.BILINEAR)) for plane in planes]
    return np.reshape(turned, images.shape)


def _reshaped(images: np.ndarray, shape: ImageShape) -> np.ndarray:
    """A built-in set's images in the shape of a user's own."""
    if shape == SHAPE:
        return images
    channels, height, width = shape
    check_pixels(len(images), height, width)
    planes = map(Image.fromarray, images.reshape(-1, *SHAPE[1:]))
    resized = [np.asarray(one.resize((width, height), Image.Resampling.BILINEAR)) for one in planes]
    return np.tile(np.reshape(resized, (len(images), -1)), channels)


def _stratified(labels: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Rows drawn at random, with class counts that differ by at most one."""
    order = rng.permutation(len(labels))
    rank_in_class = np.empty(len(labels), int)
    for label in np.unique(labels):
        members = labels[order] == label
        rank_in_class[members] = np.arange(members.sum())
    return order[np.argsort(rank_in_class, kind="stable")[:size]]
