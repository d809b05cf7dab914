import gzip
import json

import numpy as np
import pytest
from scipy.special import log_softmax

from uqflow.data.dataset import FINAL, GRID
from uqflow.data.settings import Synthetic
from uqflow.data.synthetic import build_synthetic
from uqflow.metrics.curves import Curves, trace

CIRCLES = build_synthetic(Synthetic(source="circles", train_size=16), np.random.default_rng(0))
PLANE = CIRCLES.arrays[f"plot/{GRID}"]


def saturating(plane):
    """Like a trained model's: sure of the outer class, ever more so away from the centre."""
    logit = 4 - 8 * np.linalg.norm(plane - [0.1, 0.3], axis=1)
    log_probs = log_softmax(np.column_stack([np.zeros_like(logit), logit]), 1)
    spread = np.exp(log_probs.sum(1))
    return {"log_probs": log_probs, "aleatoric": spread, "prob_std": spread, "logit_std": 5 - logit}


@pytest.fixture(scope="module")
def curves():
    splits = {split: saturating(CIRCLES.arrays[f"plot/{split}"]) for split in ("test", "ood", GRID)}
    return trace({FINAL: splits, "0": splits}, CIRCLES, {"recipe": {}, "history": []})


@pytest.mark.parametrize(("step", "error"), [(FINAL, 0.005), ("0", 0.05)])
def test_maps_keep_all_that_a_figure_shows_of_them(curves, step, error):
    exact = saturating(PLANE)
    is_shown = exact["prob_std"] >= exact["prob_std"].max() * 1e-6
    assert 0.2 < is_shown.mean() < 0.8
    assert curves.plane == pytest.approx(PLANE)
    stored = np.where(is_shown, exact["prob_std"], 0)
    assert curves.predicted("prob_std", step) == pytest.approx(stored, rel=error, abs=0)
    assert curves.predicted("logit_std", step) == pytest.approx(exact["logit_std"], rel=error)
    mean = np.exp(exact["log_probs"][:, 1])
    assert curves.predicted("mean", step) == pytest.approx(mean, abs=error / 10)


def test_a_file_of_format_1_opens_with_its_plane(curves, tmp_path):
    plot = {key: curves.plot[key] for key in ("train", "targets")} | {GRID: PLANE.round(7).tolist()}
    path = tmp_path / "0.curves.json.gz"
    path.write_bytes(gzip.compress(json.dumps(vars(curves) | {"format": 1, "plot": plot}).encode()))
    assert Curves.load(path) == curves
