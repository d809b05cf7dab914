"""A user's settings over the shipped ones, and those that would have no effect."""

import pytest
import yaml

from checkout import ROOT, default_config
from uqflow.core.errors import UqflowError
from uqflow.pipeline.idle_settings import check_effects
from uqflow.pipeline.merging import merged, repeated_keys
from uqflow.pipeline.plan import Plan

NOTHING_SHIPPED = {"experiments": {}}
CIRCLES = "dataset: {source: circles, train_size: 20}"
SINE = "dataset: {source: sine, train_size: 20}"
DIGITS = "source: demo_digits, ood: [noise]"
LENET = "module: 'uqflow.networks:LeNet5'"


def check(given, shipped=NOTHING_SHIPPED):
    check_effects(Plan(merged(shipped, given)), shipped, given)


def own(text):
    return {"experiments": {"mine": {"methods": {"mcd": {}}} | yaml.safe_load(f"{{{text}}}")}}


@pytest.mark.parametrize(
    ("text", "key"),
    [
        (f"{SINE}, attacks: {{}}", "attacks"),
        (f"{CIRCLES}, observation: {{variance: 2}}", "observation.variance"),
        (f"{CIRCLES}, attacks: {{}}, methods: {{forest: {{}}}}", "attacks"),
        (f"{SINE}, training: {{steps: 5}}, methods: {{gp: {{}}}}", "training"),
        (f"{SINE}, methods: {{gp: {{training: {{steps: 5}}}}}}", "methods.gp.training"),
        (f"{CIRCLES}, attacks: {{}}, methods: {{mcd: {{groups: [table]}}}}", "attacks"),
        (f"dataset: {{{DIGITS}, rotated_size: 9}}", "dataset.rotated_size"),
        (f"{SINE}, draws: 5, methods: {{mcd: {{draws: 9}}}}", "draws"),
        (
            f"{SINE}, training: {{steps: 5}}, methods: {{mcd: {{training: {{steps: 9}}}}}}",
            "training.steps",
        ),
        (f"dataset: {{{DIGITS}}}, network: {{{LENET}, activation: tanh}}", "network.activation"),
        (
            f"{SINE}, methods: {{cdn: {{options: {{objective: vib}}}}}}",
            "methods.cdn.options.objective",
        ),
        (
            f"{SINE}, methods: {{hybrid: {{options: {{engine: exact, warmup: 9}}}}}}",
            "methods.hybrid.options.warmup",
        ),
        (
            f"{CIRCLES}, methods: {{kfac: {{grid: {{options: {{precision_prior: [0, 6]}}}}}}}}",
            "methods.kfac.grid.options.precision_prior",
        ),
        (
            f"{SINE}, methods: {{mcd: {{training: {{steps: 5}}, "
            "grid: {training: {steps: [7, 9]}}}}",
            "methods.mcd.training.steps",
        ),
        (f"{SINE}, tuning_seeds: 2", "tuning_seeds"),
    ],
)
def test_a_setting_without_effect_is_refused_by_its_key(text, key):
    with pytest.raises(UqflowError) as failure:
        check(own(text))
    (line,) = str(failure.value).splitlines()
    assert line.startswith(f"experiments.mine.{key} has no effect: ")


@pytest.mark.parametrize(
    "text",
    [
        f"{CIRCLES}, attacks: {{}}",
        f"{CIRCLES}, attacks: {{}}, draws: 5, methods: {{mcd: {{}}, forest: {{}}}}",
        f"{SINE}, draws: 5, methods: {{mcd: {{draws: 9}}, vi: {{}}}}",
        f"{SINE}, methods: {{cdn: {{options: {{objective: vib}}, "
        "grid: {options: {samples: [1, 3]}}}}",
        f"dataset: {{{DIGITS}}}, network: {{{LENET}, hidden: [9], activation: tanh}}, "
        "methods: {map: {}, cdn: {}}",
    ],
)
def test_a_setting_that_one_entry_or_candidate_uses_is_taken(text):
    check(own(text))


@pytest.mark.parametrize("name", ["config", "demo", "thorough", "tuning"])
def test_no_shipped_config_has_a_setting_without_effect(name):
    file = ROOT / f"config/{name}.yaml"
    check(yaml.safe_load(file.read_bytes()), default_config())
    assert repeated_keys(file) == []


def test_a_key_given_twice_is_named_with_both_lines(tmp_path):
    (file := tmp_path / "study.yaml").write_text("methods:\n  mcd: {}\n  vi: {}\n  mcd: {}\n")
    (warning,) = repeated_keys(file)
    assert warning.startswith("study.yaml, line 2: mcd has no effect, because line 4")


@pytest.mark.parametrize(
    ("change", "steps"),
    [
        ("draws: 5", [7, 9]),
        ("training: {steps: 3}", [3]),
        ("methods: {mcd: {training: {steps: 3}}}", [3]),
    ],
)
def test_a_users_value_ends_a_shipped_sweep_over_it(change, steps):
    shipped = own(f"{SINE}, methods: {{mcd: {{grid: {{training: {{steps: [7, 9]}}}}}}}}")
    plan = Plan(merged(shipped, {"experiments": {"mine": yaml.safe_load(change)}}))
    assert [each["training"]["steps"] for each in plan.train("mine/mcd", "0")["recipes"]] == steps


def test_a_change_leaves_the_other_uses_of_an_anchor_alone():
    change = {"methods": {"vi_elbo": {"training": {"learning_rate": 0.5}}}}
    plan = Plan(merged(default_config(), {"experiments": {"hybrid_regression": change}}))
    rates = [plan.variants[f"hybrid_{name}/vi_elbo"] for name in ("regression", "circles")]
    assert [each.recipe.training.learning_rate for each in rates] == [0.5, 0.0001]
