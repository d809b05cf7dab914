"""What a config may say, and how a mistake in it is reported before any job starts."""

import re
import subprocess
import sys

import pytest
import yaml
from snakemake.cli import parse_config

from checkout import ROOT, default_config, merged
from uqflow.core.errors import UqflowError
from uqflow.data.settings import Files, Images, Synthetic
from uqflow.learning.recipe import Attacks, Network, Observation, Training
from uqflow.pipeline.config import Config, EntryConfig, Experiment, LambdaSweep
from uqflow.pipeline.plan import Plan

DEFAULT = default_config()
MNIST, CUBIC = "experiments.cdn_mnist", "experiments.cdn_cubic"
CDN = f"{MNIST}.methods.cdn"
OVERRIDES = [
    path
    for path in sorted((ROOT / "config").glob("*.yaml"))
    if "experiments" in yaml.safe_load(path.read_bytes())
]


def setting(dotted_key, value):
    for key in reversed(dotted_key.split(".")):
        value = {key: value}
    return value


def plan_with(*changes):
    return Plan(merged(DEFAULT, *changes))


def refusal(*changes):
    with pytest.raises(UqflowError) as failure:
        plan_with(*changes)
    return str(failure.value)


@pytest.mark.parametrize(
    ("key", "nearest"),
    [
        ("seed", "seeds"),
        (f"{MNIST}.trainig", "training"),
        (f"{MNIST}.training.step", "steps"),
        (f"{MNIST}.network.hiden", "hidden"),
        (f"{MNIST}.dataset.auxilary", "auxiliary"),
        (f"{CUBIC}.dataset.trainsize", "train_size"),
        (f"{MNIST}.attacks.epsilon", "eps"),
        (f"{MNIST}.lambda_sweep.value", "values"),
        (f"{CDN}.option", "options"),
        (f"{CDN}.options.kl_wieght", "kl_weight"),
        (f"{CDN}.training.Steps", "steps"),
        (f"{CDN}.observation.standardise", "standardize"),
    ],
)
def test_a_misspelt_key_is_named_with_the_nearest_valid_one(key, nearest):
    assert refusal(setting(key, 1)) == f"Unknown key {key}. Did you mean {nearest!r}?"


@pytest.mark.parametrize(
    ("key", "value", "nearest"),
    [
        ("device", "cuad", "cuda"),
        ("gpu_jobs", ["attack"], "attacks"),
        ("mirrors.mnst", [], "mnist"),
        (f"{MNIST}.dataset.source", "fasion", "fashion"),
        (f"{MNIST}.dataset.ood", ["notmnst"], "notmnist"),
        (f"{CUBIC}.observation.variance", "learnt", "learned"),
        (f"{CDN}.groups", ["tabel"], "table"),
        (f"{CDN}.options.objective", "VIB", "vib"),
        (f"{MNIST}.methods.ensembel", {}, "ensemble"),
    ],
)
def test_a_misspelt_choice_gets_one_line_with_the_nearest_valid_one(key, value, nearest):
    (line,) = refusal(setting(key, value)).splitlines()
    assert line.startswith(key)
    assert f"Did you mean {nearest!r}?" in line


def test_every_choice_is_listed_as_the_nearest_may_not_be_the_one_meant():
    assert refusal({"device": "gpu"}).endswith("Choose from 'auto', 'cpu' or 'cuda'.")


def test_a_variant_of_a_misspelt_method_is_refused():
    assert refusal(setting(f"{MNIST}.methods.mine.method", "k-fac")) == (
        f"{MNIST}.methods.mine: Unknown method 'k-fac'. Did you mean 'kfac'?"
    )


def test_switching_off_a_misspelt_entry_is_refused_rather_than_ignored():
    message = refusal(setting(f"{MNIST}.methods.cdn_ml1O.enabled", False))
    assert f"{MNIST}.methods.cdn_ml1O" in message
    assert "Did you mean 'cdn_ml10'?" in message


def test_a_misspelt_experiment_is_named_with_the_nearest_valid_one():
    message = refusal(setting("experiments.cdn_mnst.enabled", False))
    assert "experiments.cdn_mnst" in message
    assert "Did you mean 'cdn_mnist'?" in message


@pytest.mark.parametrize(
    ("key", "value", "reason"),
    [
        (f"{MNIST}.training.steps", -1, "greater than or equal to 0"),
        (f"{CDN}.training.steps", -1, "greater than or equal to 0"),
        (f"{CDN}.training.batch_size", 0, "greater than 0"),
        (f"{CDN}.training.steps", 2.5, "valid integer"),
        (f"{CDN}.training.steps", True, "not true or false"),
        (f"{CDN}.training.learning_rate", float("nan"), "finite number"),
        (f"{CDN}.options.samples", -1, "greater than 0"),
        (f"{CUBIC}.observation.variance", -1, "greater than 0"),
        (f"{MNIST}.network.hidden", 100, "expected a list"),
        (f"{MNIST}.network.hidden", [], "at least 1 item"),
        (f"{MNIST}.methods.mcd", False, "expected keys and their values"),
        ("gpus", 2, "less than or equal to 1"),
        ("run", "../elsewhere", "should match pattern"),
    ],
)
def test_a_bad_value_gets_one_line_with_its_key_and_the_reason(key, value, reason):
    (line,) = refusal(setting(key, value)).splitlines()
    assert line.startswith(f"{key} cannot be {value!r}: ")
    assert reason in line


