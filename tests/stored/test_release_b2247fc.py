"""Models of every kind that release b2247fc saved. Never write the folder b2247fc/ anew."""

import io
from pathlib import Path

import pandas as pd
import pytest
import sklearn
from click.testing import CliRunner

from checkout import ROOT
from uqflow import load
from uqflow.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

STORED = Path(__file__).parent / "b2247fc"
MODELS = [*sorted(STORED.glob("models/*")), STORED / "comparison"]


@pytest.mark.parametrize("folder", MODELS, ids=lambda path: path.name)
def test_a_stored_model_gives_the_rows_that_it_gave_even_when_saved_again(
    folder, tmp_path, monkeypatch
):
    holds_estimator = any("scikit:" in path.read_text() for path in folder.rglob("model.json"))
    if holds_estimator and not sklearn.__version__.startswith("1.9."):
        pytest.skip("it holds an estimator of scikit-learn 1.9")
    monkeypatch.syspath_prepend(ROOT / "examples")
    expected = pd.read_csv(STORED / f"expected/{folder.name}.csv")
    options = ["--level", "0.8", "--reasons"] + ["--quantiles", "0.05,0.5,0.8"] * (
        "q0.5" in expected
    )
    load(folder).save(tmp_path / "again")
    for model in (folder, tmp_path / "again"):
        result = CliRunner().invoke(
            main, ["predict", str(model), str(STORED / "new.csv"), *options]
        )
        assert result.exit_code == 0, result.output
        predicted = pd.read_csv(io.StringIO(result.stdout))
        pd.testing.assert_frame_equal(predicted, expected, rtol=1e-5, atol=1e-7)
