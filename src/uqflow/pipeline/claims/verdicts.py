"""From the evidence on a claim's comparisons to its verdict.

A claim needs all of its comparisons, so each may use its own interval to hold (an
intersection-union test). Any one can sink it, so a failure must survive the widened interval.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from uqflow.metrics.intervals import share_interval
from uqflow.metrics.skill import CONVERGED, SKILL
from uqflow.pipeline.claims.evidence import Evidence, Measurements
from uqflow.pipeline.claims.schema import Comparison, Quantity, Reading
from uqflow.report.labels import UNCONVERGED, warning

GAPS_NAMED = 3
RARE = 0.05
"""A claim depends on the seed if it both holds and fails in more than this share of runs."""
MIN_SKILL = 0.05
"""A run that avoids less than this share of guessing's error is at chance."""


class Verdict(StrEnum):
    REPRODUCED = "reproduced"
    NOT_REPRODUCED = "not reproduced"
    INCONCLUSIVE = "inconclusive"
    NOT_JUDGED = "not judged"
    AT_CHANCE = "at chance"
    """Only a set-up gets this."""


DECISIVE = (Verdict.REPRODUCED, Verdict.NOT_REPRODUCED)


@dataclass(frozen=True)
class Judgement:
    reading: Reading
    verdict: Verdict
    reason: str
    evidence: tuple[Evidence, ...]
    """On each comparison that the run measured."""

    @property
    def weakest(self) -> Evidence | None:
        """The comparison least in the claim's favour, which is the one that decides."""
        return min(self.evidence, key=lambda each: each.slack, default=None)

    @property
    def runs(self) -> list[bool]:
        """Whether the claim holds, for each seed, in the runs with that seed taken alone.

        That is what a paper with single runs would have seen. No run counts twice.
        """
        if self.verdict == Verdict.NOT_JUDGED:
            return []
        seeds = set.intersection(*(set(each.by_seed) for each in self.evidence))
        return [
            all(e.by_seed[seed] in e.comparison.bounds for e in self.evidence) for seed in seeds
        ]


@dataclass(frozen=True)
class BySetup:
    """One reading, judged as its experiments stand and then under each set-up that touches it."""

    judgements: dict[str, Judgement]
    choices: dict[str, str] = field(default_factory=dict)
    """What each set-up changes."""
    by_seeds: Collection[str] = ()
    """The set-ups of which `differ_by_seeds` holds."""

    @property
    def as_it_stands(self) -> Judgement:
        return next(iter(self.judgements.values()))

    @property
    def turned_by(self) -> list[str] | None:
        """The set-ups that give another verdict. None unless it is judged with and without one."""
        usual = self.as_it_stands.verdict
        verdicts = {name: self.judgements[name].verdict for name in self.choices}
        silent = {Verdict.NOT_JUDGED, Verdict.AT_CHANCE}
        judged = [name for name in verdicts if silent.isdisjoint((usual, verdicts[name]))]
        differ = [name for name in judged if verdicts[name] != usual]
        return [name for name in differ if name not in self.by_seeds] if judged else None


def is_seed_dependent(held: int, runs: int) -> bool:
    """Whether Clopper and Pearson's interval for the share lies between RARE and 1 - RARE."""
    if not 0 < held < runs:
        return False
    low, high = share_interval(held / runs, runs)
    return low > RARE and high < 1 - RARE


def judge(
    reading: Reading,
    measurements: Measurements,
    caveats: Mapping[str, str],
    fixed_data: Collection[str] = (),
) -> Judgement:
    """`caveats` marks the experiments that are reduced or use stand-in data, and `fixed_data`
    names those in which no seed draws the data."""
    gathered = (
        Evidence.gather(comparison, measurements, fixed_data) for comparison in reading.comparisons
    )
    evidence = tuple(each for each in gathered if each.seeds)
    if obstacles := " ".join(_obstacles(reading, evidence, measurements, caveats)):
        return Judgement(reading, Verdict.NOT_JUDGED, obstacles, evidence)
    return Judgement(reading, *_weigh(evidence), evidence)


def of_setup(judgement: Judgement, measurements: Measurements) -> Judgement:
    """A model that learns nothing on half of its seeds is no evidence for a claim or against."""
    if judgement.verdict == Verdict.NOT_JUDGED:
        return judgement
    idle, unconverged = [], []
    models = dict.fromkeys((each.experiment, each.method) for each in judgement.reading.quantities)
    for experiment, method in models:
        skills, converged = (
            measurements.per_seed(Quantity(experiment, method, metric)).values()
            for metric in (SKILL, CONVERGED)
        )
        if (failed := sum(skill < MIN_SKILL for skill in skills)) and 2 * failed >= len(skills):
            idle.append(f"{method} stays at chance on {failed} of {len(skills)} seeds.")
        if failed := sum(not each for each in converged):
            unconverged.append(f"{method} has {UNCONVERGED} on {failed} of {len(converged)} seeds.")
    if idle:
        return replace(judgement, verdict=Verdict.AT_CHANCE, reason=" ".join(idle + unconverged))
    return replace(judgement, reason=" ".join([judgement.reason, *unconverged]))


def differ_by_seeds(
    usual: Judgement, setup: Judgement, measurements: Measurements, fixed_data: Collection[str]
) -> bool:
    """Whether one is decided and the other inconclusive only because their seeds differ.

    That is so unless, on the seeds that both have, a comparison decides the one and not the other.
    """
    decided, undecided = sorted((usual, setup), key=lambda each: each.verdict not in DECISIVE)
    if decided.verdict not in DECISIVE or undecided.verdict != Verdict.INCONCLUSIVE:
        return False
    pairs = zip(usual.reading.quantities, setup.reading.quantities, strict=True)
    common = measurements.on_common_seeds(pairs)

    def decides(comparison: Comparison) -> bool:
        evidence = Evidence.gather(comparison, common, fixed_data)
        if evidence.seeds < 2:
            return False
        is_held = decided.verdict == Verdict.REPRODUCED
        return evidence.holds() if is_held else evidence.fails(among=len(decided.evidence))

    comparisons = zip(decided.reading.comparisons, undecided.reading.comparisons, strict=True)
    return not any(decides(one) and not decides(other) for one, other in comparisons)


def _obstacles(
    reading: Reading,
    evidence: Sequence[Evidence],
    measurements: Measurements,
    caveats: Mapping[str, str],
) -> Iterator[str]:
    quantities = reading.quantities
    if caveat := warning(caveats.get(quantity.experiment, "") for quantity in quantities):
        yield caveat
    if any(each.seeds == 1 for each in evidence):
        yield "A single seed gives no interval."
    if gaps := list(dict.fromkeys(filter(None, map(measurements.gap, quantities)))):
        rest = f" and {len(gaps) - GAPS_NAMED} more" if len(gaps) > GAPS_NAMED else ""
        yield f"This run lacks {', '.join(gaps[:GAPS_NAMED])}{rest}."
    elif len(evidence) < len(reading.comparisons):
        yield "The results that it compares have no seed in common."


def _weigh(evidence: Sequence[Evidence]) -> tuple[Verdict, str]:
    total = len(evidence)
    held = sum(each.holds() for each in evidence)
    failed = sum(each.fails(among=total) for each in evidence)
    reason = f"Comparisons: {held} held, {failed} failed, {total - held - failed} undecided."
    if held == total:
        return Verdict.REPRODUCED, reason
    if failed:
        return Verdict.NOT_REPRODUCED, reason
    if any(each.fails() for each in evidence):
        reason += f" The weakest would fail alone, but not as one of {total}."
    return Verdict.INCONCLUSIVE, reason
