"""What a saved model holds besides its learners, and the folder that holds both."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from uqflow.core.errors import UqflowError, refusing
from uqflow.core.files import DAMAGE, read_json, require_format, sha256, write_json, writing
from uqflow.data.columns.preprocessing import Preprocessing
from uqflow.data.columns.schema import Frozen
from uqflow.data.copies import Fingerprints
from uqflow.learning.store import COPY_AGAIN, DESCRIPTION, FORMAT, WEIGHTS
from uqflow.metrics.scoring import COVERAGE_LEVEL
from uqflow.metrics.support import Support
from uqflow.metrics.thresholds import needed_for
from uqflow.predictor.blending import Blend
from uqflow.predictor.calibration.guarantees import Guarantee, Strata
from uqflow.predictor.calibration.means import Means
from uqflow.predictor.calibration.reach import Reach
from uqflow.predictor.familiarity import Familiarity
from uqflow.predictor.performance import Performance
from uqflow.predictor.profile import Profile

MANIFEST = "predictor.json"


class Manifest(Frozen):
    preprocessing: Preprocessing
    calibration: list[float]
    """The conformal scores of rows, each from a model that had not seen it."""
    familiarity: Familiarity
    labels: list[bool] | list[int] | list[float] | list[str] = []  # noqa: RUF012
    """The classes as an estimator was given them. A file's classes are text."""
    parameters: dict[str, Any] = {}  # noqa: RUF012
    """An estimator's constructor arguments."""
    members: dict[str, int] = {}  # noqa: RUF012
    """How many of the stored models are each method's. Format 1 has none of these fields."""
    blend: Blend | None = None
    support: Support | None = None
    """Without one, a regression's intervals are symmetric about its mean."""
    means: Means | None = None
    reach: Reach | None = None
    calibrates_quantiles: bool = False
    """Models of formats 1 and 2 have none of these three."""
    flags_new_gaps: bool = False
    strata: Strata = Strata()
    profile: Profile | None = None
    """What the columns were like in the rows that it was calibrated on."""
    tested: Performance | None = None
    trained_on: Fingerprints = Fingerprints()
    recalibrated_on: Fingerprints = Fingerprints()
    target_name: str | None = None
    """That of an estimator's `y`, if it had one."""
    costs: dict[str, float] = {}  # noqa: RUF012
    """Of missing each class, if it was compared with any. It then decides by them."""
    warnings: list[str] = []  # noqa: RUF012
    draws: int = 0
    seed: int = 0
    """Those of the network in format 1."""

    def guarantee(self, level: float, per_class: bool | None = None) -> Guarantee:
        classes = self.preprocessing.table.classes
        return Guarantee.at(level, self.calibration, self.strata, classes, per_class)

    def usual_guarantee(self) -> Guarantee | None:
        """At the level that reports use, unless the rows are too few for that."""
        is_possible = len(self.calibration) >= needed_for(COVERAGE_LEVEL)
        return self.guarantee(COVERAGE_LEVEL) if is_possible else None

    def save(self, folder: Path) -> None:
        """Beside the learners' files, to which its checksum ties it."""
        content = self.model_dump(mode="json")
        checksum = _checksum(content, folder)
        write_json(folder / MANIFEST, {"format": FORMAT, "checksum": checksum, **content})

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / MANIFEST).is_file():
            raise UqflowError(
                f"{folder} is not a saved model: it has no {MANIFEST}. Give the folder of a "
                "comparison, one of its models/<method> folders, or one made by save(). "
                "For a model that the workflow trained, use uqflow.load(folder).save(new_folder)."
            )
        with refusing(DAMAGE, f"The model in {folder} is corrupt", COPY_AGAIN):
            content = dict(read_json(folder / MANIFEST))
            require_format(folder, content.pop("format"), FORMAT)
            if content.pop("checksum") != _checksum(content, folder):
                raise ValueError("its files do not match their recorded checksum")
            return cls(**content)


def _checksum(content: dict[str, Any], folder: Path) -> str:
    text = json.dumps([content, sha256(folder / DESCRIPTION)], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


@contextmanager
def model_folder(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder that takes the place of `folder` once it is whole."""
    folder = folder.resolve()
    ours = {MANIFEST, DESCRIPTION, WEIGHTS}
    if folder.exists() and (folder.is_file() or {p.name for p in folder.iterdir()} - ours):
        raise UqflowError(f"{folder} holds something other than a model. Choose a new folder.")
    new, old = (folder.with_name(f".{folder.name}.{os.getpid()}.{age}") for age in ("new", "old"))
    try:
        with writing(folder):
            new.mkdir(parents=True)
            yield new
            if folder.exists():
                folder.rename(old)
            new.rename(folder)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(new, ignore_errors=True)
