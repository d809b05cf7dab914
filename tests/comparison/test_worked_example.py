"""docs/example.md: each block of commands runs, and prints what the page quotes after it."""

import os
import re
import shlex
import subprocess
import sys

from checkout import ROOT

PROGRAMS = {"python": [sys.executable], "uqflow": [sys.executable, "-m", "uqflow.cli"]}


def test_the_worked_example_prints_what_it_quotes(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    page, environment = (ROOT / "docs/example.md").read_text(), {"PYTHONPATH": str(ROOT / "src")}
    quotes = []
    for step in page.split("```sh\n")[1:]:
        commands, _, text = step.partition("```")
        for program, *arguments in map(shlex.split, commands.splitlines()):
            run = subprocess.run(
                [*PROGRAMS[program], *arguments],
                cwd=tmp_path,
                env=os.environ | environment,
                capture_output=True,
                text=True,
            )
            assert run.returncode == 0, run.stderr
        for quote in re.findall(r"^> (.+)", text, re.MULTILINE):
            assert quote in run.stdout + run.stderr
            quotes.append(quote)
        for path in re.findall(r"`(results/\S+)`", text):
            assert (tmp_path / path).is_file()
    assert len(quotes) == 3
