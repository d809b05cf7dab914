"""What the probes see beyond their eight steps, shown by mutating the code."""

import importlib
import inspect
from pathlib import Path

import pytest

from checkout import ROOT
from papers.reference.mutations import OTHERS, UNSEEN_IN_EIGHT_STEPS
from uqflow.learning.catalog import OOD_BASELINES
from uqflow.learning.recipe import Training
from uqflow.pipeline.reference import scripted_probes
from uqflow.pipeline.reference.probes import moved_numbers
from uqflow.pipeline.reference.snapshot import Snapshot
from uqflow.report.metric_rows import MARKS

MUTATIONS = UNSEEN_IN_EIGHT_STEPS | OTHERS


def probe():
    parts = [
        *map(scripted_probes.formulas, ("classification", "regression")),
        *map(scripted_probes.under_attack, ("authors", "fgsm")),
        scripted_probes.stopping(Training(tolerance=1e-4, patience=3)),
        scripted_probes.diagnostics(),
    ]
    return {f"{i}: {name}": value for i, part in enumerate(parts) for name, value in part.items()}


def mutate(monkeypatch, file, old, new):
    """In place, so that those who have imported a function run the new code too."""
    module = importlib.import_module("uqflow." + file.removesuffix(".py").replace("/", "."))
    source, mutant = Path(module.__file__).read_text(), {"__name__": module.__name__}
    assert source.count(old) == 1
    exec(source.replace(old, new), mutant)

    def replace(owner, members):
        for name, member in members.items():
            if name.isupper():
                monkeypatch.setattr(owner, name, member)
            elif getattr(member, "__module__", None) != module.__name__:
                continue
            elif inspect.isclass(member):
                replace(getattr(owner, name), vars(member))
            elif inspect.isfunction(member) and not name.startswith("__"):
                function = inspect.unwrap(getattr(owner, name))
                monkeypatch.setattr(function, "__code__", inspect.unwrap(member).__code__)

    replace(module, mutant)


@pytest.fixture(scope="module")
def before():
    return probe()


def test_compiling_the_same_code_again_moves_no_probe(before, monkeypatch):
    for file, old in {file: old for file, old, _ in MUTATIONS.values()}.items():
        mutate(monkeypatch, file, old, old)
    assert probe() == before


@pytest.mark.parametrize(("file", "old", "new"), MUTATIONS.values(), ids=MUTATIONS)
def test_a_mutation_moves_a_probe(before, monkeypatch, file, old, new):
    mutate(monkeypatch, file, old, new)
    assert list(moved_numbers(before, probe()))


def test_every_recorded_metric_and_attack_is_in_its_entrys_probe():
    for recording in Snapshot.load(ROOT / "results/reference").recordings.values():
        for row in recording.rows:
            probed = recording.entries[row["method"]]["probe"]
            names = [f"formula of {row['metric']}"] * (row["metric"] not in MARKS)
            if row["method"] in OOD_BASELINES:
                assert any(key.startswith(f"{row['metric']} on") for key in probed)
                continue
            if row["attack"]:
                names = [f"{names[0]} under attack", f"underflow of {row['attack']}"]
            assert {*names} <= probed.keys(), row
