"""The `dataset` section of an experiment."""

from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

from pydantic import (
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    WithJsonSchema,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from uqflow.core.errors import suggest
from uqflow.core.settings import Count, Index, Settings, Task
from uqflow.data.image_sets.sources import IMAGE_SETS, SOURCES

if TYPE_CHECKING:
    DownloadedSet = str
    LabelledSet = str
else:
    DownloadedSet = Literal[*SOURCES]
    LabelledSet = Literal[*(name for name, each in IMAGE_SETS.items() if each.labelled)]
SyntheticSet = Literal["sine", "circles", "cubic", "heteroscedastic"]
BUILT_IN_SOURCES = (*get_args(SyntheticSet), *get_args(LabelledSet))
IMAGE_SHIFTS = ("noise", "flipped_horizontally", "flipped_vertically")
TABLE_SHIFTS = ("synthetic_moved", "synthetic_shuffled")
BUILT_IN_OOD = (*IMAGE_SETS, *IMAGE_SHIFTS, *TABLE_SHIFTS)
Text = Annotated[str, Field(min_length=1)]
Degrees = Annotated[Index, Field(lt=360)]
ROTATED = "rotated_"
"""With an angle after it, the name of a split of turned test images."""

Word = Annotated[str, WithJsonSchema({"type": ["string", "number"]})]
CORRUPTIONS = ("gaussian_noise", "impulse_noise", "blur", "contrast", "brightness", "pixelate")
SEVERITIES = (1, 2, 3, 4, 5)
HELD_OUT_CLASSES = "held_out_classes"
"""The OOD split of those classes' rows."""

OTHER_SPLITS = ("train", "validation", "test", "auxiliary", "grid")


def corrupted_split(corruption: str, severity: int) -> str:
    return f"{corruption}_{severity}"


def _split_names(given: tuple[str, ...], taken: tuple[str, ...] = ()) -> tuple[str, ...]:
    """A path gives its stem, or all its parts where that could be mistaken."""
    stems = [PurePath(each).stem for each in given]

    def name(path: str, stem: str) -> str:
        is_taken = stem in (*OTHER_SPLITS, *BUILT_IN_OOD, *taken, "") or stem.startswith(ROTATED)
        if path in BUILT_IN_OOD or not (is_taken or stems.count(stem) > 1):
            return stem
        whole = "_".join(PurePath(path).parts).lstrip("/_")
        return whole if whole != stem else f"own_{stem}"

    return tuple(map(name, given, stems))


def is_weights_file(backbone: str) -> bool:
    return backbone.endswith((".safetensors", ".pth", ".pt", ".bin"))


class Data(Settings):
    """What a plan asks of any kind of data."""

    @property
    def image_sets(self) -> tuple[str, ...]:
        """The built-in ones that it reads."""
        return ()

    @property
    def paths(self) -> dict[str, str]:
        """The user's files and folders that it reads, each with the key that names it."""
        return {}

    @property
    def has_backbone(self) -> bool:
        return False

    @property
    def auxiliary_name(self) -> str | None:
        return None

    @property
    def varies_with_seed(self) -> bool:
        return True

    @property
    def splits_vary(self) -> bool:
        """Whether each seed takes other test rows from the same table."""
        return False

    @property
    def corruptions(self) -> dict[str, tuple[int, ...]]:
        """Each with its severities, rising."""
        return {}

    @property
    def shifted_sets(self) -> dict[str, str]:
        """The path of each labelled set under `shifts`, by its split."""
        return {}


class Synthetic(Data):
    source: SyntheticSet
    train_size: Count = Field(ge=4)
    test_size: Count = Field(1000, ge=20)
    radius_ratio: float = Field(0.4, gt=0, lt=1, description="Of the inner circle to the outer")
    ood_reach: float = Field(
        3.0, ge=1.5, le=1000, description="Half the side of the square of the circles' OOD points"
    )

    @model_validator(mode="after")
    def _only_circles_have_radii(self) -> Self:
        for key in ("radius_ratio", "ood_reach") if self.source != "circles" else ():
            if getattr(self, key) != Synthetic.model_fields[key].default:
                raise ValueError(f"{key} is for the source `circles`. Leave it out")
        return self

    @property
    def task(self) -> Task:
        return "classification" if self.source == "circles" else "regression"

    @property
    def outputs(self) -> int:
        return 2 if self.source == "circles" else 1

    @property
    def size(self) -> tuple[int, int]:
        """The training rows and their inputs."""
        return self.train_size, 2 if self.source == "circles" else 1

    @property
    def ood_names(self) -> tuple[str, ...]:
        return ("ood",)


class Stored(Data):
    """Data that are read and divided, where `Synthetic` ones are drawn."""

    # A class, a column's position and a mark such as -200 are numbers to YAML.
    model_config = ConfigDict(coerce_numbers_to_str=True)

    source: str
    ood: tuple[Text, ...] = Field((), description="Built-in sets, shifts or paths")
    auxiliary: Text | None = Field(None, description="OOD data that a method may train on")
    train_size: Count | None = Field(None, description="A stratified subset, drawn for each seed")
    test_size: Count | None = Field(None, ge=4, description="Of the test set and of each OOD set")
    rotations: tuple[Degrees, ...] = Field(
        (), description="Anticlockwise angles, each adding a labelled split `rotated_<angle>`"
    )
    rotated_size: Count | None = Field(None, ge=4, description="The first test images are rotated")
    backbone: Text | None = Field(
        None, description="Turns images into features: a timm network's name, or its weights' file"
    )
    shifts: tuple[Text | dict[str, tuple[int, ...]], ...] = Field(
        (), description="Paths to labelled sets, and corruptions, as blur or {blur: [1, 5]}"
    )
    shifted_size: Count | None = Field(None, ge=4, description="The test images that are corrupted")
    held_out_classes: tuple[Word, ...] = Field((), description="An OOD set, left out of training")

    @field_validator("shifts", mode="before")
    @classmethod
    def _has_known_severities(cls, shifts: Any) -> Any:
        shifts = [shifts] if isinstance(shifts, dict) else shifts
        for item in shifts if isinstance(shifts, list | tuple) else ():
            for name, severities in item.items() if isinstance(item, dict) else ():
                if name not in CORRUPTIONS:
                    hint = suggest(str(name), CORRUPTIONS).rstrip(".")
                    raise ValueError(f"{name!r} is no corruption. {hint}")
                is_list = severities and isinstance(severities, list | tuple)
                if not (is_list and all(each in SEVERITIES for each in severities)):
                    raise ValueError(f"list severities from 1 to 5, as in {{{name}: [1, 3, 5]}}")
        return shifts

    @property
    def corruptions(self) -> dict[str, tuple[int, ...]]:
        found: dict[str, tuple[int, ...]] = {}
        for item in self.shifts:
            for name, severities in ({item: SEVERITIES} if isinstance(item, str) else item).items():
                if name in CORRUPTIONS:
                    found[name] = tuple(sorted({*found.get(name, ()), *severities}))
        return found

    @property
    def shifted_sets(self) -> dict[str, str]:
        named = (each for each in self.shifts if isinstance(each, str))
        paths = tuple(dict.fromkeys(each for each in named if each not in CORRUPTIONS))
        corrupted = (corrupted_split(name, s) for name in CORRUPTIONS for s in SEVERITIES)
        return dict(zip(_split_names(paths, (*self.ood_names, *corrupted)), paths, strict=True))

    @property
    def has_backbone(self) -> bool:
        return self.backbone is not None

    @property
    def has_pixels(self) -> bool:
        """Whether a network's inputs are images. A table has a target, or is refused."""
        return not (self.has_backbone or getattr(self, "target", None))

    @property
    def varies_with_seed(self) -> bool:
        return self.train_size is not None or "noise" in self.ood

    @property
    def image_sets(self) -> tuple[str, ...]:
        named = (self.source, *self.ood, self.auxiliary)
        return tuple(dict.fromkeys(name for name in named if name and name in IMAGE_SETS))

    @property
    def paths(self) -> dict[str, str]:
        paths = {path: "ood" for path in self.ood if path not in BUILT_IN_OOD}
        paths |= dict.fromkeys(self.shifted_sets.values(), "shifts")
        if self.auxiliary and self.auxiliary not in IMAGE_SETS:
            paths[self.auxiliary] = "auxiliary"
        return paths | ({} if self.source in BUILT_IN_SOURCES else {self.source: "source"})

    @property
    def ood_names(self) -> tuple[str, ...]:
        """The splits of `ood`, and then that of any held-out classes."""
        near = (HELD_OUT_CLASSES,) if self.held_out_classes else ()
        corrupted = (corrupted_split(n, s) for n, each in self.corruptions.items() for s in each)
        return _split_names(self.ood, (*near, *corrupted)) + near

    @property
    def auxiliary_name(self) -> str | None:
        """That of its split, if it is among the OOD sets too."""
        return dict(zip(self.ood, self.ood_names, strict=False)).get(
            self.auxiliary or "", self.auxiliary
        )


class Images(Stored):
    source: LabelledSet
    ood: tuple[Text, ...] = Field((), description="Tables report on the first")
    validation_size: Count = Field(5000, ge=4, description="The first training images")

    @model_validator(mode="after")
    def _has_an_ood_set(self) -> Self:
        if not self.ood_names:
            raise ValueError("give at least 1 item under `ood`, or under `held_out_classes`")
        return self

    @property
    def class_names(self) -> list[str]:
        """All of the set's, held out or not."""
        return list(map(str, range(10)))

    @property
    def task(self) -> Task:
        return "classification"

    @property
    def outputs(self) -> int:
        return len({*self.class_names} - {*self.held_out_classes})

    @property
    def size(self) -> tuple[int, int]:
        return self.train_size or 60_000 - self.validation_size, 28 * 28


class Files(Stored):
    """A user's own table, or folder of images."""

    source: Text = Field(
        description="A path", json_schema_extra={"not": {"enum": [*BUILT_IN_SOURCES]}}
    )
    validation_size: Literal[0] | Annotated[Count, Field(ge=4)] | None = Field(
        None, description="By default a tenth of the rows. With 0, all but the test rows train"
    )
    splits: Text | None = Field(
        None, description="A file whose line k lists seed k's test rows, counting from 0"
    )
    resplit: bool = Field(False, description="Draw the test and validation rows anew for each seed")
    split_seed: Index = Field(0, description="Draws the test and validation rows")
    image_size: Count | tuple[Count, Count] | None = Field(
        None, description="A side, or height and width; by default the images' own"
    )
    target: Word | None = Field(None, description="The column to predict, by name or position")
    task: Task | None = Field(None, description="By default the target's values decide")
    group: Word | None = Field(None, description="Rows with one value of it stay in one split")
    time: Word | None = Field(None, description="The latest rows by it test, and the next validate")
    sheet: Word | None = None
    encoding: str | None = None
    header_rows: Index | None = None
    missing: tuple[Word, ...] = ()
    ignore: tuple[Word, ...] = ()
    categorical: tuple[Word, ...] = ()
    text: tuple[Word, ...] = ()
    scale: bool = Field(True, description="False gives a network the table's numbers as they are")

    classes: SkipJsonSchema[Index] = Field(0, exclude=True)
    """Internal: a plan fills in this, `found_size` and `task` from the files."""
    found_size: SkipJsonSchema[tuple[Index, Index]] = Field((0, 0), exclude=True)

    @property
    def size(self) -> tuple[int, int]:
        return self.train_size or self.found_size[0], self.found_size[1]

    @property
    def paths(self) -> dict[str, str]:
        return super().paths | ({self.splits: "splits"} if self.splits else {})

    @property
    def splits_vary(self) -> bool:
        return self.resplit or self.splits is not None

    @property
    def varies_with_seed(self) -> bool:
        return self.splits_vary or super().varies_with_seed

    @property
    def outputs(self) -> int:
        return self.classes or 1


def _kind(given: Any) -> str | None:
    source = given.get("source") if isinstance(given, dict) else getattr(given, "source", None)
    if source in BUILT_IN_SOURCES:
        return "Synthetic" if source in get_args(SyntheticSet) else "Images"
    return None if source is None else "Files"


AnyData = Annotated[
    Annotated[Synthetic, Tag("Synthetic")]
    | Annotated[Images, Tag("Images")]
    | Annotated[Files, Tag("Files")],
    Discriminator(_kind),
]
