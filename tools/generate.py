"""Write the files that are derived from others, for `make generated`. A test checks them."""

import json
import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from uqflow.files import write_text
from uqflow.workflow.config import Config

ROOT = Path(__file__).parents[1]
NOTICE = "Written by `make generated` from {}."
NOT_USED_BY_JOBS = {"snakemake"}


def conda_environment() -> str:
    lines = (ROOT / "envs/requirements.txt").read_text().splitlines()
    pins = {canonicalize_name(Requirement(line).name): line for line in lines if line[0] != "#"}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pending, needed = list(project["dependencies"]), set()
    while pending:
        requirement = Requirement(pending.pop())
        name = canonicalize_name(requirement.name)
        applies = not requirement.marker or requirement.marker.evaluate({"extra": ""})
        if applies and name in pins and name not in needed | NOT_USED_BY_JOBS:
            needed.add(name)
            pending += metadata.requires(name) or []
    return "\n".join(
        [
            f"# {NOTICE.format('requirements.txt')}",
            "channels: [conda-forge]",
            "dependencies:",
            "  - python=3.11",
            "  - pip",
            "  - pip:",
            *(f"      - {pins[name]}" for name in sorted(needed)),
            "",
        ]
    )


def config_schema() -> str:
    header = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$comment": NOTICE.format("src/uqflow/workflow/config.py"),
    }
    text = json.dumps(header | Config.model_json_schema(), indent=2) + "\n"
    # pydantic leaves a bound that follows a validator under its own name, which is no keyword.
    for bound, keyword in {"gt": "exclusiveMinimum", "ge": "minimum", "le": "maximum"}.items():
        text = text.replace(f'"{bound}":', f'"{keyword}":')
    return text


GENERATED = {
    "envs/environment.yaml": conda_environment,
    "workflow/schemas/config.schema.json": config_schema,
}

if __name__ == "__main__":
    for path, make in GENERATED.items():
        write_text(ROOT / path, make())
