"""A small ensemble of networks made for tables.

As in RealMLP (Holzmüller et al. 2024), numbers are scaled by their quartiles, clipped smoothly,
and embedded through learned cosines. As in TabM (Gorishniy et al. 2025), the members train as one
batched product. Each leaves out its own rows, which together say when to stop. A regression
predicts quantiles, under the pinball loss. What is kept is a running average of the weights.
"""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from uqflow.core.deadline import stop_if_late
from uqflow.learning.learner import Arrays, Learner, Sample, class_summaries, soft_clip
from uqflow.learning.targets import Warp
from uqflow.learning.training.adam import Adam
from uqflow.learning.training.noise import Noise
from uqflow.metrics import quantiles

MEMBERS, HIDDEN, HELD_SHARE = 4, (80, 80), 0.1
FREQUENCIES, EMBEDDING, FREQUENCY_STD, MAX_EMBEDDED = 8, 3, 1.0, 100
BATCH_SIZE, LEARNING_RATE, WEIGHT_DECAY, AVERAGING = 128, 0.008, 0.2, 0.97
MIN_STEPS, MAX_STEPS, EPOCHS, CHECKS, PATIENCE = 1000, 20_000, 20, 40, 4
CHECKED_ROWS, ROWS_AT_ONCE = 1000, 2000
KNOTS = np.linspace(-2.5, 2.5, 11)
"""The normal scores of the quantiles that it predicts."""

Weights = dict[str, Tensor]


