"""A model with its preprocessing: columns go in, and predictions with uncertainty come out."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from uqflow.core.errors import UqflowError
from uqflow.data.columns.encoder import as_numbers
from uqflow.data.columns.schema import Schema
from uqflow.data.columns.wild_cells import mistyped_targets
from uqflow.data.splits import Labels
from uqflow.learning.learner import Arrays
from uqflow.metrics import conformal, quantiles
from uqflow.metrics.quantiles import LEVELS, MEDIAN
from uqflow.metrics.scoring import Summaries, uncertainties
from uqflow.metrics.support import Bounds, Support
from uqflow.predictor.blending import average
from uqflow.predictor.calibration.guarantees import Guarantee, Strata, quantile_limits
from uqflow.predictor.calibration.means import Means
from uqflow.predictor.calibration.slices import Slicing
from uqflow.predictor.members import Inputs, Member
from uqflow.predictor.saved.manifest import Manifest, model_folder
from uqflow.predictor.saved.member_files import load_members, save_members

PARTS = {
    "classification": {"total": "entropy", "aleatoric": "aleatoric", "epistemic": "epistemic"},
    "regression": {"total": "total_std", "aleatoric": "noise_std", "epistemic": "std"},
}
ROWS_AT_ONCE = 10_000


@dataclass(frozen=True)
class Predictor:
    members: dict[str, list[Member]]
    """Each method's models, which are averaged. Only a blend has more than one method."""
    manifest: Manifest

    @property
    def schema(self) -> Schema:
        return self.manifest.preprocessing.table

    def guarantee(self, level: float, per_class: bool | None = None) -> Guarantee:
        """The manifest's. The last one is kept, for a service that is asked row by row."""
        if (found := self._last_guarantee.get(key := (float(level), per_class))) is None:
            self._last_guarantee.clear()
            found = self._last_guarantee[key] = self.manifest.guarantee(level, per_class)
        return found

    @cached_property
    def _last_guarantee(self) -> dict[tuple[float, bool | None], Guarantee]:
        return {}

    def summarize(self, features: pd.DataFrame) -> Arrays:
        """In the target's own units."""
        starts = range(0, len(features), ROWS_AT_ONCE)
        batches = (features.iloc[start : start + ROWS_AT_ONCE] for start in starts)
        parts = [self.summarize_inputs(Inputs.of(self.manifest.preprocessing, b)) for b in batches]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def summarize_inputs(self, inputs: Inputs) -> Arrays:
        manifest, encoder = self.manifest, self.manifest.preprocessing.encoder
        if not (reach := manifest.reach):
            return summaries_of(self.combined(inputs), manifest.support, manifest.means)
        distances = reach.distances(inputs)
        found = self.combined(inputs._replace(x=distances.moved(inputs.x, follows=True)))
        if self.schema.classes:
            return reach.softened(found, distances, encoder)
        predicted, is_outside = found["quantiles"], distances.past.any(1)
        at_edges = predicted[:, MEDIAN].copy()
        if is_outside.any():
            x = distances.moved(inputs.x, follows=False)
            moved = inputs._replace(x=x, given=x).take(np.flatnonzero(is_outside))
            at_edges[is_outside] = self.combined(moved)["quantiles"][:, MEDIAN]
        doubts = reach.doubts(distances, manifest.familiarity.apart(inputs.x), predicted, at_edges)
        doubts["passes"] *= doubts["beyond"].any(1) | (self.schema.time is not None)
        return summaries_of(found | doubts, manifest.support, manifest.means)

    def combined(self, inputs: Inputs) -> Arrays:
        """What the members predict together."""
        by_method = {
            name: average([checked(member.predict(inputs)) for member in members])
            for name, members in self.members.items()
        }
        blend = self.manifest.blend
        return blend.combine(by_method) if blend else by_method.popitem()[1]

    def draws(self, features: pd.DataFrame) -> np.ndarray:
        """Those of each fold's model, one after another."""
        manifest, parts = self.manifest, []
        inputs = Inputs.of(manifest.preprocessing, features)
        if manifest.reach:
            distances = manifest.reach.distances(inputs)
            inputs = inputs._replace(x=distances.moved(inputs.x, follows=True))
        for member in next(iter(self.members.values())):
            if manifest.blend or (draws := member.draws(inputs)) is None:
                raise UqflowError(
                    "Only a network method, such as mcd or cdn, has draws. For this model's "
                    "spread, use `uncertainty` or `predict_quantiles`."
                )
            parts.append(draws)
        found = np.concatenate(parts)
        checked({"draws": found.swapaxes(0, 1)})
        return found

    def uncertainty(self, summaries: Summaries) -> pd.DataFrame:
        """Entropies in nats, whose parts add up, or STDs, whose squares do."""
        measures = uncertainties(summaries)
        parts = PARTS[str(self.schema.task)]
        return pd.DataFrame({part: measures[name] for part, name in parts.items()})

    def regions(
        self, summaries: Summaries, features: pd.DataFrame, guarantee: Guarantee
    ) -> np.ndarray:
        """Sets as (rows, classes) of bool, or intervals as (rows, 2)."""
        limits = guarantee.limits_of(features)
        if self.schema.classes:
            return conformal.label_sets(summaries, limits)
        return conformal.intervals(summaries, limits, self.manifest.support)

    def quantiles(
        self, summaries: Summaries, features: pd.DataFrame, levels: np.ndarray
    ) -> np.ndarray:
        """They are the ends of its intervals: the 90% one runs from 0.05 to 0.95."""
        bounds = (self.manifest.support or Support()).of(summaries)
        return bounds.snap(self._free_quantiles(summaries, features, levels))

    def _free_quantiles(
        self, summaries: Summaries, features: pd.DataFrame, levels: np.ndarray
    ) -> np.ndarray:
        manifest = self.manifest
        if not (manifest.calibrates_quantiles and manifest.calibration):
            return quantiles.at(summaries["quantiles"], ndtri(levels))
        limits = quantile_limits(levels, manifest.calibration, manifest.strata)
        if slicing := manifest.strata.slicing:
            limits = limits[slicing.codes(features)]
        return conformal.at_limits(summaries, limits, manifest.support)

    def to_score(self, features: pd.DataFrame) -> Arrays:
        """The summaries and, for numbers, the quantiles that a user would be `given`."""
        summaries = self.summarize(features)
        if not (self.manifest.calibrates_quantiles and (support := self.manifest.support)):
            return summaries
        given = self._free_quantiles(summaries, features, LEVELS)
        return summaries | {"given": support.rising(given)}

    def log_density(self, summaries: Summaries, y: np.ndarray) -> np.ndarray:
        bounds = (self.manifest.support or Support()).of(summaries)
        return bounds.log_density(summaries["quantiles"], y)

    def continued(self, features: pd.DataFrame, y: np.ndarray) -> Self:
        """Its forecasts of later times start from the last of these rows. Others do not change."""
        if not self.schema.time or self.schema.classes:
            return self
        rows = np.flatnonzero(~mistyped_targets(features, y))
        inputs = Inputs.of(self.manifest.preprocessing, features.iloc[rows])
        end = float(as_numbers(features[self.schema.time]).max())
        members = {
            name: [member.continued(inputs, y[rows], end) for member in own]
            for name, own in self.members.items()
        }
        return replace(self, members=members)

    def calibrated_by(
        self, scores: np.ndarray, labels: Labels, features: pd.DataFrame, slicing: Slicing | None
    ) -> Self:
        # In the table's order, the record would tell each row's class and slice.
        order = np.argsort(scores, kind="stable")
        strata = Strata.of(labels.take(order), features.iloc[order], slicing)
        calibration = scores[order].tolist()
        return self.changed(calibration=calibration, strata=strata, calibrates_quantiles=True)

    def changed(self, **fields: Any) -> Self:
        """With these fields of its manifest replaced."""
        return replace(self, manifest=self.manifest.model_copy(update=fields))

    def notes(self) -> dict[str, Any]:
        """What a report says of it: the settings that it ended with, and any warning."""
        manifest, settings = self.manifest, {}
        if manifest.blend:
            settings = {name: round(weight, 2) for name, weight in manifest.blend.weights.items()}
        elif recipes := next(iter(self.members.values()))[0].learner.settings.get("recipes"):
            rate = recipes[0]["training"]["learning_rate"]
            settings = {"learning_rate": float(f"{rate:.3g}"), **recipes[0]["options"]}
        return {
            "settings": settings,
            "caveat": " ".join(manifest.warnings),
            "disclosure": self.disclosure,
        }

    @property
    def disclosure(self) -> str | None:
        """What anyone who is given its folder can read of single training rows."""
        held = {name: own[0].learner.holds_rows for name, own in self.members.items()}
        if not (parts := [f"{name} holds {what}" for name, what in held.items() if what]):
            return None
        return f"Share this saved model only as you would its data: {'; '.join(parts)}."

    def save(self, folder: Path, **training: Any) -> None:
        with model_folder(folder) as scratch:
            save_members(
                [member for own in self.members.values() for member in own], scratch, **training
            )
            counts = {name: len(own) for name, own in self.members.items()}
            self.manifest.model_copy(update={"members": counts}).save(scratch)

    @classmethod
    def load(cls, folder: Path, manifest: Manifest | None = None) -> Self:
        manifest = manifest or Manifest.load(folder)
        if not manifest.members:
            (member,) = load_members(folder, draws=manifest.draws, seed=manifest.seed)
            return cls({member.learner.settings["recipes"][0]["method"]: [member]}, manifest)
        members = iter(load_members(folder))
        return cls({name: [*islice(members, n)] for name, n in manifest.members.items()}, manifest)


