"""What a comparison found, in sentences for someone who is not a specialist."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from uqflow.comparison.ranking import Standing, gap_between
from uqflow.core.errors import counted, plain
from uqflow.learning.learner import Arrays
from uqflow.metrics.intervals import FEW_UNITS, LEVEL, is_clear, share_interval
from uqflow.metrics.scoring import COVERAGE_LEVEL, row_errors
from uqflow.predictor.fitting.cautions import collapse_warning
from uqflow.report.costs import cost_verdict

RESAMPLES = 1000


def verdict(ranked: Sequence[Standing]) -> tuple[list[str], list[str]]:
    """Which model to use, and any reasons not to rely on it."""
    winner, *others, reference = ranked
    lead = gap_between(*([each["test"] for each in s.seeds] for s in (reference, winner)))
    warnings = []
    if lead.mean <= 0:
        warnings.append(f"On the test rows, {winner.name} did no better than guessing.")
    elif not is_clear(lead):
        warnings.append(f"On the test rows, {winner.name} is not clearly better than guessing.")
    if not is_clear(reference.gap):
        warnings.append("In cross-validation it is not clearly better than guessing.")
    if warnings:
        warnings.append("These columns may not predict the target, or the rows may be too few.")
    tests = (each["test"] for each in winner.seeds[:1] if "covered" in each["test"])
    if any(collapse_warning(test["covered"], test["units"]) for test in tests):
        advice = [
            f"Do not rely on {winner.name}. It ranks first, but its coverage collapsed on the test "
            "rows, which are unlike those that it was fitted on."
        ]
    elif lead.mean > 0 and (is_clear(reference.gap) or is_clear(lead)):
        advice = [f"Use {winner.name}."]
    else:
        advice = [f"Do not rely on these models. {winner.name} ranks first, but may have no skill."]
    if tied := [s.name for s in others if not (s.is_dropped or is_clear(s.gap))]:
        advice.append(f"These data cannot tell it from {', '.join(tied)}.")
    elif others and all(is_clear(other.gap) for other in others):
        advice.append("Every other method is clearly worse.")
    return advice, [" ".join(warnings)] if warnings else []


def findings(
    test: Arrays, guessed: Arrays, target: str, cost: dict[str, Any] | None = None
) -> dict[str, str]:
    """The saved model's results on the test rows, beside guessing's, as answers to questions."""
    y, units = test["y"], np.unique(test["units"], return_inverse=True)[1]
    rows, count = counted(len(y), "test row"), units.max() + 1
    if "log_probs" in test:
        ours, theirs = (row_errors(each, y) for each in (test, guessed))
        good = f"It names the right {target} in {_share(~ours, count)} of the {rows}."
        better = f"Always naming the commonest class is right in {1 - theirs.mean():.0%}."
        ratios = _resampled(test["loss"], units) / _resampled(guessed["loss"], units)
        better += f" Its probabilities score {_change(ratios)} than guessing's, by NLL."
    else:
        ours, theirs = (_resampled(row_errors(e, y) ** 2, units) ** 0.5 for e in (test, guessed))
        spread = "" if len(ours) == 1 else " ({} to {})".format(*map(plain, _bounds(ours)))
        good = f"Its typical error in {target} is {plain(ours[0])}{spread}, on the {rows}."
        better = f"Always guessing the average gives a typical error of {plain(theirs[0])}."
        if theirs.all():
            better += f" The model is {_change(ours / theirs)}."
    answers = {"How good is it?": good, "Is it better than guessing?": better}
    if cost:
        answers["What do its decisions cost?"] = cost_verdict(cost, "test row")
    if "covered" in test:
        size = plain(test["size"].mean())
        given = f"a set of {size} classes" if "log_probs" in test else f"an interval {size} wide"
        answers["How sure is each prediction?"] = (
            f"Each comes with {given} on average, meant to hold the truth {COVERAGE_LEVEL:.0%} of "
            f"the time. It did in {_share(test['covered'], count)} of the test rows."
        )
    answers["How sure are these figures?"] = (
        f"The ranges in brackets are {LEVEL:.0%} intervals. No test row was used to fit or choose."
        if count >= FEW_UNITS
        else "These figures are rough: the test rows, or their groups, are too few to give ranges."
    )
    return answers


def _resampled(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """The mean, and then its value in bootstrap resamples of the units, the same at every call."""
    totals, sizes = np.bincount(units, values), np.bincount(units)
    rng, count = np.random.default_rng(0), len(sizes)
    draws = (rng.integers(count, size=count) for _ in range(RESAMPLES * (count >= FEW_UNITS)))
    return np.array([values.mean(), *(totals[each].sum() / sizes[each].sum() for each in draws)])


def _bounds(resampled: np.ndarray) -> np.ndarray:
    return np.quantile(resampled[1:], [(1 - LEVEL) / 2, (1 + LEVEL) / 2])


def _change(ratios: np.ndarray) -> str:
    sign, word = (1, "better") if ratios[0] <= 1 else (-1, "worse")
    changes = sign * (1 - ratios)
    spread = "" if len(ratios) == 1 else " ({:.0%} to {:.0%})".format(*_bounds(changes))
    return f"{changes[0]:.0%}{spread} {word}"


def _share(hits: np.ndarray, units: int) -> str:
    """A group counts as one row, to be on the safe side."""
    share = hits.mean()
    if units < FEW_UNITS:
        return f"{share:.0%}"
    low, high = share_interval(share, units)
    digits = int(units >= 1000)
    return f"{share:.{digits}%} ({low:.{digits}%} to {high:.{digits}%})"
