"""`make install` must work on the oldest Python that the README names, such as Debian 12's."""

from importlib.metadata import distributions
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

PINS = Path(__file__).parents[2] / "envs/requirements.txt"


def test_every_pinned_package_installs_on_the_first_python_3_11():
    lines = (line.partition("==") for line in PINS.read_text().splitlines() if line[0] != "#")
    pins = {(canonicalize_name(name), version) for name, _, version in lines}
    needs = {
        each.name: each.metadata.get("Requires-Python", "")
        for each in distributions()
        if (canonicalize_name(each.name), each.version) in pins
    }
    assert needs
    assert {name: need for name, need in needs.items() if "3.11.0" not in SpecifierSet(need)} == {}
