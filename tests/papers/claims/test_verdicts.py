"""Made-up metrics, judged."""

import csv
import io

import numpy as np
import pytest
from scipy import stats

from uqflow.core.errors import UqflowError
from uqflow.pipeline.claims.evidence import Measurement, Measurements
from uqflow.pipeline.claims.schema import Quantity, parse_claims
from uqflow.pipeline.claims.table import claims_csv, read_claims, tally
from uqflow.pipeline.claims.verdicts import BySetup, is_seed_dependent, judge
from verdict_errors import error_rates

A_LEADS_B = {"minus": {"method": "b"}, "at_least": 0}


def measured(**values_by_method):
    return [
        Measurement(Quantity("toy", method, "accuracy"), seed, value)
        for method, values in values_by_method.items()
        for seed, value in enumerate(values)
    ]


def table(test, measurements, caveat="", fixed=(), **keys):
    test = {"experiment": "toy", "method": "a", "metric": "accuracy"} | test
    claim = {"paper": "cdn", "place": "Table 1", "claim": "It works.", "test": test} | keys
    readings = parse_claims({"claims": {"one": claim}})
    judged = (
        BySetup({"default": judge(r, Measurements(measurements), {"toy": caveat}, fixed)})
        for r in readings
    )
    return claims_csv(judged, {})


def row_of(test, measurements, caveat="", **keys):
    (row,) = csv.DictReader(io.StringIO(table(test, measurements, caveat, **keys)))
    return row


def interval(row):
    return float(row["low"]), float(row["high"])


@pytest.mark.parametrize(
    ("bounds", "verdict"),
    [
        ({"at_least": 0.7}, "reproduced"),
        ({"at_least": 0.79}, "inconclusive"),
        ({"at_least": 0.81}, "inconclusive"),
        ({"at_least": 0.9}, "not reproduced"),
        ({"at_most": 0.9}, "reproduced"),
        ({"at_most": 0.7}, "not reproduced"),
        ({"near": 0.81, "within": 0.05}, "reproduced"),
        ({"near": 0.8, "within": 0.01}, "inconclusive"),
        ({"at_least": 0.6, "at_most": 0.7}, "not reproduced"),
    ],
)
def test_the_verdict_follows_where_the_interval_lies(bounds, verdict):
    assert row_of(bounds, measured(a=[0.79, 0.8, 0.81]))["verdict"] == verdict


@pytest.mark.parametrize("seeds", [2, 3, 4])
def test_intervals_of_few_seeds_agree_with_scipy(seeds):
    a, b = np.random.default_rng(seeds).uniform(0.5, 1, (2, seeds))
    alone = stats.ttest_1samp(a, 0).confidence_interval()
    difference = stats.ttest_rel(a, b).confidence_interval()
    ratio = np.exp(stats.ttest_rel(np.log(a), np.log(b)).confidence_interval())
    other = {"method": "b"}
    for test, expected in ({}, alone), ({"minus": other}, difference), ({"over": other}, ratio):
        row = row_of(test | {"at_least": 0}, measured(a=a, b=b))
        assert interval(row) == pytest.approx(tuple(expected), rel=1e-5)
        assert row["seeds"] == str(seeds)


def test_on_fixed_data_two_methods_get_welchs_interval_from_all_their_seeds():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(0.5, 1, 4), rng.uniform(0.7, 0.8, 3)
    for operation, scale, unscale in (("minus", np.array, np.array), ("over", np.log, np.exp)):
        expected = stats.ttest_ind(scale(a), scale(b), equal_var=False).confidence_interval()
        test = {operation: {"method": "b"}, "at_least": 0}
        row = row_of(test, measured(a=a, b=b), fixed=["toy"])
        assert interval(row) == pytest.approx(tuple(unscale(expected)), rel=1e-5)
        assert (row["seeds"], row["runs"]) == ("3", "3")


def test_two_numbers_of_one_model_stay_paired_on_fixed_data():
    clean = [0.5, 0.7, 0.9]
    shifted = Quantity("toy", "a", "accuracy", "ood")
    rows = measured(a=clean) + [Measurement(shifted, s, v - 0.05) for s, v in enumerate(clean)]
    row = row_of({"minus": {"split": "ood"}, "at_least": 0}, rows, fixed=["toy"])
    assert row["verdict"] == "reproduced"


