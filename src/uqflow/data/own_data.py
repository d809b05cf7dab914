"""An experiment's data from a user's own files, read as `compare` reads them."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError, errors_of
from uqflow.core.seeds import derive_seed
from uqflow.core.spelling import as_dataset_key, spelled
from uqflow.data.backbones.datasets import further_features
from uqflow.data.backbones.extractor import Extractor
from uqflow.data.backbones.folders import pictures
from uqflow.data.columns.label_effects import LabelEffects
from uqflow.data.columns.matching import parse_features, parse_targets, read_like
from uqflow.data.columns.preprocessing import Preprocessing
from uqflow.data.columns.schema import Schema
from uqflow.data.columns.understand import Understood
from uqflow.data.columns.wild_cells import mistyped_targets
from uqflow.data.columns.word_effects import WordEffects
from uqflow.data.copies import copies_warnings
from uqflow.data.dataset import Dataset, Facts
from uqflow.data.held_out import kept_classes, renumbered
from uqflow.data.image_sets.build import SHAPE, Locate, build_images, further_splits
from uqflow.data.prepared import Prepared, labels_of, read_labelled
from uqflow.data.reading.given_splits import listed_test_rows
from uqflow.data.reading.images import ImageSize, pixel_bytes, pixel_names, scaled_pixels
from uqflow.data.reading.read import read_table
from uqflow.data.reading.table import RawTable, ReadOptions
from uqflow.data.settings import HELD_OUT_CLASSES, TABLE_SHIFTS, Files, Images, Stored
from uqflow.data.shifts import possible_shifts, shifted
from uqflow.data.split_columns import column_arrays, label_arrays, plain_schema
from uqflow.data.splits import Labels, stratified_order

logger = logging.getLogger(__name__)

HELD_OUT = {"test": 0.2, "validation": 0.1}
"""Their shares of the rows, unless the config or the folders say otherwise."""


@spelled(as_dataset_key)
def read_source(settings: Files, extractor: Extractor | None = None) -> tuple[RawTable, Understood]:
    size = settings.image_size
    reading = ReadOptions(**settings.model_dump(include=set(ReadOptions.model_fields)))
    # A backbone reads each image again, at its own size.
    own: ImageSize = (size, size) if isinstance(size, int) else size or "own"
    image_size = None if settings.backbone else own
    return read_labelled(
        Path(settings.source), settings, reading, extractor, image_size, scaled=settings.scale
    )


@spelled(as_dataset_key)
def build_on_files(
    settings: Files,
    locate: Locate,
    rng: np.random.Generator,
    extractor: Extractor | None = None,
    seed: int = 0,
) -> Dataset:
    """`seed` is the run's own, which may choose its split."""
    table, found = read_source(settings, extractor)
    found, rows, held_out = _split(settings, found, len(table), rng, seed)
    schema, features, targets = found.schema, found.features, found.targets
    if shape := schema.image_shape:
        # Nothing is fitted to pixels, and a copy of a large set's would not fit.
        preprocessing = Preprocessing.fit(schema, features.iloc[:0], targets[:0])
        _tell(found.notes, found.warnings)
        effects, words, crossed = LabelEffects({}), WordEffects({}), None
    else:
        known = np.sort(np.r_[rows["train"], rows["validation"]])
        mistyped = known[mistyped_targets(features.iloc[known], targets[known])]
        rows = {split: each[~np.isin(each, mistyped)] for split, each in rows.items()}
        prepared = Prepared.of(found, rows["train"], rows["test"], inspected=known)
        _tell(found.notes, prepared.warnings)
        preprocessing, labels = prepared.preprocessing, prepared.labels.take(rows["train"])
        train = features.iloc[rows["train"]]
        x, codes = preprocessing.encoder.transform(train), preprocessing.encoder.many_labels(train)
        known_of_rows = labels.targets, labels.places(settings.split_seed), labels.times is not None
        effects, crossed = LabelEffects.fit(codes, x, *known_of_rows)
        words, added = WordEffects.fit(
            preprocessing.terms(train), preprocessing.beside_terms(x), *known_of_rows
        )
        crossed = np.hstack([crossed, added]) if words.state else crossed

    def inputs(frame: pd.DataFrame) -> np.ndarray:
        if shape and not schema.pixel_range:
            return _as_bytes(frame.to_numpy())
        encoder = preprocessing.encoder
        x = effects.added_to(encoder.transform(frame), encoder.many_labels(frame))
        return words.added_to(x, preprocessing.terms(frame))

    arrays = {"preprocessing": np.array(preprocessing.model_dump_json())}
    arrays |= label_arrays(labels_of(found), rows)
    rows = {split: each for split, each in rows.items() if len(each)}
    for split, each in rows.items():
        arrays[f"x/{split}"] = inputs(_taken(features, each))
        arrays[f"y/{split}"] = preprocessing.targets(targets[each])
        arrays[f"rows/{split}"] = each
    if (effects.tables or words.state) and crossed is not None:
        arrays |= {"x/train": crossed} | {f"effects/{k}": v for k, v in effects.tables.items()}
        arrays |= {f"words/{name}": values for name, values in words.state.items()}
    frames = _from_paths(settings, lambda path: _read_other(path, schema, extractor))
    if len(held_out):
        frames[HELD_OUT_CLASSES] = _taken(features, held_out)
    for split, (frame, y) in _shifted_sets(settings, schema, extractor).items():
        frames[split], arrays[f"y/{split}"] = frame, preprocessing.targets(y)
        arrays[f"labels/{split}/targets"] = y
    others = {name: inputs(frame) for name, frame in frames.items()}
    arrays |= {f"x/{name}": x for name, x in others.items()}
    if shape:
        # Their memory is needed for the further splits.
        table.frame = table.frame.iloc[:0, :0].copy()
        del found, features
        arrays |= further_splits(settings, arrays, shape, locate, rng, others)
    elif extractor:

        def test_images(count: int | None) -> Iterator[np.ndarray]:
            return pictures(table, schema.pixel_range, rows["test"][:count])

        arrays |= further_features(
            settings, test_images, arrays["y/test"], extractor, preprocessing, locate
        )
    else:
        own = {split: features.iloc[each] for split, each in rows.items()}
        for name in filter(TABLE_SHIFTS.__contains__, settings.ood):
            if name not in possible_shifts(features):
                raise UqflowError(f"This table has too few columns for {name}. Leave it out.")
            frames[name] = shifted(name, own["test"], own["train"], np.random.default_rng(0))
            arrays[f"x/{name}"] = inputs(frames[name])
        arrays |= column_arrays(frames | own)
    bounds = (0.0, 1.0) if shape else None
    facts = Facts(str(schema.task), len(schema.classes), settings.ood_names, bounds, shape)
    return Dataset(facts, arrays)


