"""Write the files that are derived from others, for `make generated`. A test checks them.

In README.md and docs/*.md it fills marked regions from results/reference/:

    <!-- reference KIND ARGUMENT... OPTION=VALUE... --><!-- end -->

Quote a value that holds spaces. These kinds give a table, and stand on a line of their own:

    table ID [KEY=A,B ...] [columns="Method|AUROC"] [notes=no]
        KEY=A,B keeps the rows with A or B in that column of the table's CSV file, as in
        method=cdn,vmg. `columns` lists printed headings.
    verdicts [paper=hybrid|cdn] [outcome="not reproduced,mixed"]
    compute [of=all|beyond|sensitivity|EXPERIMENT,...] [by=experiment|job] [notes=no]

These give a few words, within a line. Markdown needs some text before them on that line.

    value EXPERIMENT METHOD METRIC [split=test] [attack=NAME eps=0.3|0.1,0.5] [step=N]
            [show=mean|interval|range] [format=.3f]
        The mean over seeds, that ± half its 95% interval, or the least and the greatest seed. Two
        radii give the mean over that range.
    cell ID COLUMN [KEY=VALUE ...] [format=.3f]       a number in a table's CSV file
    tally [paper=hybrid|cdn] [of=firm|turned]         the outcomes of firm claims, or how many turn
    verdict CLAIM [reading=NAME]
    total jobs|cpu_minutes|cpu_hours|memory_mb|disk_mb [of=...] [job=train] [format=.1f]
    provenance EXPERIMENT PATH [format=...]           such as hardware.processor or packages.torch

A marker that the snapshot cannot fill is an error, and then no file is written.
"""

import json
import sys
import tomllib
from functools import partial
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from excerpts import Excerpts
from regions import END, START, fill_regions
from uqflow.core.errors import UqflowError
from uqflow.core.files import write_text
from uqflow.pipeline.config import Config

ROOT = Path(__file__).parents[1]
NOTICE = "Written by `make generated` from {}."
NOT_USED_BY_JOBS = {"snakemake"}
BOUNDS = {"gt": "exclusiveMinimum", "ge": "minimum", "lt": "exclusiveMaximum", "le": "maximum"}
EXCERPTS = Excerpts(ROOT / "results/reference")


def conda_environment() -> str:
    lines = (ROOT / "envs/requirements.txt").read_text().splitlines()
    pins = {canonicalize_name(Requirement(line).name): line for line in lines if line[0] != "#"}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pending, needed = project["dependencies"] + project["optional-dependencies"]["backbone"], set()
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
        "$comment": NOTICE.format("src/uqflow/pipeline/config.py"),
    }
    text = json.dumps(header | Config.model_json_schema(), indent=2) + "\n"
    # pydantic leaves a bound that follows a validator under its own name, which is no keyword.
    for bound, keyword in BOUNDS.items():
        text = text.replace(f'"{bound}":', f'"{keyword}":')
    return text


def marked_pages() -> dict[str, str]:
    paths = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    pages = {str(path.relative_to(ROOT)): path.read_text(encoding="utf-8") for path in paths}
    return {name: page for name, page in pages.items() if START in page or END in page}


def filled_page(name: str, page: str) -> str:
    try:
        return fill_regions(page, EXCERPTS)
    except UqflowError as error:
        raise UqflowError(f"{name}: {error}") from None


GENERATED = {
    "envs/environment.yaml": conda_environment,
    "workflow/schemas/config.schema.json": config_schema,
    **{name: partial(filled_page, name, page) for name, page in marked_pages().items()},
}

if __name__ == "__main__":
    try:
        texts = {path: make() for path, make in GENERATED.items()}
    except UqflowError as error:
        sys.exit(f"Error: {error}")
    for path, text in texts.items():
        write_text(ROOT / path, text)
