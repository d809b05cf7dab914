"""report.html in a real browser, on a phone's screen."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from papers.exhibits.made_up import MadeUpRun
from uqflow.jobs.reports import write_report
from uqflow.pipeline import summaries

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
SCREEN = 390
# The report forbids scripts, and a window cannot be this narrow, so a frame is measured instead.
PHONE = """<!doctype html>
<meta charset="utf-8">
<iframe style="width: {width}px; height: 844px; border: 0" srcdoc="{page}"></iframe>
<script>
  onload = () => {{
    const page = frames[0].document;
    page.querySelectorAll("details").forEach(details => details.open = true);
    document.body.textContent = JSON.stringify({{
      screen: frames[0].innerWidth,
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      claims: page.querySelectorAll("#verdicts details").length,
      loaded: [...page.images].map(image => image.naturalWidth > 0),
    }});
  }};
</script>
"""


@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")
def test_the_report_fits_a_phone_and_its_images_load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = MadeUpRun(3, hybrid_regression={"methods": {"mcd": {}}}).write_report_inputs()
    report, phone = Path(run.layout.report), tmp_path / "phone.html"
    write_report(summaries.report(run.plan), report)
    page = html.escape(report.read_text(encoding="utf-8"))
    phone.write_text(PHONE.format(width=SCREEN, page=page), encoding="utf-8")

    command = [CHROMIUM, *FLAGS, f"--user-data-dir={tmp_path / 'profile'}"]
    if os.geteuid() == 0:
        command.append("--no-sandbox")
    command += ["--dump-dom", phone.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)

    seen = json.loads(re.search(r"<body>(.*)</body>", shown.stdout, re.DOTALL)[1])
    assert seen == {"screen": SCREEN, "overflow": 0, "claims": 36, "loaded": [True, True]}