@spelled(as_dataset_key)
def build_on_image_set(settings: Images, locate: Locate, rng: np.random.Generator) -> Dataset:
    """A built-in set, with the user's images as OOD, auxiliary or shifted ones."""

    def read(path: Path) -> tuple[RawTable, np.ndarray]:
        other = read_table(path, image_size=SHAPE[1:])
        return other, _as_bytes(scaled_pixels(other, None, pixel_names(SHAPE)).to_numpy())

    built = build_images(settings, locate, rng, _from_paths(settings, read))
    arrays = dict(built.arrays)
    for split, (frame, y) in _shifted_sets(settings, plain_schema(built), None).items():
        arrays |= {f"x/{split}": _as_bytes(frame.to_numpy()), f"y/{split}": y}
    return Dataset(built.facts, arrays)


def _split(
    settings: Files, found: Understood, total: int, rng: np.random.Generator, seed: int
) -> tuple[Understood, dict[str, np.ndarray], np.ndarray]:
    """The table with its classes renumbered, each split's rows, and those of held-out classes."""
    parts = _listed_parts(settings.splits, seed, total, found) if settings.splits else found.parts
    if settings.splits_vary:
        if found.parts is not None:
            raise UqflowError(
                f"{settings.source} gives its own split. Leave out dataset.splits or .resplit."
            )
        settings = settings.model_copy(
            update={"split_seed": derive_seed(settings.split_seed, seed)}
        )
    if settings.splits:
        # Reading took it that copies would stay together, which listed rows need not.
        others = [text for text in found.warnings if text not in copies_warnings(found.copies)]
        found = replace(found, warnings=others + copies_warnings(found.copies, parts))
    is_held = is_shown = np.zeros(len(found.targets), bool)
    if settings.held_out_classes:
        kept = kept_classes(found.schema.classes, settings.held_out_classes)
        classes = [found.schema.classes[place] for place in kept]
        schema = found.schema.model_copy(update={"classes": classes})
        found = replace(found, schema=schema, targets=renumbered(found.targets, kept))
        is_held = is_shown = found.targets < 0
        if parts is not None and (is_held & (parts == "test")).any():
            is_shown = is_held & (parts == "test")
    used = np.flatnonzero(~is_held)
    rows = _divide(
        settings, labels_of(found).take(used), None if parts is None else parts[used], rng
    )
    held_out = np.random.default_rng(0).permutation(np.flatnonzero(is_shown))[: settings.test_size]
    return found, {split: used[each] for split, each in rows.items()}, held_out


