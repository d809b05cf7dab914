"""From a valid config to the jobs' specs and inputs, without Snakemake."""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml

from checkout import ROOT, default_config, merged, papers_plan
from uqflow.core.errors import UqflowError
from uqflow.data.image_sets.sources import IDX_FILES
from uqflow.jobs.records import choose_lambda
from uqflow.metrics.score_files import write_scores
from uqflow.papers.exhibits import EXHIBITS
from uqflow.pipeline import summaries, targets
from uqflow.pipeline.plan import DOWNLOADS

DEFAULT = default_config()
DEMO = yaml.safe_load((ROOT / "config/demo.yaml").read_bytes())
PAPERS_METHODS = {"hybrid", "vi", "mcd", "ensemble", "cdn", "vmg", "mnf", "kfac", "dpn"}
CDN, HYBRID = "cdn_mnist/cdn", "hybrid_mnist/hybrid"
# 10,010 stochastic weights, over 10 classes.
WIDE = {"experiments": {"hybrid_mnist": {"network": {"hidden": [1000]}}}}


@pytest.fixture(autouse=True)
def empty_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("UQFLOW_DATA_DIR", raising=False)


def plan_with(*changes, **top_level):
    return papers_plan(merged(DEFAULT, *changes, top_level))


def in_mnist(**changes):
    return {"experiments": {"cdn_mnist": changes}}


def is_toy_cdn(name, variant):
    return variant.method == "cdn" and name.startswith(("cdn_cubic", "cdn_hetero"))


def with_engine(engine):
    return {
        "experiments": {"hybrid_mnist": {"methods": {"hybrid": {"options": {"engine": engine}}}}}
    }


def shown(plan):
    return summaries.metrics(plan, *plan.part())["selection"]["experiments"]


class TestVariants:
    @pytest.mark.parametrize("seeds", [[0, 2], [2, 0], [2]], ids=str)
    def test_seed_0_tunes_whichever_seeds_are_listed(self, seeds):
        plan, tuned = plan_with(seeds=seeds), "beyond_mnist/map"
        assert plan.train(tuned, "2") == plan_with().train(tuned, "2")
        assert plan.tuned(tuned, "2") == [plan.layout.model(tuned, 0)]

    def test_only_keeps_the_named_entries_and_refuses_a_misspelt_one(self):
        assert {v.name for v in plan_with(only=["mcd", "vi"]).variants.values()} == {"mcd", "vi"}
        with pytest.raises(UqflowError, match="Did you mean 'mcd'"):
            plan_with(only=["mdc"])

    def test_a_module_that_only_an_alternative_names_counts_as_the_jobs_code(self):
        entry = {"alternatives": [{"options": {"module": "uqflow.networks:LeNet5"}}]}
        plan = plan_with({"experiments": {"hybrid_mnist": {"methods": {"hybrid": entry}}}})
        assert plan.train(HYBRID, "0")["code"] != plan_with().train(HYBRID, "0")["code"]

    def test_an_entry_changes_only_the_settings_that_it_names(self):
        entry = {"method": "mcd", "training": {"steps": 7}, "draws": 3}
        variants = plan_with(
            in_mnist(training={"batch_size": 9}, methods={"short": entry})
        ).variants
        short, usual = variants["cdn_mnist/short"], variants["cdn_mnist/mcd"]
        assert (short.recipe.training.steps, short.settings["draws"]) == (7, 3)
        assert (usual.recipe.training.steps, usual.settings["draws"]) == (20_000, 100)
        assert short.recipe.training.batch_size == usual.recipe.training.batch_size == 9

    def test_a_changed_option_changes_no_other_models_spec(self):
        before = plan_with()
        after = plan_with(in_mnist(methods={"mcd": {"options": {"dropout": 0.25}}}))
        changed = {v for v in before.variants if before.train(v, "0") != after.train(v, "0")}
        assert changed == {"cdn_mnist/mcd"}

    def test_randomness_follows_experiment_method_seed_and_job_but_not_the_variant(self):
        plan = plan_with()
        specs = [
            plan.train(CDN, "0"),
            plan.train(CDN, "1"),
            plan.predict(CDN, "0"),
            plan.train("cdn_mnist/mcd", "0"),
            plan.train("cdn_fashion/cdn", "0"),
        ]
        assert len({spec["seed"] for spec in specs}) == len(specs)
        assert plan.train("cdn_mnist/cdn_ml10", "0")["seed"] == specs[0]["seed"]

    def test_pgds_settings_leave_the_other_attacks_alone(self):
        before, after = plan_with(), plan_with(in_mnist(attacks={"pgd_steps": 3}))
        assert before.attack(CDN, "0", "pgd") != after.attack(CDN, "0", "pgd")
        assert before.attack(CDN, "0", "fgsm") == after.attack(CDN, "0", "fgsm")

    def test_a_disabled_experiment_takes_its_targets_with_it(self):
        plan = plan_with(in_mnist(enabled=False))
        assert not any("cdn_mnist" in file for file in targets.scores(plan, *plan.part()))
        assert "cdn_table1" not in targets.available(plan)
        with pytest.raises(UqflowError, match=r"for cdn_table1 to show\. Enable cdn_mnist"):
            targets.outputs(plan, "cdn_table1")


