import contextlib
import shutil

import pytest

from papers.reference.made_up_snapshot import made_up_run, record


@pytest.fixture(scope="package")
def recorded_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    with contextlib.chdir(folder):
        run = made_up_run().write_inputs()
        for name in ("cdn_mnist", "extra"):
            record(run, name)
    return folder


@pytest.fixture
def run(recorded_once, tmp_path, monkeypatch):
    """A finished run, of which the snapshot holds cdn_mnist and extra."""
    shutil.copytree(recorded_once, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return made_up_run()
