"""How one trained method did on each row: the held-out ones, the test rows, and unusual rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from uqflow.data.columns.preprocessing import Preprocessing
from uqflow.data.dataset import Dataset
from uqflow.data.prepared import Prepared
from uqflow.learning.learner import Arrays
from uqflow.metrics import conformal, quantiles
from uqflow.metrics.quantiles import Support
from uqflow.metrics.scoring import COVERAGE_LEVEL
from uqflow.predictor.fitting import Rows, Trained

Assessed = dict[str, Arrays]
"""Summaries by split. Where the truth is known, they have `y`, `units` and each row's `loss`."""


@dataclass(frozen=True)
class Trial:
    """A table as one seed splits it."""

    prepared: Prepared
    dataset: Dataset

    @cached_property
    def rows(self) -> Rows:
        arrays, prepared = self.dataset.arrays, self.prepared
        preprocessing = Preprocessing.model_validate_json(arrays["preprocessing"].item())
        train = arrays["rows/train"]
        features, labels = prepared.features.iloc[train], prepared.labels.take(train)
        return Rows(preprocessing, features, labels, arrays["folds"])

    def validation(self, trained: Trained) -> Arrays:
        rows = self.dataset.arrays["rows/train"][trained.held_out["rows"]]
        return self._against_truth(trained.held_out, rows, trained.predictor.manifest.support)

    def assess(self, trained: Trained) -> Assessed:
        predictor, rows = trained.predictor, self.dataset.arrays["rows/test"]
        summaries = predictor.summarize(self.prepared.features.iloc[rows])
        test = self._against_truth(summaries, rows, predictor.manifest.support)
        y, scores = test["y"], len(predictor.manifest.calibration)
        if conformal.rank(scores, COVERAGE_LEVEL) <= scores:
            limit = predictor.threshold(COVERAGE_LEVEL)
            if "log_probs" in test:
                sets = conformal.label_sets(test, limit)
                test |= {"covered": sets[np.arange(len(y)), y], "size": sets.sum(1)}
            else:
                lower, upper = predictor.intervals(summaries, limit).T
                covered = (lower <= y) & (y <= upper)
                test |= {"covered": covered, "size": upper - lower, "lower": lower, "upper": upper}
        frames = self.prepared.ood_frames(self.dataset)
        ood = {name: predictor.summarize(frame) for name, frame in frames.items()}
        return {"validation": self.validation(trained), "test": test} | ood

    def _against_truth(
        self, summaries: Arrays, rows: np.ndarray, support: Support | None
    ) -> Arrays:
        labels = self.prepared.labels.take(rows)
        y, units = labels.targets, rows if labels.groups is None else labels.groups
        known = summaries | {"y": y, "rows": rows, "units": units}
        if support is None:
            return known | {"loss": -summaries["log_probs"][np.arange(len(y)), y]}
        predicted = known.pop("quantiles")
        loss = quantiles.crps(support.snap(predicted), y)
        return known | {
            "loss": loss,
            "crps": loss,
            "log_density": support.log_density(predicted, y),
            # A count takes up a range of levels. This one says if a central interval holds it.
            "cdf": ndtr(np.clip(0, *support.cell(predicted, y))),
        }
