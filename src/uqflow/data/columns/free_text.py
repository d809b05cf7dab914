"""Tell free text from codes and people's names, and say how much of it a model reads."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from uqflow.data.columns.schema import Column, Words
from uqflow.data.reading.cells import MISSING, TEXT, as_text, is_among, matches
from uqflow.data.reading.table import Remarks

_SCRIPTS = ("Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar")
UNSPACED = "".join(rf"\p{{{script}}}" for script in _SCRIPTS)
"""Scripts whose words have no spaces between them or, in Korean, take many endings."""
_WORD = r"[\pP\pS]*\pL[\pL\pM]*(?:['/-][\pL\pM]+)*[\pP\pS]*"
_OF_TEXT = {
    *("text", "title", "description", "desc", "comment", "comments", "review", "note", "notes"),
    *("summary", "subject", "headline", "message", "feedback", "query", "product", "item", "job"),
}
_OF_PEOPLE = {"name", "fullname", "surname", "customer", "patient", "person", "author", "contact"}
_SAMPLED_TEXTS, _SAMPLED_CHARACTERS = 2000, 500
# In words, on average.
_SHORTEST, _LONGEST_NAME, _SHORTEST_PHRASE = 1.5, 4.5, 3
_CAPITALS_OF_NAMES, _FEWEST_USES = 0.8, 3
_MANY_LABELS, _OFTEN_ALONE = 50, 0.05

CHARACTERS = 40_000_000
"""A table's texts are cut to the first of these lengths at which they have no more in all."""
LENGTHS = (20_000, 10_000, 5000, 2000, 1000, 500, 200, 100, 50)
CHARACTERS_FOR_LETTERS = 1_500_000
"""Runs of letters are many, so only the smallest columns have them, up to this in all."""


def texts_in(values: pd.Series) -> pd.Series:
    """Any column as clean text, with NA for a gap."""
    text = as_text(values)
    return text.mask(is_among(text, MISSING))


def text_lengths(texts: pd.Series) -> np.ndarray:
    """In characters, with NaN for a gap."""
    return texts.astype(TEXT).str.len().to_numpy(float, na_value=np.nan)


def text_column(values: pd.Series) -> tuple[Column, Any]:
    texts = texts_in(values)
    missing = int(texts.isna().sum())
    return Column(name=str(values.name), kind="text", missing=missing, words=Words()), texts.array


def is_free_text(values: pd.Series, heading: set[str], shortest: float = _SHORTEST) -> bool:
    """Whether cells are several words, of which some recur. `heading` has its name's words."""
    distinct = texts_in(values).dropna().drop_duplicates()
    sample = distinct.iloc[:: len(distinct) // _SAMPLED_TEXTS + 1].str[:_SAMPLED_CHARACTERS]
    # Without spaces, a word is about two characters.
    cells = pc.replace_substring_regex(pa.array(sample.array), f"[{UNSPACED}]{{1,2}}", r" \0 ")
    lists = pc.split_pattern_regex(cells, r"[\s,;|]+")
    tokens = pd.Series(pd.array(pc.list_flatten(lists), dtype=TEXT), pc.list_parent_indices(lists))
    tokens = tokens[matches(tokens, r".*[\pL\pN].*")]
    words = tokens[matches(tokens, _WORD)]
    if len(words) <= len(tokens) / 2 or (length := len(words) / len(sample)) < shortest:
        return False
    uses = words.str.lower().reset_index().drop_duplicates().iloc[:, 1].value_counts()
    if not uses.between(_FEWEST_USES, len(sample) - 1).any():
        return False
    if length > _LONGEST_NAME or heading & _OF_TEXT:
        return True
    if matches(words, f".*[{UNSPACED}].*").mean() > 0.5:
        return length > _SHORTEST_PHRASE and not heading & _OF_PEOPLE
    capitals = 1 - words.str[0].str.islower().mean()
    return bool(capitals < _CAPITALS_OF_NAMES and not heading & _OF_PEOPLE)


def are_phrases(labels: pd.Series, values: pd.Series, heading: set[str]) -> bool:
    """Whether labels are texts that are often new, so that their words say more than they do."""
    counts = labels.value_counts()
    is_open = len(counts) > _MANY_LABELS and sum(counts == 1) > _OFTEN_ALONE * counts.sum()
    return is_open and is_free_text(values, heading, _SHORTEST_PHRASE)


def within_budget(columns: list[Column], parsed: dict[str, Any], remarks: Remarks) -> list[Column]:
    """The columns, with how much is read of each one's texts."""
    lengths = {
        each.name: text_lengths(pd.Series(parsed[each.name]).dropna())
        for each in columns
        if each.words
    }
    if not lengths:
        return columns
    every = np.concatenate([*lengths.values()])
    longest = next((n for n in LENGTHS if every.clip(max=n).sum() <= CHARACTERS), LENGTHS[-1])
    sizes = np.array([own.sum() for own in lengths.values()])
    updates = {}
    for name, own in lengths.items():
        letters = bool(sizes[sizes <= own.sum()].sum() <= CHARACTERS_FOR_LETTERS)
        updates[name] = {"words": Words(longest=longest, letters=letters)}
        if cut := int(np.sum(own > longest)):
            remarks.warnings.append(
                f"Only the first {longest:,} characters of a text are read, which cuts {cut:,} of "
                f"those in column {name!r} short. If their ends matter more, shorten them yourself."
            )
    return [each.model_copy(update=updates.get(each.name)) for each in columns]
