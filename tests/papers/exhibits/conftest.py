import csv
import io

import pytest


@pytest.fixture(autouse=True)
def _work_in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rows_of():
    """The rows of a CSV text whose cells have the given values."""

    def select(text, **cells):
        return [row for row in csv.DictReader(io.StringIO(text)) if cells.items() <= row.items()]

    return select
