"""Costs, the columns that matter, slices' errors and the figure along time, as users meet them."""

import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit
from scipy.stats import ttest_rel
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

import uqflow
from checkout import ROOT
from uqflow.cli import main
from uqflow.predictor.costs import checked_costs

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.xdist_group("costs")]
BAD = "=bad, <b>"


def loans(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["<i>debt", "noise"])
    is_bad = rng.random(rows) < expit(2 * frame["<i>debt"] - 1.5)
    return frame.assign(decision=rng.choice(["a", "b"], rows), y=np.where(is_bad, BAD, "good"))


def invoke(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def predicted(*arguments):
    return pd.read_csv(io.StringIO(invoke("predict", *arguments).stdout))


def ranking_in(out):
    return json.loads((out / "ranking.json").read_text())


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loans")
    loans(1000).to_csv(data := folder / "loans.csv", index=False)
    found = uqflow.compare(data, "y", methods="linear", folds=2, costs={BAD: 5}, out=folder / "out")
    return found, folder / "out", data


@pytest.fixture
def ranked(tmp_path, monkeypatch):
    """A comparison's ranking.json, without the time that its page takes."""
    monkeypatch.setattr("uqflow.comparison.outputs.Outputs.write_report", lambda *given: None)

    def run(frame, methods=("linear",), **asked):
        uqflow.compare(frame, "y", methods=methods, folds=2, out=tmp_path / "out", **asked)
        return ranking_in(tmp_path / "out")

    return run


def test_a_model_decides_by_the_costs_that_it_was_compared_with_unless_given_others(compared):
    found, out, data = compared
    rows, frame = predicted(out, data), pd.read_csv(data)
    p = rows[f"p_{BAD}"]
    assert list(rows.decision) == list(np.where(p > 1 / 6, f"'{BAD}", "good"))
    assert list(rows.prediction == "good") == list(p < 0.5)
    assert list(predicted(out, data, "--costs", "good=3").decision == "good") == list(p < 0.75)
    for model in (found.best, uqflow.load(out)):
        assert list(model.decide(frame) == BAD) == list(p > 1 / 6)
        assert list(model.predict_table(frame).decision) == list(model.decide(frame))
        assert list(model.decide(frame, costs={})) == list(model.predict(frame))


def test_the_reported_cost_is_that_of_predicts_decisions_on_the_test_rows(compared):
    found, out, data = compared
    test = pd.read_csv(data)[pd.read_csv(out / "splits.csv").split == "test"]
    ours = (found.best.decide(test) != test.y) * np.where(test.y == BAD, 5, 1)
    fixed = 1 * (test.y == "good")
    reported = ranking_in(out)["decisions"]["test"]
    assert reported["fixed_decision"] == BAD
    assert reported["cost"]["mean"] == pytest.approx(ours.mean())
    paired = ttest_rel(fixed, ours).confidence_interval()
    assert reported["saving"]["interval"] == pytest.approx(list(paired))
    assert f"its decisions cost {ours.mean():.3f}" in str(found)
    area = roc_auc_score(test.y == "good", found.best.predict_proba(test)[:, 1])
    assert list(found.leaderboard.roc_auc) == pytest.approx([area, 0.5])


def test_the_page_shows_it_all_and_users_text_stays_text(compared):
    page = (compared[1] / "report.html").read_text()
    for words in ("0.167 (by the costs)", "Recall", "Cost avoided", "<strong>&lt;i&gt;debt<"):
        assert words in page
    assert "<b>" not in page and "<i>" not in page and "Along time" not in page


def test_evaluate_gives_the_cost_and_each_slices_errors(compared):
    found, out, data = compared
    new = loans(400, seed=1)
    new.loc[0, "y"] = "unheard of"
    new.to_csv(path := data.with_name("new.csv"), index=False)
    checked = uqflow.evaluate(out, new, new.y, coverage_by="decision")
    cost = np.mean((found.best.decide(new) != new.y) * np.where(new.y == BAD, 5, 1))
    assert checked["decisions"]["cost"]["mean"] == pytest.approx(cost)
    errors = (found.best.predict(new) != new.y).groupby(new.decision).mean()
    assert [each["error"] for each in checked["by_slice"]] == pytest.approx(list(errors))
    printed = invoke("evaluate", out, path).stdout
    assert f"its decisions cost {cost:.3f}" in printed and "Error rate" in printed


def test_the_fixed_rule_comes_from_the_past_and_a_better_one_in_hindsight_is_named(ranked):
    frame = loans(400).assign(day=range(400))
    frame.loc[364:, "y"] = BAD
    found = ranked(frame, time="day", costs={BAD: 1.5})
    assert found["decisions"]["test"]["fixed_decision"] == "good"
    assert f"always deciding {BAD!r} would have cost" in str(found["findings"].values())


def test_rows_of_one_group_count_as_one_in_the_interval(ranked, tmp_path):
    frame = loans(200).reset_index(names="person").loc[np.arange(200).repeat(4)]
    found = ranked(frame, group="person", costs={BAD: 5})["decisions"]["test"]
    test = frame[(pd.read_csv(tmp_path / "out/splits.csv").split == "test").to_numpy()][::4]
    ours = (uqflow.load(tmp_path / "out").decide(test) != test.y) * np.where(test.y == BAD, 5, 1)
    paired = ttest_rel(1 * (test.y == "good"), ours).confidence_interval()
    assert found["saving"]["interval"] == pytest.approx(list(paired))


@pytest.mark.parametrize(
    ("classes", "given", "expected"),
    [
        (["<=50K", ">50K"], ["<=50K=2,>50K=5"], [2, 5]),
        (["a,b", "c"], ["a,b=2, C = 0.5"], [2, 0.5]),
        (["x=1,y", "x", "y"], ["x=1,y=2", "y=3"], [2, 1, 3]),
        (["False", "True"], ["true=4"], [1, 4]),
        (["False", "True"], {np.True_: 4}, [1, 4]),
        (["-1", "1"], ["-1.0=3"], [3, 1]),
        (["0", "1"], pd.Series([2, 0]), [2, 0]),
        (["A", "a"], {"a": 3}, [1, 3]),
    ],
)
def test_a_class_is_found_however_it_is_spelt(classes, given, expected):
    assert list(checked_costs(given, classes).values()) == expected


@pytest.mark.parametrize(
    ("target", "costs", "message"),
    [
        ("y", "god=5", "Did you mean 'good'"),
        *(("y", f"good={n}", "must be a number from 0") for n in ("-1", "nan", "inf", "", "1,5")),
        *(("y", text, "with the cost of missing it") for text in ("good", "5", "", BAD)),
        ("y", "good=1,GOOD=2", "twice"),
        ("y", f"good=0,{BAD}=0", "every cost is 0"),
        ("noise", "good=5", "--costs is for classes"),
    ],
)
def test_bad_costs_are_refused_before_anything_is_written(target, costs, message, tmp_path):
    loans(50).to_csv(data := tmp_path / "loans.csv", index=False)
    asked = "--target", target, "--costs", costs, "--out", tmp_path / "out"
    assert message in invoke("compare", data, *asked, status=1).output
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("labels", [(False, True), (3, 7), (0.0, 1.0)])
def test_an_estimator_decides_in_its_own_labels(labels):
    frame = loans(60)
    x, y = frame[["<i>debt"]], np.where(frame.y == BAD, labels[1], labels[0])
    model = uqflow.UQClassifier("linear", options={"folds": 2}).fit(x, y)
    decided = model.decide(x, costs={labels[1]: 5})
    expected = np.where(model.predict_proba(x)[:, 1] > 1 / 6, labels[1], labels[0])
    np.testing.assert_array_equal(decided, expected, strict=True)
    assert "decision" not in model.predict_table(x)
    with pytest.raises(uqflow.UqflowError, match="by its name"):
        model.decide(x, costs=[1, 5])


def test_a_model_of_an_earlier_release_takes_costs():
    folder = ROOT / "tests/stored/562a177/classifier"
    model, data = uqflow.load(folder), folder.with_name("table.csv")
    rows = predicted(folder, data, "--costs", f"{model.classes_[0]}=1e12")
    assert set(rows.decision) == {model.classes_[0]} != set(rows.prediction)


@pytest.mark.slow
def test_adding_costs_to_a_finished_comparison_trains_nothing(tmp_path):
    loans(100).to_csv(data := tmp_path / "loans.csv", index=False)
    asked = data, "--target", "y", "--methods", "linear", "--folds", "2", "--out", tmp_path / "out"
    assert "decisions cost" not in invoke("compare", *asked).stdout
    assert "decision" not in predicted(tmp_path / "out", data)
    shutil.rmtree(logs := tmp_path / "out/work/logs")
    assert "decisions cost" in invoke("compare", *asked, "--costs", f"{BAD}=5").stdout
    assert not logs.exists()
    rows = predicted(tmp_path / "out", data)
    assert list(rows.decision == "good") == list(rows[f"p_{BAD}"] < 1 / 6)


def test_one_column_drives_the_prediction_and_another_the_uncertainty(ranked):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=1500), "noise": rng.normal(size=1500)})
    frame["site"] = rng.choice(["calm", "wild"], 1500)
    frame["y"] = rng.normal(10 * frame.x, np.where(frame.site == "wild", 4, 0.5))
    found = pd.DataFrame(ranked(frame, ["forest"])["drivers"]["columns"]).set_index("column")
    # The mean distance between two standard normal numbers is 2 / sqrt(pi).
    assert found.prediction["x"] == pytest.approx(20 / np.pi**0.5, rel=0.15)
    assert found.prediction.drop("x").max() < 1
    assert found.uncertainty.idxmax() == "site"


