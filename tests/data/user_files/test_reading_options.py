"""The user has the last word on how a table is read, and a model remembers it."""

import pandas as pd
import pytest

from uqflow.core.errors import UqflowError
from uqflow.data.columns.matching import parse_features, read_like
from uqflow.data.columns.understand import understand
from uqflow.data.reading.read import read_table
from uqflow.data.reading.table import RawTable, ReadOptions

ROWS = "1.5,7,0\n2.5,0,1\n3.5,9,0\n"
CHANNELS = "a,b,y\n101,102,103\n" + ROWS


@pytest.mark.parametrize(
    ("content", "header_rows", "names", "rows"),
    [
        (CHANNELS, 2, ["a", "b", "y"], 3),
        ("Title\n\n" + CHANNELS, 3, ["a", "b", "y"], 3),
        ("Title\n400,410,420\n" + ROWS, 1, ["400", "410", "420"], 3),
        ("a,b,y\nm,kg,s\n" + ROWS, 1, ["a", "b", "y"], 4),
        ("p,q\na,x\nb,y\n", 0, ["column_0", "column_1"], 3),
    ],
)
def test_header_rows(load, content, header_rows, names, rows):
    table = load(content, header_rows=header_rows)
    assert (table.names, len(table), table.warnings) == (names, rows, [])


@pytest.mark.parametrize("header", ["a,b,y\n101,102,103", "a,b,y"])
def test_a_remembered_header_never_swallows_a_row(learn, apply, header):
    found = learn(CHANNELS, "y", header_rows=2)
    assert apply(found, "a,b\n101,102\n4,5\n")[0].to_numpy().tolist() == [[4, 5]]
    given = apply(found, f"{header}\n4,5,6\n", header_rows=header.count("\n") + 1)
    assert given[0].to_numpy().tolist() == [[4, 5]]
    with pytest.raises(UqflowError, match="2 header rows, but this one seems to have 1"):
        apply(found, "a,b\n4,5\n6,7\n")


def test_a_row_of_numbers_is_data_if_the_remembered_header_ended_in_words(learn, apply):
    found = learn("a,b,y\nm,kg,s\n" + ROWS, "y", header_rows=2)
    assert apply(found, "a,b\n4,5\n6,7\n")[0].to_numpy().tolist() == [[4, 5], [6, 7]]


def test_no_header_is_remembered(learn, apply):
    found = learn("p,q\na,x\nb,y\n", header_rows=0)
    assert apply(found, "b,x\n")[0].to_numpy().tolist() == [["b", "x"]]


def test_a_first_row_that_is_skipped_at_prediction_is_warned_of(learn, apply):
    _, warnings = apply(learn("a,b,y\n" + ROWS, "y"), "a,b\nbig,small\n1,2\n3,4\n5,6\n")
    assert "'big small'" in warnings[0]


def test_missing_marks_apply_to_later_files_and_frames(learn, apply):
    content = "a,b,y\nERR,ERR,1\n" + ROWS
    found = learn(content, "y", missing=["err", "b=0", "-5"])
    assert found.features.isna().sum().tolist() == [1, 2]
    assert found.targets.tolist() == [1, 0, 1, 0]
    assert "No cell holds '-5'" in found.warnings[0]
    later, _ = apply(found, "A;B\n0;0,0\n-5;8\n", missing=["8"])
    assert later.fillna(99).to_numpy().tolist() == [[0, 99], [99, 99]]
    frame = pd.DataFrame({"a": [0, -5], "b": [0.0, 8.0]})
    features = parse_features(RawTable.from_frame(frame), found.schema)
    assert features.fillna(99).to_numpy().tolist() == [[0, 99], [99, 8]]
    assert frame.notna().all(axis=None)


def test_ignore_and_categorical(learn, apply):
    content = "zip,junk,y\n" + "".join(f"0{1000 + row},inf,{row % 7}.5\n" for row in range(30))
    found = learn(content, "y", ignore=["junk"], categorical=["ZIP,-1"])
    assert (list(found.features), found.schema.task) == (["zip"], "classification")
    assert found.schema.reading.categorical == ("zip", "y")
    # A spreadsheet drops the leading zero.
    assert apply(found, "zip\n1007\n", categorical=["zip"])[0]["zip"].tolist() == ["01007"]
    with pytest.raises(UqflowError, match="trained on 'zip'"):
        apply(found, "zip\n1007\n", ignore=["zip"])


@pytest.mark.parametrize("later", ["cp437", "utf-8", "utf-16"])
def test_an_encoding_is_remembered_but_unicode_is_still_recognised(learn, apply, later):
    found = learn("town,y\nÅre,1\nBø,2\n".encode("cp850"), "y", encoding="cp850")
    assert found.features["town"].tolist() == ["åre", "bø"]
    features, warnings = apply(found, "town,y\nÅre,1\n".encode(later))
    assert (features["town"].tolist(), warnings) == (["åre"], [])


@pytest.mark.parametrize("encoding", ["cp720", "latin-1", "shift_jis", "mac_roman", "big5"])
def test_any_encoding_can_be_remembered(learn, apply, encoding):
    word = {"shift_jis": "東", "big5": "東"}.get(encoding, "é")
    content = f"town,y\n{word},1\nb,2\n".encode(encoding)
    found = learn(content, "y", encoding=encoding)
    assert apply(found, content)[0]["town"].tolist() == [word, "b"]


def test_a_schema_stored_without_an_encoding_still_reads_western_text(learn, save):
    content = "name,x\n" + "José,1.5\nMüller,2\nÅsa,3\n" * 20
    found = learn(content)
    schema = found.schema.model_validate_json(found.schema.model_dump_json(exclude={"reading"}))
    features = parse_features(read_like(save(content.encode("cp1252")), schema), schema)
    assert features["name"].tolist()[:3] == ["josé", "müller", "åsa"]


@pytest.mark.parametrize("sheet", ["Raw Data", "raw_data", "2"])
def test_a_sheet_is_remembered_where_the_workbook_has_it(tmp_path, sheet):
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        pd.DataFrame({"x": [1, 2], "z": [3, 4]}).to_excel(book, sheet_name="Old", index=False)
        pd.DataFrame({"x": [5, 6], "z": [7, 8]}).to_excel(book, sheet_name="Raw Data", index=False)
    pd.DataFrame({"x": [9], "z": [0]}).to_excel(tmp_path / "one.xlsx", index=False)
    found = understand(
        read_table(tmp_path / "two.xlsx", ReadOptions(sheet=sheet)), None, min_rows=1
    )
    assert (found.features["x"].tolist(), found.warnings) == ([5, 6], [])
    for name, given, x in [("two", None, [5, 6]), ("two", "Old", [1, 2]), ("one", None, [9])]:
        table = read_like(tmp_path / f"{name}.xlsx", found.schema, ReadOptions(sheet=given))
        assert parse_features(table, found.schema)["x"].tolist() == x
    with pytest.raises(UqflowError, match="'Old', 'Raw Data'"):
        read_table(tmp_path / "two.xlsx", ReadOptions(sheet="3"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sheet": "1"}, "--sheet has no effect"),
        ({"encoding": "klingon"}, "unknown encoding"),
        ({"encoding": "hex"}, "not a text encoding"),
        ({"header_rows": 9}, "no data rows"),
        ({"ignore": ["c"]}, "no --ignore column 'c'"),
        ({"ignore": ["y"]}, "both ignored and used"),
    ],
)
def test_a_wrong_option_is_refused(learn, options, cause):
    with pytest.raises(UqflowError, match=cause):
        learn("a,b,y\n" + ROWS, "y", **options)
