"""One record for each method: all that the rest needs to know without importing it or torch.

A job's spec holds whatever it takes from here, so this file is left out of the code's digest,
and a new record trains no other method again. Keep code that a model runs out of this file.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.metadata import entry_points
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from uqflow.core.errors import UqflowError, suggest
from uqflow.core.lazy import resolve
from uqflow.core.settings import Count, Index, NonNegative, Positive, Task
from uqflow.learning.em_options import EmOptions
from uqflow.learning.options import MethodOptions, Workload
from uqflow.learning.recipe import Network

BLEND, NO_SKILL = "blend", "no_skill"
RULES = ("last_value", "last_season")
"""What a regression along time is ranked against."""
GPU_METHODS = ("hybrid", "hybrid_gp", "cdn")
"""Those whose training is offered a GPU, unless a config names others."""
SCIKIT = "uqflow.methods.scikit:ScikitLearn"


class Budget(NamedTuple):
    """The rows of a user's table, and the gradient steps that a method gets on it."""

    rows: int
    steps: int


ByOption = dict[str, Any] | Callable[[Budget], dict[str, Any]]


@dataclass(frozen=True)
class Method:
    """What uqflow knows of a method. Name one wherever a `module:Class` is taken.

    Example:
        NOISY = Method("my_methods:Noisy", Noisy.Options, "Noisy", tune={"jitter": (0.1, 0.3)})
    """

    model: str
    """Its subclass of `Model`, or of `Learner` if it is no network, as module:Class."""
    options: type[MethodOptions] = MethodOptions
    """That class's `Options`, which also say which tasks it does and what it needs."""
    label: str | None = None
    """Its name in figures and tables."""
    colour: str | None = None
    marker: str | None = None
    """Both as matplotlib takes them."""
    table_options: ByOption = field(default_factory=dict)
    """Options that replace the defaults on a user's table, or a function of the `Budget`."""
    tune: ByOption = field(default_factory=dict)
    """The values of each option that `compare` tries, the default first. It may be a function
    too. Without any, `compare` tunes the learning rate."""
    one_noise_level: bool = False
    """On a table, learn one level of noise even though it could depend on the input."""
    max_table_size: int | None = None
    """Past this many rows times outputs, `compare` runs it only if it is named."""
    brief_options: dict[str, Any] = field(default_factory=dict)
    """Options under which eight steps are quick and use every part of it, for probes and tests."""
    summary: str = "Your own network method."
    """What it is, in a sentence for a newcomer. A comparison's report shows it."""
    is_network: bool = True
    """Only a network has a recipe, can be attacked, and gives draws."""
    refits: bool = False
    """Whether its model is fitted again on all rows. If not, it averages the folds' models."""
    max_rows: int | None = None
    """Past this many rows a blend leaves it out, and `compare` runs it only if it is named."""
    in_blend: bool = False
    """Whether a blend has it, unless other members are chosen."""
    races: bool = True
    """Whether `compare` tries a network without being told to."""
    ood_score: str | None = None
    """What a built-in method detects OOD inputs by, if that is all it adds to a plain network."""


WeightDecay = Annotated[
    NonNegative | None, Field(description="The L2 weight; unset, that of an N(0, 1) prior, 1 / N")
]
KlWeight = Annotated[Positive, Field(description="lambda; 1 gives the ELBO")]
Samples = Annotated[Count, Field(description="Draws for each example in training")]
HAS_A_PRIOR = ("weight_decay",)
"""Decay would pull the logarithms of the STDs to 0, along with the means."""


class HybridOptions(EmOptions):
    stochastic: tuple[str, ...] | None = Field(
        None,
        min_length=1,
        description="Names or glob patterns of parameters or layers; by default the output layer",
    )

    def basis_size(self, network: Network) -> int | None:
        return None if self.module or network.module or self.stochastic else network.hidden[-1] + 1


class ViOptions(MethodOptions):
    own_training: ClassVar[tuple[str, ...]] = HAS_A_PRIOR

    kl_weight: KlWeight = 1.0
    prior_std: Positive = 1.0
    start_std: Positive = Field(0.01, description="sigma before training")
    samples: Samples = 1


