"""Judging any model by its predictions alone, and how much recalibrating them would help.

What recalibrating gives is always fitted on one half of the rows and scored on the other.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, ndtr, ndtri

from uqflow.core.errors import counted, percent, plain
from uqflow.data.splits import Labels
from uqflow.metrics import conformal, regression
from uqflow.metrics.calibration import reliability_curve
from uqflow.metrics.scoring import CENTRAL_LEVELS, central_coverage, scored
from uqflow.metrics.temperature import calibrated_log_likelihood, fit_temperature
from uqflow.metrics.thresholds import needed_for, threshold
from uqflow.monitoring.check_model import (
    Findings,
    blank_findings,
    coverage_findings,
    coverage_verdict,
)
from uqflow.monitoring.given_predictions import GivenPredictions
from uqflow.predictor.calibration.coverage import SLACK, Outcomes
from uqflow.predictor.calibration.slices import Slicing
from uqflow.predictor.performance import calibration_curve

REPEATS = 5
WORTHWHILE = 0.02
"""The share by which recalibrating must lower a loss to be advised."""


class Judged(NamedTuple):
    regions: np.ndarray
    scores: dict[str, float]
    curve: tuple[np.ndarray, np.ndarray] | None
    recalibrated: Findings | None
    advice: str
    warnings: list[str]


def check_predictions(predictions: GivenPredictions, level: float) -> Findings:
    labels, classes, sliced_by = predictions.labels, predictions.classes, predictions.sliced_by
    halves, warnings = list(_halves(labels)), list(predictions.warnings)
    if min(len(set(labels.unit_of_each[rows])) for rows, _ in halves) < needed_for(level):
        unit, halves = "rows" if labels.groups is None else "groups", []
        warnings.append(
            f"Recalibrating was not tried: at {percent(level)} that needs about "
            f"{2 * needed_for(level)} {unit}, half to fit it and half to score it."
        )
    judged = (_of_classes if classes else _of_numbers)(predictions, level, halves)
    hits = conformal.holds(judged.regions, labels.targets)
    outcomes = Outcomes(
        hits, labels.targets, labels.unit_of_each, sliced_by, level, _errors(predictions)
    )
    slicing = next((Slicing.fit(values) for _, values in sliced_by.items()), None)
    found = blank_findings("classification" if classes else "regression", predictions.rows, level)
    found |= coverage_findings(outcomes, _size(judged.regions), judged.curve)
    found |= outcomes.breakdown(classes, slicing, None)
    kind = "sets of the likeliest classes" if classes else "intervals"
    verdict = coverage_verdict(found["status"], outcomes.overall, level, kind)
    return found | {
        "verdict": f"{verdict} {judged.advice}".strip(),
        "scores": {name: float(value) for name, value in judged.scores.items()},
        "recalibrated": judged.recalibrated,
        "warnings": warnings + judged.warnings + found["warnings"],
    }


def _errors(predictions: GivenPredictions) -> np.ndarray | None:
    numbers, y = predictions.numbers, predictions.labels.targets
    if predictions.classes:
        return numbers["probabilities"].argmax(1) != y
    return np.abs(numbers["mean"] - y) if "mean" in numbers else None


Halves = list[tuple[np.ndarray, np.ndarray]]


def _halves(labels: Labels) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    units = np.unique(labels.unit_of_each, return_inverse=True)[1]
    rng = np.random.default_rng(0)
    for _ in range(REPEATS):
        is_first = rng.permutation(units.max() + 1)[units] % 2 == 0
        yield from ((is_first, ~is_first), (~is_first, is_first))


def _of_classes(predictions: GivenPredictions, level: float, halves: Halves) -> Judged:
    probs, y = predictions.numbers["probabilities"], predictions.labels.targets
    units, rows, warnings = predictions.labels.unit_of_each, np.arange(len(y)), []
    if impossible := int(np.sum(probs[rows, y] == 0)):
        warnings.append(
            f"In {counted(impossible, 'row')} the true class has a probability of 0, which would "
            f"make the NLL infinite. It was taken as {predictions.least_probability:.2g}."
        )
    probs = np.maximum(probs, predictions.least_probability)
    log_probs = np.log(probs := probs / probs.sum(1, keepdims=True))
    scores = scored(("accuracy", "nll", "brier", "ece"), {"log_probs": log_probs}, y)
    scores["cll"] = calibrated_log_likelihood(probs, y, REPEATS)
    trials = []
    for fitted, tested in halves:
        scaled = log_softmax(log_probs / fit_temperature(probs[fitted], y[fitted]), 1)
        limit = threshold(-scaled[rows, y][fitted], level, units[fitted])
        sets = conformal.label_sets({"log_probs": scaled[tested]}, limit)
        # The ECE is biased upwards on fewer rows, so a half's cannot stand beside the whole's.
        after = scored(("nll", "brier"), {"log_probs": scaled[tested]}, y[tested])
        trials.append(_trial(sets, y[tested], **after))
    recalibrated: Findings | None = None
    advice = ""
    if trials:
        temperature = fit_temperature(probs, y)
        recalibrated = _averaged(trials) | {"temperature": temperature}
        before, after_nll = scores["nll"], recalibrated["scores"]["nll"]
        if before - after_nll > max(WORTHWHILE * before, 2 / len(set(units))):
            advice = (
                f"The probabilities are too {'sure' if temperature > 1 else 'unsure'} of "
                f"themselves: a temperature of {plain(temperature)} would lower the NLL from "
                f"{plain(before)} to {plain(after_nll)}."
            )
        elif _is_miscalibrated(probs, y, scores["ece"]):
            advice = (
                f"The probabilities are off by {100 * scores['ece']:.0f} points on average, and a "
                "temperature would not mend that."
            )
        else:
            advice = "Recalibrating the probabilities by a temperature would gain little."
    curve = calibration_curve({"log_probs": log_probs}, y)
    return Judged(_likeliest(probs, level), scores, curve, recalibrated, advice, warnings)


def _likeliest(probs: np.ndarray, level: float) -> np.ndarray:
    """The fewest classes whose probabilities add up to the level."""
    order = np.argsort(-probs, axis=1, kind="stable")
    ordered = np.take_along_axis(probs, order, 1)
    return np.take_along_axis(ordered.cumsum(1) - ordered < level - 1e-9, order.argsort(1), 1)


def _is_miscalibrated(probs: np.ndarray, y: np.ndarray, ece: float) -> bool:
    """Whether the ECE is well above what labels drawn from these very probabilities would give."""
    confidence, _, size = reliability_curve(probs, y)
    right = np.random.default_rng(0).binomial(size, confidence.clip(0, 1), (1000, len(size)))
    by_chance = np.abs(right - size * confidence).sum(1) / len(y)
    return bool(ece > max(np.quantile(by_chance, 0.99), by_chance.mean() + SLACK))


def _of_numbers(predictions: GivenPredictions, level: float, halves: Halves) -> Judged:
    """Bounds are moved by a margin (Romano et al. 2019), and STDs are scaled by a factor."""
    numbers, y, scores, curve = predictions.numbers, predictions.labels.targets, {}, None
    if "mean" in numbers:
        scores = scored(("rmse", "mae"), numbers, y)
    if "std" in numbers:
        ranks = ndtr((y - numbers["mean"]) / numbers["std"])
        curve = CENTRAL_LEVELS, central_coverage(ranks)
        scores["crps"] = regression.gaussian_crps(y, numbers["mean"], numbers["std"])
        scores["nll"] = regression.gaussian_nll(y, numbers["mean"], numbers["std"])
        scores |= scored(["calibration_error"], {"cdf": ranks}, y)
    if has_bounds := "lower" in numbers:
        bounds, step = np.c_[numbers["lower"], numbers["upper"]], np.ones(len(y))
    else:
        step = ndtri((1 + level) / 2) * numbers["std"]
        bounds = numbers["mean"][:, None] + step[:, None] * [-1, 1]
    if not (is_finite := np.isfinite(bounds).all(1)).any():
        return Judged(bounds, scores, curve, None, "", [])
    scores["interval_score"] = _interval_score(y, bounds, level)
    if not halves or any(is_finite[rows].mean() < 0.5 for rows, _ in halves):
        return Judged(bounds, scores, curve, None, "", [])

    misses = np.maximum(bounds[:, 0] - y, y - bounds[:, 1]) / step
    units, trials = predictions.labels.unit_of_each, []
    widths = np.full(len(y), np.inf)
    widths[is_finite] = conformal.sizes(bounds[is_finite]).clip(0)
    for fitted, tested in halves:
        widened = threshold(misses[fitted], level, units[fitted]) * step
        if not np.isfinite(widened).all():
            return Judged(bounds, scores, curve, None, "", [])
        moved = (bounds + np.maximum(widened, -widths / 2)[:, None] * [-1, 1])[tested]
        loss = _interval_score(y[tested], moved, level)
        trials.append(_trial(moved, y[tested], interval_score=loss))
    change = threshold(misses, level, units)
    recalibrated: Findings = _averaged(trials) | (
        {"margin": change} if has_bounds else {"factor": 1 + change}
    )
    gain = 1 - recalibrated["scores"]["interval_score"] / (scores["interval_score"] or 1)
    how = f"Multiplying the STDs by {plain(1 + change)}"
    if has_bounds:
        how = f"Moving each bound {'out' if change > 0 else 'in'} by {plain(abs(change))}"
    advice = (
        f"{how} would give {recalibrated['coverage']:.1%}, and change the mean width from "
        f"{plain(_size(bounds) or 0)} to {plain(recalibrated['size'])}."
    )
    is_near = abs(conformal.holds(bounds, y).mean() - level) < SLACK
    if is_near and (gain < WORTHWHILE or not scores["interval_score"]):
        advice = "Recalibrating would gain little."
    return Judged(bounds, scores, curve, recalibrated, advice, [])


def _interval_score(y: np.ndarray, bounds: np.ndarray, level: float) -> float:
    """Of the bounded rows. As the sum of two quantiles' losses, it holds for crossed bounds too."""
    is_finite = np.isfinite(bounds).all(1)
    y, (lower, upper) = y[is_finite], bounds[is_finite].T
    misses = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    return float(np.mean(upper - lower + 2 * misses / (1 - level)))


def _size(regions: np.ndarray) -> float | None:
    """The mean over those that are bounded. A crossed interval is empty."""
    bounded = regions[np.isfinite(regions).all(1)]
    return float(conformal.sizes(bounded).clip(0).mean()) if len(bounded) else None


def _trial(regions: np.ndarray, y: np.ndarray, **scores: float) -> dict[str, float]:
    return scores | {"coverage": conformal.holds(regions, y).mean(), "size": _size(regions) or 0}


def _averaged(trials: list[dict[str, float]]) -> Findings:
    means = {key: float(np.mean([trial[key] for trial in trials])) for key in trials[0]}
    return {"coverage": means.pop("coverage"), "size": means.pop("size"), "scores": means}