def test_a_run_counts_only_if_all_comparisons_hold_in_it():
    rows = measured(a=[1, 1, 1, 0, 0, 1], b=[1, 1, 0, 1, 0, 1])
    row = row_of({"method": ["a", "b"], "at_least": 0.5}, rows)
    assert (row["runs"], row["runs_held"], row["seed_dependent"]) == ("6", "3", "true")
    reduced = row_of({"method": ["a", "b"], "at_least": 0.5}, rows, "reduced run")
    assert (reduced["runs"], reduced["seed_dependent"]) == ("0", "false")


@pytest.mark.parametrize("runs", [1, 3, 5, 10, 20])
def test_seed_dependence_follows_scipys_exact_interval_and_is_rarely_found_in_error(runs):
    flagged = [held for held in range(runs + 1) if is_seed_dependent(held, runs)]
    intervals = (stats.binomtest(held, runs).proportion_ci() for held in range(runs + 1))
    assert flagged == [k for k, (low, high) in enumerate(intervals) if 0.05 < low < high < 0.95]
    assert stats.binom.pmf(flagged, runs, 0.05).sum() <= 0.025


def test_a_true_mean_on_the_bound_is_rarely_given_either_verdict():
    """benchmarks/verdict_errors.py has more cases."""
    assert max(error_rates("normal", (3, 8), trials=600)) < 0.045


def test_seeds_with_a_long_tail_towards_the_bound_need_a_larger_lead():
    seeds = np.array([0.9, 0.91, 0.92, 0.93, 0.94, 0.95, 0.8, 0.6])
    mirrored = 2 * seeds.mean() - seeds
    bound = {"at_least": stats.ttest_1samp(seeds, 0).confidence_interval().low - 0.01}
    assert row_of(bound, measured(a=mirrored))["verdict"] == "reproduced"
    assert row_of(bound, measured(a=seeds))["verdict"] == "inconclusive"
    # The comparison that is shown is the undecided one, though the other's mean is lower.
    row = row_of(bound | {"method": ["a", "b"]}, measured(a=mirrored - 0.005, b=seeds))
    assert row["comparison"] == "accuracy of b in toy on test"


def test_a_reading_may_bring_parts_of_its_own():
    readings = {"loose": {"parts": [{"at_least": 0.5}]}, "tight": {"parts": [{"at_least": 0.9}]}}
    text = table({}, measured(a=[0.8] * 3), readings=readings, parts=[{"at_most": 0.95}])
    reasons = [row["reason"][:29] for row in csv.DictReader(io.StringIO(text))]
    assert reasons == ["Comparisons: 2 held, 0 failed", "Comparisons: 1 held, 1 failed"]


def test_pairs_go_by_seed_and_not_by_the_order_of_rows():
    rows = measured(a=[0.52, 0.73, 0.92]) + measured(b=[0.5, 0.7, 0.9, 0.1])[::-1]
    row = row_of(A_LEADS_B, rows)
    assert (row["verdict"], row["seeds"]) == ("reproduced", "3")


@pytest.mark.parametrize(
    ("lead", "verdict"),
    [(0.01, "reproduced"), (0.001, "inconclusive"), (0, "inconclusive"), (-0.01, "not reproduced")],
)
def test_seeds_that_agree_exactly_still_leave_an_interval(lead, verdict):
    row = row_of(A_LEADS_B, measured(a=[0.9 + lead] * 3, b=[0.9] * 3))
    low, high = interval(row)
    assert low < lead < high
    assert row["verdict"] == verdict


@pytest.mark.parametrize(
    ("centre", "verdict"), [(0.53, "reproduced"), (0.47, "inconclusive"), (0.46, "not reproduced")]
)
def test_the_weakest_comparison_decides_and_only_failure_is_corrected(centre, verdict):
    # The margin is 0.025 alone, and 0.036 as one of two.
    rows = measured(a=[0.9, 0.91, 0.92], b=[centre - 0.01, centre, centre + 0.01])
    row = row_of({"method": ["a", "b"], "at_least": 0.5}, rows)
    assert (row["verdict"], row["comparison"]) == (verdict, "accuracy of b in toy on test")
    assert ("would fail alone" in row["reason"]) == (verdict == "inconclusive")


@pytest.mark.parametrize(
    ("test", "values", "caveat", "reason", "estimate"),
    [
        ({}, [0.8, 0.8], "reduced run", "Reduced run", "0.8"),
        ({}, [0.8, 0.8], "stand-in data", "Stand-in data", "0.8"),
        ({}, [0.8], "", "single seed", "0.8"),
        ({"method": ["a", "b"]}, [0.8, 0.8], "", "lacks b in toy.", "0.8"),
        ({"experiment": "other"}, [0.8, 0.8], "", "lacks the experiment other.", ""),
        ({"metric": "ece"}, [0.8, 0.8], "", "lacks ece of a in toy on test.", ""),
    ],
)
def test_what_cannot_be_judged_says_why(test, values, caveat, reason, estimate):
    row = row_of(test | {"at_least": 0.5}, measured(a=values), caveat)
    assert (row["verdict"], row["estimate"]) == ("not judged", estimate)
    assert reason in row["reason"]