def _taken(features: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """Bytes stay row by row, as batches read them, where `iloc` would lay them out by column."""
    if features.dtypes.iloc[0] != np.uint8:
        return features.iloc[rows]
    return pd.DataFrame(features.to_numpy()[rows], copy=False)


def _read_other(
    path: Path, schema: Schema, extractor: Extractor | None
) -> tuple[RawTable, pd.DataFrame]:
    """Images of the source's own kind stay bytes."""
    table = read_like(path, schema)
    is_alike = table.image_shape == schema.image_shape and not schema.pixel_range
    pixels = pixel_bytes(table) if is_alike else None
    return table, parse_features(table, schema, extractor) if pixels is None else pixels


def _shifted_sets(
    settings: Stored, schema: Schema, extractor: Extractor | None
) -> dict[str, tuple[pd.DataFrame, np.ndarray]]:
    """The features and targets of each labelled set, without the rows of held-out classes."""
    with_held = schema.model_copy(update={"classes": [*schema.classes, *settings.held_out_classes]})
    found = {}
    for split, path in settings.shifted_sets.items():
        with errors_of(f"dataset.shifts, {path}"):
            table, features = _read_other(Path(path), schema, extractor)
            y = parse_targets(table, with_held)
        _tell([], [f"{path}: {warning}" for warning in table.warnings])
        is_used = y < (len(schema.classes) or np.inf)
        if table.parts is not None and "test" in table.parts:
            is_used &= table.parts == "test"
        if not is_used.any():
            raise UqflowError(f"{path} has no labelled rows. Add some, or list it under `ood`.")
        rows = np.random.default_rng(0).permutation(np.flatnonzero(is_used))[: settings.test_size]
        found[split] = features.iloc[rows], y[rows].astype(int if schema.classes else float)
    return found


def _listed_parts(file: str, seed: int, total: int, found: Understood) -> np.ndarray:
    test = listed_test_rows(Path(file))[seed]
    if max(test) >= total:
        raise UqflowError(
            f"Line {seed + 1} of {file} lists row {max(test):,}, but the table has {total:,} rows, "
            "which count from 0. Give the splits of this table."
        )
    positions = np.arange(total) if found.positions is None else found.positions
    return np.where(np.isin(positions, test), "test", "train")


def _divide(
    settings: Files, labels: Labels, parts: np.ndarray | None, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Each split's rows. They are shuffled, since attacks and validation take the first ones."""
    total = len(labels.targets)
    parts = np.full(total, "train", object) if parts is None else parts.astype(object)
    if settings.validation_size == 0:
        parts[parts == "validation"] = "train"
    sizes = {"test": settings.test_size, "validation": settings.validation_size}
    for split in (split for split in HELD_OUT if sizes[split] != 0 and split not in parts):
        free = np.flatnonzero(parts == "train")
        size = sizes[split] or round(HELD_OUT[split] * total)
        is_held = labels.take(free).first(size, derive_seed(settings.split_seed, split))
        if size >= len(free) or not is_held.any():
            raise UqflowError(
                f"Cannot hold out {size:,} of the {len(free):,} training rows for the {split} set, "
                f"and leave some of each class, group or time. Lower dataset.{split}_size, or add "
                "data."
            )
        parts[free[is_held]], sizes[split] = split, None
    if (settings.train_size or 0) > (left := np.sum(parts == "train")):
        raise UqflowError(f"Only {left:,} rows are left to train on. Lower dataset.train_size.")

    rows = {}
    for split in ("train", "validation", "test"):
        if not len(members := np.flatnonzero(parts == split)):
            rows[split] = members
            continue
        is_subset = split == "train" and settings.train_size
        order = stratified_order(
            labels.targets[members],
            rng if is_subset else np.random.default_rng(settings.split_seed),
        )
        # That order ends with one row of each class, which a subset must not lack.
        rows[split] = members[order[::-1]][: sizes.get(split, settings.train_size)]
    return rows


def _from_paths(settings: Stored, read: Callable[[Path], tuple[RawTable, Any]]) -> dict[str, Any]:
    """The rows of each OOD or auxiliary split that a path gives.

    Like a built-in set, a folder with a split lends its training images as auxiliary ones, and its
    test images as OOD ones.
    """
    splits = dict(zip(settings.ood_names, settings.ood, strict=False))
    found = {}
    for split, path in (splits | {"auxiliary": settings.auxiliary}).items():
        if path is None or path not in settings.paths:
            continue
        with errors_of(f"dataset.{settings.paths[path]}, {path}"):
            table, x = read(Path(path))
        _tell([], [f"{path}: {warning}" for warning in table.warnings])
        part, size = ("train", None) if split == "auxiliary" else ("test", settings.test_size)
        if table.parts is not None and part in table.parts:
            x = x[table.parts == part]
        if not len(x):
            raise UqflowError(f"{path} has no rows. Add some, or leave it out.")
        found[split] = (
            x.take(np.random.default_rng(0).permutation(len(x))[:size], axis=0) if size else x
        )
    return found


def _as_bytes(pixels: np.ndarray) -> np.ndarray:
    """A quarter of the size on disk. A `Dataset` divides them by 255 again."""
    scaled = pixels if pixels.dtype == np.uint8 else np.rint(pixels * 255)
    return np.ascontiguousarray(scaled, np.uint8)


def _tell(notes: list[str], warnings: list[str]) -> None:
    for level, lines in ((logging.INFO, notes), (logging.WARNING, warnings)):
        for line in lines:
            logger.log(level, "%s", line)
