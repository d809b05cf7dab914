"""A checked config, and the spec of each job up to a model's scores.

A spec holds all that a job's result depends on besides its input files, the code's digest
included. It is the rule's one tracked parameter, so Snakemake reruns the job when it changes.
The spec of a job that can take long also has `work`, which is the same for jobs that cost the same.
"""

import os
from collections.abc import Callable, Collection, Mapping
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any, Protocol

from uqflow.core.errors import UqflowError, suggest
from uqflow.core.layout import SHARED, Layout
from uqflow.core.seeds import derive_seed
from uqflow.core.settings import explained
from uqflow.data.image_sets.sources import IMAGE_SETS, SOURCES
from uqflow.data.settings import Images, is_weights_file
from uqflow.learning.catalog import MAX_BASELINE_ROWS, NETWORKS
from uqflow.learning.entry import Entry
from uqflow.pipeline.config import Config, base_of, setup_name
from uqflow.pipeline.digests import Code, code_of, digest
from uqflow.pipeline.entries import at_lambda, device_for, resolve_entries
from uqflow.pipeline.exhibits import Publication, exhibits_of_studies
from uqflow.pipeline.file_facts import check_splits, with_file_facts
from uqflow.pipeline.looks import looks_of
from uqflow.pipeline.ood_baselines import with_baselines
from uqflow.pipeline.setups import dropping_misfit, is_shipped, with_setups
from uqflow.pipeline.starts import checkpoints_of
from uqflow.pipeline.suites import check_suite
from uqflow.pipeline.user_files import path_size, path_sum
from uqflow.report.selection import Recorded

DOWNLOADS = "resources/downloads"
CATALOGS: tuple[str, ...] = ("uqflow.learning.catalog", "uqflow.data.image_sets.sources")
JOBS_THAT_TAKE_RECORDS = (
    *("build_images", "build_own_data", "build_synthetic", "extract_features"),
    *("train", "predict", "attack", "compare_samplers"),
)
"""Their specs hold what they use of the catalogs, so that a new record reruns none of them."""

TUNING_SEED = 0
"""It runs the lambda sweep, and its job tries the candidates, whichever seeds are run."""

COMPARES_SAMPLERS = "hybrid"
"""The method whose last E-step can be run by both NUTS engines."""

COSTLY = ("attack", "settings", "draws", "device")
"""The parts of a model's spec that its cost depends on, besides the recipes and the data."""

Spec = dict[str, Any]


def job_spec(job: str, title: str, *modules: str, **settings: Any) -> Spec:
    """`job` is `module:function` under uqflow.jobs, or the module alone for its `run`.

    `modules` are those that the job imports by name, out of the digest's sight.
    """
    return {"job": job, "title": title, "code": _digest_of_job(job, *modules), **settings}


def job_code(job: str, *modules: str) -> Code:
    module = job.partition(":")[0]
    without = CATALOGS if module in JOBS_THAT_TAKE_RECORDS else ()
    # A figure's spec holds its methods' looks, but not its image sets' labels.
    without = CATALOGS[:1] if module == "exhibits" else without
    return code_of("uqflow.jobs.__main__", f"uqflow.jobs.{module}", *modules, without=without)


@cache
def _digest_of_job(job: str, *modules: str) -> str:
    return digest(job_code(job, *modules))


def _job_seed(job: str, entry: Entry, seed: str) -> int:
    """Entries of one method share their randomness, so they differ by their settings alone."""
    return derive_seed(base_of(entry.experiment), entry.method, int(seed), job)


def _refuse_unknown_experiments(experiments: Any) -> None:
    """Changes under a misspelt name would be reported as a new experiment's missing keys."""
    if not isinstance(experiments, dict):
        return
    keys = {str(name): set(e) for name, e in experiments.items() if isinstance(e, dict)}
    whole = [name for name in keys if {"dataset", "methods"} <= keys[name]]
    for name in keys:
        if whole and name not in whole:
            raise UqflowError(
                f"Unknown key experiments.{name}. {suggest(name, whole)} "
                "A new experiment needs both `dataset` and `methods`."
            )


