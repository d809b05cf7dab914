import importlib
import sys

import pytest

from uqflow.pipeline import digests

JOB = "def run(x):\n    return x + 1\n"


def forget():
    """Each Snakemake command is a new process, with empty caches."""
    importlib.invalidate_caches()
    for member in vars(digests).values():
        if hasattr(member, "cache_clear"):
            member.cache_clear()


@pytest.fixture
def digest_after(tmp_path, monkeypatch):
    """Writes files into a small project, and gives the digest of its module `lab.job`."""
    monkeypatch.syspath_prepend(tmp_path)

    def digest_after(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        forget()
        return digests.code_digest("lab.job")

    digest_after({"lab/__init__.py": "", "lab/job.py": JOB, "lab/shared.py": "RATE = 1"})
    yield digest_after
    forget()


def installed(distribution, version, package):
    return {
        f"{distribution}.dist-info/METADATA": f"Name: {distribution}\nVersion: {version}\n",
        f"{distribution}.dist-info/RECORD": f"{package}/__init__.py,,\n",
    }


@pytest.mark.parametrize(
    "code",
    [
        pytest.param("# Adds one.\ndef run(x):\n    return x + 1  # here\n", id="comments"),
        pytest.param(
            '"""A job."""\ndef run(x):\n    """Add."""\n    return x + 1', id="docstrings"
        ),
        pytest.param("\n\ndef run(\n  x,\n):\n  return (x +\n    1)\n", id="formatting"),
        pytest.param(JOB + "if TYPE_CHECKING:\n    import lab.shared\n", id="TYPE_CHECKING"),
        pytest.param(
            JOB + "if typing.TYPE_CHECKING:\n    import lab.shared\n", id="typing.TYPE_CHECKING"
        ),
    ],
)
def test_what_never_runs_does_not_count(digest_after, code):
    assert digest_after({}) == digest_after({"lab/job.py": code})


def test_docstrings_of_classes_and_attributes_do_not_count(digest_after):
    plain = digest_after({"lab/job.py": "class Job:\n  rate = 1"})
    assert plain == digest_after({"lab/job.py": 'class Job:\n  "A job."\n  rate = 1\n  "A rate."'})


@pytest.mark.parametrize(
    ("old", "new"),
    [("1", "2"), ("1", "1.0"), ("1", "True"), ("+", "-"), ("(x)", "(x=0)"), ("return ", "")],
)
def test_any_change_to_the_code_counts(digest_after, old, new):
    assert digest_after({}) != digest_after({"lab/job.py": JOB.replace(old, new)})


IMPORTS = [
    "import lab.shared",
    "import lab.shared as other",
    "from lab import shared",
    "from lab.shared import RATE",
    "from lab.shared import *",
    "from . import shared",
    "from .shared import RATE",
    "def run():\n  import lab.shared",
    "class Job:\n  def run(self):\n    with self:\n      import lab.shared",
    "try:\n  pass\nexcept ImportError:\n  import lab.shared",
    "try:\n  pass\nfinally:\n  import lab.shared",
    "match x:\n  case 1:\n    import lab.shared",
    "if TYPE_CHECKING:\n  pass\nelse:\n  import lab.shared",
    "if not TYPE_CHECKING:\n  import lab.shared",
]


@pytest.mark.parametrize("code", IMPORTS)
def test_an_imported_module_counts_however_it_is_imported(digest_after, code):
    assert digest_after({"lab/job.py": code}) != digest_after({"lab/shared.py": "RATE = 2"})


@pytest.mark.parametrize("code", ["import lab", "if TYPE_CHECKING:\n  import lab.shared"])
def test_a_module_that_is_not_imported_does_not_count(digest_after, code):
    assert digest_after({"lab/job.py": code}) == digest_after({"lab/shared.py": "RATE = 2"})


@pytest.mark.parametrize("edited", ["lab/shared.py", "lab/inner/__init__.py", "lab/__init__.py"])
def test_indirect_imports_and_parent_packages_count_even_in_a_cycle(digest_after, edited):
    project = {
        "lab/job.py": "from lab.inner.step import run",
        "lab/inner/__init__.py": "",
        "lab/inner/step.py": "from .. import job, shared",
    }
    assert digest_after(project) != digest_after({edited: "RATE = 2"})


@pytest.mark.parametrize("edited", ["my_layers.py", "my_parts/init.py", "lab/shared.py"])
def test_a_users_loose_modules_are_followed_like_the_jobs_own(digest_after, edited):
    project = {
        "lab/job.py": "import my_layers",
        "my_layers.py": "from my_parts import init",
        "my_parts/init.py": "import lab.shared",
    }
    assert digest_after(project) != digest_after({edited: "RATE = 2"})


@pytest.mark.parametrize("distribution", ["gadget", "python_gadget"])
def test_a_library_counts_by_its_version_and_not_by_its_text(digest_after, distribution):
    project = {"lab/job.py": "from gadget.parts import wheel", "gadget/__init__.py": ""}
    first = digest_after(project | installed(distribution, "1.0", "gadget"))
    assert digest_after({"gadget/__init__.py": "RATE = 2"}) == first
    assert digest_after(installed(distribution, "1.1", "gadget")) != first


def test_installing_an_optional_library_counts(digest_after):
    without = digest_after({"lab/job.py": "def run():\n  import gadget"})
    assert without != digest_after({"gadget/__init__.py": ""} | installed("gadget", "1", "gadget"))


def test_no_code_is_run_to_take_its_digest(digest_after):
    fails = "from lab.inner import step\nraise SystemExit"
    files = ["lab/__init__.py", "lab/job.py", "lab/inner/__init__.py", "lab/inner/step.py"]
    digest_after(dict.fromkeys(files, fails))
    assert "lab" not in sys.modules


def test_moving_the_project_changes_nothing(digest_after, tmp_path, monkeypatch):
    before = digest_after({"lab/job.py": "import lab.shared"})
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "lab").rename(tmp_path / "elsewhere/lab")
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")
    assert digest_after({}) == before