def test_a_bad_item_is_named_rather_than_its_list():
    (line,) = refusal(setting(f"{MNIST}.network.hidden", [-5])).splitlines()
    assert line.startswith(f"{MNIST}.network.hidden cannot be -5")


def test_several_mistakes_are_reported_together():
    mine = {"dataset": {"train_size": 20}, "methods": {}, "lambda_sweep": {}}
    assert set(refusal({"gpu": 1, "experiments": {"mine": mine}}).splitlines()) == {
        "Unknown key gpu. Did you mean 'gpus'?",
        "The key experiments.mine.dataset.source is missing.",
        "The key experiments.mine.lambda_sweep.values is missing.",
    }


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        (f"{CUBIC}.methods.dpn", {}, "dpn does not do regression"),
        (f"{MNIST}.dataset.auxiliary", None, "Set dataset.auxiliary"),
        ("experiments.hybrid_regression.observation.variance", "input", "hybrid cannot make noise"),
        (f"{MNIST}.lambda_sweep.method", "cnd", "names 'cnd'. Did you mean"),
        (f"{MNIST}.lambda_sweep.followers", ["mcd"], "'mcd', which has no option kl_weight"),
        (f"{MNIST}.methods.mine.method", "no_such_module:Mine", "Cannot import"),
        ("run", "reference", "kept for published results"),
    ],
)
def test_settings_that_cannot_work_are_refused(key, value, message):
    assert message in refusal(setting(key, value))


@pytest.mark.parametrize(
    ("argument", "seeds"),
    [("seeds=3", (0, 1, 2)), ("seeds=1", (0,)), ("seeds=[0,1]", (0, 1)), ("seeds=[7]", (7,))],
)
def test_seeds_on_the_command_line_are_a_count_or_a_list(argument, seeds):
    plan = plan_with(parse_config([argument]))
    assert {entry.seeds for entry in plan.variants.values() if not entry.is_baseline} == {seeds}


@pytest.mark.parametrize("text", ["0", "-1", "1.5", "True", "0,1", "[]", "[1,1]", "[-1]", "all"])
def test_seeds_that_mean_nothing_are_refused(text):
    assert refusal(parse_config([f"seeds={text}"])).startswith("seeds cannot be")


@pytest.mark.parametrize(
    ("text", "meaning"), [("false", False), ("False", False), ("0", False), ("true", True)]
)
def test_a_flag_on_the_command_line_means_what_it_says(text, meaning):
    assert plan_with(parse_config([f"use_best_lambda={text}"])).config.use_best_lambda is meaning


def test_a_flag_that_is_neither_true_nor_false_is_refused():
    assert refusal(parse_config(["use_best_lambda=flase"])).startswith("use_best_lambda cannot be")


def test_nested_values_on_the_command_line_get_their_types():
    changes = "{cdn: {training: {steps: 7}, options: {kl_weight: 1e-3}}, mcd: {enabled: false}}"
    plan = plan_with(parse_config([f"experiments={{cdn_mnist: {{methods: {changes}}}}}"]))
    recipe = plan.variants["cdn_mnist/cdn"].recipe
    assert (recipe.training.steps, recipe.options["kl_weight"]) == (7, 0.001)
    assert "cdn_mnist/mcd" not in plan.variants


@pytest.mark.parametrize("path", OVERRIDES, ids=lambda path: path.name)
def test_each_shipped_config_is_valid_and_has_a_run_of_its_own(path):
    plan = plan_with(yaml.safe_load(path.read_bytes()))
    assert plan.variants
    # More seeds only add to the default run.
    assert (plan.config.run == "paper") == (path.name in ("config.yaml", "thorough.yaml"))


def test_checking_a_config_imports_nothing_slow():
    script = """
import sys, yaml
from uqflow.pipeline.plan import Plan
from uqflow.papers.exhibits import PAPERS
from uqflow.pipeline.reference import recording, reuse
from uqflow.pipeline.summaries import provenance

config = yaml.safe_load(open("config/config.yaml", "rb"))
provenance(Plan(config, published=PAPERS), *config["experiments"])
print(*sys.modules)
"""
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert "uqflow.learning.catalog" in modules
    assert not {"torch", "pyro", "numba", "sklearn", "scipy", "pandas", "matplotlib"} & set(modules)


def test_the_reference_lists_every_key():
    sections = [Config, Experiment, Synthetic, Images, Files, Network, Training, Observation]
    sections += [EntryConfig, Attacks, LambdaSweep]
    reference = (ROOT / "config/README.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"^\| `(?:\w+\.)?(\w+)` \|", reference, re.MULTILINE))
    fields = [field for section in sections for field in section.model_fields.items()]
    assert {field.alias or key for key, field in fields if not field.exclude} - listed == set()


def test_the_references_examples_are_valid():
    reference = (ROOT / "config/README.md").read_text(encoding="utf-8")
    examples = re.findall(r"```yaml\n(.*?)```", reference, re.DOTALL)
    assert examples
    for example in examples:
        assert plan_with(yaml.safe_load(example)).config != plan_with().config
