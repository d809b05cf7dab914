import pytest

from uqflow.core.spelling import as_flag, spelled
from uqflow.data.columns.matching import parse_features, read_like
from uqflow.data.columns.understand import understand
from uqflow.data.reading.read import read_table
from uqflow.data.reading.table import ReadOptions


@pytest.fixture(autouse=True)
def on_the_command_line():
    with spelled(as_flag):
        yield


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file whose path has spaces."""

    def write(content):
        path = tmp_path / "my data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def load(save):
    return lambda content, **reading: read_table(save(content), ReadOptions(**reading))


@pytest.fixture
def learn(load):
    """Understand a file of any length."""

    def load_and_understand(content, target=None, **options):
        reading = {name: options.pop(name) for name in ReadOptions.model_fields if name in options}
        return understand(load(content, **reading), target, **{"min_rows": 1, **options})

    return load_and_understand


@pytest.fixture
def apply(save):
    """A later file's features and warnings, under a schema that has been stored and loaded."""

    def parse(found, content, **reading):
        schema = found.schema.model_validate_json(found.schema.model_dump_json())
        table = read_like(save(content), schema, ReadOptions(**reading))
        return parse_features(table, schema), table.warnings

    return parse


@pytest.fixture
def learn_column(learn):
    """Understand a file with one column under test, beside one that is always usable."""

    def with_column(cells, name="x", separator=",", **options):
        rows = [f'"{cell}"{separator}{row % 2}' for row, cell in enumerate(cells)]
        return learn("\n".join([f"{name}{separator}other", *rows]), **options)

    return with_column