def test_results_without_a_common_seed_are_not_judged():
    rows = measured(a=[0.8, 0.8]) + measured(b=[0.5] * 4)[2:]
    assert row_of(A_LEADS_B, rows)["verdict"] == "not judged"


def test_a_range_of_eps_is_averaged_within_each_seed():
    attacked = Quantity("toy", "a", "accuracy", attack="fgsm")
    curve = {0: 1, 0.1: 0.6, 0.2: 0.2, 0.3: 0}
    rows = [Measurement(attacked, seed, curve[eps], eps) for seed in range(3) for eps in curve]
    row = row_of({"attack": "fgsm", "eps": [0.1, 0.2], "at_least": 0}, rows + measured(a=[1] * 3))
    assert (row["estimate"], row["seeds"]) == ("0.4", "3")


def test_each_eps_finds_the_radius_that_an_average_hides():
    curves = {"a": {0.1: 0.45, 0.2: 0.45, 0.3: 0.45}, "b": {0.1: 0.85, 0.2: 0.1, 0.3: 0}}
    rows = [
        Measurement(Quantity("toy", method, "accuracy", attack="fgsm"), seed, value, eps)
        for method, curve in curves.items()
        for eps, value in curve.items()
        for seed in range(3)
    ]
    on_average, at_each = {"eps": [0.1, 0.3]}, {"each_eps": [0.3, 0.2, 0.1]}
    readings = {"mean": on_average, "each": at_each, "unmeasured": {"each_eps": [0.2, 0.25]}}
    for radii in on_average, at_each:
        text = table(A_LEADS_B | {"attack": "fgsm"} | radii, rows, readings=readings)
        mean, each, unmeasured = csv.DictReader(io.StringIO(text))
        assert (mean["verdict"], unmeasured["verdict"]) == ("reproduced", "not judged")
        assert (each["verdict"], each["estimate"]) == ("not reproduced", "-0.4")
        assert each["comparison"].endswith("at eps 0.1, minus that of b")


def test_a_ratio_of_nothing_is_refused():
    with pytest.raises(UqflowError, match="needs values above 0"):
        row_of({"over": {"method": "b"}, "at_least": 1}, measured(a=[1, 1], b=[1, 0]))


def test_each_reading_gets_a_row_and_the_claim_counts_once(tmp_path):
    readings = {"kind": {"at_least": 0.5}, "harsh": {"at_least": 0.9}}
    path = tmp_path / "claims.csv"
    path.write_text(table({}, measured(a=[0.8] * 3), readings=readings))
    assert path.read_text().startswith("id,reading,paper,claim,verdict,estimate,low,high,seeds,")
    (claim,) = read_claims(path)
    verdicts = {row["reading"]: row["verdict"] for row in claim.readings}
    assert verdicts == {"kind": "reproduced", "harsh": "not reproduced"}
    assert tally([claim]) == {"mixed": 1}


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ({"at_lest": 0}, "Unknown key claims.one.test.at_lest. Did you mean 'at_least'"),
        ({"minus": {"metod": "b"}}, "claims.one.test.minus.metod. Did you mean 'method'"),
        ({}, "claims.one needs at_least"),
        ({"near": 1}, "needs at_least"),
        ({"at_least": 1, "at_most": 0}, "rising order"),
        ({"metric": None, "at_least": 0}, "needs an experiment, a method and a metric"),
        ({"attack": "fgsm", "at_least": 0}, "both attack and eps"),
        ({"each_eps": [0.1], "at_least": 0}, "both attack and eps"),
        ({"attack": "fgsm", "eps": [0, 1], "each_eps": [1], "at_least": 0}, "eps and each_eps"),
        ({"attack": "fgsm", "each_eps": [], "at_least": 0}, "test.each_eps cannot be"),
        (A_LEADS_B | {"over": {"method": "b"}}, "both minus and over"),
        ({"minus": {"method": "a"}, "at_least": 0}, "with itself"),
    ],
)
def test_a_faulty_test_is_refused(test, message):
    with pytest.raises(UqflowError, match=message):
        table(test, [])
