"""A comparison's folder loses nothing that was finished, and nothing that a user put there."""

import shutil

import numpy as np
import pandas as pd
import pytest

import uqflow
from checkout import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def compare(tmp_path, monkeypatch):
    monkeypatch.setattr("uqflow.comparison.outputs.Outputs.write_report", lambda *given: None)

    def run(file, methods, slope=1):
        x, path = np.random.default_rng(0).normal(size=(60, 2)), tmp_path / file
        path.parent.mkdir(exist_ok=True)
        pd.DataFrame({"x": x[:, 0], "y": slope * x[:, 0] + x[:, 1] / 9}).to_csv(path, index=False)
        uqflow.compare(path, "y", methods=methods, folds=2, out=tmp_path / "out")
        return sorted(each.name for each in (tmp_path / "out/models").iterdir())

    return run


def slope_of(folder):
    return round(uqflow.load(folder).predict(pd.DataFrame({"x": [1]}))[0])


def test_another_file_of_the_same_name_is_refused_but_a_moved_one_is_not(compare, tmp_path):
    compare("fraud.csv", "linear")
    with pytest.raises(ValueError, match=r"comparison of other data.*Choose another out="):
        compare("next/fraud.csv", "linear", slope=2)
    assert slope_of(tmp_path / "out") == 1
    assert compare("moved/fraud.csv", "linear") == ["linear"]


def test_a_rerun_keeps_finished_models_and_a_users_files(compare, tmp_path):
    compare("fraud.csv", "linear,gp")
    notes = [
        tmp_path / "out" / place / "notes.txt" for place in ("models", "models/linear", "work")
    ]
    for note in notes:
        note.parent.mkdir(exist_ok=True)
        note.write_text("mine")
    assert compare("fraud.csv", "linear") == ["gp", "linear", "notes.txt"]
    assert [note.read_text() for note in notes] == ["mine"] * 3


def test_models_of_the_files_earlier_content_are_set_aside(compare, tmp_path):
    compare("fraud.csv", "linear,gp")
    assert compare("fraud.csv", "linear", slope=2) == ["linear"]
    assert slope_of(tmp_path / "out") == 2
    assert slope_of(tmp_path / "out/earlier_models/gp.1") == 1


def test_a_released_folder_does_not_say_whose_it_is_so_its_models_are_all_kept(compare, tmp_path):
    stored = ROOT / "tests/stored/b2247fc"
    out = shutil.copytree(stored / "comparison", tmp_path / "out")
    uqflow.compare(stored / "table.csv", "price", methods="linear", folds=2, out=out)
    for name in ("linear", "gp", "blend"):
        old, kept = stored / "comparison/models" / name, out / f"earlier_models/{name}.1"
        assert (kept / "predictor.json").read_bytes() == (old / "predictor.json").read_bytes()
