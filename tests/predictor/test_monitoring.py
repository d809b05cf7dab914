"""A model after deployment: drift, unfamiliar rows, `evaluate` and `recalibrate`."""

import io
import json
import warnings

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import softmax
from scipy.stats import binomtest, norm
from sklearn.metrics import log_loss

import uqflow
from checkout import ROOT
from uqflow import UQClassifier, UQRegressor
from uqflow.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RELEASED = ROOT / "tests/stored/562a177"


def deliveries(rows, seed):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame({"distance": rng.lognormal(1, 0.4, rows), "hour": rng.normal(16, 2.5, rows)})
    x["vehicle"] = rng.choice(["bike", "van"], rows)
    return x, (10 + 4 * x["distance"] + 2 * rng.normal(size=rows)).rename("minutes")


def invoke(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def findings(*arguments):
    return json.loads(invoke("evaluate", *arguments, "--json").stdout)


def predicted(*arguments):
    return pd.read_csv(io.StringIO(invoke("predict", *arguments).stdout), keep_default_na=False)


@pytest.fixture(scope="module")
def model():
    return UQRegressor("linear").fit(*deliveries(1000, 0))


@pytest.fixture
def saved(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model")
    for name, seed, unit in ("same", 1, 1), ("km", 2, 1.609), ("more_km", 3, 1.609):
        x, y = deliveries(1000, seed)
        x.assign(distance=x["distance"] * unit, minutes=y).to_csv(f"{name}.csv", index=False)
    return tmp_path / "model"


def drifted(model, x):
    return {(each["name"], each["kind"]) for each in uqflow.evaluate(model, x)["drift"]}


@pytest.mark.parametrize("rows", [20, 200])
def test_few_undrifted_batches_draw_a_warning(model, rows):
    assert np.mean([bool(drifted(model, deliveries(rows, s)[0])) for s in range(1, 101)]) <= 0.05


@pytest.mark.parametrize(
    ("column", "change", "kind"),
    [
        ("distance", lambda values: values * 1.609, "moved"),
        ("distance", lambda values: values * np.nan, "gaps"),
        ("hour", lambda values: values + 2, "moved"),
        ("vehicle", lambda values: values.where(values.index % 4 > 0, "lorry"), "new_categories"),
    ],
)
def test_drift_names_the_column_that_changed(model, column, change, kind):
    x = deliveries(200, 1)[0]
    x[column] = change(x[column])
    ((name, found),) = drifted(model, x)
    assert name == column
    assert found == kind
    with pytest.warns(uqflow.DriftWarning, match=f"drifted: '{column}'") as caught:
        model.predict(x)
    assert caught[0].filename == __file__


def test_a_shift_too_small_to_matter_is_ignored_however_many_rows_show_it(model):
    x = deliveries(20_000, 1)[0]
    assert not drifted(model, x.assign(hour=x["hour"] + 0.2))


def test_an_unfamiliar_row_comes_with_its_column_and_reason(model, saved):
    x = deliveries(4, 1)[0].assign(distance=[3, -5, 3, np.nan], hour=[16, 16, 16, np.nan])
    x["vehicle"] = ["van", "van", "sledge", None]
    found = model.unfamiliar(x, reasons=True)
    assert found["unfamiliar"].tolist() == [False, True, True, True]
    assert found["column"].tolist() == ["", "distance", "vehicle", ""]
    assert found["reason"][1].startswith("far below")
    x.assign(order=range(4)).to_csv("odd.csv", index=False)
    written = predicted(saved, "odd.csv", "--reasons")
    columns = ["unfamiliar", "unfamiliar_column", "unfamiliar_reason"]
    assert written[columns].to_numpy().tolist() == found.to_numpy().tolist()


def test_ordinary_rows_are_seldom_unfamiliar_to_a_tiny_table_or_one_with_many_categories():
    new = deliveries(2000, 100)[0]
    tiny = [UQRegressor("linear").fit(*deliveries(30, s)).unfamiliar(new).mean() for s in range(8)]
    assert np.mean(tiny) < 0.03
    (x, y), rng = deliveries(2000, 0), np.random.default_rng(0)
    shops = np.char.add("shop ", (rng.zipf(1.2, (2, 2000)) % 5000).astype(str))
    model = UQRegressor("linear").fit(x.assign(shop=pd.Categorical(shops[0])), y)
    assert model.unfamiliar(new.assign(shop=shops[1])).mean() < 0.03


def test_evaluate_reports_the_coverage_that_predict_gives(model, saved):
    found, (x, y) = findings(saved, "same.csv"), deliveries(1000, 1)
    lower, upper = model.predict_interval(x).T
    hits = int(((lower <= y) & (y <= upper)).sum())
    assert (found["status"], found["drift"]) == ("holds", [])
    assert found["coverage"] == pytest.approx(hits / 1000)
    assert found["coverage_interval"] == pytest.approx(
        binomtest(hits, 1000).proportion_ci(), abs=0.002
    )
    assert found["scores"]["rmse"] == pytest.approx(np.sqrt(np.mean((model.predict(x) - y) ** 2)))


def test_recalibrating_restores_coverage_and_leaves_the_old_model_alone(saved):
    before = {path: path.read_bytes() for path in saved.iterdir()}
    assert findings(saved, "km.csv")["status"] == "falls_short"
    invoke("recalibrate", saved, "km.csv", "--out", "new")
    assert findings("new", "more_km.csv")["coverage"] == pytest.approx(0.9, abs=0.03)
    assert findings("new", "km.csv")["verdict"].startswith("This is no fair test")
    assert "of its own" in invoke("recalibrate", saved, "km.csv", "--out", saved, status=1).stderr
    assert before == {path: path.read_bytes() for path in saved.iterdir()}


def test_coverage_by_shows_a_noisy_slice_and_recalibrating_by_it_mends_that(saved):
    for name, seed in ("noisy", 4), ("more_noisy", 5):
        x, y = deliveries(1000, seed)
        y += (x["vehicle"] == "van") * np.random.default_rng(seed + 10).normal(0, 6, 1000)
        x.assign(minutes=y).to_csv(f"{name}.csv", index=False)

    def by_vehicle(model):
        found = findings(model, "more_noisy.csv", "--coverage-by", "vehicle")
        return {each["name"].split()[-1]: each["coverage"] for each in found["by_slice"]}

    hits = predicted(saved, "more_noisy.csv").assign(y=y).eval("lower <= y <= upper")
    assert by_vehicle(saved) == pytest.approx(hits.groupby(x["vehicle"]).mean().to_dict())
    assert by_vehicle(saved)["van"] < 0.5
    invoke("recalibrate", saved, "noisy.csv", "--coverage-by", "vehicle", "--out", "new")
    assert by_vehicle("new") == pytest.approx({"bike": 0.9, "van": 0.9}, abs=0.05)


def test_per_class_keeps_the_level_for_a_rare_class_and_on_average_does_not(saved):
    rng = np.random.default_rng(0)
    y = np.where(rng.random(4000) < 0.08, "fraud", "fine")
    x = pd.DataFrame({"amount": rng.normal(y == "fraud")})
    UQClassifier("linear").fit(x[:2000], y[:2000]).save("fraud")
    x.assign(kind=y)[2000:].to_csv("new.csv", index=False)
    for option, low, high in ("--per-class", 0.82, 0.98), ("--on-average", 0, 0.3):
        held = predicted("fraud", "new.csv", option)["set"].str.contains("fraud")
        assert low <= (share := held[y[2000:] == "fraud"].mean()) <= high
        found = findings("fraud", "new.csv", "--target", "kind", option)
        assert found["by_class"][1]["coverage"] == pytest.approx(share)
    assert "Predicting with --per-class" in " ".join(found["warnings"])
    assert "Drop --per-class" in invoke("predict", saved, "km.csv", "--per-class", status=1).stderr


@pytest.mark.parametrize("kind", [UQRegressor, UQClassifier])
def test_one_call_gives_what_predict_writes_for_a_batch_or_one_row_of_it(saved, kind):
    (x, y), new = deliveries(200, 0), deliveries(30, 1)[0].set_axis(range(100, 130))
    new.loc[101:104, "vehicle"] = [" VAN", None, "sledge", "n/a"]
    new.loc[105:106, "distance"] = [np.nan, 500]
    new.to_csv("new.csv", index=False)
    options = {"members": ["linear", "forest", "boosting"], "folds": 2}
    kind(options=options).fit(x, y if kind is UQRegressor else y // 20).save("blend")
    model = uqflow.load("blend")
    table = model.predict_table(new, 0.8, reasons=True)
    rows = [model.predict_table(new[row : row + 1], 0.8, reasons=True) for row in range(8)]
    pd.testing.assert_frame_equal(pd.concat(rows), table[:8], rtol=1e-9)
    np.testing.assert_array_equal(table["prediction"], model.predict(new))
    np.testing.assert_array_equal(table["unfamiliar"], model.unfamiliar(new))
    written = predicted("blend", "new.csv", "--level", 0.8, "--reasons").set_axis(new.index)
    if kind is UQClassifier:
        written["set"] = [list(map(float, json.loads(each))) for each in written["set"]]
        assert table["set"].tolist() == [
            model.classes_[each].tolist() for each in model.predict_set(new, 0.8)
        ]
    else:
        ends = model.predict_table(new, quantiles=[0.1, 0.9])[["q0.1", "q0.9"]]
        np.testing.assert_allclose(table[["lower", "upper"]], ends)
    pd.testing.assert_frame_equal(table, written, check_dtype=False)


def test_advice_names_only_what_the_entry_point_takes(model, saved):
    x, y = deliveries(40, 1)
    x = x.assign(hour=["late", *x["hour"][1:].astype(str)], minutes=y)
    x.to_csv("typo.csv", index=False)
    assert "pass --missing late" in invoke("predict", saved, "typo.csv", status=1).stderr
    with pytest.raises(uqflow.UqflowError, match=r"pass missing=\['late'\]"):
        uqflow.compare(x, "minutes")
    with pytest.raises(uqflow.UqflowError, match="or put NaN there"):
        model.predict(x)


def test_without_labels_only_drift_is_reported_and_nothing_is_recalibrated(saved):
    pd.read_csv("km.csv").drop(columns="minutes").to_csv("bare.csv", index=False)
    found = findings(saved, "bare.csv")
    assert (found["status"], found["coverage"]) == ("unlabelled", None)
    assert found["drift"][0]["name"] == "distance"
    assert len(invoke("predict", saved, "bare.csv").stderr.splitlines()) == 1
    assert "labels" in invoke("recalibrate", saved, "bare.csv", "--out", "new", status=1).stderr


def test_the_page_shows_a_users_text_as_text(saved):
    pd.read_csv("same.csv").assign(vehicle="<script>$x_{$").to_csv("odd.csv", index=False)
    invoke("evaluate", saved, "odd.csv", "--out", "page")
    page = (saved.parent / "page/report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_predictions_alone_show_the_temperature_of_overconfident_probabilities(tmp_path):
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(3000, 3))
    y, probs = (logits + rng.gumbel(size=logits.shape)).argmax(1), softmax(2 * logits, 1)
    frame = pd.DataFrame(probs, columns=["p_a", "p_b", "p_c"])
    frame.assign(truth=np.take(list("abc"), y)).to_csv(tmp_path / "p.csv", index=False)
    found = findings("--predictions", tmp_path / "p.csv", "--target", "truth")
    assert found["scores"]["nll"] == pytest.approx(log_loss(y, probs))
    assert found["scores"]["cll"] == pytest.approx(-log_loss(y, softmax(logits, 1)), abs=0.005)
    assert found["recalibrated"]["temperature"] == pytest.approx(2, rel=0.06)
    assert "too sure" in found["verdict"]
    named = pd.read_csv(tmp_path / "p.csv").assign(q_a=0.5, q_b=0.25, q_c=0.25)
    in_python = uqflow.evaluate_predictions(named, "truth", probabilities=["p_a", "p_b", "p_c"])
    assert in_python["scores"] == pytest.approx(found["scores"])
    with pytest.raises(uqflow.UqflowError, match="one set with probabilities="):
        uqflow.evaluate_predictions(named, "truth")


@pytest.mark.parametrize(
    ("columns", "key", "remedy"),
    [
        ({"mean": 0, "std": 0.5}, "factor", 2),
        ({"lower": -0.8224, "upper": 0.8224}, "margin", 0.8224),
    ],
)
def test_predictions_alone_show_how_much_too_narrow_intervals_are(tmp_path, columns, key, remedy):
    frame = pd.DataFrame({"y": np.random.default_rng(0).normal(size=4000)} | columns)
    frame.to_csv(tmp_path / "p.csv", index=False)
    found = findings("--predictions", tmp_path / "p.csv", "--target", "y")
    assert found["status"] == "falls_short"
    assert found["coverage"] == pytest.approx(2 * norm.cdf(0.8224) - 1, abs=0.02)
    assert found["recalibrated"][key] == pytest.approx(remedy, rel=0.06)
    assert found["recalibrated"]["coverage"] == pytest.approx(0.9, abs=0.01)


def test_predictions_can_be_listed_by_a_column_of_codes():
    frame = pd.DataFrame({"y": np.arange(200) % 20, "lower": 0, "upper": 9.5})
    found = uqflow.evaluate_predictions(
        frame.assign(zone=frame["y"]), "y", coverage_by="zone", categorical=["zone"]
    )
    covered = {each["name"] for each in found["by_slice"] if each["coverage"]}
    assert covered == {f"zone is {code}" for code in range(10)}


def test_a_released_model_says_what_it_lacks_and_recalibrating_adds_it():
    with warnings.catch_warnings(action="ignore"):
        model = uqflow.load(RELEASED / "array")
    x = np.random.default_rng(0).normal(size=(100, model.n_features_in_))
    found = uqflow.evaluate(model, x)
    assert not found["drift_checked"]
    assert any("Recalibrating adds" in each for each in found["warnings"])
    model.recalibrate(x, model.predict(x))
    assert uqflow.evaluate(model, x + 5)["drift"]


def zones(names, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"zone": np.char.add("z", rng.choice(names, 500).astype(str))})


def test_drift_follows_every_label_however_many_there_are():
    model = UQRegressor("linear").fit(zones(100, 0), np.random.default_rng(0).normal(size=500))
    assert drifted(model, zones([70], 1)) == drifted(model, zones(40, 1)) == {("zone", "moved")}
    assert sum(bool(drifted(model, zones(100, seed))) for seed in range(1, 21)) <= 1


def test_single_precision_is_no_drift_and_no_new_slice():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"dose": rng.choice([0.1, 0.3, 0.7], 200)})
    model = UQRegressor("linear", coverage_by="dose").fit(x, rng.normal(x.dose, x.dose))
    assert not drifted(model, x.astype(np.float32))
    np.testing.assert_allclose(
        model.predict_interval(x.astype(np.float32)), model.predict_interval(x), atol=1e-5
    )


def test_rows_that_repeat_by_chance_are_neither_copies_nor_drift():
    rng = np.random.default_rng(0)
    teacher = rng.zipf(1.1, 8000) % 500
    x = pd.DataFrame({"teacher": teacher, "school": teacher % 13, "course": teacher % 7})
    x = "no. " + x.astype(str)
    x["term"] = np.where(rng.random(8000) < 0.9, teacher % 4, rng.integers(4, size=8000))
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = UQRegressor("linear", options={"folds": 2}).fit(
            x[:4000], rng.integers(5, size=4000)
        )
    assert not any("duplicate" in str(each.message) for each in caught)
    assert not drifted(model, x[4000:])