class TestData:
    @staticmethod
    def put(folder, content=b"pixels"):
        path = Path(folder, "mnist", IDX_FILES[0])
        path.parent.mkdir(parents=True)
        path.write_bytes(content)

    def test_data_dir_comes_from_the_config_or_else_the_environment(self, monkeypatch):
        assert plan_with().data_dir == Path("resources")
        monkeypatch.setenv("UQFLOW_DATA_DIR", "from_environment")
        assert plan_with().data_dir == Path("from_environment")
        assert plan_with(data_dir="~/data").data_dir == Path.home() / "data"

    def test_exactly_the_missing_files_are_downloaded(self):
        self.put("resources")
        assert plan_with().downloads("hybrid_mnist") == [
            f"{DOWNLOADS}/mnist/{file}" for file in IDX_FILES[1:]
        ]

    def test_a_local_file_counts_by_its_content_and_not_by_its_place(self):
        specs = {}
        for folder, content in {"here": b"pixels", "there": b"pixels", "other": b"edited"}.items():
            self.put(folder, content)
            specs[folder] = plan_with(data_dir=folder).dataset("hybrid_mnist", "0")
        assert specs["here"] == specs["there"] != specs["other"]

    def test_seeds_share_a_dataset_unless_it_is_random(self):
        path = plan_with().dataset_path
        assert path("cdn_mnist", 0) == path("cdn_mnist", 1)
        assert path("hybrid_mnist", 0) != path("hybrid_mnist", 1)


def of_papers(plan):
    return {n: v for n, v in models(plan).items() if not plan.experiments[v.experiment].beyond}


def models(plan):
    return {name: each for name, each in plan.variants.items() if not each.is_baseline}


