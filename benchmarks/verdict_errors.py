"""How often a claim gets a verdict that it has not earned: python benchmarks/verdict_errors.py

Each trial judges "a is at least b" where their true means are equal, which is the hardest case.
Either verdict should then come up in at most 2.5% of trials. Only a's seeds are skewed. Where
b has no seeds it is a fixed bound, which is also how a comparison paired by seed is judged.
"""

from collections import Counter

import numpy as np

from uqflow.pipeline.claims.evidence import Measurement, Measurements
from uqflow.pipeline.claims.schema import Quantity, parse_claims
from uqflow.pipeline.claims.verdicts import Verdict, judge

LAWS = {
    "normal": lambda rng, count: rng.standard_normal(count),
    "exponential": lambda rng, count: 1 - rng.exponential(size=count),
    "lognormal": lambda rng, count: (np.exp(0.5) - rng.lognormal(size=count)) / 2.16,
    "one seed in ten collapses": lambda rng, count: (
        0.3 * rng.standard_normal(count) - 3 * ((rng.random(count) < 0.1) - 0.1)
    ),
}
SEEDS = ((3, 0), (5, 0), (10, 0), (20, 0), (5, 5), (20, 5))


def error_rates(law: str, seeds: tuple[int, int], trials: int) -> tuple[float, float]:
    """The shares of `reproduced` and of `not reproduced`."""
    test = {
        "experiment": "e",
        "method": "a",
        "metric": "m",
        "minus": {"method": "b"} if seeds[1] else None,
        "at_least": 0,
    }
    claim = {"paper": "cdn", "place": "", "claim": "", "test": test}
    (reading,) = parse_claims({"claims": {"claim": claim}})
    rng, verdicts = np.random.default_rng(0), Counter[Verdict]()
    for _ in range(trials):
        values = {"a": LAWS[law](rng, seeds[0]), "b": 0.3 * rng.standard_normal(seeds[1])}
        measurements = Measurements(
            Measurement(Quantity("e", method, "m"), seed, value)
            for method, own in values.items()
            for seed, value in enumerate(own.tolist())
        )
        verdicts[judge(reading, measurements, {}, fixed_data=["e"]).verdict] += 1
    return verdicts[Verdict.REPRODUCED] / trials, verdicts[Verdict.NOT_REPRODUCED] / trials


if __name__ == "__main__":
    print("| Seeds of a and b |", " | ".join(LAWS), "|")
    print("|---|" + "--:|" * len(LAWS))
    for seeds in SEEDS:
        cells = ("{:.1%}, {:.1%}".format(*error_rates(law, seeds, 2000)) for law in LAWS)
        print(f"| {seeds[0]} and {seeds[1]} |", " | ".join(cells), "|", flush=True)