class TabularNet(Learner):
    @torch.inference_mode(False)
    @torch.enable_grad()
    def fit(self, sample: Sample) -> None:
        self.state = _scaling(sample.x)
        y = torch.tensor(sample.y)
        if not self.classes:
            warp = Warp.fit(sample.y)
            self.state["warp"], y = np.array(warp), torch.tensor(warp.apply(sample.y)).float()
        weights = self._train(self._inputs(sample.x).float(), y, sample)
        self.state |= {f"net/{name}": values.numpy() for name, values in weights.items()}

    def predict(self, x: np.ndarray) -> Arrays:
        own = (name for name in self.state if name.startswith("net/"))
        weights = {name[4:]: torch.tensor(self.state[name]).double() for name in own}
        batches = self._inputs(x).split(ROWS_AT_ONCE)
        outputs = torch.cat([self._forward(weights, batch) for batch in batches], 1).numpy()
        if self.classes:
            return class_summaries(outputs)
        warped = quantiles.interpolate(quantiles.Z[None], KNOTS[None], outputs.mean(0))
        between = outputs[..., len(KNOTS) // 2].var(0)
        return {
            "quantiles": Warp(*self.state["warp"]).undo(warped),
            "doubt": between / (between + quantiles.spread(warped) ** 2),
        }

    def _inputs(self, x: np.ndarray) -> Tensor:
        """The columns that are embedded come first."""
        scaled = (x.astype(float) - self.state["centre"]) / self.state["scale"]
        return torch.from_numpy(soft_clip(scaled[:, self.state["order"]], 3.0))

    def _start(self, inputs: int, noise: Noise) -> Weights:
        embedded = int(self.state["embedded"][0])
        weights = {
            "gain": torch.ones(inputs),
            "frequency": FREQUENCY_STD * noise.normal(embedded, FREQUENCIES, 1),
            "phase": 2 * math.pi * noise.uniform(embedded, FREQUENCIES, 1),
            "mixing": noise.normal(embedded, EMBEDDING, FREQUENCIES) / FREQUENCIES,
        }
        widths = inputs + embedded * EMBEDDING, *HIDDEN, self.classes or len(KNOTS)
        for depth, (before, after) in enumerate(pairwise(widths)):
            size = (0.1 if depth == len(HIDDEN) else 1) / math.sqrt(before)
            weights[f"w{depth}"] = size * noise.normal(MEMBERS, before, after)
            weights[f"b{depth}"] = torch.zeros(MEMBERS, 1, after)
        return weights

    def _forward(self, weights: Weights, x: Tensor) -> Tensor:
        """(members, rows, outputs)"""
        numbers = x.T[: len(weights["phase"]), None]
        waves = torch.addcmul(weights["phase"], weights["frequency"], numbers).cos()
        h = torch.cat([x * weights["gain"], (weights["mixing"] @ waves).flatten(0, 1).T], 1)
        h = h.expand(MEMBERS, -1, -1)
        for depth in range(len(HIDDEN) + 1):
            h = functional.silu(h) if depth else h
            h = torch.baddbmm(weights[f"b{depth}"], h, weights[f"w{depth}"])
        if self.classes:
            return h
        # Steps outwards from the median are positive, so quantiles never cross.
        rising = functional.pad(functional.softplus(h[..., 1:] - 1).cumsum(-1), (1, 0))
        return h[..., :1] + rising - rising[..., len(KNOTS) // 2, None]

    def _losses(self, outputs: Tensor, y: Tensor) -> Tensor:
        """(members, rows)"""
        if self.classes:
            return -outputs.log_softmax(-1).gather(-1, y.expand(MEMBERS, -1)[..., None])[..., 0]
        errors = y[:, None] - outputs
        return (errors * (_LEVELS - (errors < 0).float())) @ _EMPHASIS

    def _train(self, x: Tensor, y: Tensor, sample: Sample) -> Weights:
        noise = Noise(sample.seed)
        weights = {name: w.requires_grad_() for name, w in self._start(x.shape[1], noise).items()}
        average = {name: values.detach().clone() for name, values in weights.items()}
        optimizer = Adam(weights.values(), LEARNING_RATE)
        is_held = torch.tensor(sample.places // HELD_SHARE == np.arange(MEMBERS)[:, None])
        trains = (~is_held | is_held.all(1, keepdim=True)).float()
        checked = is_held.any(0).nonzero()[:, 0]
        checked = checked[noise.permutation(len(checked))[: max(CHECKED_ROWS, len(y) // 20)]]
        size = min(len(y), BATCH_SIZE * (1 if len(y) < 10_000 else 4))
        steps = int(np.clip(EPOCHS * len(y) // size, MIN_STEPS, MAX_STEPS))
        steps = min(steps, self.settings.get("steps", steps))
        between_checks = math.ceil(steps / CHECKS)
        best, best_loss, stale = average, math.inf, 0
        batches: list[Tensor] = []
        for step in range(1, steps + 1):
            stop_if_late()
            batches = batches or list(noise.permutation(len(y)).split(size)[: len(y) // size])
            rows = batches.pop()
            optimizer.learning_rate = rate = LEARNING_RATE * min(1, 2 * (1 - (step - 1) / steps))
            losses = self._losses(self._forward(weights, x[rows]), y[rows])
            optimizer.step((losses * trains[:, rows]).mean())
            with torch.no_grad():
                for name, values in weights.items():
                    if name.startswith("w"):
                        values.mul_(1 - rate * WEIGHT_DECAY)
                    average[name].lerp_(values, max(1 - AVERAGING, 3 / (step + 2)))
            if step % between_checks == 0:
                losses = self._losses(self._forward(average, x[checked]), y[checked])
                loss, stale = losses[is_held[:, checked]].mean().item(), stale + 1
                if loss < best_loss:
                    best, best_loss, stale = {n: w.clone() for n, w in average.items()}, loss, 0
                # The longer it has gone on improving, the longer a pause it is allowed.
                if stale >= max(PATIENCE, step // between_checks // 2):
                    break
        return best


# The first fit imports this module, in whatever mode its caller is in.
with torch.inference_mode(False):
    _LEVELS = torch.special.ndtr(torch.tensor(KNOTS).float())
    _EMPHASIS = torch.tensor(np.exp(KNOTS**2 / 8)).float()
    """The pinball loss of an outer quantile is small, and would otherwise be neglected."""


def _scaling(x: np.ndarray) -> Arrays:
    low, centre, high = np.quantile(x, [0.25, 0.5, 0.75], axis=0).astype(float)
    is_number = ((x > x.min(0)) & (x < x.max(0))).any(0)
    # A column that is mostly one value has no distance between its quartiles.
    scale = np.where(is_number, np.where(high > low, high - low, 2 * x.std(0)), np.ptp(x, axis=0))
    return {
        "centre": centre,
        "scale": np.where(scale > 0, scale, 1.0),
        "order": np.argsort(~is_number, kind="stable"),
        "embedded": np.array([is_number.sum() if is_number.sum() <= MAX_EMBEDDED else 0]),
    }
