"""What each column of the training table was taken to be. It is saved with a model."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from uqflow.core.settings import Task
from uqflow.data.dataset import ImageShape
from uqflow.data.reading.durations import Colon
from uqflow.data.reading.numbers import DecimalMark
from uqflow.data.reading.table import Precedent

Role = Literal["feature", "target", "group", "time"]
ClassType = Literal["str", "int", "float", "bool"]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Words(Frozen):
    """How the words of a column are read."""

    longest: int | None = None  # in characters; the rest of a text is left out
    letters: bool = False  # runs of letters are terms too, so "colours" is like "colour"


# Models are stored with these fields, so a new one needs a default that changes nothing for them.
class Column(Frozen):
    name: str
    kind: Literal["numeric", "categorical", "date", "text", "ignored"]
    role: Role = "feature"
    reason: str | None = None  # why it is ignored
    missing: int = 0
    mean: float | None = None

    # How its text is parsed.
    decimal: DecimalMark = "."
    unit: str = ""
    duration: Colon | None = None  # its numbers are seconds, and this is how 3:45 is read
    day_first: bool | None = None
    dash_is_label: bool = False  # as in a column of + and -
    dotted: bool = False  # its dates were written with points
    time_of_day: bool = False  # a date column that holds times alone
    # Its labels, if each is a number or a word for true or false, and so has other spellings.
    labels: tuple[str, ...] = ()
    # It would be ignored, but a user's pipeline names it. If it holds no numbers, it is "text".
    for_pipelines: bool = False
    words: Words | None = None  # for free text, and for labels that are phrases


class Backbone(Frozen):
    name: str  # timm's, or the path of a file of weights
    fingerprint: str  # of the weights, and of how an image is prepared for them
    revision: str | None = Field(None, pattern="^[0-9a-f]{40}$")  # the hub's commit that had them


class Schema(Frozen):
    target: str | None
    task: Task | None
    classes: list[str]
    class_type: ClassType = "str"  # as the user's table has them
    columns: list[Column]  # all of them in the file's order, the target included
    has_header: bool = True
    images: bool = False
    pixel_range: tuple[float, float] | None = None  # what became 0 and 1; None for 8-bit images
    # Pixels come channel by channel. None for thumbnails, whose channels come pixel by pixel.
    image_shape: ImageShape | None = None
    backbone: Backbone | None = None  # with one, the columns are its features and not pixels
    scaled: bool = True  # if not, the columns are numbers, and reach a network as they are
    # A model stored without this field learnt its labels from a reader that never chose these two.
    reading: Precedent = Precedent(never_guessed=("cp1250", "cp1254"))

    @property
    def features(self) -> list[Column]:
        """The columns that a model reads."""
        read = (each for each in self.columns if each.role in ("feature", "time"))
        return [each for each in read if each.kind != "ignored"]

    @property
    def given(self) -> list[Column]:
        """Those of an estimator's X, whether it reads them or not."""
        time = self.time
        return [each for each in self.columns if each.role == "feature" or each.name == time]

    @property
    def inputs(self) -> list[Column]:
        """Those that every method reads."""
        return [each for each in self.features if not each.for_pipelines]

    @property
    def texts(self) -> list[str]:
        """The names of those that are free text."""
        return [each.name for each in self.inputs if each.kind == "text"]

    @property
    def time(self) -> str | None:
        """The name of the time column, if a model reads one."""
        return next(
            (c.name for c in self.columns if c.role == "time" and c.kind != "ignored"), None
        )

    @property
    def typed_classes(self) -> list[Any]:
        kinds = {"str": str, "int": int, "float": float, "bool": lambda text: text[0] in "tT"}
        return list(map(kinds[self.class_type], self.classes))  # type: ignore[call-overload]
