"""Models saved by earlier versions must keep their predictions. Never write these files anew."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from uqflow import UQClassifier, load

MODELS = sorted(path.parent for path in Path(__file__).parent.glob("format*/*/predictor.json"))


@pytest.mark.parametrize("folder", MODELS, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_model_predicts_what_it_did_when_it_was_saved(folder):
    model, rows = load(folder), pd.read_csv(folder.parent / "rows.csv")
    classifies = isinstance(model, UQClassifier)
    predicted = model.predict_proba(rows) if classifies else model.predict_interval(rows, 0.8)
    expected = json.loads((folder.parent / "expected.json").read_text())[folder.name]
    np.testing.assert_allclose(predicted, expected, atol=1e-6)
