"""The columns of a built-in data set, whose inputs reach a network as they are."""

from uqflow.data.columns.schema import Column, Schema
from uqflow.data.dataset import Dataset
from uqflow.data.reading.images import LABEL, pixel_names
from uqflow.data.reading.table import name_by_position


def plain_schema(dataset: Dataset) -> Schema:
    facts = dataset.facts
    if facts.image_shape:
        names = pixel_names(facts.image_shape, by_channel=True)
        target = [Column(name=LABEL, kind="categorical", role="target")]
    else:
        names, target = list(map(name_by_position, range(dataset.x("test").shape[1]))), []
    return Schema(
        target=LABEL if target else None,
        task=facts.task,
        classes=list(map(str, facts.labels)),
        columns=[Column(name=name, kind="numeric") for name in names] + target,
        has_header=bool(target),
        images=bool(target),
        image_shape=facts.image_shape,
    )
