"""A model with its preprocessing: columns go in, and predictions with uncertainty come out."""

from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from uqflow.core.errors import UqflowError, counted
from uqflow.data.columns.schema import Schema
from uqflow.data.reading.cells import listed
from uqflow.learning.learner import Arrays
from uqflow.metrics import conformal, quantiles
from uqflow.metrics.quantiles import Support, Z
from uqflow.metrics.scoring import Summaries, uncertainties
from uqflow.predictor.blending import average
from uqflow.predictor.drift import Change, drift_warning
from uqflow.predictor.guarantees import Guarantee
from uqflow.predictor.manifest import Manifest, model_folder
from uqflow.predictor.member_files import load_format_1, load_members, save_members
from uqflow.predictor.members import Member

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

    def summarize(self, features: pd.DataFrame) -> Arrays:
        """In the target's own units."""
        starts = range(0, len(features), ROWS_AT_ONCE)
        parts = [self._summarize(features.iloc[start : start + ROWS_AT_ONCE]) for start in starts]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _summarize(self, features: pd.DataFrame) -> Arrays:
        manifest, classes = self.manifest, len(self.schema.classes)
        x = manifest.preprocessing.encoder.transform(features)
        by_method = {
            name: average([checked(member.predict(x, features, classes)) for member in members])
            for name, members in self.members.items()
        }
        found = manifest.blend.combine(by_method) if manifest.blend else by_method.popitem()[1]
        for name in found.keys() & {"quantiles", "mean"}:
            found[name] = found[name] + manifest.preprocessing.offset
        return summaries_of(found, manifest.support)

    def draws(self, features: pd.DataFrame) -> np.ndarray:
        """Those of each fold's model, one after another."""
        preprocessing, classes, parts = self.manifest.preprocessing, self.schema.classes, []
        x = preprocessing.encoder.transform(features)
        for member in next(iter(self.members.values())):
            if self.manifest.blend or (draws := member.learner.draws(x)) is None:
                raise UqflowError(
                    "Only a network method, such as mcd or cdn, has draws. For this model's "
                    "spread, use `uncertainty` or `predict_quantiles`."
                )
            parts.append(draws @ np.eye(len(classes))[member.classes] if classes else draws)
        found = np.concatenate(parts) + preprocessing.offset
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

    def quantiles(self, summaries: Summaries, levels: np.ndarray) -> np.ndarray:
        found = quantiles.at(summaries["quantiles"], ndtri(levels))
        return (self.manifest.support or Support()).snap(found)

    def log_density(self, summaries: Summaries, y: np.ndarray) -> np.ndarray:
        return (self.manifest.support or Support()).log_density(summaries["quantiles"], y)

    def unfamiliar(self, features: pd.DataFrame) -> pd.DataFrame:
        """Whether each row is, and the `column` and `reason` that make it so."""
        manifest, encoder = self.manifest, self.manifest.preprocessing.encoder
        return manifest.familiarity.reasons(features, encoder, manifest.flags_new_gaps)

    def drift(self, features: pd.DataFrame) -> list[Change]:
        profile = self.manifest.profile
        return profile.drift(features, self.schema) if profile else []

    def batch_warnings(self, features: pd.DataFrame) -> list[str]:
        """Of drift, and of gaps that are too few to count as that."""
        changes = self.drift(features)
        found = [drift_warning(changes)] if changes else []
        gaps = self.manifest.preprocessing.encoder.new_gaps(features)
        gaps = gaps.drop(columns=[c.name for c in changes if c.kind == "gaps"], errors="ignore")
        if self.manifest.flags_new_gaps and gaps.any(axis=None):
            found.append(
                f"Values are missing in {listed(gaps.columns[gaps.any()])}, which had no gaps in "
                f"training. That makes {counted(int(gaps.any(axis=1).sum()), 'row')} unfamiliar: "
                "sets or intervals may be too narrow there."
            )
        return found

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
        return {"settings": settings, "caveat": " ".join(manifest.warnings)}

    def save(self, folder: Path) -> None:
        with model_folder(folder) as scratch:
            save_members([member for own in self.members.values() for member in own], scratch)
            counts = {name: len(own) for name, own in self.members.items()}
            self.manifest.model_copy(update={"members": counts}).save(scratch)

    @classmethod
    def load(cls, folder: Path, manifest: Manifest | None = None) -> Self:
        manifest = manifest or Manifest.load(folder)
        if not manifest.members:
            member = load_format_1(folder, manifest)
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


def summaries_of(predicted: Arrays, support: Support | None) -> Arrays:
    """Adds a regression's mean and STDs. Classes, and models of format 1, need nothing."""
    if support is None:
        return predicted
    rising = predicted["quantiles"] + support.least_spread * Z
    mean, total = quantiles.moments(support.bound(rising))
    total, doubt = np.maximum(total, support.least_spread), predicted["doubt"].clip(0, 1)
    stds = {"std": total * np.sqrt(doubt), "noise_std": total * np.sqrt(1 - doubt)}
    return predicted | {"quantiles": rising, "mean": mean} | stds