class TestGpus:
    @staticmethod
    def requesting(plan):
        """The methods whose training for the papers requests a GPU."""
        return {v.method for v in of_papers(plan).values() if plan.requests_gpu(v.device)}

    @pytest.mark.parametrize(
        ("config", "methods"),
        [
            ({}, []),
            ({"gpus": 1}, ["cdn"]),
            ({"gpus": 1, "device": "cuda"}, ["cdn", "hybrid", "hybrid_gp"]),
            ({"gpus": 1, "device": "cpu"}, []),
            ({"gpus": 1, "gpu_jobs": ["mnf", "cdn"]}, ["mnf", "cdn"]),
            ({"gpus": 1, "gpu_jobs": []}, []),
            ({"gpus": 0, "gpu_jobs": ["mnf"]}, []),
        ],
        ids=str,
    )
    def test_a_job_requests_a_gpu_exactly_when_it_is_told_to_use_one(self, config, methods):
        plan = plan_with(config)
        assert self.requesting(plan) == set(methods)
        for name, variant in of_papers(plan).items():
            is_idle = plan.config.device == "auto" and is_toy_cdn(name, variant)
            wanted = plan.config.device if variant.method in methods and not is_idle else "cpu"
            assert plan.train(name, "0")["device"] == wanted

    def test_cuda_without_gpus_uses_this_machines_gpu_and_requests_none(self):
        plan = plan_with(device="cuda")
        assert plan.train(CDN, "0")["device"] == "cuda"
        assert self.requesting(plan) == set()

    def test_predictions_opt_in_apart_from_training(self):
        assert plan_with(gpus=1).predict(CDN, "0")["device"] == "cpu"
        plan = plan_with(gpus=1, gpu_jobs=["predictions"])
        assert plan.predict(CDN, "0")["device"] == "auto"
        assert self.requesting(plan) == set()

    def test_attacks_opt_in_apart_from_training(self):
        assert plan_with(gpus=1).attack(CDN, "0", "pgd")["device"] == "cpu"
        plan = plan_with(gpus=1, gpu_jobs=["attacks"])
        assert plan.attack(CDN, "0", "pgd")["device"] == "auto"
        assert self.requesting(plan) == set()

    @pytest.mark.parametrize("attack", ["authors", "authors10"])
    def test_the_authors_attack_stays_on_the_cpu(self, attack):
        on_gpu = plan_with(gpus=1, device="cuda", gpu_jobs=["attacks"])
        assert on_gpu.attack(CDN, "0", attack) == plan_with().attack(CDN, "0", attack)

    @pytest.mark.parametrize(
        ("changes", "engine", "requests"),
        [
            pytest.param([], "compiled", False, id="a small layer"),
            pytest.param([WIDE], "pyro", True, id="a large layer"),
            pytest.param([WIDE, {"gpus": 0}], "compiled", False, id="large, but no GPU"),
            pytest.param([WIDE, {"device": "cpu"}], "compiled", False, id="large, on the CPU"),
            pytest.param([WIDE, {"gpu_jobs": []}], "compiled", False, id="large, opted out"),
            pytest.param([WIDE, with_engine("compiled")], "compiled", False, id="large, compiled"),
            pytest.param([with_engine("pyro")], "pyro", True, id="small, Pyro forced"),
            pytest.param([{"device": "cuda"}], "pyro", True, id="small, on the GPU"),
        ],
    )
    def test_hybrids_engine_follows_the_layers_size_and_only_pyro_requests_a_gpu(
        self, changes, engine, requests
    ):
        plan = plan_with({"gpus": 1}, *changes)
        variant = plan.variants[HYBRID]
        assert variant.recipe.options["engine"] == engine
        assert plan.requests_gpu(variant.device) == requests

    @pytest.mark.parametrize(("columns", "requests"), [(2, False), (600, True)])
    def test_a_cdn_on_a_users_table_requests_a_gpu_by_the_tables_size(
        self, columns, requests, tmp_path, monkeypatch
    ):
        monkeypatch.chdir(tmp_path)
        header = ",".join([*(f"x{column}" for column in range(columns)), "y"])
        table = np.random.default_rng(0).normal(size=(200, columns + 1))
        np.savetxt("table.csv", table, "%.3f", ",", header=header, comments="")
        own = {
            "dataset": {"source": "table.csv", "target": "y"},
            "network": {"hidden": [100]},
            "training": {"batch_size": 200},
            "methods": {"cdn": {}},
        }
        plan = plan_with({"gpus": 1, "experiments": {"own": own}})
        assert plan.requests_gpu(plan.variants["own/cdn"].device) == requests

    def test_hybrid_requests_a_gpu_for_a_module_or_for_weights_that_pyro_samples(self):
        plan = plan_with(gpus=1)
        entries = ("beyond_lenet/hybrid", "beyond_stochastic/first", "beyond_stochastic/last")
        requests = [plan.requests_gpu(plan.variants[name].device) for name in entries]
        assert requests == [True, True, False]

    def test_offering_a_gpu_retrains_only_the_models_that_use_it(self):
        without, offered = plan_with(), plan_with(gpus=1)
        for name, variant in of_papers(without).items():
            changed = without.train(name, "0") != offered.train(name, "0")
            assert changed == (variant.method == "cdn" and not is_toy_cdn(name, variant)), name


