"""The config's one model. The JSON schema in workflow/schemas/ is generated from it."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, field_validator

from uqflow.core.settings import Count, Index, Positive, Settings, Task
from uqflow.data.settings import AnyData, DownloadedSet
from uqflow.learning.catalog import GPU_METHODS
from uqflow.learning.recipe import Attacks, Network, Observation, Training
from uqflow.pipeline.claims.schema import Claim, Label

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
Group = Literal[
    "comparison",
    "table",
    "attacks",
    "audit",
    "objectives",
    "stronger_attacks",
    "ablation",
    "distance",
    "claims",
]
STUDY_GROUPS = ("comparison", "table", "attacks", "audit")
"""Those that an experiment's own figures and tables go by."""
BASELINES = "ood_baselines"
"""The group of the OOD baselines, which no other entry can join."""


class Seeded(Settings):
    @field_validator(
        "seeds",
        mode="before",
        check_fields=False,
        json_schema_input_type=Count | tuple[Index, ...] | None,
    )
    @classmethod
    def _count_or_list(cls, seeds: Any) -> Any:
        """`3` means seeds 0, 1 and 2."""
        if seeds is None or isinstance(seeds, list | tuple):
            return seeds
        if not str(seeds).isdecimal() or int(seeds) == 0:
            raise ValueError("give a count of at least 1, as in 3, or a list, as in [0, 2]")
        return range(int(seeds))

    @field_validator("seeds", check_fields=False)
    @classmethod
    def _distinct(cls, seeds: tuple[int, ...] | None) -> tuple[int, ...] | None:
        if seeds is not None and (not seeds or len(set(seeds)) < len(seeds)):
            raise ValueError("list one or more seeds, each of them once")
        return seeds


class Changes(Settings):
    options: dict[str, Any] = Field({}, description="The method's own settings")
    training: dict[str, Any] = Field({}, description="Changes to the experiment's `training`")
    observation: dict[str, Any] = Field({}, description="Changes to the experiment's `observation`")
    network: dict[str, Any] = Field({}, description="Changes to the experiment's `network`")


Axes = dict[str, Annotated[tuple[Any, ...], Field(min_length=1)] | None]
MAX_CANDIDATES = 100
"""One job tries them all, and its command line must hold them."""


class Grid(Settings):
    """An entry's settings, with a list in place of each value to sweep. `null` sweeps none."""

    options: Axes = Field({})
    training: Axes = Field({})
    observation: Axes = Field({})
    network: Axes = Field({})

    def axes(self) -> dict[tuple[str, str], tuple[Any, ...]]:
        return {(part, key): each for part, axes in self for key, each in axes.items() if each}

    def points(self) -> Iterator[Changes]:
        """Every combination. Without any list there is one, which changes nothing."""
        axes = self.axes()
        for values in product(*axes.values()):
            parts: dict[str, dict[str, Any]] = defaultdict(dict)
            for (part, key), value in zip(axes, values, strict=True):
                parts[part][key] = value
            yield Changes(**parts)


class EntryConfig(Changes, Seeded):
    model_config = ConfigDict(serialize_by_alias=True)

    enabled: bool = True
    method: str | None = Field(
        None, description="An id, or the module:name of a class or an estimator; by default the key"
    )
    start: Name | None = Field(
        None, alias="from", description="The entry whose trained network it starts from"
    )
    label: str | None = Field(None, description="The name in figures and tables")
    color: str | None = Field(
        None, pattern=r"^#[0-9A-Fa-f]{6}$", description="Its colour in figures, as in '#0072B2'"
    )
    groups: tuple[Group, ...] = Field(
        ("comparison", "attacks"), description="Which figures and tables show this entry"
    )
    grid: Grid | None = Field(
        None, description="Every combination is tried; all seeds take the best"
    )
    alternatives: tuple[Changes, ...] = Field(
        (), description="Further settings to try; all seeds take the best"
    )
    seeds: tuple[Index, ...] | None = Field(None, description="Replaces the experiment's `seeds`")
    draws: Count | None = Field(None, description="Replaces the experiment's `draws`")


