"""A model that the workflow trained for an experiment, as one that predicts new rows."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from uqflow.core.errors import UqflowError
from uqflow.core.foreign_code import distrust
from uqflow.core.layout import SHARED, Layout
from uqflow.data.columns.encoder import Encoder
from uqflow.data.columns.label_effects import LabelEffects
from uqflow.data.columns.preprocessing import Preprocessing
from uqflow.data.columns.word_effects import WordEffects
from uqflow.data.dataset import Dataset
from uqflow.data.split_columns import plain_schema, stored_preprocessing
from uqflow.learning.store import under
from uqflow.metrics import conformal
from uqflow.predictor.calibration.guarantees import Strata
from uqflow.predictor.familiarity import MAX_ROWS, Familiarity
from uqflow.predictor.predictor import Predictor
from uqflow.predictor.saved.manifest import DESCRIPTION, MANIFEST, Manifest
from uqflow.predictor.saved.member_files import load_members
from uqflow.predictor.saved.recommended import chosen_model

DRAWS, CALIBRATION_ROWS = 100, 1000


def open_model(path: Path) -> Predictor:
    """A saved model, a comparison's winner, or results/<run>/models/<experiment>/<entry>/<seed>."""
    folder = chosen_model(path.parent if path.name == DESCRIPTION else path)
    is_trained = (folder / DESCRIPTION).is_file() and not (folder / MANIFEST).exists()
    return _network(folder.resolve()) if is_trained else Predictor.load(folder)


def _network(folder: Path) -> Predictor:
    """Its sets or intervals are sized on the experiment's validation rows."""
    dataset, (member,) = _dataset_of(folder), load_members(folder, draws=DRAWS, seed=0)
    network, classes, size = member.learner, dataset.facts.classes, len(dataset.y("train"))
    # No more are clustered, and all of a large set of images would not fit as floats.
    train = dataset.x("train", np.sort(np.random.default_rng(0).permutation(size)[:MAX_ROWS]))
    if not dataset.has_targets("validation"):
        raise UqflowError(
            f"{folder} was trained without validation rows, on which its sets or intervals would "
            "be sized. Train it with a dataset.validation_size above 0."
        )
    rows = np.random.default_rng(0).permutation(len(dataset.y("validation")))[:CALIBRATION_ROWS]
    x, y = dataset.x("validation", rows), dataset.y("validation")[rows]
    is_own = (preprocessing := stored_preprocessing(dataset)) is not None
    if preprocessing is None:
        encoder = Encoder(columns=[], pixels=train.shape[1])
        preprocessing = Preprocessing(table=plain_schema(dataset), encoder=encoder, offset=0)
    width = preprocessing.encoder.width
    manifest = Manifest(
        preprocessing=preprocessing,
        calibration=conformal.scores(network.predict(x), y).tolist(),
        strata=Strata(classes=y.tolist() if classes else []),
        calibrates_quantiles=True,
        familiarity=Familiarity.fit(train[:, :width], x[:, :width]),
        labels=[] if is_own else dataset.facts.labels,
        warnings=[network.warning] if network.warning else [],
    )
    effects = LabelEffects(under("effects/", dataset.arrays))
    words = WordEffects(under("words/", dataset.arrays))
    member = replace(member, rows=size, effects=effects, words=words)
    return Predictor({network.settings["recipes"][0]["method"]: [member]}, manifest)


def _dataset_of(folder: Path) -> Dataset:
    experiment = folder.parent.parent
    layout = Layout(str(experiment.parent.parent))
    for seed in (folder.name, SHARED):
        if (path := Path(layout.dataset(experiment.name, seed))).is_file():
            distrust(Path(layout.root))  # The whole run came with the model.
            return Dataset.load(path)
    raise UqflowError(
        f"{folder} has no {MANIFEST}. If the workflow trained it, load it where it lies in "
        "results/<run>/models/, beside the run's datasets/. Its `save` then writes a folder that "
        "stands alone."
    )