class McdOptions(MethodOptions):
    needs_steps: ClassVar[bool] = False
    takes_module: ClassVar[bool] = True

    dropout: float = Field(0.1, gt=0, lt=1, description="Probability of dropping a unit")
    weight_decay: WeightDecay = None
    samples: Samples = 1


class EnsembleOptions(MethodOptions):
    takes_module: ClassVar[bool] = True

    members: Count = 5
    weight_decay: NonNegative = Field(1e-4, description="Adam's L2 weight")
    adversarial: NonNegative = Field(
        0.01, description="eps of adversarial training, as a share of the input range; 0 is off"
    )


class CdnOptions(MethodOptions):
    own_training: ClassVar[tuple[str, ...]] = HAS_A_PRIOR
    gpu_work: ClassVar[int] = 50_000_000
    """`auto` takes a GPU from this many multiplications a step on. A CPU then needs 2 ms for the
    step, which is about what its 198 launches should cost."""

    kl_weight: NonNegative = Field(1e-5, description="lambda")
    samples: Count = Field(1, description="S, the draws for each example in training")
    objective: Literal["ml", "vib"] = "ml"
    hyper_hidden: Count = Field(50, description="Hidden units of each hypernetwork")
    small_start: Literal["hypernetwork", "mean"] = Field(
        "hypernetwork", description="Which weights start near zero: the hypernetworks', or V"
    )
    clip: Positive | None = Field(5.0, description="Elementwise bound on gradients")
    balance: NonNegative = Field(
        0.0, description="Weight of our penalty on favouring a class when the first layer is noise"
    )

    def without_effect(self, task: Task) -> dict[str, str]:
        alike = "with one sample the two objectives are the same. Raise options.samples"
        idle = {"objective": alike} if self.samples == 1 else {}
        no_classes = "regression has no classes to balance. Leave it out"
        return idle | {"balance": no_classes} if task == "regression" else idle

    def gains_from_gpu(self, work: Workload) -> bool:
        layers = pairwise((work.inputs, *work.network.hidden, work.outputs))
        first, *later = (self.hyper_hidden * (3 * n + c) + n * c for n, c in layers)
        # The samples share the first layer, and each product has two more in its gradients.
        step = 3 * min(work.rows, work.batch_size) * (first + self.samples * sum(later))
        return bool(work.network.module) or step >= self.gpu_work


class BayesianCdnOptions(MethodOptions):
    own_training: ClassVar[tuple[str, ...]] = HAS_A_PRIOR
    # As on the authors' toys. Near their prior, wider hypernetworks give wild draws.
    regression_defaults: ClassVar[dict[str, Any]] = {"hyper_hidden": 10}

    kl_weight: Positive = Field(1.0, description="Of the hypernetworks' KL; 1 gives the ELBO")
    hyper_hidden: Count = Field(100, description="Hidden units of each hypernetwork")
    clip: Positive | None = Field(5.0, description="Elementwise bound on gradients")


class VmgOptions(MethodOptions):
    own_training: ClassVar[tuple[str, ...]] = HAS_A_PRIOR

    kl_weight: KlWeight = 1.0
    samples: Samples = 1


class MnfOptions(MethodOptions):
    own_training: ClassVar[tuple[str, ...]] = HAS_A_PRIOR

    kl_weight: KlWeight = 1.0
    flow_steps: Count = Field(2, description="Steps of each of the two flows")
    q_hidden: Count = 50
    r_hidden: Count = 100
    max_std: Positive = Field(0.5, description="Cap on sigma when drawing; the KL is not capped")
    samples: Samples = 1


class KfacOptions(MethodOptions):
    own_training: ClassVar[tuple[str, ...]] = ("optimizer", "schedule", "weight_decay")
    input_dependent_noise: ClassVar[bool] = False
    regression_defaults: ClassVar[dict[str, Any]] = {
        "prior_variance": 1.0,
        "damping": None,
        "factor_rate": 0.001,
        "factor_interval": 1,
        "inverse_interval": 5,
        "momentum": 0.0,
    }

    kl_weight: Positive = Field(1.0, description="lambda")
    prior_variance: Positive = Field(0.1, description="eta")
    damping: Positive | None = Field(1e-3, description="gamma; unset, it is gamma_in")
    factor_rate: float = Field(0.01, gt=0, le=1)
    factor_interval: Count = Field(10, description="Steps between updates of A and G")
    inverse_interval: Count = Field(200, description="Steps between inversions")
    momentum: float = Field(0.9, ge=0, lt=1)
    kl_clip: Positive = Field(1e-3, description="kappa at the start")
    precision_prior: NonNegative = Field(
        6.0, description="Shape and rate of the Gamma prior on a learned noise precision"
    )
    samples: Count = Field(1, description="Weight draws for each step")

    def without_effect(self, task: Task) -> dict[str, str]:
        no_noise = "classification has no observation noise. Leave it out"
        return {"precision_prior": no_noise} if task == "classification" else {}


