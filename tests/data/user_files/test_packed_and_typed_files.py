"""Archives, Stata, SAS and JSON give the table that CSV gives. Other formats are named."""

import bz2
import gzip
import io
import lzma
import pickle
import sqlite3
import struct
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from uqflow.core.errors import UqflowError
from uqflow.data.columns.understand import understand
from uqflow.data.reading import limits
from uqflow.data.reading.read import read_table

FRAME = pd.DataFrame(
    {
        "x": [1.5, np.nan, 0.0, -2.25],
        "town": ["Zürich", "Bern", "Bern", "Zürich"],
        "day": pd.to_datetime(["2024-01-31", "2024-02-01", "2024-03-05", "2020-12-24"]),
    }
)
CSV = FRAME.to_csv(index=False).encode()


def written(method, frame=FRAME, **options):
    getattr(frame, method)(file := io.BytesIO(), **options)
    return file.getvalue()


def zipped(**files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


JSON_LINES = written("to_json", orient="records", lines=True, date_format="iso")
PACKERS = [gzip.compress, bz2.compress, lzma.compress, lambda content: zipped(t=content)]
PACKERS += [lambda content: pa.compress(content, "zstd", asbytes=True)]
SAME_TABLE = {
    **{f"packed {place}": pack(CSV) for place, pack in enumerate(PACKERS)},
    "zipped on a Mac": zipped(**{"d/": b"", "d/t.csv": CSV, "__MACOSX/d/._t.csv": b"\0"}),
    "tar.gz": gzip.compress(written("to_csv", index=False, compression="tar")),
    "zipped xlsx": zipped(t=written("to_excel", index=False)),
    **{f"Stata {n}": written("to_stata", write_index=False, version=n) for n in (114, 117, 118)},
    "JSON lines": JSON_LINES,
    "JSON lines from Windows": JSON_LINES.decode().replace("\n", "\r\n\r\n").encode("utf-16"),
    "gzipped JSON lines": gzip.compress(JSON_LINES),
    "JSON list": written("to_json", orient="records", date_format="iso", indent=2),
    "colour codes": CSV.replace(b"Bern", b"\x1b[32m\x1b[KBern\x1b[0m", 1),
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_the_same_table_in_another_format(learn, content):
    pd.testing.assert_frame_equal(learn(content).features, learn(CSV).features)


def test_stata_labels_name_categories_but_leave_measurements_numbers(learn):
    frame = pd.DataFrame({"sex": [1, 2] * 20, "age": [*range(20, 98, 2), 99]})
    labels = {"sex": {1: "male", 2: "female"}, "age": {99: "refused"}}
    content = written("to_stata", frame, write_index=False, value_labels=labels)
    with pytest.raises(UqflowError, match="--missing refused"):
        learn(content)
    features = learn(content, missing=["refused"]).features
    assert (features["sex"][1], features["age"].max()) == ("female", 96)


def test_sas_transport_with_a_zero_a_gap_and_a_date(learn):
    def header(name, digits="0" * 30):
        return f"HEADER RECORD*******{name:8}HEADER RECORD!!!!!!!{digits}  "

    stamp = "01JAN24:00:00:00"
    lines = [header("LIBRARY"), f"{'SAS     SAS     SASLIB':64}{stamp}", stamp]
    lines += [header("MEMBER", f"{160:020}{140:010}"), header("DSCRPTR")]
    lines += [f"{'SAS     T       SASDATA':64}{stamp}", stamp, header("NAMESTR", f"{2:010}{0:020}")]
    fields = b"".join(
        struct.pack(">4h8s40s8s76x", 1, 0, 8, place, name.ljust(8), b" " * 40, form.ljust(8))
        for place, (name, form) in enumerate([(b"x", b""), (b"day", b"DATE")])
    )
    # IBM's floats: 1, 1, 0, 2, a gap and 3.
    cells = [b"\x41\x10", b"\x41\x10", b"", b"\x41\x20", b".", b"\x41\x30"]
    content = "".join(line.ljust(80) for line in lines).encode() + fields.ljust(320)
    content += header("OBS").encode() + b"".join(c.ljust(8, b"\0") for c in cells).ljust(80)
    features = learn(content).features
    assert features["x"].fillna(9).tolist() == [1, 0, 9]
    assert features["day"].astype(str).tolist() == ["1960-01-02", "1960-01-03", "1960-01-04"]


def test_json_records_may_nest_and_leave_fields_out(learn):
    features = learn('{"a": {"b": 1}, "c": true}\n{"a": {"b": 2}}\n').features
    assert features.astype(object).fillna("").to_dict("list") == {"a.b": [1, 2], "c": ["true", ""]}


@pytest.mark.parametrize("pack", PACKERS)
def test_the_limit_holds_once_unpacked(load, monkeypatch, pack):
    monkeypatch.setattr(limits, "MAX_BYTES", 5000)
    assert len(load(pack(b"a,b\n" + b"1,2\n" * 1249))) == 1249
    with pytest.raises(UqflowError, match=r"Unpacked.*limit"):
        load(pack(b"a,b\n" + b"1,2\n" * 1250))


@pytest.mark.parametrize("name", ["Stata 118", "JSON lines", "JSON list"])
@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_CELLS"])
def test_no_format_is_cut_short_at_a_limit(load, monkeypatch, name, limit):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(UqflowError, match="limit"):
        load(SAME_TABLE[name])


def database():
    connection = sqlite3.connect(":memory:")
    connection.execute("create table t (x)")
    content = connection.serialize()
    connection.close()
    return content


REFUSED = {
    "SPSS": b"$FL2@(#) IBM SPSS STATISTICS\0\0",
    "R data": gzip.compress(b"X\n\0\0\0\3\0\4"),
    "RData": lzma.compress(b"RDX3\nX\n\0\0\0\3"),
    "SQLite": database(),
    "HDF5": b"\x89HDF\r\n\x1a\n\0",
    "PDF": b"%PDF-1.7",
    "pickle": pickle.dumps(FRAME),
    "Feather": written("to_feather"),
    "HTML": FRAME.to_html().encode(),
    "ARFF": b"% Iris\n\n@RELATION iris\n",
    "OpenDocument": zipped(**{"mimetype": b"", "content.xml": b""}),
    "no list of records": written("to_json", date_format="iso"),
    "Line 4 is no whole JSON": JSON_LINES[:-9],
    "holds 'a', 'b'": zipped(a=CSV, b=CSV),
    "gzip file is damaged": gzip.compress(CSV)[:-12],
    "Stata file is damaged": SAME_TABLE["Stata 114"][:-12],
    "archive of archives": gzip.compress(gzip.compress(gzip.compress(CSV))),
    "line 2 has the control character 0x01": b"a,b\n1,\x01\x02\x03\x04\n",
}


@pytest.mark.parametrize(("cause", "content"), REFUSED.items(), ids=REFUSED)
def test_what_is_not_read_is_named(load, cause, content):
    with pytest.raises(UqflowError, match=cause):
        load(content)


@pytest.mark.parametrize("name", ["PAR1", "BZh9", "ORC", "X", "MATLAB", "[m]", "{a}", "<table_id>"])
def test_a_first_name_is_no_signature(load, name):
    assert load(f"{name},b\n1,2\n").names == [name, "b"]


def test_packed_files_can_give_a_split(tmp_path):
    for part in ("train", "test"):
        FRAME.to_csv(tmp_path / f"{part}.csv.gz", index=False)
    parts = understand(read_table(tmp_path), None, min_rows=1).parts
    assert parts.tolist() == ["train"] * 4 + ["test"] * 4
