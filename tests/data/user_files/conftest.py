import pytest

from uqflow.data.columns.understand import understand
from uqflow.data.reading.read import read_table


@pytest.fixture
def load(tmp_path):
    """Write text or bytes to a file whose path has spaces, and read it back."""

    def write_and_read(content, name="my data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path)

    return write_and_read


@pytest.fixture
def learn(load):
    """Understand a file of any length."""

    def load_and_understand(content, target=None, **options):
        return understand(load(content), target, **{"min_rows": 1, **options})

    return load_and_understand


@pytest.fixture
def learn_column(learn):
    """Understand a file with one column under test, beside one that is always usable."""

    def with_column(cells, name="x", separator=",", **options):
        rows = [f'"{cell}"{separator}{row % 2}' for row, cell in enumerate(cells)]
        return learn("\n".join([f"{name}{separator}other", *rows]), **options)

    return with_column