class LambdaSweep(Settings):
    method: Name = Field("cdn", description="The entry whose `kl_weight` is swept")
    values: tuple[Positive, ...] = Field(min_length=1)
    followers: tuple[Name, ...] = Field((), description="Other entries that take the winner")


USUAL_TUNING_SEEDS = 3


class Experiment(Seeded):
    enabled: bool = True
    beyond: bool = Field(False, description="Built by the target `beyond`, and not by `all`")
    seeds: tuple[Index, ...] = Field((0, 1, 2), description="A count or a list")
    tuning_seeds: Count | None = Field(
        None, description="How many seeds try each candidate; 3, or as many as `seeds` if fewer"
    )
    dataset: AnyData
    network: Network = Network()
    training: Training = Training()
    observation: Observation = Observation()
    draws: Count = Field(100, description="Draws that a prediction averages")
    methods: dict[Name, EntryConfig]
    ood_baselines: bool = Field(True, description="Add OOD scores that need no model to its tables")
    attacks: Attacks | None = None
    attacked_seeds: Count | None = Field(
        None, description="An attack that only claims read, and no figure, runs on seeds below this"
    )
    lambda_sweep: LambdaSweep | None = None
    setups: dict[Name, dict[str, Any]] = Field(
        {}, description="Named changes to this experiment, each run and judged separately"
    )

    @property
    def tuning_count(self) -> int:
        return self.tuning_seeds or min(USUAL_TUNING_SEEDS, len(self.seeds))

    @property
    def task(self) -> Task:
        assert self.dataset.task, "Only a plan's experiments know the task of a user's files."
        return self.dataset.task


def setup_name(experiment: str, setup: str) -> str:
    """A plan holds each set-up as an experiment, named by its place in the config."""
    return f"{experiment}.setups.{setup}"


def base_of(experiment: str) -> str:
    return experiment.partition(".")[0]


class Suite(Settings):
    experiments: tuple[Name, ...] = Field(min_length=1)
    metrics: tuple[Literal["nll", "rmse", "crps", "accuracy", "brier", "ece", "cll"], ...] = Field(
        (), description="By default NLL, with RMSE or accuracy if all experiments have it"
    )
    published: dict[str, dict[Name, dict[str, float]]] = Field(
        {}, description="Values from elsewhere, by their label, experiment and metric"
    )


class Figures(Settings):
    notes: bool = Field(True, description="False leaves the notes to the caption file")
    width: float = Field(7.0, ge=3, le=20, description="In inches")
    font_size: float = Field(7.0, ge=5, le=14, description="In points")


class Config(Seeded):
    run: Name = Field("paper", description="Results go to results/<run>/")
    seeds: tuple[Index, ...] | None = Field(None, description="Replaces all other `seeds`")
    only: tuple[Name, ...] = Field((), description="Run just the entries with these names")
    data_dir: str | None = Field(None, description="By default UQFLOW_DATA_DIR, or else resources")
    mirrors: dict[DownloadedSet, tuple[str, ...]] = Field(
        {}, description="URLs that replace a data set's mirrors"
    )
    gpus: Index = Field(0, le=1, description="1 makes each GPU job request a GPU")
    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="Where GPU jobs compute")
    gpu_jobs: tuple[str, ...] = Field(
        GPU_METHODS,
        description="The methods whose training is a GPU job, `predictions` and `attacks`",
    )
    use_best_lambda: bool = Field(False, description="Use the sweep's winner, not the authors'")
    reuse: Literal["reference"] | None = Field(
        None, description="Take recorded scores in place of training, where they still hold"
    )
    reference: str | None = Field(
        None, description="A folder for a study's own snapshot. It leaves the papers out"
    )
    figures: Figures = Figures()
    experiments: dict[Name, Experiment]
    suites: dict[Name, Suite] = Field({}, description="Targets that rank methods over data sets")
    claims: dict[Label, Claim] = Field({}, description="`claims` judges these, not the papers'")