def test_a_wide_table_is_searched_in_blocks_with_bounded_work(ranked, monkeypatch):
    from uqflow.predictor.predictor import Predictor

    def summarize(self, features, real=Predictor.summarize):
        counts.append(len(features))
        return real(self, features)

    counts, rng = [], np.random.default_rng(0)
    monkeypatch.setattr(Predictor, "summarize", summarize)
    monkeypatch.setattr("uqflow.comparison.drivers.MOST_COLUMNS", 8)
    monkeypatch.setattr("uqflow.comparison.drivers.ROWS_IN_A_ROUND", 240)
    frame = pd.DataFrame(rng.normal(size=(300, 30))).add_prefix("c")
    found = ranked(frame.assign(y=rng.normal(9 * frame.c17 + 4 * frame.c2)))["drivers"]["columns"]
    assert [each["column"] for each in found[:2]] == ["c17", "c2"]
    assert len(found) <= 8 and sum(counts) < 30 * 30


class Fussy(Ridge):
    def predict(self, X):
        if len(X) > 100:
            raise RuntimeError("too many")
        return super().predict(X)


@pytest.mark.parametrize(
    ("asked", "why"), [({"time_limit": 1e-9}, "time limit"), ({"methods": [Fussy()]}, "too many")]
)
def test_the_ranking_outlives_a_search_for_columns_that_is_late_or_fails(ranked, asked, why):
    frame = loans(100).assign(y=lambda f: f.noise + f["<i>debt"] ** 3)
    with pytest.warns(uqflow.FitWarning, match=f"which columns matter.*{why}"):
        assert why in ranked(frame, **asked)["drivers"]["left_out"]


def test_the_figure_along_time_plots_the_test_rows_at_their_dates(tmp_path):
    days = pd.date_range("2020", periods=100)
    y = np.arange(100) + np.random.default_rng(0).normal(size=100)
    frame = pd.DataFrame({"day": days, "y": y}).sample(frac=1, random_state=0)
    found = uqflow.compare(frame, "y", time="day", methods="linear", folds=2, out=tmp_path)
    drawn = pd.read_csv(tmp_path / "figures/time.csv").query("series == 'predicted test'")
    assert list(pd.to_datetime(drawn.x, unit="D")) == list(days[90:])
    future = pd.DataFrame({"day": days[90:]})
    np.testing.assert_allclose(drawn.y, found.best.predict(future), rtol=1e-5)
    np.testing.assert_allclose(drawn[["low", "high"]], found.best.predict_interval(future), 1e-5)
    assert "Along time" in (tmp_path / "report.html").read_text()
