"""A second file is parsed and encoded as the training file was."""

import numpy as np
import pandas as pd
import pytest

from uqflow.core.errors import UqflowError
from uqflow.data.columns.encoder import Encoder
from uqflow.data.columns.matching import parse_features, parse_targets
from uqflow.data.columns.understand import understand
from uqflow.data.reading.table import RawTable

NAMED = "size,kind,day,y\n1.5,a,31/01/2024,0\n3.5,b,01/03/2024,1\nNA,a,02/03/2025,0\n"
UNNAMED = "7,1.5,2\n8,3.5,4\n9,5.5,6\n"


def test_columns_match_by_name_in_the_new_files_own_style(learn, load):
    schema = learn(NAMED, "y").schema
    new = load("Extra;DAY; Kind ;Size\n;;;\nq;01/02/2024;B;1.000,5\n;;;\n\nq;2024-05-06;new;\n")
    features = parse_features(new, schema)
    assert list(features) == ["size", "kind", "day"]
    assert len(features) == len(new) == 4
    assert features.iloc[1].tolist() == [1000.5, "b", pd.Timestamp("2024-02-01")]
    assert features.iloc[[0, 2]].isna().all(axis=None)


@pytest.mark.parametrize("row", ["NA,NA,NA", ",a,", "2.5,7,"])
def test_one_row_with_gaps(learn, load, row):
    found = learn(NAMED, "y")
    features = parse_features(load(f"size,kind,day\n{row}\n"), found.schema)
    inputs = Encoder.fit(found.features, found.schema).transform(features)
    assert len(inputs) == 1
    assert np.isfinite(inputs).all()


@pytest.mark.parametrize(
    "content", ["1 2", "9,1,2", "0,1,2", ",1,2", "p,q\n1,2", "column_2,column_1\n2,1"]
)
def test_columns_match_by_position_without_a_header(learn, load, content):
    features = parse_features(load(content), learn(UNNAMED, "0").schema)
    assert features.to_numpy().tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("training", "target", "content", "cause"),
    [
        (NAMED, "y", "sise,kind,day\n1,a,\n", r"missing 1 column.*'size'.*Did you mean 'sise'"),
        (NAMED, "y", "1,a,2024-01-01\n", "no header"),
        (NAMED, "y", "size,kind,day\n1,a,\nbig,a,\n2,a,\n", "'big' at line 3"),
        (NAMED, "y", "size,kind,day\nbig,a,\n", "'big' at line 2"),
        (NAMED, "y", "size,kind,day\ninf,a,\n", "infinite"),
        (NAMED, "y", "size,kind,day\n5 kg,a,\n", "plain numbers"),
        (NAMED, "y", "size;kind;day\n1,234;a;\n", "could be a decimal mark"),
        ("x,y\n2024-01-01,0\n2024-01-02,1\n", "y", "x\n01/02/2024\n", "day or the month"),
        ("x,y\n5%,0\n7%,1\n", "y", "x\n0.05\n", "numbers in '%'"),
        (UNNAMED, "0", "1,2,3,4\n", "has 4 columns"),
        (UNNAMED, "0", "1,2,\n", "unclear"),
    ],
)
def test_refusals(learn, load, training, target, content, cause):
    schema = learn(training, target).schema
    with pytest.raises(UqflowError, match=cause):
        parse_features(load(content), schema)


@pytest.mark.parametrize(
    ("trained", "later"),
    [
        (["True", "False"], ["1", "0"]),
        (["True", "False"], ["1.0", "no"]),
        (["Yes", "No"], ["TRUE", "F"]),
        (["1", "0"], ["True", "False"]),
        (["$1.5", "2"], ["1.5", "$2"]),
        (["1.5 kg", "2 kg"], ["1.5", "2 kg"]),
    ],
)
def test_another_spelling_gives_the_same_features(learn_column, apply, trained, later):
    found = learn_column(trained)
    features, _ = apply(found, "x,other\n{},0\n{},1\n".format(*later))
    pd.testing.assert_frame_equal(features, found.features)


def test_a_letter_is_a_truth_value_only_among_others(learn_column, apply):
    assert apply(learn_column(["f", "m"]), "x,other\n0,0\n")[0]["x"].tolist() == ["0"]