def checked(predicted: Arrays) -> Arrays:
    for name, values in predicted.items():
        if not np.isfinite(values).all():
            raise UqflowError(
                f"The model's {name} for row {np.argwhere(~np.isfinite(values))[0, 0]} is not "
                "finite. That row may be too far from the training data; check its values."
            )
    return predicted


def summaries_of(predicted: Arrays, support: Support | None, means: Means | None = None) -> Arrays:
    """Adds a regression's mean and STDs. Classes, and models of format 1, need nothing."""
    if support is None:
        return predicted
    rising, bounds = support.rising(predicted["quantiles"]), support.of(predicted)
    sides = predicted.get("beyond", np.zeros((len(rising), 2)))
    beyond = np.sqrt(np.square(sides).mean(1))
    if not all(support.firm) or beyond.any():
        rising = rising + _back_inside(rising, bounds, beyond)[:, None]
    bounded = bounds.bound(rising)
    mean, total = quantiles.moments(means.stretched(bounded) if means else bounded)
    total, doubt = np.maximum(total, support.least_spread), predicted["doubt"].clip(0, 1)
    return predicted | {
        "quantiles": quantiles.widened(rising, sides),
        "mean": mean.clip(bounds.low[:, 0], bounds.high[:, 0]),
        "std": np.hypot(total * np.sqrt(doubt), beyond),
        "noise_std": total * np.sqrt(1 - doubt),
    }


def _back_inside(rising: np.ndarray, bounds: Bounds, beyond: np.ndarray) -> np.ndarray:
    """A distribution that lies past a limit would be clipped to a point, as if it were certain.

    That is right only at a firm limit, among rows like the old ones.
    """
    median = rising[:, MEDIAN]
    shift = median.clip(bounds.low[:, 0], bounds.high[:, 0]) - median
    is_firm = np.where(shift > 0, *bounds.support.firm)
    return shift * np.where(is_firm, np.minimum(1, 2 * beyond / quantiles.spread(rising)), 1)
