"""An experiment's further splits under a backbone. Images are changed before it sees them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import numpy as np
from PIL import Image

from uqflow.data.backbones.extractor import Extractor
from uqflow.data.backbones.folders import as_frame, with_features
from uqflow.data.columns.preprocessing import Preprocessing
from uqflow.data.corruptions import corrupted
from uqflow.data.dataset import Dataset
from uqflow.data.image_sets.build import FLIPPED_AXES, SHAPE, Locate, further_splits
from uqflow.data.image_sets.sources import IMAGE_SETS
from uqflow.data.settings import ROTATED, Stored, corrupted_split
from uqflow.data.split_columns import plain_schema


def further_features(
    settings: Stored,
    test: Callable[[int | None], Iterable[np.ndarray]],
    targets: np.ndarray,
    extractor: Extractor,
    preprocessing: Preprocessing,
    locate: Locate,
) -> dict[str, np.ndarray]:
    """The splits that no path gives. `test` yields so many of the first test images."""
    features, arrays = {}, {}
    for name in filter(FLIPPED_AXES.__contains__, settings.ood):
        flipped = (np.flip(image, FLIPPED_AXES[name] - 2) for image in test(None))
        features[f"x/{name}"] = extractor.features(flipped, len(targets))
    for angle in settings.rotations:
        arrays[f"y/{ROTATED}{angle}"] = labels = targets[: settings.rotated_size]
        images = map(Image.fromarray, test(settings.rotated_size))
        turned = (np.asarray(each.rotate(angle, Image.Resampling.BILINEAR)) for each in images)
        features[f"x/{ROTATED}{angle}"] = extractor.features(turned, len(labels))
    for name, severities in settings.corruptions.items():
        for severity in severities:
            split = corrupted_split(name, severity)
            arrays[f"y/{split}"] = labels = targets[: settings.shifted_size]
            planes = (np.atleast_3d(each).transpose(2, 0, 1) for each in test(len(labels)))
            damaged = (corrupted(one, name, severity, number) for number, one in enumerate(planes))
            shown = (one[0] if len(one) == 1 else one.transpose(1, 2, 0) for one in damaged)
            features[f"x/{split}"] = extractor.features(shown, len(labels))
    built_in = {
        "ood": tuple(filter(IMAGE_SETS.__contains__, settings.ood)),
        "auxiliary": settings.auxiliary if settings.auxiliary in IMAGE_SETS else None,
        **dict.fromkeys(("rotations", "shifts", "held_out_classes"), ()),
    }
    unused, rng = {"x/test": np.empty(0)}, np.random.default_rng(0)
    sets = further_splits(settings.model_copy(update=built_in), unused, SHAPE, locate, rng, {})
    return arrays | _encoded(features | _features_of(sets, extractor), preprocessing)


def image_set_features(dataset: Dataset, extractor: Extractor) -> Dataset:
    """A built-in set's splits, with features in place of their pixels."""
    features = _features_of(dataset.arrays, extractor)
    train = as_frame(features["x/train"])
    schema = with_features(plain_schema(dataset), extractor, train.shape[1])
    preprocessing = Preprocessing.fit(schema, train, dataset.y("train"))
    arrays = {**dataset.arrays, **_encoded(features, preprocessing)}
    arrays["preprocessing"] = np.array(preprocessing.model_dump_json())
    return Dataset(replace(dataset.facts, bounds=None, image_shape=None), arrays)


def _features_of(arrays: Mapping[str, np.ndarray], extractor: Extractor) -> dict[str, np.ndarray]:
    return {
        key: extractor.features(rows.reshape(-1, *SHAPE[1:]), len(rows))
        for key, rows in arrays.items()
        if key.startswith("x/")
    }


def _encoded(splits: dict[str, np.ndarray], preprocessing: Preprocessing) -> dict[str, np.ndarray]:
    return {key: preprocessing.encoder.transform(as_frame(x)) for key, x in splits.items()}