class RecordedRuns(Protocol):
    def take(self, entry: Entry, attacks: Mapping[int, Collection[str]]) -> Recorded | None:
        """Those of these seeds that were recorded, each with all of its attacks."""

    def seeds(self, place: tuple[str, str], entry: Entry) -> tuple[int, ...]:
        """Those to show of the entry that has this experiment and key in the config."""

    def recorded_seeds(self, entry: Entry) -> set[int]: ...


class Plan:
    def __init__(
        self,
        raw_config: dict[str, Any],
        layout: Layout | None = None,
        placed: Callable[[str], str] = str,
        published: Publication | None = None,
    ) -> None:
        """`placed` moves a folder that the workflow writes, as a module's prefix does."""
        _refuse_unknown_experiments(raw_config.get("experiments"))
        with explained(Config):
            config = Config.model_validate(raw_config)
        self.raw_config, self.published = raw_config, published or Publication()
        self.config = config = with_setups(config, raw_config, self.published.config)
        if config.run == "reference":
            raise UqflowError(
                "results/reference/ is kept for published results. Choose another run."
            )
        self.layout = layout or Layout(placed(f"results/{config.run}/").rstrip("/"))
        self.download_folder = placed(f"{DOWNLOADS}/").rstrip("/")
        self.data_dir = Path(
            config.data_dir or os.environ.get("UQFLOW_DATA_DIR") or "resources"
        ).expanduser()
        self._sum, self._size = cache(path_sum), cache(path_size)
        self.experiments = {
            name: with_baselines(name, with_file_facts(name, experiment, self._sum))
            for name, experiment in config.experiments.items()
            if experiment.enabled
        }
        planned = config.model_copy(update={"experiments": self.experiments})
        self.entries: dict[str, dict[str, Entry]] = {}
        for name in list(self.experiments):
            with dropping_misfit(name, raw_config, self.published.config):
                self.entries[name] = resolve_entries(planned, name)
        self.experiments = {name: self.experiments[name] for name in self.entries}
        for entries in self.entries.values():
            entries |= {key: self._shared(each) for key, each in entries.items()}
        self.variants = {
            each.id: each
            for name, entries in self.entries.items()
            for each in entries.values()
            if each.experiment == name
        }
        """Every entry by its id, and each trial of a lambda sweep."""
        for name, experiment in self.experiments.items():
            for entry in self.swept(name):
                assert experiment.lambda_sweep
                trials = (at_lambda(entry, value) for value in experiment.lambda_sweep.values)
                self.variants |= {trial.id: trial for trial in trials}
        self.looks = looks_of(config)
        self.studies = {name: (name,) for name in self.experiments if name == base_of(name)} | {
            name: tuple(filter(self.experiments.__contains__, suite.experiments))
            for name, suite in config.suites.items()
        }
        """The experiments of each target that has a report of its own."""
        setups = {name: list(self.setups_of(name).values()) for name in self.experiments}
        self.exhibits = exhibits_of_studies(config, self.studies, setups) | self.published.exhibits
        self.shipped_setups = {
            name for name in self.experiments if is_shipped(name, raw_config, self.published.config)
        }
        """They take hours, so only a target about set-ups runs them."""
        self.recorded: RecordedRuns | None = None
        """Those that are not trained again."""
        self.lambda_choice: Callable[[str], str] = self.layout.lambda_choice
        """The file of an experiment's sweep, once Snakemake has made it."""
        self._check_names()

    def _shared(self, entry: Entry) -> Entry:
        """A set-up's entry has the runs of any twin, in the experiment or an earlier set-up."""
        base, ours = base_of(entry.experiment), self.experiments[entry.experiment]
        for name in takewhile(entry.experiment.__ne__, self.experiments):
            theirs = self.experiments[name]
            is_alike = ours.dataset == theirs.dataset and ours.attacks == theirs.attacks
            if base_of(name) != base or not is_alike:
                continue
            for twin in sorted(self.entries[name].values(), key=lambda e: e.name != entry.name):
                parents = (self._ancestors(each)[:1] for each in (entry, twin))
                own, other = ([self._shared(each).id for each in some] for some in parents)
                is_tuned_alike = self.tuning_seeds(twin) == self.tuning_seeds(entry)
                is_same = (twin.method, twin.settings, other) == (entry.method, entry.settings, own)
                if is_same and is_tuned_alike:
                    return entry.model_copy(
                        update={"experiment": twin.experiment, "name": twin.name}
                    )
        return entry

    def _ancestors(self, entry: Entry) -> list[Entry]:
        """The entry that it starts from, the one that that starts from, and so on."""
        parent = self.entries[entry.experiment].get(entry.start or "")
        return [parent, *self._ancestors(parent)] if parent else []

    def _check_names(self) -> None:
        config = self.config
        for name in config.suites:
            check_suite(name, config, self.experiments)
        for name, entries in self.entries.items():
            check_splits(name, self.experiments[name], entries.values())
            seeds = [set(each.seeds) for each in entries.values() if not each.is_baseline]
            if seeds and name == base_of(name) and not set.intersection(*seeds):
                raise UqflowError(
                    f"The entries of experiments.{name} have no seed in common, and figures show "
                    "them side by side on one. Give them all one seed, such as 0."
                )
        names = {name for experiment in self.experiments.values() for name in experiment.methods}
        for name in config.only:
            if name not in names:
                raise UqflowError(f"only cannot hold {name!r}. {suggest(name, names)}")
        valid_jobs = {"predictions", "attacks", *NETWORKS}
        valid_jobs |= {each.method for each in self.variants.values() if each.is_network}
        for job in config.gpu_jobs:
            if job not in valid_jobs:
                raise UqflowError(f"gpu_jobs cannot hold {job!r}. {suggest(job, valid_jobs)}")

    @cached_property
    def defaults(self) -> "Plan":
        """That of the published config, as it stands."""
        return Plan(self.published.config, published=self.published)

    def part(self, beyond: bool = False) -> list[str]:
        """The experiments of the target `all`, or else those of the target `beyond`."""
        return [
            name
            for name, each in self.experiments.items()
            if each.beyond == beyond and name in self.studies
        ]

    def setups_of(self, experiment: str) -> dict[str, str]:
        """The experiment that stands for each of its set-ups."""
        names = {each: setup_name(experiment, each) for each in self.experiments[experiment].setups}
        return {setup: name for setup, name in names.items() if self.entries.get(name)}

    def swept(self, experiment: str) -> list[Entry]:
        """The entry whose lambda is swept, and then those that follow it."""
        sweep, entries = self.experiments[experiment].lambda_sweep, self.entries[experiment]
        if sweep is None or sweep.method not in entries:
            return []
        return [entries[name] for name in (sweep.method, *sweep.followers) if name in entries]

    def lambda_trials(self, experiment: str) -> dict[float, Entry]:
        sweep, swept = self.experiments[experiment].lambda_sweep, self.swept(experiment)
        return (
            {value: at_lambda(swept[0], value) for value in sweep.values} if swept and sweep else {}
        )

    def requests_gpu(self, device: str) -> bool:
        return bool(self.config.gpus) and device != "cpu"

    def dataset_path(self, experiment: str, seed: int | str) -> str:
        data, base = self.experiments[experiment].dataset, base_of(experiment)
        owner = base if data == self.experiments[base].dataset else experiment
        return self.layout.dataset(owner, seed if data.varies_with_seed else SHARED)

    def raw_files(self, experiment: str) -> dict[str, Path | None]:
        """Each `<source>/<file>` that an experiment reads, and its local copy if there is one."""
        return {
            f"{name}/{file}": SOURCES[name].find(file, self.data_dir)
            for name in self.experiments[experiment].dataset.image_sets
            if name in SOURCES
            for file in SOURCES[name].content_sums
        }

    def own_sums(self, experiment: str) -> dict[str, str]:
        data = self.experiments[experiment].dataset
        weights = filter(is_weights_file, [getattr(data, "backbone", None) or ""])
        return {path: self._sum(Path(path)) for path in (*data.paths, *weights)}

    def downloads(self, experiment: str) -> list[str]:
        missing = (file for file, local in self.raw_files(experiment).items() if not local)
        return [f"{self.download_folder}/{file}" for file in missing]

    def fetched_backbone(self, experiment: str, seed: str) -> list[str]:
        """The file which says that its weights are in the hub's cache, if they come from there."""
        backbone = getattr(self.experiments[experiment].dataset, "backbone", None)
        is_on_hub = backbone and not is_weights_file(backbone)
        return [f"{self.layout.dataset(experiment, seed)}.fetched"] if is_on_hub else []

    def fetch_backbone(self, experiment: str, seed: str) -> Spec:
        backbone = self.experiments[experiment].dataset.model_dump()["backbone"]
        return {"job": "fetch_backbone", "title": backbone, "backbone": backbone}

    def download(self, source: str, file: str) -> Spec:
        """It holds no digest: a file that passed its content check is right whatever fetched it."""
        mirrors = self.config.mirrors.get(source, ())
        return {
            "job": "download",
            "title": f"{source}/{file}",
            "source": source,
            "mirrors": mirrors,
        }

    def dataset(self, experiment: str, seed: str) -> Spec:
        settings, title = self.config.experiments[experiment].dataset, f"the data of {experiment}"
        built_in = "build_images" if isinstance(settings, Images) else "build_synthetic"
        job = "build_own_data" if settings.paths else built_in
        return job_spec(
            "extract_features" if settings.has_backbone else job,
            title,
            *["uqflow.data.backbones.network"] * settings.has_backbone,
            settings=settings.model_dump(mode="json"),
            seed=derive_seed(base_of(experiment), "data", seed),
            split=int(seed) if settings.splits_vary else 0,
            work=self._data_work(experiment),
            contents={n: IMAGE_SETS[n].content for n in settings.image_sets if n in IMAGE_SETS},
            # By content, so that touching or moving a file changes nothing.
            local_files={
                file: self._sum(local)
                for file, local in self.raw_files(experiment).items()
                if local
            },
            own_files=self.own_sums(experiment),
        )

    def train(self, variant_id: str, seed: str) -> Spec:
        variant = self.variants[variant_id]
        ancestors = self._ancestors(variant)
        files = [path for each in (variant, *ancestors) for path in checkpoints_of(each)]
        others, recipes = self.other_tuners(variant_id, seed), variant.settings["recipes"]
        return self._model_spec(
            "train",
            variant,
            seed,
            recipes=recipes,
            tuned=self.tuned(variant_id, seed),
            fits=1 if self.tuned(variant_id, seed) else len(recipes) * (1 + len(others)),
            other_seeds=[_job_seed("train", variant, each) for each in others],
            other_inputs=self.other_inputs(variant_id, seed),
            auxiliary=variant.needs_auxiliary,
            device=variant.device,
            scaled=getattr(self.experiments[variant.experiment].dataset, "scale", True),
            start=self.start(variant_id, seed),
            ancestors=digest([each.settings["recipes"] for each in ancestors]),
            # By content, so that touching a file changes nothing.
            checkpoints={str(path): self._sum(path) for path in files},
        )

    def start(self, variant_id: str, seed: str) -> list[str]:
        """The model whose network this one starts from, if any."""
        parents = self._ancestors(self.variants[variant_id])[:1]
        return [self.layout.model(parent.id, seed) for parent in parents]

    def tuned(self, variant_id: str, seed: str) -> list[str]:
        """The model whose settings this one takes, if another seed chose them."""
        follows = self.variants[variant_id].is_tuned and int(seed) != TUNING_SEED
        # Seed 0's validation rows are other seeds' test rows, so each then tunes for itself.
        follows &= not self.experiments[self.variants[variant_id].experiment].dataset.splits_vary
        return [self.layout.model(variant_id, TUNING_SEED)] if follows else []

    def tuning_seeds(self, entry: Entry) -> int:
        """Over how many seeds a candidate's score is averaged."""
        experiment = self.experiments[entry.experiment]
        is_pooled = entry.is_tuned and not experiment.dataset.splits_vary
        return experiment.tuning_count if is_pooled else 1

    def other_tuners(self, variant_id: str, seed: str) -> list[str]:
        """The further seeds with which this seed's job fits each candidate."""
        count = self.tuning_seeds(self.variants[variant_id]) if int(seed) == TUNING_SEED else 1
        return [str(TUNING_SEED + offset) for offset in range(1, count)]

    def other_inputs(self, variant_id: str, seed: str) -> list[list[str]]:
        """For each of those, its dataset and then any model that it starts from."""
        experiment = self.variants[variant_id].experiment
        return [
            [self.dataset_path(experiment, each), *self.start(variant_id, each)]
            for each in self.other_tuners(variant_id, seed)
        ]

    def predict(self, variant_id: str, seed: str) -> Spec:
        variant = self.variants[variant_id]
        settings = {
            "draws": variant.settings.get("draws"),
            "device": self.prediction_device(variant),
        }
        return self._model_spec("predict", variant, seed, **settings)

    def prediction_device(self, variant: Entry) -> str:
        return device_for(self.config, "predictions") if variant.is_network else "cpu"

    def attack(self, variant_id: str, seed: str, attack: str) -> Spec:
        variant = self.variants[variant_id]
        settings = self.experiments[variant.experiment].attacks
        if not variant.is_network:
            raise UqflowError(f"{variant_id} is no network, so it has no gradient to attack.")
        if settings is None:
            raise UqflowError(f"Set experiments.{variant.experiment}.attacks to attack its models.")
        return self._model_spec(
            "attack",
            variant,
            seed,
            attack=attack,
            # One protocol's result must not depend on another's settings.
            settings=settings.model_dump(include=None if attack == "pgd" else {"images", "eps"}),
            draws=variant.settings["draws"],
            device=self.attack_device(attack),
        )

    def attack_device(self, attack: str) -> str:
        """The authors' attack rests on the CPU's way to underflow, which no GPU has."""
        return "cpu" if attack.startswith("authors") else device_for(self.config, "attacks")

    def compare_samplers(self, variant_id: str, seed: str) -> Spec:
        return self._model_spec("compare_samplers", self.variants[variant_id], seed)

    def score(self, variant_id: str, seed: str) -> Spec:
        entry, title = self.variants[variant_id], f"{variant_id}, seed {seed}"
        if not entry.is_baseline:
            return job_spec("scoring:score", title)
        settings = {"score": entry.learner, "max_rows": MAX_BASELINE_ROWS, "imports_own_code": True}
        return job_spec("ood_baseline", title, *entry.modules, **settings)

    def model_specs(self, variant_id: str, seed: str) -> list[Spec]:
        """Those of the jobs from a run's data to its scores."""
        steps = () if self.variants[variant_id].is_baseline else (self.train, self.predict)
        return [step(variant_id, seed) for step in (*steps, self.score)]

    def score_attack(self, variant_id: str, seed: str, attack: str) -> Spec:
        return job_spec("scoring:score_attack", f"{variant_id}, seed {seed}", attack=attack)

    def _model_spec(self, job: str, entry: Entry, seed: str, /, **settings: Any) -> Spec:
        given = {key: value for key, value in settings.items() if key in COSTLY}
        recipes = [each.model_dump_json() for each in entry.recipes]
        return job_spec(
            job if entry.is_network else f"learners:{job}",
            f"{entry.id}, seed {seed}",
            *entry.modules,
            seed=_job_seed(job, entry, seed),
            work=digest([job, self._data_work(entry.experiment), recipes, given]),
            imports_own_code=True,
            # The job reads this from the catalog, which its digest leaves out.
            takes_module=entry.record.options.takes_module,
            **settings,
        )

    def _data_work(self, experiment: str) -> str:
        """A path counts by its size, so that moving a file trains nothing again."""
        data = self.experiments[experiment].dataset
        named = {"source", "ood", "auxiliary", "splits", "shifts"} if data.paths else None
        sizes = [self._size(Path(path)) for path in data.paths]
        settings = data.model_dump(mode="json", exclude=named)
        return digest([settings, data.image_sets, len(data.ood_names), data.corruptions, sizes])
