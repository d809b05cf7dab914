"""A model with its preprocessing: columns go in, and predictions with uncertainty come out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from uqflow.data.columns.schema import Schema
from uqflow.learning.prediction import predict_for_use
from uqflow.learning.store import load_model, save_model
from uqflow.learning.training.fit import Fitted
from uqflow.metrics import conformal
from uqflow.metrics.scoring import Summaries, uncertainties
from uqflow.predictor.familiarity import Familiarity
from uqflow.predictor.manifest import Manifest, model_folder

PARTS = {
    "classification": {"total": "entropy", "aleatoric": "aleatoric", "epistemic": "epistemic"},
    "regression": {"total": "total_std", "aleatoric": "noise_std", "epistemic": "std"},
}


@dataclass(frozen=True)
class Predictor:
    fitted: Fitted
    manifest: Manifest

    @classmethod
    def calibrated(
        cls, fitted: Fitted, train: np.ndarray, held_out: tuple[np.ndarray, ...], **facts: Any
    ) -> Self:
        """`held_out` is inputs and targets that `fitted` never saw. `facts` go to the manifest."""
        (x, y), scores = held_out, []
        if len(y):
            noise = facts["draws"], facts["seed"]
            summaries = predict_for_use(fitted.model, torch.from_numpy(x), None, *noise)
            scores = conformal.scores(summaries, y).tolist()
        familiarity = Familiarity.fit(train, x if len(x) else train)
        return cls(fitted, Manifest(calibration=scores, familiarity=familiarity, **facts))

    @property
    def schema(self) -> Schema:
        return self.manifest.preprocessing.table

    def summarize(self, features: pd.DataFrame) -> Summaries:
        """In the target's own units."""
        manifest = self.manifest
        x = torch.from_numpy(manifest.preprocessing.encoder.transform(features))
        summaries = predict_for_use(self.fitted.model, x, None, manifest.draws, manifest.seed)
        if "mean" in summaries:
            summaries["mean"] = summaries["mean"] + manifest.preprocessing.offset
        return summaries

    def uncertainty(self, summaries: Summaries) -> pd.DataFrame:
        """Entropies in nats, whose parts add up, or STDs, whose squares do."""
        measures = uncertainties(summaries)
        parts = PARTS[self.fitted.model.shape.task]
        return pd.DataFrame({part: measures[name] for part, name in parts.items()})

    def threshold(self, level: float) -> float:
        return conformal.threshold(self.manifest.calibration, level)

    def is_unfamiliar(self, features: pd.DataFrame) -> np.ndarray:
        encoder = self.manifest.preprocessing.encoder
        is_far = self.manifest.familiarity.is_unfamiliar(encoder.transform(features))
        return is_far | encoder.unseen(features)

    def save(self, folder: Path) -> None:
        with model_folder(folder) as scratch:
            save_model(self.fitted, scratch)
            self.manifest.save(scratch)

    @classmethod
    def load(cls, folder: Path) -> Self:
        manifest = Manifest.load(folder)
        return cls(load_model(folder), manifest)
