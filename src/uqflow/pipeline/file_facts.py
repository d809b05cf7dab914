"""What a plan must know of a user's files before any job runs: their task and classes."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from uqflow.core.errors import UqflowError, suggest
from uqflow.core.files import read_json, write_json
from uqflow.data.held_out import kept_classes
from uqflow.data.image_sets.sources import IMAGE_SETS
from uqflow.data.reading import limits
from uqflow.data.reading.given_splits import listed_test_rows, split_tables
from uqflow.data.reading.image_folders import list_images
from uqflow.data.settings import (
    BUILT_IN_OOD,
    BUILT_IN_SOURCES,
    CORRUPTIONS,
    TABLE_SHIFTS,
    Files,
    Images,
    Stored,
    is_weights_file,
)
from uqflow.learning.entry import Entry
from uqflow.pipeline.config import Experiment
from uqflow.pipeline.digests import code_of, digest, source_of
from uqflow.pipeline.edits import untouched
from uqflow.pipeline.user_files import as_summed, path_size

KNOWN_FACTS = Path(".snakemake/uqflow/file_facts")
"""Reading a large table is slow, and on a cluster every job makes the plan again."""
NAMES = {
    "source": BUILT_IN_SOURCES,
    "ood": BUILT_IN_OOD,
    "auxiliary": tuple(IMAGE_SETS),
    "shifts": CORRUPTIONS,
}
IMAGE_INPUTS = 1000
"""Roughly, in pixels or in a backbone's features. It only helps to choose a device."""
FOR_IMAGES = ("image_size", "rotations", "rotated_size", "shifted_size", "backbone")
FOR_TABLES = (
    *("target", "group", "time", "scale"),
    *("sheet", "encoding", "header_rows", "missing", "ignore", "categorical", "text"),
)


def with_file_facts(name: str, experiment: Experiment, sum_of: Callable[[Path], str]) -> Experiment:
    """The experiment, with the task and classes of its files filled in."""
    data, place = experiment.dataset, f"experiments.{name}.dataset"
    if not isinstance(data, Stored):
        return experiment
    for path, key in data.paths.items():
        _require(Path(path), f"{place}.{key} cannot be {path!r}", NAMES.get(key, ()))
    is_table = isinstance(data, Files) and _is_table(Path(data.source))
    _refuse_misfits(data, is_table, place)
    if data.backbone:
        _check_backbone(data.backbone, experiment, f"experiments.{name}")
    if isinstance(data, Files) and not data.scale:
        _check_unscaled(data, experiment, f"experiments.{name}")
    try:
        if isinstance(data, Images):
            kept_classes(data.class_names, data.held_out_classes)
            return experiment
        assert isinstance(data, Files)
        found = _table_facts(data, sum_of) if is_table else _image_facts(data)
        if data.held_out_classes and found["task"] == "regression":
            raise UqflowError("A regression has no classes. Leave out held_out_classes.")
        found["classes"] = len(kept_classes(found["classes"], data.held_out_classes))
    except UqflowError as error:
        raise UqflowError(f"{place}: {error}") from None
    return experiment.model_copy(update={"dataset": data.model_copy(update=found)})


def check_splits(name: str, experiment: Experiment, entries: Iterable[Entry]) -> None:
    data, place = experiment.dataset, f"experiments.{name}.dataset"
    if not isinstance(data, Files):
        return
    if data.splits and (data.resplit or data.test_size):
        raise UqflowError(f"{place}.splits gives the test rows. Leave out resplit and test_size.")
    if data.resplit and data.time:
        raise UqflowError(
            f"{place}.resplit has no effect: the latest rows always test. Leave it out."
        )
    count = len(listed_test_rows(Path(data.splits))) if data.splits else None
    for entry in entries:
        if count is not None and max(entry.seeds) >= count:
            raise UqflowError(
                f"{place}.splits has {count} lines, so seed {max(entry.seeds)} has no split. Run "
                "fewer seeds."
            )
        validates = entry.is_tuned or any(each.training.patience for each in entry.recipes)
        if data.validation_size == 0 and validates:
            raise UqflowError(
                f"experiments.{name}.methods.{entry.name} needs validation rows for its grid or "
                f"patience. Raise {place}.validation_size."
            )


def _is_table(path: Path) -> bool:
    return not path.is_dir() or bool(split_tables(path))


