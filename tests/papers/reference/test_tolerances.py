"""Made-up metrics, in which every rebuild draws fresh seeds: the worst that rounding can do."""

import numpy as np
import pytest

from uqflow.pipeline.reference.differences import NOT_REBUILT, ONE_SEED, compare

METHODS = ("wild", "a", "b", "c", "d")
STDS = {"wild": (0.01, 0.2)}
"""Over seeds, of accuracy and of the OOD metrics. The other methods have 0.002 and 0.01."""


def rows_of(rng, seeds=3, ood_metrics=8):
    rows = []
    for method in METHODS:
        on_test, on_ood = STDS.get(method, (0.002, 0.01))
        for seed in range(seeds):
            origin = {"experiment": "e", "method": method, "seed": str(seed)}
            origin |= {"attack": "", "eps": "", "step": ""}
            values = {("test", "accuracy"): rng.normal(0.97, on_test)}
            values |= {("ood", f"m{n}"): rng.normal(0.5, on_ood) for n in range(ood_metrics)}
            for (split, metric), value in values.items():
                rows.append(origin | {"split": split, "metric": metric, "value": str(value)})
    return rows


def shifted(rows, metric, by_seed):
    return [
        row | {"value": str(float(row["value"]) + by_seed[int(row["seed"])])}
        if (row["method"], row["metric"]) == ("a", metric)
        else row
        for row in rows
    ]


@pytest.mark.parametrize("seeds", [1, 3])
def test_correct_rebuilds_rarely_fail(seeds):
    rng = np.random.default_rng(0)
    failures = [bool(compare(rows_of(rng), rows_of(rng, seeds)).differences) for _ in range(200)]
    assert np.mean(failures) <= 0.02


@pytest.mark.parametrize(
    ("metric", "by_seed"),
    [
        pytest.param("accuracy", [-0.03] * 3, id="all seeds a little"),
        pytest.param("accuracy", [0, -0.15, 0], id="one seed"),
        pytest.param("accuracy", [-0.05, -0.4, -0.8], id="erratic seeds"),
        pytest.param("accuracy", [-0.15], id="a rebuild of one seed"),
        pytest.param("m0", [-0.4] * 3, id="out of distribution"),
    ],
)
def test_a_fault_is_found_in_its_method(metric, by_seed):
    rng = np.random.default_rng(1)
    for _ in range(10):
        rebuilt = shifted(rows_of(rng, len(by_seed)), metric, by_seed)
        (text,) = compare(rows_of(rng), rebuilt).differences["a"]
        assert text.startswith(metric)


def test_a_metric_that_a_rebuilt_model_lacks_is_a_difference_and_a_missing_model_is_not():
    rows = rows_of(np.random.default_rng(0))
    kept = [row for row in rows if row["method"] != "b" and row is not rows[1]]
    findings = compare(rows, kept)
    assert findings.differences == {"wild": ["m0 on ood is absent in seed 0"]}
    assert set(findings.skipped[NOT_REBUILT]) == {"b"}
    assert findings.compared == findings.identical == 35


def test_one_seed_in_the_reference_is_not_compared():
    rng = np.random.default_rng(0)
    findings = compare(rows_of(rng, seeds=1), rows_of(rng))
    assert (findings.compared, set(findings.skipped[ONE_SEED])) == (0, set(METHODS))