class TestLambdaSweep:
    @staticmethod
    def choose(plan, accuracies):
        """Stand in for the sweeps' training, and run the job that picks each winner."""
        for experiment in ("cdn_mnist", "cdn_fashion"):
            for value, trial in plan.lambda_trials(experiment).items():
                path = plan.layout.scores(trial.id, 0)
                accuracy = accuracies.get(value, 0.5)
                splits = {"validation": accuracy, "test": 1 - accuracy}
                rows = [{"split": s, "metric": "accuracy", "value": v} for s, v in splits.items()]
                write_scores(Path(path), rows)
            choice = Path(plan.layout.lambda_choice(experiment))
            choose_lambda(summaries.choose_lambda(plan, experiment), choice)

    @staticmethod
    def lambdas_in_table1(plan):
        experiment = summaries.exhibit(plan, "cdn_table1")["selection"]["experiments"]["cdn_mnist"]
        return [
            experiment["methods"][name]["kl_weight"] for name in ("cdn", "cdn_ml10", "cdn_vib10")
        ]

    def test_the_trials_are_the_papers_five_values_and_one_is_the_headline_model(self):
        plan = plan_with()
        trials = plan.lambda_trials("cdn_mnist")
        weights = [trial.recipe.options["kl_weight"] for trial in trials.values()]
        assert list(trials) == weights == [1e-4, 1e-5, 1e-6, 1e-7, 1e-8]
        assert trials[1e-5] is plan.variants[CDN]

    def test_no_two_models_are_the_same(self):
        plan = plan_with()
        names = [name for name in models(plan) if ".setups." not in name]
        specs = {json.dumps(plan.train(name, "0") | {"title": ""}) for name in names}
        assert len(specs) == len(names)

    def test_other_values_train_with_seed_0_alone_whichever_seeds_are_listed(self):
        files = targets.scores(plan_with(seeds=[4, 2]), *plan_with(seeds=[4, 2]).part())
        assert [Path(file).name for file in files if "cdn_mnist/cdn.lambda" in file] == [
            "0.csv"
        ] * 4

    @pytest.mark.parametrize(
        ("use_best", "accuracies", "expected"),
        [
            pytest.param(False, {1e-6: 0.9}, [1e-5, 1e-5, 1e-5], id="the authors' by default"),
            pytest.param(True, {1e-6: 0.9}, [1e-6, 1e-6, 1e-5], id="the winner and its follower"),
            pytest.param(True, {1e-8: 0.9, 1e-7: 0.9}, [1e-7, 1e-7, 1e-5], id="the first of a tie"),
        ],
    )
    def test_later_rules_take_the_validation_winner_when_asked(
        self, use_best, accuracies, expected
    ):
        plan = plan_with(use_best_lambda=use_best)
        self.choose(plan, accuracies)
        assert self.lambdas_in_table1(plan) == expected

    def test_the_winners_trial_is_reused_and_not_trained_again(self):
        plan = plan_with(use_best_lambda=True)
        self.choose(plan, {1e-6: 0.9})
        inputs = targets.exhibit_inputs(plan, "cdn_table1")
        assert plan.layout.scores(f"{CDN}.lambda1e-06", 0) in inputs
        assert plan.layout.scores(CDN, 0) not in inputs


class TestDemo:
    def test_it_covers_every_method_of_both_papers_and_every_target(self):
        plan = plan_with(DEMO)
        assert {variant.method for variant in plan.variants.values()} >= PAPERS_METHODS
        assert targets.available(plan) == list(EXHIBITS)

    def test_it_reads_no_real_data(self):
        plan = plan_with(DEMO)
        assert [file for name in plan.experiments for file in plan.raw_files(name)] == []

    def test_all_its_results_are_marked_as_reduced_and_its_images_as_stand_ins(self):
        experiments = shown(plan_with(DEMO))
        assert all(experiment["reduced"] for experiment in experiments.values())
        stand_ins = {name for name, experiment in experiments.items() if experiment["stand_in"]}
        assert stand_ins == {"hybrid_mnist", "cdn_mnist", "cdn_fashion"}

    @pytest.mark.parametrize("changes", [{}, {"seeds": 1}, {"gpus": 1}], ids=str)
    def test_the_default_config_is_not_marked_even_where_its_data_are_missing(self, changes):
        marks = {(e["reduced"], e["stand_in"]) for e in shown(plan_with(changes)).values()}
        assert marks == {(False, False)}

    @pytest.mark.parametrize(
        "changes",
        [
            {"training": {"steps": 100}},
            {"methods": {"mnf": {"training": {"steps": 100}}}},
            {"methods": {"mnf": {"alternatives": [{"training": {"steps": 100}}]}}},
            {"dataset": {"test_size": 100}},
            {"attacks": {"images": 10}},
            {"draws": 5},
        ],
        ids=str,
    )
    def test_any_cut_marks_its_own_experiment_as_reduced(self, changes):
        experiments = shown(plan_with(in_mnist(**changes)))
        assert [name for name in experiments if experiments[name]["reduced"]] == ["cdn_mnist"]