@pytest.mark.parametrize(
    ("trained", "cell", "day", "other", "others_day"),
    [
        ("31/01/2024", "03/04/2024", "2024-04-03", "01/25/2024", "2024-01-25"),
        ("01/31/2024", "03/04/2024", "2024-03-04", "25/01/2024", "2024-01-25"),
        ("01.31.2024", "03.04.2024", "2024-03-04", "25.01.2024", "2024-01-25"),
    ],
)
def test_no_row_changes_anothers_date(learn_column, apply, trained, cell, day, other, others_day):
    found = learn_column([trained, "2024-05-05"])
    alone, warnings = apply(found, f"x,other\n{cell},0\n")
    assert (alone["x"].astype(str).tolist(), warnings) == ([day], [])
    both, warnings = apply(found, f"x,other\n{cell},0\n{other},0\n")
    assert both["x"].astype(str).tolist() == [day, others_day]
    assert "opposite order" in warnings[0]


def test_points_put_the_day_first_whatever_slashes_did(learn_column, apply):
    features, _ = apply(learn_column(["1/31/2024", "2/1/2024"]), "x,other\n03.04.2024,0\n")
    assert features["x"].astype(str).tolist() == ["2024-04-03"]


def test_a_decimal_mark_that_other_rows_overrule_is_warned_of(learn_column, apply):
    _, warnings = apply(learn_column(["1,234.5", "2"]), 'x,other\n"1,234",0\n"5,5",0\n')
    assert "Unlike in training" in warnings[0]


def test_targets_are_read_as_in_training(learn, load):
    schema = learn("x,y\n1,True\n2,False\n3,void\n", "y", missing=["void"]).schema
    codes = parse_targets(load("x,y\n1,0\n2,void\n3,TRUE\n"), schema)
    assert np.array_equal(codes, [0, np.nan, 1], equal_nan=True)
    with pytest.raises(UqflowError, match="'maybe' at line 3, which is none of"):
        parse_targets(load("x,y\n1,0\n2,maybe\n"), schema)
    schema = learn(UNNAMED, "1", task="regression").schema
    assert parse_targets(load("1,2.5,3\n"), schema).tolist() == [2.5]
    with pytest.raises(UqflowError, match="has 2 columns"):
        parse_targets(load("1,3\n"), schema)


def fit(rows=slice(None), **columns):
    found = understand(RawTable.from_frame(pd.DataFrame(columns)), None, min_rows=1)
    encoder = Encoder.fit(found.features[rows], found.schema)
    # Every test then runs on the encoder as a saved model would hold it.
    return Encoder.model_validate_json(encoder.model_dump_json()), found


def test_numbers_use_the_training_rows_alone():
    encoder, found = fit(slice(3), gappy=[1, 3, None, 1e9], flat=[5, 5, 5, 1e90])
    assert encoder.width == 3
    inputs = encoder.transform(found.features)
    assert inputs.dtype == np.float32
    # A far value is clipped, and a column that was constant in training is ignored.
    assert inputs.tolist() == [[-1, 0, 0], [1, 0, 0], [0, 1, 0], [1e3, 0, 0]]


def test_a_column_that_is_empty_in_the_training_rows():
    encoder, found = fit(slice(2), x=[None, None, 1, 2], kind=[None, None, "a", "b"])
    assert np.isfinite(encoder.transform(found.features)).all()


def test_categories_unseen_and_missing():
    encoder, found = fit(slice(4), kind=["b", "a", "b", None, "new"])
    expected = [[1, 0, 0], [0, 1, 0], [1, 0, 0], [0, 0, 1], [0, 0, 0]]
    assert encoder.transform(found.features).tolist() == expected
    assert encoder.new_categories(encoder.cells(found.features))["kind"].tolist() == [False] * 4 + [
        True
    ]


def test_rare_categories_share_an_input_but_count_as_seen():
    encoder, found = fit(kind=[f"k{number}" for number in range(80)] * 3)
    inputs = encoder.transform(found.features)
    assert inputs.shape == (240, 51)
    assert inputs[:, -1].sum() == 30 * 3
    assert not encoder.new_categories(encoder.cells(found.features))["kind"].any()


def test_dates_become_a_trend_and_the_cycles_that_training_covers():
    encoder, found = fit(day=pd.date_range("2024-01-01", periods=15))
    inputs = encoder.transform(found.features)
    assert inputs.shape == (15, 3)
    assert np.allclose(inputs[:, 0], (np.arange(15) - 7) / np.arange(15).std())
    assert np.allclose(inputs[0, 1:], inputs[7, 1:], atol=1e-6)
