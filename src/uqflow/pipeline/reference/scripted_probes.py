"""The parts of a probe that run on made-up numbers, to reach what eight steps of training do not.

No rounding can make a count or a rank jump here, since no number lies near a threshold.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from uqflow.data.dataset import FINAL, GRID, Dataset, Facts
from uqflow.learning.attacks import Attacker
from uqflow.learning.contract import Model
from uqflow.learning.options import MethodOptions
from uqflow.learning.recipe import Attacks, Network, Observation, Shape, Training
from uqflow.learning.sampling.chain import MarkovChain, diagnose, has_converged
from uqflow.learning.training.loop import descend
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Batch, Session, TrainingData
from uqflow.metrics.curves import trace
from uqflow.metrics.scoring import score_radii, score_splits
from uqflow.metrics.skill import CONVERGED, SKILL, skill
from uqflow.pipeline.reference.probes import ROWS, Probe

MARGINS = (*range(2, 120, 2), 200, 800)
"""Single precision loses the label's share of a gradient from 17 on, and the rest from 88."""
LONGEST_CALM = 30
UNDERFLOW = "underflow of "


def formulas(task: str) -> Probe:
    """Every metric and every curve, of fixed predictions."""
    # NumPy promises that this generator's numbers never change.
    rng = np.random.RandomState(0)
    y, classes = np.arange(ROWS) % 3, 3 if task == "classification" else 0
    arrays: dict[str, np.ndarray]
    if classes:
        names, arrays = ["aleatoric", "logit_std", "prob_std"], {"y/test": y}
    else:
        names = ["mean", "std", "noise_std", "log_density", "cdf", "crps"]
        arrays = {"y/test": np.asarray(rng.rand(ROWS))}
    splits = {split: {name: rng.rand(ROWS) for name in names} for split in ("test", "ood")}
    for summaries in splits.values() if classes else ():
        weights = np.add(rng.rand(ROWS, 3), 0.4 * np.eye(3)[y])
        summaries["log_probs"] = np.log(weights / weights.sum(1, keepdims=True))
    for name in ("x/train", f"x/{GRID}", "plot/train", f"plot/{GRID}", "plot/mean"):
        arrays[name] = rng.rand(ROWS, 2)
    dataset = Dataset(Facts(task, classes, ("ood",)), arrays | {"y/train": arrays["y/test"]})

    rows = list(score_splits(splits, dataset))
    probe = {f"formula of {row['metric']}": row["value"] for row in rows}
    probe[f"formula of {SKILL}"] = skill(splits["test"], dataset.y("test"), dataset.y("train"))
    for metric in dict.fromkeys(row["metric"] for row in rows if "repeat" in row):
        repeats = [row["value"] for row in rows if row["metric"] == metric]
        probe[f"formula of {metric}, over its repeats"] = _checksum(repeats)
    curves = trace({FINAL: splits | {GRID: splits["ood"]}}, dataset, {"recipe": {}, "history": []})
    for name in ("entropy_counts", "std_counts", "plot", "on_grid"):
        probe[f"curve of {name}"] = _checksum(getattr(curves, name))
    return probe | {f"curve of {name}": _checksum(curve) for name, curve in curves.test.items()}


def under_attack(attack: str) -> Probe:
    """How far it moves predictions that are ever more confident, and its metrics."""
    x = torch.tensor([(0.5, 0.5, margin / 1024) for margin in MARGINS])
    y = torch.zeros(len(x), dtype=torch.long)
    settings = Attacks(eps=(0, 0.25), pgd_steps=2, pgd_draws=1)
    attacker = Attacker(_Confident(), settings, (0, 1), 1, Noise(0, x.device))
    clean, attacked = attacker.run(attack, x, y)[..., 1]

    rng, labels = np.random.RandomState(0), np.arange(ROWS) % 3
    log_probs = np.log(rng.dirichlet(np.ones(3), (2, ROWS)))
    rows = list(score_radii(attack, {"eps": np.ones(2), "log_probs": log_probs, "labels": labels}))
    return {UNDERFLOW + attack: (attacked - clean).sum().item()} | {
        f"formula of {metric} under attack": _checksum(
            [row["value"] for row in rows if row["metric"] == metric]
        )
        for metric in dict.fromkeys(row["metric"] for row in rows)
    }


def attacks_in(probe: Probe) -> list[str]:
    return [name.removeprefix(UNDERFLOW) for name in probe if name.startswith(UNDERFLOW)]


def stopping(training: Training) -> Probe:
    """Where its rules end a training whose losses and validation NLLs are given."""
    probe = {}
    if training.tolerance:
        # Ever longer calms, each ended by a move that is only just too large.
        moves = [move for calm in range(LONGEST_CALM) for move in (*[0.9] * calm, 1.1)]
        losses = 1 + training.tolerance * np.cumsum(moves * np.resize([1, -1], len(moves)))
        rule = Training(steps=len(losses), tolerance=training.tolerance)
        probe["step at which the tolerance stops"] = _descend(rule, losses)[0]
    if training.patience:
        # Ever longer waits for the next best validation NLL.
        shifts = np.array([shift for wait in range(8) for shift in (*[2] * wait, 1 - wait / 10)])
        step, kept = _descend(Training(steps=len(shifts), patience=training.patience), shifts)
        probe |= {"step at which patience stops": step, "state that patience keeps": kept}
    return probe


def diagnostics() -> Probe:
    draws = torch.from_numpy(np.random.RandomState(0).randn(2, ROWS, 3).cumsum(1))
    found = diagnose(MarkovChain(draws[0], [1]), MarkovChain(draws[1], [2, 3]))
    judged = (
        has_converged({"max_r_hat": 1.005 + step / 100, "min_ess": ess})
        for step in range(20)
        for ess in range(5, 500, 10)
    )
    return {f"formula of {name}": v for name, v in (found | {CONVERGED: sum(judged)}).items()}


class _Confident(Model):
    """Two pixels are the logits. The third, and a shift, give the first class its lead."""

    def __init__(self) -> None:
        shape = Shape(task="classification", inputs=3, classes=2)
        super().__init__(shape, Network(), Observation(), MethodOptions())

    def build(self) -> None:
        self.shift = nn.Parameter(torch.zeros(()), requires_grad=False)

    def fit(self, session: Session) -> None:
        raise NotImplementedError

    def draw(self, x: Tensor, samples: int, noise: Noise) -> Tensor:
        lead = 1024 * x[:, 2].detach() + self.shift
        return torch.stack([x[:, 0] + lead, x[:, 1]], -1).unsqueeze(0)


def _descend(rule: Training, values: np.ndarray) -> tuple[float, float]:
    """Each step's value is its loss, and the lead of the wrong class. Gives the last of both."""
    model, batch = _Confident(), Batch(torch.zeros(1, 3), torch.ones(1, dtype=torch.long))
    session = Session(TrainingData(batch, batch), rule, 0)

    def update(step: int) -> float:
        model.shift.fill_(values[step])
        return float(values[step])

    descend(model, session, update, {})
    return session.history[-1]["step"], model.shift.item()


def _checksum(content: Any) -> float:
    """One number that moves with any of the content's, or with their order."""
    numbers = np.array(list(_numbers(content)))
    return float(numbers @ np.sqrt(1 + np.arange(len(numbers))))


def _numbers(content: Any) -> Iterator[float]:
    if isinstance(content, dict):
        for key, value in content.items():
            # A histogram's keys are its bins.
            yield from _numbers([int(key), value] if key.lstrip("-").isdecimal() else value)
    elif isinstance(content, list):
        for item in content:
            yield from _numbers(item)
    else:
        yield content
