"""A fitted learner, with what its own training rows say of labels and of time."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from uqflow.data.columns.encoder import Cells, Encoder, as_numbers
from uqflow.data.columns.label_effects import LabelEffects
from uqflow.data.columns.preprocessing import Preprocessing
from uqflow.data.columns.word_effects import WordEffects
from uqflow.data.columns.words import Terms
from uqflow.learning.forecasting.timeline import Forecast, Timeline
from uqflow.learning.learner import Arrays, Learner
from uqflow.learning.store import under
from uqflow.metrics.scoring import entropy
from uqflow.predictor.fitting.entries import pipelines_need

EFFECTS, WORDS, TIMELINE = "@effects/", "@words/", "@timeline{}/"


class Inputs(NamedTuple):
    """Some rows, in each form that a learner may take."""

    preprocessing: Preprocessing
    features: pd.DataFrame
    x: np.ndarray
    """What the built-in methods get. Far outside the training range, it is drawn back."""
    given: np.ndarray
    """The same, as the rows have it."""
    labels: Mapping[str, np.ndarray]
    cells: Cells
    terms: Terms

    @classmethod
    def of(cls, preprocessing: Preprocessing, features: pd.DataFrame) -> Self:
        encoder = preprocessing.encoder
        x = encoder.transform(features, cells := encoder.cells(features))
        mended = encoder.mended(features, cells)
        labels, terms = encoder.many_labels(features), preprocessing.terms(features)
        return cls(preprocessing, mended, x, x, labels, cells, terms)

    def take(self, rows: np.ndarray) -> Self:
        labels = {name: codes[rows] for name, codes in self.labels.items()}
        x, cells = self.x[rows], {name: values[rows] for name, values in self.cells.items()}
        given = x if self.given is self.x else self.given[rows]
        features, terms = self.features.iloc[rows], self.terms.take(rows)
        return type(self)(self.preprocessing, features, x, given, labels, cells, terms)

    def columns_for(self, learner: Learner) -> pd.DataFrame:
        """A pipeline gets the texts that it names, with "" for a gap, as vectorisers need."""
        if not (texts := self.preprocessing.table.texts):
            return self.features
        is_named = pipelines_need([getattr(learner, "estimator", None)])
        filled = self.features.fillna(dict.fromkeys(texts, ""))
        return filled.drop(columns=[name for name in texts if not is_named(name)])

    @property
    def timeless(self) -> np.ndarray:
        encoder = self.preprocessing.encoder
        return self.x[:, encoder.owners != self.preprocessing.table.time]


@dataclass(frozen=True)
class Member:
    learner: Learner
    classes: list[int]
    """Those of the table's classes that its rows had. A fold may lack a rare one."""
    rows: int
    effects: LabelEffects = field(default_factory=lambda: LabelEffects({}))
    timelines: tuple[Timeline, ...] = ()
    """That of its training rows and, for times after the test rows, one that knows those too."""
    words: WordEffects = field(default_factory=lambda: WordEffects({}))

    def x(self, inputs: Inputs) -> np.ndarray:
        x = inputs.given if self.learner.is_the_users else inputs.x
        if self.timelines and not self.learner.is_the_users:
            x = _held_in_time(x, self.timelines[0], inputs.preprocessing.encoder)
        return self.words.added_to(self.effects.added_to(x, inputs.labels), inputs.terms)

    def predict(self, inputs: Inputs, is_cautious: bool = True) -> Arrays:
        """In the target's own units. Held-out rows calibrate forecasts that are not cautious."""
        found = self.learner.predict(
            inputs.columns_for(self.learner) if self.learner.reads_columns else self.x(inputs)
        )
        if self.timelines and not self.learner.is_the_users:
            return self.timelines[0].around(self._forecast(inputs.features, is_cautious), found)
        for name in found.keys() & {"quantiles", "mean"}:
            found = found | {name: found[name] + inputs.preprocessing.offset}
        if self.timelines:
            return self.timelines[0].beside(self._forecast(inputs.features, is_cautious), found)
        if absent := len(inputs.preprocessing.table.classes) - len(self.classes):
            # Together, the classes that it never saw are as likely as one more row would make them.
            shape = len(inputs.x), absent + len(self.classes)
            log_probs = np.full(shape, -np.log((self.rows + 1) * absent))
            log_probs[:, self.classes] = found["log_probs"] + np.log(self.rows / (self.rows + 1))
            added = entropy(log_probs) - entropy(found["log_probs"])
            found |= {"log_probs": log_probs, "aleatoric": found["aleatoric"] + added}
        return found

    def draws(self, inputs: Inputs) -> np.ndarray | None:
        if self.learner.is_the_users or (draws := self.learner.draws(self.x(inputs))) is None:
            return None
        if classes := inputs.preprocessing.table.classes:
            return draws @ np.eye(len(classes))[self.classes]
        if self.timelines:
            return self.timelines[0].targets(self._forecast(inputs.features, False), draws.T).T
        return draws + inputs.preprocessing.offset

    def _forecast(self, features: pd.DataFrame, is_cautious: bool) -> Forecast:
        found = self.timelines[0].forecast(features, is_cautious)
        for later in self.timelines[1:]:
            is_after = as_numbers(features[later.setup.column]) > later.end
            found = Forecast(*np.where(is_after, later.forecast(features, is_cautious), found))
        return found

    def continued(self, inputs: Inputs, y: np.ndarray, end: float) -> Self:
        """With a timeline that starts from the last of these rows. Nothing is trained again."""
        if not self.timelines or self.learner.is_the_users:
            return self
        later = self.timelines[0].continued(inputs.features, inputs.timeless, y, end)
        return replace(self, timelines=(self.timelines[0], later))

    def described(self) -> dict[str, Any]:
        timelines = [each.described() for each in self.timelines]
        facts = {"settings": self.learner.settings, "classes": self.classes, "rows": self.rows}
        return facts | {"timelines": timelines}

    def stored(self) -> Arrays:
        parts = {EFFECTS: self.effects.tables, WORDS: self.words.state}
        parts |= {TIMELINE.format(index): each.state for index, each in enumerate(self.timelines)}
        own = {prefix + name: v for prefix, part in parts.items() for name, v in part.items()}
        return self.learner.stored() | own

    @classmethod
    def restored(cls, kind: type[Learner], described: dict[str, Any], state: Arrays) -> Self:
        classes, own = described["classes"], {k: v for k, v in state.items() if k[0] != "@"}
        timelines = tuple(
            Timeline.restored(each, under(TIMELINE.format(index), state))
            for index, each in enumerate(described.get("timelines", ()))
        )
        learner = kind(len(classes), described["settings"], own)
        effects, words = LabelEffects(under(EFFECTS, state)), WordEffects(under(WORDS, state))
        return cls(learner, classes, described["rows"], effects, timelines, words)


def _held_in_time(x: np.ndarray, timeline: Timeline, encoder: Encoder) -> np.ndarray:
    """The trend is the timeline's to carry on, so for a learner time stops where its rows did."""
    if (scaling := encoder.numbers.get(timeline.setup.column)) is None:
        return x
    held = x.copy()
    last = (timeline.end - scaling.mean) / scaling.scale
    held[:, scaling.input] = np.minimum(x[:, scaling.input], last)
    return held
