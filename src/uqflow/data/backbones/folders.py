"""From a folder of images that has been read to a table of their features."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from uqflow.core.errors import UqflowError
from uqflow.core.spelling import setting
from uqflow.data.backbones.extractor import Extractor
from uqflow.data.columns.schema import Column, Schema
from uqflow.data.reading import images
from uqflow.data.reading.given_splits import split_tables
from uqflow.data.reading.table import RawTable

if TYPE_CHECKING:
    from uqflow.data.columns.understand import Understood

Scale = tuple[float, float] | None
PHOTO_SIDE = 32


def require_images(data: object) -> None:
    if not (isinstance(data, Path) and (data.is_dir() or not data.exists())) or split_tables(data):
        raise UqflowError(f"{setting('backbone')} has no effect on a table. Leave it out.")


def suggestions(table: RawTable) -> list[str]:
    """A warning for images that lose much as thumbnails."""
    if table.folder is None:
        return []
    sample = table.frame.index[:: len(table) // 5 + 1]
    sides = [min(images.whole_image(table.folder / name).shown.shape[:2]) for name in sample]
    if np.median(sides) < PHOTO_SIDE:
        return []
    return [
        f"The images were shrunk to {images.SIDE} by {images.SIDE} pixels, which loses most of a "
        "photograph. To use a pretrained network's features, add "
        f"{setting('backbone', 'resnet18.a1_in1k')}."
    ]


def through_backbone(found: "Understood", table: RawTable, extractor: Extractor) -> "Understood":
    """`found`, with features in place of its pixels."""
    scale = _whole_range(table) if found.schema.pixel_range else None
    features = extractor.features(pictures(table, scale), len(table))
    schema = with_features(found.schema, extractor, features.shape[1])
    note = (
        f"Read {len(table):,} images. {Path(extractor.backbone.name).name} made "
        f"{features.shape[1]:,} features of each."
    )
    notes = [note, *(each for each in found.notes if not each.startswith(("Read ", "All images")))]
    if scale:
        notes.append(f"All images share one scale, from {scale[0]:g} to {scale[1]:g}.")
    schema = schema.model_copy(update={"pixel_range": scale})
    return replace(found, schema=schema, features=as_frame(features), notes=notes)


def with_features(schema: Schema, extractor: Extractor, width: int) -> Schema:
    columns = [Column(name=name, kind="numeric") for name in _names(width)]
    columns += [each for each in schema.columns if each.role == "target"]
    changes = {"columns": columns, "backbone": extractor.backbone, "image_shape": None}
    return schema.model_copy(update=changes)


def features_like(table: RawTable, schema: Schema, extractor: Extractor | None) -> pd.DataFrame:
    assert schema.backbone
    images.scaled_pixels(table, schema.pixel_range)  # It refuses images of another depth.
    extractor = extractor or Extractor(schema.backbone)
    return as_frame(extractor.features(pictures(table, schema.pixel_range), len(table)))


def pictures(table: RawTable, scale: Scale, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
    """Each image at its own size, in 8 bits, which is what backbones are trained on."""
    assert table.folder
    for name in table.frame.index[slice(None) if rows is None else rows]:
        image = images.whole_image(table.folder / name)
        if scale and image.measured is not None:
            shares = (image.measured.astype(np.float64) - scale[0]) / (scale[1] - scale[0] or 1)
            yield np.rint(255 * shares.clip(0, 1)).astype(np.uint8)
        else:
            yield image.shown


def as_frame(features: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(features, columns=_names(features.shape[1]))


def _names(width: int) -> list[str]:
    return [f"backbone_{index}" for index in range(width)]


def _whole_range(table: RawTable) -> Scale:
    """Thumbnails have averaged the extremes away."""
    assert table.folder
    deep = (images.whole_image(table.folder / name).measured for name in table.frame.index)
    ends = np.array([(each.min(), each.max()) for each in deep if each is not None])
    return float(ends.min()), float(ends.max())
