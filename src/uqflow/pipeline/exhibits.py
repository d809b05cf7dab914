"""What a figure or a table reads, and those that any experiment has."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from uqflow.core.layout import Layout
from uqflow.learning.entry import Entry
from uqflow.pipeline.config import BASELINES, Config, Experiment, Group


@dataclass(frozen=True)
class Exhibit:
    """A figure or a table. Its id is a target of the workflow."""

    make: str
    """The function that makes it from `Results`, as module:function under uqflow."""
    title: str
    caption: str
    experiments: tuple[str, ...]
    groups: tuple[str, ...] = ("comparison",)
    """The entries whose scores it reads."""
    attacked: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Groups of entries, and the attacks on them that it reads."""
    only_method: str | None = None
    study: Literal["lambda", "samplers", "claims"] | None = None
    """What it reads in place of its groups' scores. The first two use one seed."""
    is_main: bool = False
    """A report opens with it."""
    owner: str = ""
    """The experiment or suite whose report has it. A published one has none."""

    @property
    def kind(self) -> Literal["figure", "table"]:
        return "figure" if ".figures." in self.make else "table"

    def files(self, layout: Layout, name: str) -> list[str]:
        return layout.figure(name) if self.kind == "figure" else layout.table(name)

    def kept_files(self, layout: Layout, name: str) -> list[str]:
        """Those that a snapshot keeps: all of a table, and a picture with its description."""
        return self.files(layout, name)[slice(None) if self.kind == "table" else slice(1, None, 2)]


@dataclass(frozen=True)
class Publication:
    """What ships with the workflow, as the two papers do."""

    exhibits: dict[str, Exhibit] = field(default_factory=dict)
    steps: dict[str, int] = field(default_factory=dict)
    """The steps that a paper states for an experiment. With fewer, a run is marked as reduced."""
    config: dict[str, Any] = field(default_factory=lambda: {"experiments": {}})
    claims: dict[str, Any] = field(default_factory=dict)
    verdicts: str | None = None
    """The recorded claims.csv, which says what the shipped set-ups do to each claim."""
    thorough: dict[str, Any] | None = None
    """The config with all the seeds that may be recorded."""
    is_own: bool = False
    """Whether it is a user's study with a snapshot of its own. Such a one has no probes."""


EVERY_GROUP = get_args(Group)
STUDY_ATTACKS = ("fgsm", "pgd")
SENSITIVITY = Exhibit(
    "report.figures.sensitivity:sensitivity",
    "Verdicts by set-up",
    "Each claim's verdict as its experiments stand, and under each set-up that touches it.",
    (),
    study="claims",
    is_main=True,
)
SUITE_KINDS = {
    "table": Exhibit(
        "report.suites:suite_table",
        "Methods by data sets",
        "Each method's test scores on each data set, and its mean rank.",
        (),
        EVERY_GROUP,
        is_main=True,
    ),
    "ranks": Exhibit(
        "report.figures.ranks:ranks",
        "Ranks",
        "Each method's rank on each data set, and their mean.",
        (),
        EVERY_GROUP,
    ),
    "tests": Exhibit(
        "report.suites:tests_table",
        "Paired tests",
        "The difference between each two methods, seed by seed.",
        (),
        EVERY_GROUP,
    ),
    "sensitivity": SENSITIVITY,
}
STUDY_KINDS = {
    "table": Exhibit(
        "report.study_tables:results_table",
        "Results",
        "Each method's scores on the test set, and its detection of each OOD set.",
        (),
        (*EVERY_GROUP, BASELINES),
        is_main=True,
    ),
    "grid": Exhibit(
        "report.study_tables:candidates_table",
        "Settings that were tried",
        "Every candidate's mean validation score. All seeds use the best, unless each has its "
        "own split and tunes for itself.",
        (),
        EVERY_GROUP,
    ),
    "reliability": Exhibit(
        "report.figures.study:reliability",
        "Reliability",
        "What each method claims of its predictions, against how often that is true.",
        (),
    ),
    "cll": Exhibit(
        "report.figures.study:cll",
        "Calibrated log-likelihood",
        "The test set's log-likelihood, at a temperature that is fitted on its other half.",
        (),
    ),
    "entropy": Exhibit(
        "report.figures.study:entropy",
        "Entropy in and out of distribution",
        "The distribution of predictive entropy on the test set and on each OOD set.",
        (),
    ),
    "risk": Exhibit(
        "report.figures.study:risk",
        "Risk against coverage",
        "The error among the test rows that each method is surest of.",
        (),
    ),
    "attacks": Exhibit(
        "report.figures.study:attacks",
        "Under attack",
        "Accuracy and entropy of each network, as FGSM and PGD may change the inputs more.",
        (),
        (),
        dict.fromkeys(("attacks", "audit"), STUDY_ATTACKS),
    ),
    "setups": Exhibit(
        "report.study_tables:setups_table",
        "Set-ups",
        "Each method's scores as the experiment stands, and under each set-up that changes them.",
        (),
        EVERY_GROUP,
    ),
    "sensitivity": SENSITIVITY,
    "shift": Exhibit(
        "report.figures.study:shift",
        "Under shift",
        "How each method responds to data unlike its training set.",
        (),
    ),
    "corruptions": Exhibit(
        "report.figures.corruptions:corruptions",
        "Under corruption",
        "Accuracy, NLL and calibration error, as each corruption of the test images grows.",
        (),
    ),
    "shifted": Exhibit(
        "report.study_tables:shifts_table",
        "Scores under shift",
        "Each method's scores on each labelled set, and under each corruption.",
        (),
        EVERY_GROUP,
    ),
}
"""Each has the id `<experiment>_<kind>`, or `<suite>_<kind>`."""


def exhibits_of_studies(
    config: Config, studies: dict[str, tuple[str, ...]], setups: dict[str, list[str]]
) -> dict[str, Exhibit]:
    found = {"sensitivity": SENSITIVITY}
    for name, members in studies.items():
        for kind, exhibit in (SUITE_KINDS if name in config.suites else STUDY_KINDS).items():
            experiments = (name, *setups[name]) if kind == "setups" else members
            found[f"{name}_{kind}"] = replace(exhibit, experiments=experiments, owner=name)
    return found


def obstacle(kind: str, experiment: Experiment, entries: list[Entry]) -> str:
    """Why an experiment has no exhibit of this kind. Empty if it has."""
    data = experiment.dataset
    if kind in ("cll", "entropy", "attacks") and experiment.task == "regression":
        return "it predicts numbers, and not classes"
    if kind == "attacks" and experiment.attacks is None:
        return "it has no `attacks`"
    if kind == "grid" and not any(entry.is_tuned for entry in entries):
        return "no entry has a `grid`"
    if kind == "setups" and not experiment.setups:
        return "it has no `setups`"
    if kind == "shift" and not (data.ood_names or getattr(data, "rotations", ())):
        return "it has no dataset.ood"
    if kind == "corruptions" and not data.corruptions:
        return "dataset.shifts names no corruption"
    if kind == "shifted" and not (data.corruptions or data.shifted_sets):
        return "it has no dataset.shifts"
    return ""
