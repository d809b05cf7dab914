"""Which columns are free text, and what is said of them."""

import uuid

import numpy as np
import pandas as pd
import pytest

from uqflow.core.errors import UqflowError
from uqflow.data.columns import free_text
from uqflow.data.columns.understand import understand
from uqflow.data.reading.table import RawTable

FIRST = ["Ann", "Bob", "Carla", "Dev", "Eve", "Femi", "Gus", "Hana", "Ivo", "Jo", "Kai", "Lena"]
LAST = [
    "Smith",
    "Okafor",
    "Li",
    "Rossi",
    "Novak",
    "Silva",
    "Kim",
    "Haddad",
    "Berg",
    "Diaz",
    "Ito",
    "Roy",
]
WORDS = [
    "the",
    "food",
    "was",
    "good",
    "bad",
    "slow",
    "and",
    "we",
    "liked",
    "room",
    "very",
    "not",
    "clean",
    "staff",
    "cold",
]
HAN = list("的菜很好吃不服务差房间干净我们喜欢")


def drawn(*choices, between=" "):
    rng = np.random.default_rng(0)
    return [between.join(str(rng.choice(each)) for each in choices) for _ in range(80)]


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", drawn(*[WORDS] * 8), "text"),
        ("x", drawn(WORDS, WORDS), "text"),
        ("x", drawn(*[WORDS] * 8)[:15] + [""] * 65, "text"),
        ("x", drawn(["On 3 May 2024", "2024-05-03 10:00", "12:30"], *[WORDS] * 6), "text"),
        ("x", drawn(range(2, 9), ["days", "hours"], *[WORDS] * 4), "text"),
        ("name", drawn(*[WORDS] * 6), "text"),
        ("job_title", [each.title() for each in drawn(*[WORDS] * 3)], "text"),
        ("x", drawn(*[HAN] * 12, between=""), "text"),
        ("x", drawn(*[["खाना", "अच्छा", "नहीं", "था", "बहुत", "कमरा", "साफ़"]] * 6), "text"),
        ("x", drawn(FIRST, LAST), "ignored"),
        ("x", drawn(LAST, [", Mr.", ", Mrs."], FIRST, FIRST), "ignored"),
        ("x", [each.upper() for each in drawn(FIRST, LAST)], "ignored"),
        ("customer", [each.lower() for each in drawn(FIRST, LAST)], "ignored"),
        ("x", drawn(*[HAN] * 3, between=""), "ignored"),
        ("x", drawn(FIRST, ["."], LAST, ["@example.org"], between=""), "ignored"),
        ("x", drawn(["https://example.org"], WORDS, WORDS, between="/"), "ignored"),
        ("x", [uuid.uuid5(uuid.NAMESPACE_OID, str(row)) for row in range(80)], "ignored"),
        ("x", drawn(["AB", "CD"], range(1000, 9999)), "ignored"),
        ("x", drawn(["very good", "quite bad"], WORDS[:3]), "categorical"),
    ],
)
def test_free_text_is_told_from_ids_names_and_labels(learn_column, name, cells, kind):
    assert learn_column(cells, name=name).schema.columns[0].kind == kind


@pytest.mark.parametrize("cells", [drawn(FIRST, LAST), ["a", "b"] * 40, range(80)])
def test_the_user_has_the_last_word(learn_column, apply, cells):
    found = learn_column(cells, text=["x"])
    assert found.schema.texts == ["x"]
    assert apply(found, "x,other\nNew words,1\nNA,0")[0].x.fillna("gap").tolist() == [
        "New words",
        "gap",
    ]
    assert not learn_column(drawn(*[WORDS] * 8), categorical=["x"]).schema.columns[0].words


@pytest.mark.parametrize("other", [{"ignore": ["x"]}, {"categorical": ["x"]}, {"target": "x"}])
def test_a_text_plays_no_other_part(learn_column, other):
    with pytest.raises(UqflowError, match="'x' cannot be"):
        learn_column(drawn(*[WORDS] * 8), text=["x"], **other)


def test_texts_that_often_repeat_are_labels_whose_words_count_too(learn_column):
    column = learn_column(drawn(*[WORDS] * 6) + ["no comment"] * 100).schema.columns[0]
    assert column.kind == "categorical"
    assert column.words


def test_texts_past_the_budget_are_cut_with_a_warning(learn_column, monkeypatch):
    monkeypatch.setattr(free_text, "CHARACTERS", 80 * 150)
    found = learn_column(drawn(*[WORDS] * 60))
    assert found.schema.columns[0].words.longest == 100
    assert "first 100 characters" in found.warnings[0]


@pytest.mark.parametrize("leaks", [True, False])
@pytest.mark.parametrize(
    "values",
    [["cat", "dog", "eel"], np.arange(1990, 1995) + 0.5, np.linspace(1e3, 9e4, 999).round(2)],
)
def test_a_text_that_repeats_the_target_may_leak(values, leaks):
    rng = np.random.default_rng(0)
    y = rng.choice(values, 80)
    told = y if leaks else np.where(rng.random(80) < 0.7, y, rng.choice(values, 80))
    texts = [f"{a} {each} in 3 days" for a, each in zip(drawn(*[WORDS] * 6), told, strict=True)]
    found = understand(RawTable.from_frame(pd.DataFrame({"x": texts, "y": y})), "y")
    assert any("'x' predicts the target almost" in each for each in found.warnings) == leaks
