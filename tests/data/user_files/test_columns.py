import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uqflow.core.errors import UqflowError
from uqflow.data.reading.cells import TEXT
from uqflow.data.reading.numbers import read_numbers

AMOUNTS = [f"{amount}.5" for amount in range(30)]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1e3", "+2", ".5", "5."], [1000, 2, 0.5, 5]),
        (["1,234", "5.5"], [1234, 5.5]),
        (["1.234", "5,5"], [1234, 5.5]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["12.5 kg", "3kg"], [12.5, 3]),
        ([" $-   ", " $ (1,200.50)", "$ 4.00 ", "($2)"], [0, -1200.5, 4, -2]),
        (["- €", "3,50 €", "7,25- €"], [0, 3.5, -7.25]),
        (["1.5", "£2.50", "3", "4"], [1.5, 2.5, 3, 4]),
        (["USD 5", "7", "8 USD"], [5, 7, 8]),
        (["1.5-", "2", "1,000.25-", "\u20133", "(4)"], [-1.5, 2, -1000.25, -3, -4]),
        (["<0.05", "0.7", "> 90", "≤1e-3", "<=-2"], [0.05, 0.7, 90, 0.001, -2]),
        (["<0,05 mg", "0,7 mg"], [0.05, 0.7]),
        (["45%", "7 %"], [45, 7]),
        (["\uff11\uff12", "3"], [12, 3]),
    ],
)
def test_numbers(learn_column, cells, numbers):
    assert learn_column(cells).features["x"].tolist() == numbers


@settings(max_examples=30, deadline=None)
@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=5),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_any_locale_reads_back(cents, marks):
    cells = [f"{each / 100:,.2f}".translate(str.maketrans(",.", marks)) for each in cents]
    numbers = read_numbers(pd.Series(cells, dtype=TEXT), None, None)
    assert numbers.values.tolist() == [each / 100 for each in cents]


@pytest.mark.parametrize(
    ("separator", "first", "meaning"), [(",", 1234, "thousands separator"), (";", 1.234, "decimal")]
)
def test_an_ambiguous_mark_is_a_stated_assumption(learn_column, separator, first, meaning):
    found = learn_column(["1,234", "5,678"], separator=separator)
    assert found.features["x"][0] == first
    assert f"'1,234' was assumed to be a {meaning}" in found.warnings[0]


def test_other_columns_settle_an_ambiguous_mark(learn):
    assert learn("a;b\n1.234;0,5\n999;1,5\n").features["a"].tolist() == [1234, 999]


def test_spellings_of_a_missing_number(learn_column):
    gaps = ["", "NA", "n/a", "NaN", "NULL", "None", "?", "-", "#N/A", "#DIV/0!", "missing"]
    gaps += ["*", "****", "####", "-----", "...", "/", "??"]
    column = learn_column(["1", "2", *gaps]).schema.columns[0]
    assert (column.kind, column.missing, column.mean) == ("numeric", len(gaps), 1.5)


def test_none_and_signs_can_be_labels(learn_column):
    labels = learn_column(["None", "+", "-", "NA"]).features["x"]
    assert labels.fillna("gap").tolist() == ["none", "+", "-", "gap"]


@pytest.mark.parametrize(
    "cell", ["about 5", "inf", "-Infinity", "1e999", "5,5", "<LOD", "10²", "5k", "5%", "-5-", "(5"]
)
def test_a_bad_number_is_refused_with_its_line(learn_column, cell):
    with pytest.raises(UqflowError, match=re.escape(f"'x' has {cell!r} at line 32")):
        learn_column([*AMOUNTS, cell])


def test_a_bad_number_in_the_first_row_is_not_taken_for_a_header(learn):
    with pytest.raises(UqflowError, match="'about 5' at line 2"):
        learn("x,kind\nabout 5,rare\n" + "".join(f"{each},a\n" for each in AMOUNTS))


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", "3"] * 10 + ["4+"],
        ["5 kg", "7 lb"] * 5,
        ["<5", "5", "6", ">6"] * 5,
        ["<=50K", ">50K"] * 5,
        ["$5", "€5"] * 5,
    ],
)
def test_numbers_mixed_with_labels_are_categories_with_a_warning(learn_column, cells):
    found = learn_column(cells)
    assert found.schema.columns[0].kind == "categorical"
    assert "read as text" in found.warnings[0]