def _require(path: Path, refusal: str, built_in: tuple[str, ...]) -> None:
    try:
        if path.is_dir() and not split_tables(path):
            list_images(path)
        elif path.exists():
            limits.check_bytes(path_size(path), "The file")
        else:
            beside = [str(each) for each in path.parent.glob("[!.]*")]
            raise UqflowError(
                f"It is no built-in set, and no file or folder as seen from {Path.cwd()}. "
                f"{suggest(str(path), [*built_in, *beside])}"
            )
    except (UqflowError, OSError) as error:
        raise UqflowError(f"{refusal}. {error}") from None


def _refuse_misfits(data: Stored, is_table: bool, place: str) -> None:
    kind, others = ("a table", FOR_IMAGES) if is_table else ("images", FOR_TABLES)
    for key in (*others, "classes", "found_size"):
        if key in data.model_fields_set and getattr(data, key) not in (None, ()):
            raise UqflowError(f"{place}.{key} has no effect on {kind}. Leave it out.")
    for key, names in (
        ("ood", data.ood),
        ("auxiliary", filter(None, [data.auxiliary])),
        ("shifts", (*data.corruptions, *data.shifted_sets.values())),
    ):
        for name in names:
            if is_table != (_is_table(Path(name)) if name in data.paths else name in TABLE_SHIFTS):
                raise UqflowError(
                    f"{place}.{key} cannot be {name!r}, because the source holds {kind}. "
                    "Give data of the same kind."
                )
    if data.paths and len(set(data.ood_names)) < len(data.ood_names):
        raise UqflowError(f"{place}.ood holds two sets of one name. Remove or rename one.")
    if both := sorted({*data.ood_names} & {*data.shifted_sets}):
        raise UqflowError(f"{place}: ood and shifts both hold {both[0]!r}. Remove or rename one.")
    if data.source in data.paths and any(
        name in data.paths and Path(name).samefile(data.source) for name in data.ood
    ):
        raise UqflowError(f"{place}.ood holds the source itself. Give data that are unlike it.")


def _check_unscaled(data: Files, experiment: Experiment, place: str) -> None:
    for key, given, why in (
        ("dataset.categorical", data.categorical, "encodes columns"),
        ("dataset.text", data.text, "encodes columns"),
        ("dataset.time", data.time, "adds an encoded column"),
        ("attacks", experiment.attacks, "take steps in STDs of scaled columns"),
    ):
        if given:
            raise UqflowError(f"{place}.{key} {why}, and dataset.scale is false. Leave out one.")


def _check_backbone(backbone: str, experiment: Experiment, place: str) -> None:
    if is_weights_file(backbone) and not Path(backbone).is_file():
        raise UqflowError(f"{place}.dataset.backbone is no file as seen from {Path.cwd()}.")
    if getattr(experiment.dataset, "image_size", None):
        raise UqflowError(f"{place}.dataset.image_size has no effect on a backbone. Leave it out.")
    if "noise" in experiment.dataset.ood_names:
        raise UqflowError(
            f"{place}.dataset.ood cannot hold noise, since a backbone reads images. Leave it out."
        )
    if experiment.attacks:
        raise UqflowError(
            f"{place}.attacks would change the backbone's features, and not the images. Leave "
            "them out, or give the whole network as network.module."
        )


def _image_facts(data: Files) -> dict[str, Any]:
    labels = list_images(Path(data.source)).labels
    classes = set(labels.values())
    if len(classes) < 2 or data.task == "regression":
        raise UqflowError(
            "Images can only be classified. Put them in one sub-folder for each of two or more "
            "classes, and leave out dataset.task."
        )
    size = len(labels), IMAGE_INPUTS
    return {"task": "classification", "classes": sorted(classes), "found_size": size}


def _table_facts(data: Files, sum_of: Callable[[Path], str]) -> dict[str, Any]:
    settings = data.model_dump(include={"task", *FOR_TABLES})
    content, code = sum_of(Path(data.source)), code_of("uqflow.data.own_data")
    if not (record := KNOWN_FACTS / f"{digest([settings, content, code])}.json").is_file():
        sources = list(filter(None, map(source_of, code.sources)))
        with as_summed({data.source: content}), untouched(sources):
            from uqflow.data.own_data import read_source

            found = read_source(data)[1]
        facts = {"task": found.schema.task, "classes": found.schema.classes}
        write_json(record, facts | {"found_size": found.features.shape})
    return dict(read_json(record))
