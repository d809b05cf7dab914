"""What the public metrics accept as probabilities and labels."""

import numpy as np
import pandas as pd
import pytest

from uqflow.core.errors import UqflowError
from uqflow.metrics import calibrated_log_likelihood, ece, fit_temperature, mce

pytestmark = pytest.mark.parametrize(
    "metric", [ece, mce, fit_temperature, calibrated_log_likelihood]
)

PROBS, LABELS = [[0.875, 0.125], [0.25, 0.75], [0.625, 0.375]], [0, 1, 1]


@pytest.mark.parametrize(
    ("probs", "labels"),
    [
        pytest.param(np.float16(PROBS), np.uint8(LABELS), id="narrow types"),
        pytest.param(PROBS, [0.0, 1.0, 1.0], id="float labels"),
        pytest.param(PROBS, [False, True, True], id="boolean labels"),
        pytest.param(pd.DataFrame(PROBS), pd.Series(LABELS, index=[2, 1, 0]), id="pandas"),
    ],
)
def test_any_array_like_gives_the_same_plain_float(metric, probs, labels):
    value = metric(probs, labels)
    assert type(value) is float
    assert value == metric(PROBS, LABELS)


@pytest.mark.parametrize(
    ("probs", "labels", "message"),
    [
        pytest.param([[np.nan, 1], [1, 0]], [0, 1], "must be finite", id="NaN"),
        pytest.param([[np.inf, 0], [1, 0]], [0, 1], "must be finite", id="infinite"),
        pytest.param([[2, -1], [1, 0]], [0, 1], "apply a softmax", id="logits"),
        pytest.param([[0.5, 0.4], [1, 0]], [0, 1], "sum to 1", id="not normalised"),
        pytest.param([0.9, 0.2], [0, 1], "pass both columns", id="one column"),
        pytest.param(np.empty((0, 2)), [], r"shapes \(0, 2\) and \(0,\)", id="no rows"),
        pytest.param(PROBS, [0, 1], r"shapes \(3, 2\) and \(2,\)", id="too few labels"),
        pytest.param(PROBS, [[0], [1], [1]], "one label a row", id="a column of labels"),
        pytest.param(PROBS, [1, 2, 2], "from 0 to 1", id="labels from 1"),
        pytest.param(PROBS, [-1, 1, 1], "from 0 to 1", id="negative label"),
        pytest.param(PROBS, [0, 0.5, 1], "from 0 to 1", id="fractional label"),
        pytest.param(PROBS, [0, np.nan, 1], "from 0 to 1", id="NaN label"),
        pytest.param(PROBS, ["0", "1", "1"], "from 0 to 1", id="text labels"),
    ],
)
def test_input_that_would_give_a_wrong_number_is_refused(metric, probs, labels, message):
    with pytest.raises(UqflowError, match=message):
        metric(probs, labels)
