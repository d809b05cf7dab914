import json
import runpy

import pytest
from jsonschema import Draft202012Validator

from checkout import ROOT, default_config

GENERATED = runpy.run_path(str(ROOT / "tools/generate.py"))["GENERATED"]


def schema_errors(config):
    schema = json.loads((ROOT / "workflow/schemas/config.schema.json").read_bytes())
    Draft202012Validator.check_schema(schema)
    return [error.message for error in Draft202012Validator(schema).iter_errors(config)]


@pytest.mark.parametrize("path", GENERATED)
def test_a_generated_file_is_up_to_date(path):
    assert (ROOT / path).read_text() == GENERATED[path](), "Run `make generated`."


def test_the_default_config_meets_the_schema():
    assert schema_errors(default_config()) == []


@pytest.mark.parametrize(
    "change",
    [
        {"training": {"step": 1}},
        {"draws": "many"},
        {"draws": -1},
        {"dataset": {"source": "mnist", "ood": ["noise"], "rotations": [360]}},
    ],
    ids=str,
)
def test_the_schema_refuses_what_the_workflow_refuses(change):
    valid = {"dataset": {"source": "sine", "train_size": 20}, "methods": {}}
    assert not schema_errors({"experiments": {"mine": valid}})
    assert schema_errors({"experiments": {"mine": valid | change}})