@pytest.mark.parametrize(
    ("cells", "mark"),
    [
        (["1", "2", "-999"], "-999"),
        ([*AMOUNTS, "9999"], "9999"),
        ([*AMOUNTS, "-77", "-77.0"], "-77"),
        ([*AMOUNTS, "888", "888"], "888"),
        ([*range(5, 3000, 100), -200, -200], "-200"),
        ([*AMOUNTS, "888"], None),
        ([*AMOUNTS, "-1", "-1"], None),
        ([*range(500, 530), 0, 0], None),
    ],
)
def test_a_placeholder_is_kept_with_a_warning_until_it_is_marked(learn_column, cells, mark):
    found = learn_column(cells)
    assert found.features["x"].tolist() == list(map(float, cells))
    assert len(found.warnings) == bool(mark)
    if mark:
        assert f"--missing {mark}," in found.warnings[0]
        gaps = learn_column(cells, missing=[mark]).features["x"].isna()
        assert gaps.tolist() == [float(cell) == float(mark) for cell in cells]


@pytest.mark.parametrize("cells", [["*", "***"], ["2-door", "4-door"], ["2:1", "0:3"]])
def test_labels_that_resemble_gaps_numbers_or_times(learn_column, cells):
    assert learn_column(cells).features["x"].tolist() == cells


@pytest.mark.parametrize(
    "cells",
    [
        ["0:05", "9:07", "18:30"],
        ["00:05:00", "09:07:00.0", "18:30:00"],
        ["00.05.00", "09.07.00", "18.30.00"],
        ["12:05 AM", "9:07 a.m.", "6:30:00 PM"],
        ["0h05", "9h07", "18h30"],
    ],
)
def test_times_of_day(learn_column, apply, cells):
    found = learn_column([*cells, ""])
    later, _ = apply(found, "x,other\n00.05.00,0\n9:07,0\n6:30 pm,0\nNA,0\n")
    for times in (found.features["x"], later["x"]):
        assert times.dt.strftime("%H:%M:%S").tolist()[:3] == ["00:05:00", "09:07:00", "18:30:00"]
        assert times.isna().tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024-01-31"],
        ["2024/2/1", "2024/1/31"],
        ["01/02/2024", "31/01/2024"],
        ["2/1/24", "1/31/24"],
        ["2/1/2024 12:00 AM", "1/31/2024 0:00"],
        ["01.02.2024", "31.01.2024"],
        ["01.02.24", "31.01.24"],
        ["01/02/2024 00.00.00", "31/01/2024 00.00.00"],
        ["1 Feb 2024", "January 31, 2024"],
        ["01-Feb-24", "31-Jan-24"],
        ["2024-02-01T01:00:00+01:00", "2024-01-31 00:00Z"],
        ["45323", "45322"],
        ["20240201", "20240131"],
    ],
)
def test_dates(learn_column, cells):
    found = learn_column([*cells, "NA"], name="date")
    assert found.features["date"].astype(str).tolist()[:2] == ["2024-02-01", "2024-01-31"]
    assert (found.schema.columns[0].missing, found.warnings) == (1, [])


def test_an_ambiguous_date_is_a_stated_assumption(learn_column):
    found = learn_column(["01/02/2024", "03/04/2024"])
    assert found.features["x"][0] == pd.Timestamp("2024-01-02")
    assert "month first" in found.warnings[0]


@pytest.mark.parametrize("cell", ["31/02/2024", "01/31/2024", "1/31/2024 1:00 PM", "soon"])
def test_a_bad_date_is_refused_with_its_line(learn_column, cell):
    with pytest.raises(UqflowError, match="line 22"):
        learn_column(["30/01/2024", "29/01/2024"] * 10 + [cell])


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("x", [""] * 30, "empty"),
        ("x", ["7"] * 30, "constant"),
        ("x", [f"note number {row}" for row in range(30)], "free text"),
        ("PassengerId", np.arange(30) * 37, "ID"),
        ("row", range(100, 130), "row number"),
        ("", np.arange(30) * 37 % 101, "labels the rows"),
        ("year", range(1990, 2020), None),
        ("humid", np.arange(30) * 37, None),
        ("x", ["yes", ""] * 15, None),
    ],
)
def test_ignored_columns(learn_column, name, cells, reason):
    found = learn_column(cells, name=name)
    assert (len(found.features.columns) == 2) == (reason is None)
    assert reason is None or reason in found.schema.columns[0].reason
