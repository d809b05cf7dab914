"""Tables as statistics offices lay them out, in text and in workbooks."""

import csv
import io

import numpy as np
import openpyxl
import pytest

from uqflow.core.errors import UqflowError
from uqflow.data.columns.schema import Column, Schema

RNG = np.random.default_rng(0)


def rows(count, width=2):
    return [[f"plot {n}", *RNG.uniform(1, 99, width).round(1).tolist()] for n in range(count)]


def as_text(lines, padded=False):
    width = max(map(len, lines)) * padded
    writer = csv.writer(file := io.StringIO(), delimiter=";")
    writer.writerows([*line, *[""] * (width - len(line))] for line in lines)
    return file.getvalue()


def as_workbook(lines):
    book = openpyxl.Workbook()
    for line in lines:
        book.active.append([cell if cell != "" else None for cell in line])
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.fixture(params=["text", "padded", "xlsx"])
def read(request, load):
    write = {"text": as_text, "padded": lambda lines: as_text(lines, True), "xlsx": as_workbook}
    return lambda lines, **options: load(write[request.param](lines), **options)


NAMES, BODY = ["plot", "oak", "ash"], rows(20)
FIRST = [["Table A - grams"], NAMES, *BODY]
BELOW = {
    "title and the same names": [[], ["Table B - kilograms"], NAMES, *rows(20)],
    "no blank line": [["Table B"], NAMES, *rows(20)],
    "other names and no title": [[], ["farm", "cows", "pigs"], *rows(20)],
    "wider and longer": [[], ["Table B"], [], [*NAMES, "elm", "fir", "yew"], *rows(60, 5)],
    "after a ruled line": [["-------"], ["farm", "cows", "pigs"], *rows(20)],
    "narrower": [[], ["Table B"], ["plot", "elm"], *rows(40, 1)],
    "other units": [[], NAMES, ["", "kg", "kg"], *rows(20)],
    "years for names": [[], ["Table B"], ["plot", 2010, 2015], *rows(20)],
    "a total and notes": [["Total", 1, 2], ["Source: a survey"], [], ["B"], NAMES, *rows(20)],
    "one row": [[], ["Summary"], ["what", "least", "most"], *rows(1)],
    "three tables": [[], ["Table B"], NAMES, *rows(9), [], ["Table C"], NAMES, *rows(30)],
}


def is_body(table):
    return table.names == NAMES and table.frame["ash"].astype(float).tolist() == [
        row[2] for row in BODY
    ]


@pytest.mark.parametrize("below", BELOW.values(), ids=BELOW)
def test_of_stacked_tables_the_first_is_read_with_a_warning(read, below):
    table = read(FIRST + below)
    assert is_body(table)
    assert "tables, one below the other" in table.warnings[0]


def test_a_small_table_above_is_passed_over_and_header_rows_can_choose(read):
    table = read([["what", "least", "most"], *rows(3), [], *FIRST])
    assert is_body(table)
    assert "1: what least most" in table.warnings[0]
    assert is_body(read([["farm", "cows", "pigs"], *rows(20), [], *FIRST], header_rows=23))


def test_stacked_tables_of_words(read):
    words = [["a", "x"], ["b", "y"], ["a", "y"]] * 4
    table = read([["North"], ["p", "q"], *words, [], ["South"], ["p", "q"], *words])
    assert (len(table), len(table.warnings)) == (12, 1)


ONE_TABLE = {
    "pages": [*FIRST[:12], [], *FIRST[:2], *BODY[10:]],
    "joined files": [NAMES, *BODY[:10], [], NAMES, *BODY[10:]],
    "settings above": [["key", "value"], ["rate", 5], ["gain", 2], ["runs", 3], [], *FIRST[1:]],
    "ruled line": [*FIRST, ["__________"], ["Office"]],
    "two ruled lines": [*FIRST, ["-----"], ["Total", 1, 2], ["-----"], ["Office"]],
    "ruled in each cell": [*FIRST, ["=====", "=====", "====="], ["Office", "Bern"]],
    "a note of several lines": [*FIRST, ["Until 1990: north\n\nFrom 2001: drone."], ["Office"]],
    "a key": [*FIRST, [], ["p", "provisional"], [":", "not available"], ["Updated", "2024-01-31"]],
    "numbered notes": [*FIRST, [], ["Key:"], ["E", "use with care"], [1, "These are final."]],
    "underlined names": [NAMES, ["----", "---", "---"], *BODY],
    "many notes": [*FIRST, [], *([f"{n}) See above"] for n in range(12)), ["Office"], ["Office"]],
}


@pytest.mark.parametrize("lines", ONE_TABLE.values(), ids=ONE_TABLE)
def test_one_table_is_read_whole(read, lines):
    table = read(lines)
    kept = table.frame[(table.frame != "").any(axis=1)]
    assert kept["ash"].astype(float).tolist() == [row[2] for row in BODY]
    assert ["and joined the rows" in each for each in table.warnings] == [True] * (
        lines.count(NAMES) - 1
    )


@pytest.mark.parametrize(
    "row",
    [["new", 1.5, 2.5], ["new", "NA", "NA"], ["new", "x", "x"], ["new", "", 2], ["new", 1950, ""]],
)
@pytest.mark.parametrize("after", [1, 10])
def test_a_row_after_a_blank_line_is_still_data(read, row, after):
    table = read([*FIRST, [], row, *rows(after)])
    assert (table.frame["plot"] != "").sum() == 21 + after


@pytest.mark.parametrize("row", [["new", 1.5, 2.5], ["new", "NA", "NA"], ["new", "x", 2]])
def test_a_last_row_after_a_blank_line_is_still_data(read, row):
    assert (read([*FIRST, [], row]).frame["plot"] != "").sum() == 21


