"""The `dataset` section of an experiment."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from uqflow.core.settings import Count, Index, Settings, Task
from uqflow.data.image_sets.sources import IMAGE_SETS, SOURCES

if TYPE_CHECKING:
    DownloadedSet = str
    LabelledSet = str
    ImageSet = str
    OodSet = str
else:
    DownloadedSet = Literal[*SOURCES]
    LabelledSet = Literal[*(name for name, each in IMAGE_SETS.items() if each.labelled)]
    ImageSet = Literal[*IMAGE_SETS]
    OodSet = Literal[ImageSet, "noise", "flipped_horizontally", "flipped_vertically"]
Degrees = Annotated[Index, Field(lt=360)]
ROTATED = "rotated_"
"""With an angle after it, the name of a split of turned test images."""


class Synthetic(Settings):
    source: Literal["sine", "circles", "cubic", "heteroscedastic"]
    train_size: Count = Field(ge=4)

    @property
    def task(self) -> Task:
        return "classification" if self.source == "circles" else "regression"

    @property
    def outputs(self) -> int:
        return 2 if self.source == "circles" else 1

    @property
    def varies_with_seed(self) -> bool:
        return True

    @property
    def image_sets(self) -> tuple[str, ...]:
        return ()

    @property
    def ood(self) -> tuple[str, ...]:
        return ("ood",)


class Tabular(Settings):
    """Internal: `uqflow compare` writes this section, and the files that it names."""

    source: Literal["table"]
    folder: str
    sums: dict[str, str]
    task: Task
    classes: Index
    ood: tuple[str, ...]
    split_seed: Index
    folds: Count = 5

    @property
    def outputs(self) -> int:
        return self.classes or 1

    @property
    def varies_with_seed(self) -> bool:
        return True

    @property
    def image_sets(self) -> tuple[str, ...]:
        return ()


class Images(Settings):
    source: LabelledSet
    ood: tuple[OodSet, ...] = Field(min_length=1, description="Tables report on the first")
    auxiliary: ImageSet | None = Field(None, description="OOD images that a method may train on")
    validation_size: Count = Field(5000, ge=4, description="The first training images")
    train_size: Count | None = Field(None, description="A stratified subset of the others")
    test_size: Count | None = Field(None, ge=4, description="The first images of test and OOD sets")
    rotations: tuple[Degrees, ...] = Field(
        (), description="Anticlockwise angles, each adding a labelled split `rotated_<angle>`"
    )
    rotated_size: Count | None = Field(None, ge=4, description="The first test images are rotated")

    @property
    def task(self) -> Task:
        return "classification"

    @property
    def outputs(self) -> int:
        return 10

    @property
    def varies_with_seed(self) -> bool:
        return self.train_size is not None or "noise" in self.ood

    @property
    def image_sets(self) -> tuple[str, ...]:
        named = (self.source, *self.ood, self.auxiliary)
        return tuple(dict.fromkeys(name for name in named if name))
