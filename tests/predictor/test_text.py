"""Models that read free text."""

import warnings

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from uqflow import UQClassifier, UQRegressor, evaluate, load
from uqflow.core.errors import DriftWarning
from uqflow.data.columns import word_effects
from uqflow.data.columns.schema import Column, Words
from uqflow.data.columns.word_effects import WordEffects
from uqflow.data.columns.words import Terms, counts_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
WORDS = [a + b + c for a in "bdfgk" for b in "aeiou" for c in ("lux", "nuz")]
HAN = [chr(0x4E00 + 7 * place) for place in range(50)]


def reviews(rows, seed=0, words=WORDS, between=" "):
    """The first five words raise the target by 1, and the next five lower it."""
    rng = np.random.default_rng(seed)
    drawn = [rng.choice(50, rng.integers(6, 14), replace=False) for _ in range(rows)]
    y = np.array([np.sum(each < 5) - np.sum((each >= 5) & (each < 10)) for each in drawn])
    texts = [between.join(np.take(words, each)) for each in drawn]
    return pd.DataFrame({"review": texts}), y + 0.3 * rng.normal(size=rows)


def terms_of(x):
    return Terms.of(x, {"0": Column(name="review", kind="text", words=Words())})


@pytest.fixture(scope="module")
def model():
    return UQRegressor("linear", options={"folds": 3}).fit(*reviews(400))


def test_text_alone_predicts_with_intervals_that_cover_and_survives_saving(model, tmp_path):
    x, y = reviews(500, seed=1)
    low, high = model.predict_interval(x).T
    assert model.score(x, y) > 0.75
    assert 0.86 < np.mean((low <= y) & (y <= high)) < 0.97
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict(x), model.predict(x))
    np.testing.assert_allclose(model.predict(x[3:4].map(str.upper)), model.predict(x)[3], atol=1e-5)
    odd = pd.DataFrame({"review": [None, "", "unheard of", "?", "balux " * 100_000]})
    assert np.abs(model.predict(odd)[:4]).max() < 1.5
    assert np.isfinite(model.predict_interval(odd)).all()


def test_classes_follow_two_texts_one_without_spaces_and_one_with_gaps():
    def table(rows, seed):
        (x, a), (other, b) = reviews(rows, seed), reviews(rows, seed + 1, HAN, between="")
        is_gap = np.arange(rows) % 5 == 0
        x = pd.DataFrame({"a": x.review.mask(is_gap), "b": other.review})
        return x, np.where(a * ~is_gap + b > 0, "good", "bad")

    fitted = UQClassifier("linear", options={"folds": 2}).fit(*table(400, 0))
    x, y = table(300, 5)
    assert fitted.score(x, y) > 0.8
    assert fitted.unfamiliar(x).mean() < 0.03


def test_an_estimator_reads_as_text_what_it_is_told_to():
    x, y = reviews(200, between="_")
    told = clone(UQRegressor("linear", text="review", options={"folds": 2})).fit(x, y)
    assert told.score(*reviews(200, seed=1, between="_")) > 0.5
    with pytest.raises(ValueError, match="pass text="):
        UQRegressor("linear").fit(x, y)


def test_a_pipeline_gets_no_text_that_it_does_not_name():
    x, y = reviews(60)
    columns = make_column_transformer((StandardScaler(), ["a"]), remainder="passthrough")
    x["a"] = y
    assert UQRegressor(make_pipeline(columns, Ridge())).fit(x, y).score(x, y) > 0.99


@pytest.mark.parametrize("by_time", [False, True])
def test_a_training_rows_inputs_do_not_follow_its_own_target(by_time, monkeypatch):
    monkeypatch.setattr(word_effects._Ridge, "best_priors", lambda *_: (4.0, 1.0))
    (x, y), places = reviews(200), np.arange(200) / 200
    # These swap targets within the first block, which by time is the latest.
    swapped = np.r_[y[:20][::-1], y[20:]]
    before, after = (
        WordEffects.fit(terms_of(x), np.zeros((200, 0)), each, places, by_time)[1]
        for each in (y, swapped)
    )
    same = slice(None if by_time else 20)
    np.testing.assert_allclose(before[same], after[same], atol=1e-4)
    assert by_time or np.abs(before - after).max() > 0.1


def test_the_solver_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    x = sparse.random_array((80, 120), density=0.1, format="csr", dtype=np.float32, rng=rng)
    controls, y = (rng.normal(size=(80, 3)).astype(np.float32) for _ in range(2))
    expected = Ridge(fit_intercept=False).fit(np.c_[x.toarray(), controls], y).coef_.T[:120]
    np.testing.assert_allclose(word_effects._solved(x, controls, y), expected, atol=0.01)


def test_a_table_past_the_budget_learns_from_a_sample(monkeypatch):
    monkeypatch.setattr(word_effects, "MOST_ENTRIES", 6000)
    x, y = reviews(1000)
    added = WordEffects.fit(terms_of(x), np.zeros((1000, 0)), y, np.arange(1000) / 1000, False)[1]
    assert np.corrcoef(added[:, 0], y)[0, 1] > 0.8


def test_a_saved_model_holds_no_word_and_no_trace_of_a_rare_one(tmp_path):
    x, y = reviews(100)
    x.loc[:3, "review"] += " zyzzyva"
    UQRegressor("linear", options={"folds": 2}).fit(x, y).save(tmp_path / "model")
    content = b"".join(path.read_bytes() for path in (tmp_path / "model").iterdir())
    assert not any(word.encode() in content for word in [*WORDS, "zyzzyva"])
    arrays = load_file(tmp_path / "model/weights.safetensors")
    hashes = np.concatenate([values for name, values in arrays.items() if "hashes" in name])
    common, rare = (counts_of(pd.Series([word])).indices[0] for word in ("balux", "zyzzyva"))
    assert common in hashes
    assert rare not in hashes
    assert str(rare).encode() not in content
    assert not np.isin(terms_of(x).cells["0"], hashes).any()


def test_new_texts_of_the_old_kind_raise_no_alarm(model):
    for seed, rows in enumerate([10, 50, 300, 2000], start=1):
        x = reviews(rows, seed)[0]
        with warnings.catch_warnings(action="error", category=DriftWarning):
            model.predict(x)
    assert model.unfamiliar(x).mean() < 0.01


def test_texts_in_another_language_or_of_another_length_are_noticed(model):
    x, y = reviews(100, seed=1, words=[word[::-1] for word in WORDS])
    assert set(model.unfamiliar(x, reasons=True).column) == {"review"}
    (change,) = evaluate(model, x, y)["drift"]
    assert (change["kind"], change["shares"][1]["now"]) == ("new_words", 1)
    with pytest.warns(DriftWarning, match=r"'review' \(its length\)"):
        model.predict(reviews(100, seed=1)[0].map(lambda text: f"{text} {text}"))
