"""Text files as people save them give the clean file's values, or a message with the cause."""

import re
from itertools import combinations

import pandas as pd
import pytest

from uqflow.core.errors import UqflowError
from uqflow.data.reading import limits, numbers, text_files
from uqflow.data.reading.cells import TEXT
from uqflow.data.reading.grid import build_grid
from uqflow.data.reading.read import read_table

HEADER = "city,size,y\n"
BODY = "Zürich,1234.5,a\nBern,-2.25,b\nZürich,3,a\nBern,NA,b\nBern,5.5,a\n"
CLEAN = HEADER + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "   "),
    "spaces and tabs": CLEAN.replace(",", " \t", 7).replace(",", " "),
    "savetxt header": "# " + CLEAN.replace(",", " "),
    "decimal comma": EUROPEAN,
    "decimal comma between spaces": EUROPEAN.replace(";", " "),
    "thousands point": EUROPEAN.replace("1234", "1.234"),
    "thousands space": EUROPEAN.replace("1234", "1\u202f234"),
    "thousands comma": CLEAN.replace("1234.5", '"1,234.5"'),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "separator hint": "sep=;\n" + EUROPEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    **{
        name: CLEAN.encode(name)
        for name in ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"]
    },
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "stray spaces": CLEAN.replace(",", " , "),
    "label case": CLEAN.replace("Bern", "BERN", 1),
    "title": "Survey of cities, 2024\n\n" + CLEAN,
    "padded title": "Survey,,\n,,\n" + CLEAN,
    "metadata": "Exported,2024-01-31\nRows,5\n\n" + CLEAN,
    "group names": "Place,Measured,\n" + CLEAN,
    "units": HEADER + ",[m2],\n" + BODY,
    "units with digits": HEADER + "ISO 3166,(1000 m2),class\n" + BODY,
    "a count for a unit": HEADER + ",1000 ha,\n" + BODY,
    "logger": "TOA5,Station 7,CR300,5120,v2\n" + HEADER + "TS,m,RN\n,Avg,Smp\n" + BODY,
    "logger as wide as its table": "TOA5,Site,Site\n" + HEADER + ",m,\n,Avg,\n" + BODY,
    "remark under the names": HEADER + "# sampled hourly\n" + BODY,
    "question texts": HEADER + 'Where?,How big?,Which?\n"{""Id"":""Q1""}",{Id:Q2},{Id:Q3}\n' + BODY,
    "notes right under the table": CLEAN
    + "Source: a survey,,\n,provisional,\n,,* not yet checked\n",
    "a note with commas": CLEAN + "Source: a survey, 2024\n",
    "notes in a block": CLEAN + ",,\nChecked,,\nSigned,,\n",
    "dashes for units": HEADER + "-,-,-\n" + BODY,
    "total and footnote": CLEAN + "Total,1240.75,\n\nSource: a survey\n",
    "empty rows": CLEAN.replace("b\n", "b\n\n,,\n") + ",,\n",
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "repeated header": CLEAN.replace("Zürich,3", HEADER + "Zürich,3"),
    "repeated units": (HEADER + ",m,\n" + BODY).replace("Zürich,3", HEADER + ",m,\nZürich,3"),
    "code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_the_same_table_in_another_form(learn, content):
    found = learn(content, "y")
    assert list(found.features) == ["city", "size"]
    assert found.features["city"].tolist() == ["zürich", "bern", "zürich", "bern", "bern"]
    assert found.features["size"].fillna(99).tolist() == [1234.5, -2.25, 3, 99, 5.5]
    assert found.targets.tolist() == [0, 1, 0, 1, 0]
    assert found.schema.columns[-1].missing == 0