class DpnOptions(MethodOptions):
    tasks: ClassVar[tuple[Task, ...]] = ("classification",)
    needs_auxiliary: ClassVar[bool] = True
    takes_module: ClassVar[bool] = True

    concentration: Positive = Field(1000.0, description="Sum of the target's alphas")
    smoothing: float = Field(0.01, gt=0, lt=0.5, description="Target share of each wrong class")


class MapOptions(MethodOptions):
    needs_steps: ClassVar[bool] = False
    takes_module: ClassVar[bool] = True

    weight_decay: WeightDecay = None


class OodScoreOptions(MapOptions):
    tasks: ClassVar[tuple[Task, ...]] = ("classification",)


class TemperatureOptions(MapOptions):
    tasks: ClassVar[tuple[Task, ...]] = ("classification",)
    needs_validation: ClassVar[bool] = True


class EnergyOptions(OodScoreOptions):
    temperature: Positive = Field(1.0, description="T")


class KnnOptions(OodScoreOptions):
    k: Count = Field(50, description="Which neighbour's distance is the score")
    max_rows: Count = Field(50_000, description="More training rows are sampled down to this")


class LaplaceOptions(MapOptions):
    prior_precision: Positive | None = Field(
        None, description="tau; unset, it maximises the marginal likelihood"
    )
    max_full_weights: Index = Field(
        2048, description="A last layer with more weights has its H Kronecker-factored"
    )


class SwagOptions(MapOptions):
    needs_steps: ClassVar[bool] = True

    step_size: Positive = Field(
        1.0, description="SGD's rate times the sharpness; 2 (1 + momentum) or more is unstable"
    )
    momentum: float = Field(0.9, ge=0, lt=1)
    sgd_share: Positive = Field(
        0.25, description="SGD's steps, which follow Adam's, as a share of training.steps"
    )
    iterates: Count = Field(40, description="T, the iterates kept, evenly spaced over SGD's steps")
    rank: Count = Field(20, ge=2, description="K")

    @model_validator(mode="after")
    def _rank_is_reached(self) -> Self:
        if self.rank > self.iterates:
            raise ValueError(f"rank ({self.rank}) must not exceed iterates ({self.iterates})")
        return self


class SngpOptions(MethodOptions):
    takes_module: ClassVar[bool] = True
    regression_defaults: ClassVar[dict[str, Any]] = {"amplitude": 1.0}

    spectral_bound: Positive = Field(0.95, description="c")
    features: Count = Field(1024, le=8192, description="D")
    length_scale: Positive = Field(2.0, description="The kernel's, in the units of the inputs")
    amplitude: Positive = Field(3.0, description="The prior STD of a logit or a scaled target")


class HybridGpOptions(EmOptions):
    regression_defaults: ClassVar[dict[str, Any]] = {"engine": "exact"}

    features: Count = Field(512, le=8192, multiple_of=2, description="D")
    residual_bound: NonNegative = Field(0.9, lt=1, description="c")
    length_scale: Positive | None = Field(
        None, description="In RMS distances of h from its mean; unset, the training data choose it"
    )
    amplitude: Positive | None = Field(
        None, description="An output's prior STD over prior_std; unset, the training data choose it"
    )

    def basis_size(self, network: Network) -> int:
        return self.features


class FoldOptions(MethodOptions):
    """Those of a method that is no network. It tunes itself."""

    folds: Count | None = Field(None, ge=2, description="By default 5, or 3 for a large table")


class StepOptions(FoldOptions):
    steps: Count | None = Field(None, description="A limit on any network's gradient steps")


