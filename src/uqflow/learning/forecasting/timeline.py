"""A table's course in time: the baseline that a learner corrects, and how fast its errors grow."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from uqflow.core.errors import UqflowError
from uqflow.data.columns.encoder import as_numbers
from uqflow.data.columns.schema import Frozen
from uqflow.learning.forecasting import structural, tracks
from uqflow.learning.forecasting.calendar import MAX_STEPS, Calendar
from uqflow.learning.forecasting.series import keys_of, series_columns
from uqflow.learning.forecasting.tracks import Design, Panel, Track
from uqflow.learning.learner import Arrays, Rule
from uqflow.metrics import quantiles

MAX_CELLS, MOST_INPUTS = 3_000_000, 300
PRIOR_STEPS = 5
"""A series' scale is drawn towards the others', as by so many steps."""
HINDSIGHT = 1.25
"""The past errors also chose the model, and flatter it by about this factor."""
LOG_MARGIN, GROWTH = 0.03, 3
"""Logarithms must score this much better, and are undone up to so many times the largest target."""


class Setup(Frozen):
    """What is chosen once, and kept when later rows are added."""

    rule: Rule
    column: str
    series: list[str]
    calendar: Calendar
    scale: Literal["plain", "log"] = "plain"
    ceiling: float = 0.0
    """The logarithm past which growth is no longer exponential."""


class Forecast(NamedTuple):
    """For some rows, on the setup's scale."""

    level: np.ndarray
    unit: np.ndarray
    """What a learner's correction is multiplied by."""
    std: np.ndarray
    """That which the distance ahead adds."""


class Fitted(NamedTuple):
    timeline: "Timeline"
    left: np.ndarray
    """What the baseline leaves of each training target, for a learner to explain."""
    score: float