def test_notes_say_how_the_file_was_read(load):
    table = load(("Survey\n" + EUROPEAN).encode("cp1252"))
    assert "'Zürich' looks wrong" in table.warnings[0]
    notes = " ".join(table.notes)
    for fact in ["semicolons", "decimal mark is a comma", "1 line above the table"]:
        assert fact in notes


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["ville", "Genève", "Besançon"]),
        ("cp1252", ["volume in m³", "big", "small"]),
        ("cp1252", ["price in £", "naïve", "expert"]),
        ("cp1250", ["miasto", "Łódź", "Radom"]),
        ("cp1250", ["město", "Plzeň", "Brno"]),
        ("cp1254", ["yaş grubu", "kadın", "çalışan"]),  # noqa: RUF001
        ("utf-16", ["都市の名前", "とうきょう", "さいたま"]),
        ("cp1251", ["город", "Москва", "Новосибирск"]),
        ("cp932", ["都市の名前", "とうきょう", "大阪です"]),
    ],
)
def test_other_windows_encodings(load, encoding, words):
    table = load((f"{words[0]},y\n" + f"{words[1]},1\n{words[2]},2\n" * 20).encode(encoding))
    assert table.frame[words[0]].tolist()[:2] == words[1:]


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("1,2\n3,4\n", ["column_0", "column_1"], 2),
        ("1,5;2,5\n3,5;4,5\n", ["column_0", "column_1"], 2),
        ("red,2\nblue,4\nred,5\n", ["column_0", "column_1"], 3),
        ("A long title of many words\na b c\n1 2 3\n4 5 6\n", ["a", "b", "c"], 2),
        (
            "A long title of many words\n\n1 2 3\n4 5 6\n7 8 9\n",
            ["column_0", "column_1", "column_2"],
            3,
        ),
        ("1,,\n4,5,6\n7,8,9\n", ["column_0", "column_1", "column_2"], 3),
        (",,\n1,2,3\n", ["column_0", "column_1", "column_2"], 1),
        ("a,x\nb,y\na,y\nb,x\n", ["column_0", "column_1"], 4),
        ('"a" "b"\n"r1" 1 2\n"r2" 3 4\n"r3" 5 6\n', ["column_0", "a", "b"], 3),
        ("a,b\n1,7,2\n2,5,4\n3,5,6\n", ["column_0", "a", "b"], 3),
        ("a,a,b\nmin,max,min\n1,2,3\n4,5,6\n", ["a min", "a max", "b"], 2),
        ("Key,me,,\n,a,b,c\n1,2,3,4\n5,6,7,8\n", ["column_0", "a", "b", "c"], 2),
        ("who,9:00,9:30\nan,1,2\nbo,3,4\n", ["who", "9:00", "9:30"], 2),
        ('"a","b"\n"9",7,2\n"2",5,4\n', ["column_0", "a", "b"], 2),
        ("a,b,c\n1,m2,10^3/uL\n4,5,6\n7,8,9\n", ["a", "b", "c"], 2),
        ("day,b\n20d,14n\n2024-01-05,5\n2024-01-06,8\n", ["day", "b"], 2),
        ("a,b\n" + "1,2\n" * 9 + "Notes:,rounded\nN = 9,\n", ["a", "b"], 9),
        ("a,b,c\n" + "x,x,\n,x,x\nx,,x\n" * 5, ["a", "b", "c"], 15),
        ("p,q\na,x\nb,y\n", ["p", "q"], 2),
        ("0,1,2\n5.5,6,7\n", ["0", "1", "2"], 1),
        ("kind,400,410\n" + "a,1,2\nb,3,4\n" * 15, ["kind", "400", "410"], 30),
        (",a,a\n0,1,2\n", ["column_0", "a", "a (2)"], 1),
        ("Rows,2\nBy,me\n\nx,y\n1,2\n3,4\n5,6\n7,8\n", ["x", "y"], 4),
        ("place\nNew York\nBern\n\nRome\n", ["place"], 4),
        ("rating,x\ngood,1\nbad,2\ngood,3\nbad,4\naverage,5\n", ["rating", "x"], 5),
        ('a; b,<script>,=1+1,$x_{$\n"p, q",a; b,1,2\n', ["a; b", "<script>", "=1+1", "$x_{$"], 1),
    ],
)
def test_header_and_rows_are_found(load, content, names, rows):
    table = load(content)
    assert (table.names, len(table)) == (names, rows)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a,b\n", "no data rows"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Line 3 has 3 cells, but line 1 has 2"),
        ("a b c\n1 2 3\n4 5\n6 7 8\n9 1 2\n", "Line 3 has 2 cells"),
        ("a,b\n1,2\n3,4\n5", "Line 4 has 1 cell"),
        ("a,b\n1,5,2,5\n3,5,4,5\n5,5,6,5\n", "Line 2 has 4 cells, but line 1 has 2"),
        ("a,b\n7,5,2\n3,5,4\n5,5,6\n", "Line 2 has 3 cells, but line 1 has 2"),
        ('a,b\n1,"x\n2,y\n3,z\n', "line 2"),
        (bytes(range(256)), "neither text"),
        (b"\xd0\xcf\x11\xe0rest", "Excel"),
        (b"PK\x03\x04cut short", "damaged"),
        (CLEAN.encode("utf-16")[:-1], "cut short"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(load, content, cause):
    with pytest.raises(UqflowError, match=re.escape(cause)):
        load(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UqflowError, match=r"absent\.csv.*No such file"):
        read_table(tmp_path / "absent.csv")


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS", "MAX_BYTES"])
def test_size_limits(load, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(UqflowError, match="limit"):
        load(CLEAN)


@pytest.mark.parametrize("quote", ["", '"'])
def test_one_row_past_the_limit_is_refused_before_the_cells_are_stored(load, monkeypatch, quote):
    monkeypatch.setattr(limits, "MAX_ROWS", 5000)
    content = "Title\n\na,b\n" + f"{quote}1{quote},2\n" * 5000
    assert len(load(content + "\nSource: a survey\n")) == 5000

    def only_the_ends(rows, *others):
        rows = list(rows)
        assert len(rows) <= 2000
        return build_grid(rows, *others)

    monkeypatch.setattr(text_files, "build_grid", only_the_ends)
    with pytest.raises(UqflowError, match="more than 5,000 rows"):
        load(content + "3,4\n")


SURVEY = "Id,Pets,,Town,Happy?\n,Cat,Dog,Response,Response\n" + "".join(
    f"{900 + 7 * row},{'Cat' * (row % 2)},{'Dog' * (row % 3 > 0)},{'NS'[row % 2]},{row % 5 > 1}\n"
    for row in range(30)
)


def test_a_survey_with_two_header_lines(learn, apply):
    found = learn(SURVEY, "Happy?")
    assert list(found.features) == ["Pets Cat", "Pets Dog", "Town"]
    assert (len(found.features), found.schema.classes) == (30, ["False", "True"])
    for later in [
        "Id,Pets,,Town\n,Cat,Dog,Response\n5,Cat,Dog,N\n",
        "Town,Pets Dog,Pets Cat\nN,Dog,Cat\n",
    ]:
        assert apply(found, later)[0].to_numpy().tolist() == [["cat", "dog", "n"]]


def test_a_model_that_knows_one_line_of_a_header_still_finds_its_columns(learn, apply):
    content = "Id,Rank,,Town\n,Bus,Car,Response\n" + "7,1,2,N\n9,2,1,S\n" * 4
    found = learn(content.partition("\n")[2])
    assert list(found.features) == ["column_0", "Bus", "Car", "Response"]
    pd.testing.assert_frame_equal(apply(found, content)[0], found.features)


@pytest.mark.parametrize(
    ("encoding", "content"),
    [("cp1254", "şehir,y\nMuğla,1\nİzmir,2\n"), ("cp1252", "name,y\nJosé,1\nÅsa,2\n")],
)
def test_words_that_fit_two_languages_draw_a_warning_and_the_option_settles_it(
    load, encoding, content
):
    assert "--encoding" in load(content.encode(encoding)).warnings[0]
    table = load(content.encode(encoding), encoding=encoding)
    assert table.frame.to_csv(index=False, lineterminator="\n") == content


@pytest.mark.parametrize("separator", [",", ";"])
def test_the_short_cut_for_plain_numbers_reads_what_the_long_way_does(monkeypatch, separator):
    cells = ["7", "-012", "1.234", "0.123", "1234.567", "1.5", "1.234e5", "2E-3", "NA", ""]
    columns = [pd.Series(pair, dtype=TEXT) for pair in combinations(cells, 2)]

    def read_all():
        return [repr(numbers.read_numbers(c, m, separator)) for c in columns for m in (None, ",")]

    quick = read_all()
    monkeypatch.setattr(numbers, "_plain_numbers", lambda *_: None)
    assert quick == read_all()
