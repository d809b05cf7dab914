"""What goes into a paper: sizes, captions, colours, maths, and tables that LaTeX can set."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from papers.exhibits.made_up import EXPERIMENTS, MadeUpRun
from uqflow.papers.exhibits import EXHIBITS
from uqflow.report.maths import formulas_in

LABEL = r"100% & $\lambda = 10^{-5}$, _a_ \input{x}"


@pytest.mark.parametrize(
    ("label", "formulas"),
    [(LABEL, [r"$\lambda = 10^{-5}$"]), ("from $5 to $10", []), (r"$\input{x}$ $x_{$", [])],
)
def test_only_harmless_maths_is_a_formula(label, formulas):
    assert formulas_in([label]) == formulas


def test_an_entry_has_its_own_colour():
    methods = {"cdn": {"color": "#123456"}}
    files = MadeUpRun(2, cdn_fashion={"methods": methods}).write_inputs().make("cdn_fig7")
    assert (np.array(Image.open(files["png"]).convert("RGB")) == (0x12, 0x34, 0x56)).all(2).any()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_every_table_and_a_figure_compile_within_one_of_two_columns():
    methods = {"cdn": {"label": LABEL}, "dpn": {}}
    labelled = {"cdn_fashion": EXPERIMENTS["cdn_fashion"] | {"methods": methods}}
    run = MadeUpRun(2, EXPERIMENTS | labelled).write_inputs()
    tables = [name for name, each in EXHIBITS.items() if each.kind == "table"]
    floats = [
        rf"\begin{{table}}\input{{{run.make(name)['tex']}}}\end{{table}}\clearpage"
        for name in [*tables, "cdn_fashion_table"]
    ]
    figure = run.make("cdn_fig7")
    picture = rf"\includegraphics[width=\linewidth]{{{figure['pdf']}}}"
    floats.append(rf"\begin{{figure}}{picture}\input{{{figure['tex']}}}\end{{figure}}")
    Path("paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}"
        + "\n".join(floats)
        + r"\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    latex = subprocess.run(command, capture_output=True, text=True)
    assert latex.returncode == 0, latex.stdout[-2000:]
    assert not re.findall(r"Overfull \\hbox.*", latex.stdout)
    assert r"$\lambda = 10^{-5}$" in run.make("cdn_fashion_table")["tex"].read_text()