class BlendOptions(StepOptions):
    members: tuple[Any, ...] | None = Field(
        None, min_length=1, description="By default the methods that are no networks"
    )


# The ELBO's own weight, 1, often leaves the posterior at the prior when rows are few.
KL_WEIGHTS = {"kl_weight": (0.1, 0.01, 1)}
BRIEF_EM = {
    "m_steps": 2,
    "draws": 10,
    "thinning": 1,
    "retries": 0,
    "warmup": 5,
    "round_warmup": 5,
    "max_tree_depth": 3,
}
# Each NUTS step passes over all rows, so past this a method would take longer than the rest.
MAX_SAMPLED_TABLE = 50_000


def _weight_decays(budget: Budget) -> dict[str, Any]:
    return {"weight_decay": [precision / budget.rows for precision in (10, 1, 100)]}


_no_network = partial(Method, is_network=False)

# Okabe and Ito's colours go to the methods that share panels most, and Paul Tol's to the rest.
# No palette keeps so many colours apart for every reader, so markers differ too.
BUILT_IN = {
    "hybrid": Method(
        "uqflow.methods.hybrid:HybridBnn",
        HybridOptions,
        "HybridBNN",
        "#AA3377",
        "p",
        table_options=lambda budget: {
            "m_steps": max(20, budget.steps // 100),
            "warmup": 300,
            "thinning": 10,
        },
        # A hidden layer's chain carries on from round to round, and amplifies rounding as it goes.
        brief_options=BRIEF_EM | {"m_steps": 8},
        max_table_size=MAX_SAMPLED_TABLE,
        summary="A network whose last layer is sampled by MCMC (HybridBNN).",
    ),
    "vi": Method(
        "uqflow.methods.vi:MeanField",
        ViOptions,
        "VI",
        "#332288",
        "<",
        summary="A network with an independent Gaussian for each weight.",
        tune=KL_WEIGHTS,
    ),
    "mcd": Method(
        "uqflow.methods.mcd:MonteCarloDropout",
        McdOptions,
        "MC dropout",
        "#009E73",
        "^",
        summary="A network that drops units at random when it predicts (MC dropout).",
        tune={"dropout": (0.05, 0.01, 0.2)},
    ),
    "ensemble": Method(
        "uqflow.methods.ensemble:DeepEnsemble",
        EnsembleOptions,
        "Ensemble",
        "#E69F00",
        "v",
        summary="Five plain networks, averaged.",
        # Steps of 1% of the range suit images. On a table they blur a steep function.
        table_options={"adversarial": 0},
        tune=_weight_decays,
    ),
    "cdn": Method(
        "uqflow.methods.cdn:CompoundDensityNetwork",
        CdnOptions,
        "CDN",
        "#D55E00",
        "o",
        summary="A network whose weights are drawn anew for each row (compound density network).",
        # With one sample, the ML objective cannot learn a spread.
        table_options={"samples": 3, "hyper_hidden": 16},
        tune={"kl_weight": (1e-4, 1e-5, 1e-3)},
        one_noise_level=True,  # Its own draws vary with the input.
    ),
    "cdn_bayes": Method(
        "uqflow.methods.cdn_bayes:BayesianCompoundDensityNetwork",
        BayesianCdnOptions,
        "Bayesian CDN",
        "#994455",
        "H",
        summary="A compound density network that is also unsure of its hypernetworks' weights.",
        table_options={"hyper_hidden": 10},
        tune=KL_WEIGHTS,
        one_noise_level=True,
        races=False,
    ),
    "vmg": Method(
        "uqflow.methods.vmg:VariationalMatrixGaussian",
        VmgOptions,
        "VMG",
        "#0072B2",
        "s",
        summary="A network with correlated Gaussian weights.",
        tune=KL_WEIGHTS,
        one_noise_level=True,  # Its large start saturates a variance output.
    ),
    "mnf": Method(
        "uqflow.methods.mnf:MultiplicativeFlows",
        MnfOptions,
        "MNF",
        "#56B4E9",
        "D",
        summary="A network whose weights follow a learned, flexible distribution.",
        table_options={"flow_steps": 1},
        tune=KL_WEIGHTS,
    ),
    "kfac": Method(
        "uqflow.methods.kfac:NoisyKfac",
        KfacOptions,
        "Noisy K-FAC",
        "#CC79A7",
        "P",
        summary="A network whose weights' uncertainty follows the loss's curvature.",
        # Gamma(6, 6) would keep the noise above a fifth of the target's STD on 300 rows.
        table_options={"precision_prior": 0},
        brief_options={"factor_interval": 2, "inverse_interval": 3},
        tune=KL_WEIGHTS,
    ),
    "dpn": Method(
        "uqflow.methods.dpn:PriorNetwork",
        DpnOptions,
        "DPN",
        "#000000",
        "X",
        summary="A network that is trained to be unsure on unusual rows (Dirichlet prior network).",
    ),
    "map": Method(
        "uqflow.methods.map:MaximumAPosteriori",
        MapOptions,
        "MAP",
        "#888888",
        ".",
        summary="One plain network, with no doubt about its own weights.",
        tune=_weight_decays,
    ),
    "laplace": Method(
        "uqflow.methods.laplace:LastLayerLaplace",
        LaplaceOptions,
        "Laplace",
        "#999933",
        ">",
        summary="A plain network with a Gaussian fitted to its last layer afterwards.",
        tune=_weight_decays,
    ),
    "swag": Method(
        "uqflow.methods.swag:Swag",
        SwagOptions,
        "SWAG",
        "#44AA99",
        "h",
        summary="A network with a Gaussian fitted to the weights that training passed through.",
        tune=_weight_decays,
    ),
    "sngp": Method(
        "uqflow.methods.sngp:SpectralNormalizedGp",
        SngpOptions,
        "SNGP",
        "#117733",
        "d",
        summary="A network that ends in an approximate Gaussian process.",
        tune={"length_scale": (2, 1, 4)},
    ),
    "hybrid_gp": Method(
        "uqflow.methods.hybrid_gp:HybridGp",
        HybridGpOptions,
        "Hybrid GP",
        "#661100",
        "*",
        summary="HybridBNN under a last layer that knows how far a row is from the data.",
        # A Gaussian process fits before any step is taken, so it gets an eighth of them.
        table_options=lambda budget: {
            "m_steps": max(20, budget.steps // 8 // 5),
            "max_rounds": 5,
            "warmup": 50,
            "draws": 200,
            "thinning": 3,
        },
        brief_options=BRIEF_EM | {"features": 16},
        max_table_size=MAX_SAMPLED_TABLE,
    ),
    "temperature": Method(
        "uqflow.methods.temperature:TemperatureScaling",
        TemperatureOptions,
        "Temperature",
        "#EE7733",
        "8",
        summary="A plain network whose confidence is rescaled on rows that it did not train on.",
        tune=_weight_decays,
        races=False,  # A comparison recalibrates by itself.
    ),
    "energy": Method(
        "uqflow.methods.energy:Energy",
        EnergyOptions,
        "Energy",
        "#33BBEE",
        "4",
        summary="A plain network that takes small logits for a sign of an unusual row.",
        races=False,
        ood_score="the energy",
    ),
    "knn": Method(
        "uqflow.methods.knn:NearestNeighbours",
        KnnOptions,
        "kNN",
        "#009988",
        "|",
        summary="A plain network that measures how far a row's features lie from those it knows.",
        brief_options={"k": 5},
        races=False,
        ood_score="the k-th neighbour's distance",
    ),
    "mahalanobis": Method(
        "uqflow.methods.mahalanobis:Mahalanobis",
        OodScoreOptions,
        "Mahalanobis",
        "#222255",
        "D",
        summary="A plain network that measures how far a row's features lie from each class's.",
        races=False,
        ood_score="the Mahalanobis distance",
    ),
    "linear": _no_network(
        "uqflow.methods.linear:Linear",
        FoldOptions,
        label="Linear",
        colour="#004488",
        marker="1",
        summary="A weighted sum of the columns: ridge or logistic regression.",
        refits=True,
        in_blend=True,
    ),
    "forest": _no_network(
        "uqflow.methods.forest:Forest",
        FoldOptions,
        label="Forest",
        colour="#225522",
        marker="2",
        summary="An average of many randomised decision trees.",
        refits=True,
        in_blend=True,
    ),
    "boosting": _no_network(
        "uqflow.methods.boosting:Boosting",
        FoldOptions,
        label="Boosting",
        colour="#666633",
        marker="x",
        summary="Decision trees that each correct the last (LightGBM).",
        in_blend=True,
    ),
    "gp": _no_network(
        "uqflow.methods.gp:GaussianProcess",
        FoldOptions,
        label="GP",
        colour="#882255",
        marker="+",
        summary="A Gaussian process: a smooth curve through the rows, strong on small tables.",
        refits=True,
        max_rows=4000,
        in_blend=True,
    ),
    "tabular_net": _no_network(
        "uqflow.methods.tabular_net:TabularNet",
        StepOptions,
        label="Tabular net",
        colour="#EE99AA",
        marker="3",
        summary="A few neural networks that are made for tables, averaged.",
        in_blend=True,
    ),
    BLEND: _no_network(
        "uqflow.predictor.blending:Blend",
        BlendOptions,
        label="Blend",
        colour="#CC3311",
        marker="H",
        summary="A weighted average of the methods that ran in full, recalibrated.",
    ),
    NO_SKILL: _no_network(
        "uqflow.methods.no_skill:NoSkill",
        FoldOptions,
        label="No skill",
        summary="Guessing: it ignores every column, and repeats what the training targets were "
        "like.",
        refits=True,
    ),
    "last_value": _no_network(
        "uqflow.methods.unchanged:LastValue",
        label="Last value",
        summary="No change: each series stays at its last value.",
        refits=True,
    ),
    "last_season": _no_network(
        "uqflow.methods.unchanged:LastSeason",
        label="Last season",
        summary="No change: each series repeats its last day, week or year.",
        refits=True,
    ),
}
NETWORKS = {name: record for name, record in BUILT_IN.items() if record.is_network}
ESTIMATOR = Method(SCIKIT, summary="Your scikit-learn estimator.", is_network=False, refits=True)

MEAN_BRIGHTNESS, MAX_BASELINE_ROWS = "mean_brightness", 60_000
OOD_BASELINES = {
    "nearest_input": _no_network(
        "uqflow.methods.ood_baselines:nearest_input",
        label="Nearest input",
        ood_score="the distance to the nearest training input",
    ),
    MEAN_BRIGHTNESS: _no_network(
        "uqflow.methods.ood_baselines:mean_brightness",
        label="Mean brightness",
        ood_score="how far an image's mean pixel lies from the training images' median",
    ),
}
"""They predict nothing, so only an experiment has them, and `record_of` does not know them."""


@cache
def _declared_plugins() -> dict[str, str]:
    return {entry.name: entry.value for entry in entry_points(group="uqflow.methods")}


def known_methods() -> list[str]:
    return list(BUILT_IN | dict.fromkeys(_declared_plugins()))


def known_networks() -> list[str]:
    """Those that `compare` races."""
    racers = {name for name, record in NETWORKS.items() if record.races}
    return [name for name in known_methods() if name in racers or name not in BUILT_IN]


def is_estimator(method: Any) -> bool:
    """Whether it is a scikit-learn estimator, or the `module:name` of one or of its class."""
    if isinstance(method, str):
        method = resolve(method) if ":" in method else None
    return hasattr(method, "get_params") and hasattr(method, "fit")


def record_of(method: Any) -> Method:
    """`method` is an id, an estimator, or the `module:name` of one, a `Model` or a `Method`."""
    if is_estimator(method):
        return ESTIMATOR
    if not isinstance(method, str):
        raise UqflowError(f"A method is an id, module:Class or an estimator, and not {method!r}.")
    if method in BUILT_IN:
        return BUILT_IN[method]
    if ":" not in method and method not in _declared_plugins():
        raise UqflowError(f"Unknown method {method!r}. {suggest(method, known_methods())}")
    reference = method if ":" in method else _declared_plugins()[method]
    found = resolve(reference)
    if isinstance(found, Method):
        return found
    options = getattr(found, "Options", None)
    if not (isinstance(options, type) and issubclass(options, MethodOptions)):
        raise UqflowError(f"{reference} must be a subclass of uqflow's Model, or a Method.")
    return Method(reference, options)
