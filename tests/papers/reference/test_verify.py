import shutil
from pathlib import Path

import pytest

from papers.reference.made_up_snapshot import REFERENCE, SMALL, made_up_run, run_verify
from uqflow.core.errors import UqflowError


def test_a_partial_rebuild_passes_and_is_told_what_was_left_out(run, capsys):
    shutil.rmtree("results/paper/scores/cdn_mnist/dpn")
    shutil.rmtree("results/paper/scores/extra")
    run_verify(made_up_run(seeds=1))
    said = capsys.readouterr().out
    assert "over 1 seed (seed 0)" in said
    assert "cdn_mnist (dpn): not rebuilt" in said
    assert "extra: not rebuilt" in said
    assert "cdn_fashion: not in the reference" in said
    assert "Out of date" not in said


def test_scores_newer_than_the_runs_metrics_are_the_ones_compared(run, capsys):
    shutil.copy2(REFERENCE / "metrics.csv", run.layout.metrics)
    run.set_scores("cdn_mnist/cdn", "test", "mmc", [0.99] * 3)
    with pytest.raises(UqflowError, match=r"differs from the reference in cdn_mnist/cdn\. "):
        run_verify(run)
    assert "cdn_mnist/cdn: mmc on test in seed 0 is 0.99, outside " in capsys.readouterr().out


def test_metrics_alone_are_enough(run):
    shutil.rmtree("results/paper/scores")
    metrics, recorded = Path(run.layout.metrics), (REFERENCE / "metrics.csv").read_text()
    metrics.write_text(recorded)
    run_verify(run)
    metrics.write_text(recorded.replace("dpn,1,test,mmc,0.", "dpn,1,test,mmc,5."))
    with pytest.raises(UqflowError, match="cdn_mnist/dpn"):
        run_verify(run)


def test_a_changed_config_is_named_and_still_compared(run, capsys, monkeypatch):
    monkeypatch.setitem(SMALL, "extra", SMALL["extra"] | {"draws": 7})
    run_verify(made_up_run())
    compared, _, stale = capsys.readouterr().out.partition("Out of date in the reference:")
    assert "extra" in compared.partition("Not compared")[0]
    assert "extra/cdn: these settings changed: draws" in stale
    assert "cdn_mnist" not in stale


def test_a_run_with_nothing_comparable_does_not_pass(run, capsys):
    shutil.rmtree("results/paper/scores/extra")
    with pytest.raises(UqflowError, match="Nothing in results/paper could be compared"):
        run_verify(made_up_run(cdn_mnist={"training": {"steps": 10}}))
    assert "cdn_mnist: reduced run" in capsys.readouterr().out
