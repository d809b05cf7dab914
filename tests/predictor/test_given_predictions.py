"""What other programs write is judged, what is wrong is refused, and each advised fix works."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import log_loss, mean_pinball_loss

from uqflow.cli import main

Y = np.random.default_rng(0).normal(size=60).round(2)
BOUNDS = pd.DataFrame({"y": Y, "lower": -1.6, "upper": 1.6})
HELD = np.abs(Y) <= 1.6


@pytest.fixture
def evaluate(tmp_path):
    """The findings, or the message of a refusal."""

    def run(frame, *options):
        frame.to_csv(path := tmp_path / "p.csv", index=False)
        asked = ["evaluate", "--predictions", str(path), "--target", "y", "--json", *options]
        result = CliRunner().invoke(main, asked, catch_exceptions=False)
        return result.stderr if result.exit_code else json.loads(result.stdout)

    return run


def changed(frame, rows, **cells):
    frame = frame.astype(object)
    frame.loc[rows, list(cells)] = list(cells.values())
    return frame


def test_a_crossed_interval_is_a_miss_and_is_scored_as_two_quantiles(evaluate):
    frame = changed(BOUNDS, [0], lower=1.6, upper=-1.6)
    found = evaluate(frame)
    assert found["coverage"] == pytest.approx((HELD.sum() - 1) / 60)
    assert found["size"] == pytest.approx(3.2 * 59 / 60)
    losses = [
        mean_pinball_loss(Y, frame[n], alpha=q) for n, q in [("lower", 0.05), ("upper", 0.95)]
    ]
    assert found["scores"]["interval_score"] == pytest.approx(20 * sum(losses))
    assert "crossed in 1 row, first at line 2" in found["warnings"][0]


@pytest.mark.parametrize("infinity", ["inf", "Inf", "Infinity", "1.7976931348623157e308"])
def test_an_unbounded_interval_holds_the_truth_and_has_no_width(evaluate, infinity):
    missed = np.flatnonzero(~HELD)[:2]
    found = evaluate(changed(BOUNDS, missed, lower=f"-{infinity}", upper=infinity))
    assert (found["coverage"], found["size"]) == pytest.approx(((HELD.sum() + 2) / 60, 3.2))
    assert "unbounded in 2 rows" in found["warnings"][0]
    assert found["recalibrated"]["coverage"] > 0.85


def test_one_sided_and_empty_intervals(evaluate):
    found = evaluate(BOUNDS.assign(lower=-np.inf))
    assert (found["coverage"], found["size"], found["scores"]) == (np.mean(Y <= 1.6), None, {})
    found = evaluate(changed(BOUNDS, range(10), lower=np.inf, upper=-np.inf))
    assert found["coverage"] == pytest.approx(HELD[10:].sum() / 60)


def drawn(classes, rows=300):
    rng = np.random.default_rng(0)
    probs = rng.dirichlet(np.ones(classes), rows)
    y = (probs.cumsum(1) < rng.random((rows, 1))).sum(1)
    return pd.DataFrame(probs).add_prefix("p_").assign(y=y)


@pytest.mark.parametrize(("classes", "places"), [(12, 2), (40, 2), (4, 1), (100, 3)])
def test_rounded_probabilities_score_nearly_as_exact_ones(evaluate, classes, places):
    frame = drawn(classes)
    exact = log_loss(frame["y"], frame.drop(columns="y"), labels=range(classes))
    assert evaluate(frame.round(places))["scores"]["nll"] == pytest.approx(exact, rel=0.04)


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        ([False, True], ["p_0", "p_1"]),
        (["FALSE", "TRUE"], ["prob0", "prob1"]),
        (["no", "yes"], ["p_0", "p_1"]),
        ([False, True], [None, "p_1"]),
        ([False, True], ["p_0", None]),
        ([0, 1], ["p_False", "p_True"]),
        ([0.0, 1.0], ["p_0.0", "p_1.0"]),
        ([False, True], [None, "score"]),
    ],
)
def test_truth_values_in_any_spelling(evaluate, labels, names):
    frame = drawn(2, 40)
    columns = {name: frame[f"p_{place}"] for place, name in enumerate(names) if name}
    found = evaluate(pd.DataFrame(columns).assign(y=np.take(labels, frame["y"])))
    assert found["scores"]["nll"] == pytest.approx(log_loss(frame["y"], frame["p_1"]))


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (drawn(12).round(2).query("y != 3").drop(columns="p_3"), "and not to 1"),
        (changed(drawn(12).round(2), [5], p_0=0.9), "At line 7"),
        (changed(drawn(2), [5], p_0=-0.2, p_1=1.2), "no probability"),
        (drawn(2).replace({"y": {0: "cat", 1: "dog"}}), "as in 'p_"),
        (changed(BOUNDS, [5], lower=""), "where a prediction should be"),
    ],
)
def test_wrong_predictions_are_refused(evaluate, frame, cause):
    assert cause in evaluate(frame)


NORMAL = pd.DataFrame({"y": Y, "mean": 0.0, "std": 1.0})


@pytest.mark.parametrize(
    ("frame", "rows"),
    [
        (BOUNDS.assign(lower=1.6, upper=-1.6), 60),
        (changed(BOUNDS, [5], lower="failed"), 59),
        (changed(BOUNDS, [5], y="inf"), 59),
        (changed(NORMAL, [5], mean="inf"), 59),
        (changed(NORMAL, [5, 6], std=0.0), 58),
        (changed(drawn(3, 60), [5], p_1="error"), 59),
        (changed(drawn(3, 60), [5], y="other"), 59),
    ],
)
def test_the_advised_options_work(evaluate, frame, rows):
    advised = re.findall(r"--(?:missing|lower|upper) [^ ]*[^ .\n]", evaluate(frame))
    assert evaluate(frame, *shlex.split(" ".join(advised)))["labelled_rows"] == rows