@pytest.mark.parametrize("seed", range(20))
def test_gaps_labels_and_blank_lines_cut_no_table_short(load, seed):
    rng = np.random.default_rng(seed)
    kinds = [
        ["red", "green", "blue"],
        range(1990, 2020),
        ["1", "2", "4+", "five"],
        range(1000, 3000),
    ]
    lines = [["colour", "year", "rooms", "area"]]
    for _ in range(60):
        row = [rng.choice(kind if rng.random() < 0.6 else ["", "NA"]) for kind in kinds]
        lines += [row, *[[]] * (rng.random() < 0.3)]
    assert len(load(as_text([*lines, ["red", 2000, 1, 1500]]))) == 61


def test_a_row_of_dashes_keeps_its_place_for_prediction(learn, apply):
    features, _ = apply(learn("a,b\n1,2\n3,4\n"), "a,b\n1,2\n---,---\n3,4\n---,---\n")
    assert features["a"].fillna(0).tolist() == [1, 0, 3, 0]


def test_a_heading_among_the_rows_is_warned_of(load):
    table = load(as_workbook([*FIRST, [], ["In kilograms"], *rows(20)]))
    assert "Row 24 holds only 'In kilograms'" in table.warnings[0]


def test_a_note_may_start_with_a_word_in_quotes_but_a_row_may_not(load):
    assert is_body(load(f'"Trees" by plot\n{as_text(FIRST)}"Oak" means any; see below\n'))
    with pytest.raises(UqflowError, match="Cannot split line 23"):
        load(as_text(FIRST) + '"Old" plot;1;2\n')


BY_YEAR = ["Orchard", "2010 Trees", "2010 Share", "2015 Trees", "2015 Share"]
MEASURES = ["Trees", "Share"] * 2


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ([["Orchard", 2010, "", 2015, ""], ["", *MEASURES]], BY_YEAR),
        ([["", 2010, "", 2015, ""], ["Orchard", *MEASURES]], BY_YEAR),
        ([["Census of 2020"], [], ["Orchard", 2010, 2010, 2015, 2015], ["", *MEASURES]], BY_YEAR),
        (
            [["Orchard", "Trees", "", "Share", ""], ["", 2010, 2015, 2010, 2015]],
            ["Orchard", "Trees 2010", "Trees 2015", "Share 2010", "Share 2015"],
        ),
        ([["Orchard", 2010, 2015, 2020]], ["Orchard", "2010", "2015", "2020"]),
        (
            [["", 5, "", 10, ""], ["dose", "a", "b", "a", "b"]],
            ["dose", "5 a", "5 b", "10 a", "10 b"],
        ),
        (
            [
                ["Town", 2010, "", "", "", 2015, "", "", ""],
                ["", *["M", "", "F", ""] * 2],
                ["", *"ab" * 4],
            ],
            ["Town", *(f"{y} {s} {m}" for y in (2010, 2015) for s in "MF" for m in "ab")],
        ),
    ],
)
def test_years_in_the_header(read, header, names):
    table = read([*header, *rows(20, len(names) - 1)])
    assert (table.names, len(table), table.warnings) == (names, 20, [])


def test_years_in_a_first_row_of_data_stay_data(read):
    assert len(read([NAMES, ["old", 1950, 2010], *BODY])) == 21
    assert len(read([[f"plot {n}", 1950 + n, 2010 + n] for n in range(20)])) == 20


def test_a_model_that_knows_no_years_still_finds_its_columns(apply):
    class Stored:
        columns = (Column(name=name, kind="numeric") for name in ["Trees", "Share (2)"])
        schema = Schema(target=None, task=None, classes=[], columns=list(columns))

    lines = [["Orchard", 2010, "", 2015, ""], ["", *MEASURES], ["a", 1, 2, 3, 4]]
    assert apply(Stored, as_text(lines))[0].to_numpy().tolist() == [[1, 4]]


@pytest.mark.parametrize(
    ("separator", "name", "remark"),
    [
        ("  ", "remark", "draft"),
        (" ", "remark", "not yet final"),
        ("  ", "", "Provisional"),
        ("\t", "remark", "not final"),
        (",", "flag", "7"),
    ],
)
@pytest.mark.parametrize("having", [[37, 38, 39], [0], range(0, 40, 2), range(5, 40)])
def test_an_optional_last_column(load, separator, name, remark, having):
    lines = [["year", "warm", "rain", name]]
    lines += [[str(1980 + n), f"{n}.5", "3.25", *[remark] * (n in having)] for n in range(40)]
    table = load("\n".join(separator.join(line).strip() for line in lines))
    assert table.names == ["year", "warm", "rain", name or "column_3"]
    assert table.frame.iloc[:, 3].tolist() == [remark * (n in having) for n in range(40)]
    assert set(table.frame["rain"]) == {"3.25"}
    assert "reach the last column" in table.warnings[0]


def test_an_optional_column_of_numbers_must_line_up(load):
    lines = "   a     b     c\n" + " 1.5  12.5\n 2.5   3.5   7.5\n" * 5
    assert load(lines).frame["c"].tolist() == ["", "7.5"] * 5
    with pytest.raises(UqflowError, match="has 2 cells"):
        load(lines + " 2.5         7.5\n")


@pytest.mark.parametrize("odd", ["2020 3.25 draft", "2020 3.25", "2020 1.5 3.25 7"])
def test_between_spaces_a_cell_that_may_have_shifted_is_refused(load, odd):
    with pytest.raises(UqflowError, match="cells, but line 1 has 4"):
        load(
            "year warm rain remark\n"
            + "1980 1.5 3.25\n1981 2.5 4 draft\n" * 9
            + odd
            + "\n1982 1 2\n"
        )
