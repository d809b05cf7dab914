"""Any `Model` as a `Learner`, so that the papers' networks stand beside trees and GPs."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import ndtri

from uqflow.core.seeds import derive_seed
from uqflow.learning.contract import Model
from uqflow.learning.learner import Arrays, Learner, Sample
from uqflow.learning.likelihoods import Gaussian
from uqflow.learning.prediction import ROWS_TIMES_SHARED_DRAWS, predict_for_use
from uqflow.learning.recipe import Shape
from uqflow.learning.stored_networks import as_stored, restored_model, restored_recipe
from uqflow.learning.targets import Warp
from uqflow.learning.training.checkpoint import Checkpoint
from uqflow.learning.training.fit import fit_best
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Batch, TrainingData
from uqflow.metrics.quantiles import Z, interpolate

AUXILIARY_STD, AUXILIARY_ROWS = 3.0, 5000
GRID = np.sinh(np.linspace(-2.7, 2.7, 41))
"""Where a mixture's CDF is taken to find its quantiles, in its STDs from its mean."""


class NetworkLearner(Learner):
    """Its settings are the `recipes` to choose among, the share of rows that it `stops_on`, its
    `draws`, and whether it trains on `auxiliary` noise.
    """

    def __init__(self, classes: int, settings: dict[str, Any], state: Arrays | None = None) -> None:
        super().__init__(classes, settings, state)
        if state is not None:
            # Now, so that what a saved one names is imported, or refused, while it is opened.
            _ = self.model

    @torch.inference_mode(False)
    @torch.enable_grad()
    def fit(self, sample: Sample) -> None:
        y = torch.tensor(sample.y)
        if not self.classes:
            warp = self.settings["warp"] = Warp(*map(float, Warp.fit(sample.y)))
            y = torch.tensor(warp.apply(sample.y), dtype=torch.float32)
        x, y = torch.from_numpy(sample.x).to(sample.device), y.to(sample.device)
        stops = sample.places < min(self.settings["stops_on"], sample.places.max())
        # Only the first rows are scored, and in a sorted file they may all be of one class.
        rng = np.random.default_rng(sample.seed)
        held, train = rng.permutation(np.flatnonzero(stops)), np.flatnonzero(~stops)
        auxiliary = None
        if self.settings["auxiliary"]:
            noise = rng.standard_normal((AUXILIARY_ROWS, x.shape[1]), np.float32)
            auxiliary = AUXILIARY_STD * torch.from_numpy(noise)
        validation = Batch(x[held], y[held]) if len(held) else None
        data = TrainingData(Batch(x[train], y[train]), validation, auxiliary)

        recipes = [*map(restored_recipe, self.settings["recipes"][: None if len(held) else 1])]
        checkpoints: list[Checkpoint | None] = [None] * len(recipes)
        if sample.checkpoint:
            path, identity = sample.checkpoint
            checkpoints = [Checkpoint(Path(f"{path}{i}"), identity) for i in range(len(recipes))]
        task = "classification" if self.classes else "regression"
        shape = Shape(task=task, inputs=x.shape[1], classes=self.classes)
        fitted = fit_best(recipes, shape, data, sample.seed, checkpoints)
        for checkpoint in filter(None, checkpoints):
            checkpoint.path.unlink(missing_ok=True)
        facts, self.state = as_stored(fitted)
        self.settings |= facts["settings"] | {"seed": sample.seed}

    @property
    def warning(self) -> str | None:
        return self.settings["warning"]

    @cached_property
    @torch.inference_mode(False)
    def model(self) -> Model:
        return restored_model(self.settings, self.state).double()

    def predict(self, x: np.ndarray) -> Arrays:
        inputs, draws = torch.from_numpy(x).double(), self.settings["draws"]
        if self.classes:
            return predict_for_use(self.model, inputs, None, draws, self.settings["seed"])
        size = self.model.rows_at_once(max(1, ROWS_TIMES_SHARED_DRAWS // draws))
        found: Arrays = {}
        for start in range(0, len(x), size):
            # Small results kept between large, freed draws would fragment the heap by gigabytes.
            for name, values in self._mixture(inputs[start : start + size]).items():
                if not start:
                    found[name] = np.empty((len(x), *values.shape[1:]), values.dtype)
                found[name][start : start + size] = values
        if warp := self.settings.get("warp"):
            return {"quantiles": Warp(*warp).undo(found["quantiles"]), "doubt": found["doubt"]}
        return found

    @torch.no_grad()
    def draws(self, x: np.ndarray) -> np.ndarray:
        draws, parts = self.settings["draws"], []
        size = self.model.rows_at_once(max(1, ROWS_TIMES_SHARED_DRAWS // draws))
        for rows in torch.from_numpy(x).double().split(size):
            outputs = self._outputs(rows)
            if isinstance(self.model.likelihood, Gaussian):
                parts.append(self.model.likelihood.moments(outputs)[0].numpy())
            else:
                parts.append(outputs.softmax(-1).numpy())
        found, warp = np.concatenate(parts, 1), self.settings.get("warp")
        return Warp(*warp).undo(found) if warp else found

    def posterior(self) -> dict[str, Arrays] | None:
        if not callable(by_chain := getattr(self.model, "chains", None)):
            return None
        weights = by_chain().numpy().copy()
        groups = {"posterior": {"weights": weights}}
        # Release 562a177 kept only how many transitions diverged.
        if (places := self.settings.get("diverged")) is not None:
            diverging = np.zeros(weights.shape[:2], bool)
            for chain, draws in enumerate(places):
                diverging[chain, draws] = True
            groups["sample_stats"] = {"diverging": diverging}
        return groups

    def _outputs(self, x: torch.Tensor) -> torch.Tensor:
        """Those that `predict` averages."""
        noise = Noise(derive_seed(self.settings["seed"], 0), x.device, x.dtype, True)
        return self.model.draw(x, self.settings["draws"], noise)

    @torch.no_grad()
    def _mixture(self, x: torch.Tensor) -> Arrays:
        """The quantiles and moments of the Gaussians that the same draws give each row."""
        assert isinstance(self.model.likelihood, Gaussian)
        means, stds = self.model.likelihood.moments(self._outputs(x))
        mean, std = means.mean(0).numpy(), means.numpy().std(0)
        noise_std = stds.square().mean(0).sqrt().numpy()
        total = np.hypot(std, noise_std)
        grid = mean[:, None] + total[:, None] * GRID
        cdf = torch.special.ndtr((torch.from_numpy(grid) - means[..., None]) / stds[..., None])
        scores = ndtri(cdf.mean(0).numpy().clip(1e-14, 1 - 1e-14)) + 1e-9 * GRID
        return {
            "quantiles": interpolate(Z[None], scores, grid),
            "doubt": (std / total) ** 2,
            "mean": mean,
            "std": std,
            "noise_std": noise_std,
        }
