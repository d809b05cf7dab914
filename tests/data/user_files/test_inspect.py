import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from uqflow.cli import main


@pytest.fixture
def inspect(tmp_path):
    path = tmp_path / "my data.csv"
    path.write_text("size,same,y\n" + "1,k,a\n3,k,a\nNA,k,b\n2,k,b\n1,k,b\n3,k,a\n" * 5)
    return lambda *options: CliRunner().invoke(main, ["inspect", str(path), *options])


def test_json(inspect):
    report = json.loads(inspect("--target", "-1", "--json").stdout)
    assert (report["rows"], report["task"], report["warnings"]) == (30, "classification", [])
    assert [
        (each["name"], each["kind"], each["missing"], each.get("mean"))
        for each in report["columns"]
    ] == [
        ("size", "numeric", 5, 2),
        ("same", "ignored", 0, None),
        ("y", "categorical", 0, None),
    ]


def test_readable_table_without_a_target(inspect):
    lines = [" ".join(line.split()) for line in inspect().stdout.splitlines()]
    assert {"Rows: 30", "size numeric 5 2", "same ignored 0 it is constant"} <= set(lines)


def test_the_reading_options_reach_the_reader(inspect):
    options = (
        "--missing 3 --missing b --ignore same --categorical 0 --header-rows 2 --encoding ascii"
    )
    report = json.loads(inspect("--json", *options.split()).stdout)
    assert report["rows"] == 29
    assert [(each["kind"], each["missing"]) for each in report["columns"]] == [
        ("categorical", 15),
        ("ignored", 0),
        ("categorical", 15),
    ]


def test_an_error_is_one_plain_message(inspect):
    result = inspect("--target", "sise")
    assert result.exit_code == 1
    assert result.stderr.startswith("Error: There is no target column 'sise'. Did you mean 'size'?")


def test_reading_tables_imports_no_slow_library():
    modules = "uqflow.data.columns.describe, uqflow.data.reading.read"
    code = f"import sys, {modules}; sys.exit(bool({{'torch', 'sklearn'}} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