@dataclass(frozen=True)
class Timeline:
    setup: Setup
    design: Design
    end: float
    """The last time that it has seen."""
    state: Arrays

    @classmethod
    def fit(
        cls, rule: Rule, features: pd.DataFrame, column: str, x: np.ndarray, y: np.ndarray
    ) -> Fitted:
        """`x` holds the other columns' inputs, whose effects must not be taken for a trend."""
        series = series_columns(features, column, y)
        count = len(np.unique(keys := keys_of(features, series)))
        calendar = Calendar.fit(features[column], y, min(MAX_STEPS, MAX_CELLS // count))
        setups = [Setup(rule=rule, column=column, series=series, calendar=calendar)]
        if rule == "trend" and y.min() > 0 and y.max() > 1.2 * y.min():
            logs = {"scale": "log", "ceiling": float(np.ceil(np.log(GROWTH * y.max())))}
            setups.append(setups[0].model_copy(update=logs))
        steps, trials = calendar.steps(features[column]), []
        for setup in setups:
            values = np.log(y) if setup.scale == "log" else y
            effects = np.zeros(x.shape[1])
            if rule == "trend":
                design = Design(length=steps.max() + 1, cycles=calendar.cycles)
                effects = _effects(x, values, design.terms(steps), keys)
            trials.append(cls._fitted(setup, features, x, y, effects))
        return min(trials, key=lambda trial: trial.score)

    def continued(
        self, features: pd.DataFrame, x: np.ndarray, y: np.ndarray, end: float
    ) -> "Timeline":
        """From these rows, which include the old ones. It serves only the times after `end`."""
        rows = self.setup.calendar.steps(features[self.setup.column]) >= 0
        rows &= (y > 0) | (self.setup.scale == "plain")
        found = self._fitted(self.setup, features[rows], x[rows], y[rows], self.state["effects"])[0]
        found.state.update({name: found.state[name][-1:] for name in ("origins", "states")})
        return replace(found, end=end)

    @classmethod
    def _fitted(
        cls, setup: Setup, features: pd.DataFrame, x: np.ndarray, y: np.ndarray, effects: np.ndarray
    ) -> Fitted:
        steps = setup.calendar.steps(features[setup.column])
        keys, series = np.unique(keys_of(features, setup.series), return_inverse=True)
        values = np.log(y) if setup.scale == "log" else y
        panel, offsets, scales = _panel(values - x @ effects, series, steps)
        track = _track(setup, panel)
        own = Track(track.design, track.states[:, : len(keys)], track.fitted)
        offsets, scales = np.r_[offsets, offsets.mean()], np.r_[scales, scales.mean()]
        levels = np.ones(1) if track.design.phases else np.eye(track.states.shape[-1])[0]
        state = {
            "keys": keys,
            "scales": scales,
            "origins": panel.origins,
            "states": track.states * scales[:, None] + offsets[:, None] * levels,
            "last_steps": np.r_[
                panel.length - 1 - (panel.weights[:, ::-1] > 0).argmax(1), panel.length - 1
            ],
            "growth": tracks.growth(panel, own),
            "strangers": offsets[:-1].var(keepdims=True),
            "effects": effects,
        }
        end = float(as_numbers(features[setup.column]).max())
        timeline = cls(setup, track.design, end, state)
        left = values - offsets[series] - scales[series] * track.fitted[series, steps]
        # A density's logarithm in the target's own units, so that scales can be compared.
        is_later = steps >= np.median(steps)
        stretch = np.log(scales[series]) + (values + LOG_MARGIN if setup.scale == "log" else 0)
        score = tracks.score(panel, own.design, own.states) / 2 + stretch[is_later].mean()
        return Fitted(timeline, left / timeline._units(series), float(score))

    def _units(self, series: np.ndarray) -> np.ndarray:
        """A rule's errors differ in size by series. A learner can find that out for itself."""
        return np.ones(len(series)) if self.setup.rule == "trend" else self.state["scales"][series]

    def forecast(self, features: pd.DataFrame, is_cautious: bool) -> Forecast:
        """Each row's comes from the last origin before it.

        The past holds few separate stretches as long as a far horizon, so their errors are a small
        sample. Caution allows for that, by Student's t, and for hindsight.
        """
        setup, state, times = self.setup, self.state, features[self.setup.column]
        if times.isna().any():
            raise UqflowError(
                f"This model forecasts along {setup.column!r}, so every row needs a time there. "
                "Fill in or remove the rows that have none."
            )
        steps, origins = setup.calendar.steps(times), state["origins"]
        series = pd.Index(state["keys"]).get_indexer(keys_of(features, setup.series))
        origin = (origins.searchsorted(steps, "right") - 1).clip(0)
        level = np.sum(state["states"][origin, series] * self.design.terms(steps), 1)
        ahead = np.abs(steps - np.minimum(origins[origin], state["last_steps"][series])).clip(1)
        variance = np.polyval(state["growth"][::-1], ahead - 1.0) * state["scales"][series] ** 2
        std = np.sqrt(variance + (series < 0) * state["strangers"])
        if is_cautious:
            stretches = (1 - tracks.FIRST_TESTED) * origins[-1] / ahead
            std *= HINDSIGHT * stdtrit(np.maximum(stretches - 1, 2), 0.95) / ndtri(0.95)
        return Forecast(level, self._units(series), std)

    def targets(self, forecast: Forecast, left: np.ndarray) -> np.ndarray:
        """From values of what the baseline leaves, as (rows, values)."""
        values = forecast.level[:, None] + forecast.unit[:, None] * left
        if self.setup.scale == "plain":
            return values
        excess = (values - self.setup.ceiling).clip(0)
        return np.exp(values - excess) * (1 + excess)

    def around(self, forecast: Forecast, found: Arrays) -> Arrays:
        """A learner's distribution of what the baseline leaves, as one of the target."""
        found = widened(found, forecast.std / forecast.unit)
        return found | {"quantiles": self.targets(forecast, found["quantiles"])}

    def beside(self, forecast: Forecast, found: Arrays) -> Arrays:
        """A learner's own distribution of the target, widened for the distance ahead."""
        slope = (
            np.exp(forecast.level.clip(max=self.setup.ceiling)) if self.setup.scale == "log" else 1
        )
        return widened(found, forecast.std * slope)

    def described(self) -> dict[str, Any]:
        parts = {"setup": self.setup, "design": self.design}
        return {name: part.model_dump(mode="json") for name, part in parts.items()} | {
            "end": self.end
        }

    @classmethod
    def restored(cls, described: dict[str, Any], state: Arrays) -> Self:
        return cls(
            Setup(**described["setup"]), Design(**described["design"]), described["end"], state
        )


def widened(found: Arrays, std: np.ndarray) -> Arrays:
    own = quantiles.moments(found["quantiles"])[1] ** 2
    added = std**2 / np.maximum(own + std**2, np.finfo(float).tiny)
    return {
        "quantiles": quantiles.widened(found["quantiles"], std[:, None]),
        "doubt": added + (1 - added) * found["doubt"],
    }


def _track(setup: Setup, panel: Panel) -> Track:
    cycles = setup.calendar.cycles
    if setup.rule == "trend":
        return structural.tracked(panel, Design(length=panel.length, cycles=cycles))
    # A year of 364 days keeps the day of the week.
    shortest = round(cycles[0]) if cycles else 1
    lengths = [
        round(cycle / shortest) * shortest for cycle in cycles if setup.rule == "last_season"
    ]
    trials = (tracks.repeating(panel, phases) for phases in lengths or [1])
    track = min(trials, key=lambda each: float(tracks.score(panel, each.design, each.states)))
    return track._replace(
        states=np.concatenate([track.states, track.states.mean(1, keepdims=True)], 1)
    )


def _panel(
    values: np.ndarray, series: np.ndarray, steps: np.ndarray
) -> tuple[Panel, np.ndarray, np.ndarray]:
    """Each series less its offset, over its scale, which is its typical change in a step."""
    shape = series.max() + 1, steps.max() + 1
    cells = np.ravel_multi_index((series, steps), shape)
    counts, totals = (
        np.bincount(cells, each, shape[0] * shape[1]).reshape(shape) for each in (None, values)
    )
    means, weights = (
        totals / np.maximum(counts, 1),
        np.minimum(counts / np.median(counts[counts > 0]), 1),
    )
    changes = pd.DataFrame(np.where(counts, means, np.nan).T)
    changes = (changes - changes.ffill().shift()) ** 2
    sizes, known = np.sqrt(changes.mean().fillna(0).to_numpy()), changes.count().to_numpy()
    typical = np.median(sizes[sizes > 0]) if sizes.any() else values.std() or 1.0
    own = (sizes > 0) * known / (known + PRIOR_STEPS)
    scales = np.maximum(sizes, 1e-300) ** own * typical ** (1 - own)
    # A series that starts late in a rising market is not for that reason a high one.
    shared = np.zeros(shape[1])
    for _ in range(10):
        offsets = np.average(means - scales[:, None] * shared, 1, weights)
        scaled = (means - offsets[:, None]) / scales[:, None] * (counts > 0)
        shared = (weights * scaled).sum(0) / np.maximum(weights.sum(0), 1e-12)
    return Panel(scaled, weights), offsets, scales


def _effects(x: np.ndarray, values: np.ndarray, terms: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Ridge's weights for what series, trend and seasons leave of both sides (Frisch and Waugh)."""
    from sklearn.linear_model import RidgeCV

    effects, count = np.zeros(x.shape[1]), min(x.shape[1], MOST_INPUTS)
    stacked = pd.DataFrame(np.c_[values, x[:, :count], terms])
    stacked = (stacked - stacked.groupby(keys).transform("mean")).to_numpy()
    left, terms = stacked[:, : 1 + count], stacked[:, 1 + count :]
    left = left - terms @ np.linalg.lstsq(terms, left, rcond=1e-6)[0]
    if len(values) > terms.shape[1] + 2 and (np.abs(left[:, 1:]) > 1e-6).any():
        effects[:count] = RidgeCV(np.logspace(0, 5, 11)).fit(left[:, 1:], left[:, 0]).coef_
    return effects
