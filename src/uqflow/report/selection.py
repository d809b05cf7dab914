"""Which results a figure, a table or `metrics.csv` reads. The DAG and the job both go by it."""

from uqflow.core.layout import Layout
from uqflow.core.settings import Settings


class Shown(Settings):
    """One method entry of one experiment."""

    variant: str
    """Where its files lie. It differs from the entry's own name if a sweep chose its lambda."""
    method: str
    method_label: str
    colour: str | None
    marker: str | None
    """The catalog's name and look for the method."""
    label: str | None
    groups: tuple[str, ...]
    seeds: tuple[int, ...]
    predicted: bool
    attacks: tuple[str, ...] = ()
    steps: int
    kl_weight: float | None
    trained_on_ood: str | None
    """The auxiliary set, if the method trains on one."""

    def score_files(self, layout: Layout, seed: int) -> list[str]:
        own = [layout.scores(self.variant, seed)] if self.predicted else []
        return own + [layout.attack_scores(self.variant, seed, attack) for attack in self.attacks]


class ShownExperiment(Settings):
    source: str
    ood: tuple[str, ...]
    datasets: dict[int, str]
    methods: dict[str, Shown]
    reduced: bool
    stand_in: bool


class Selection(Settings):
    root: str
    experiments: dict[str, ShownExperiment]

    def score_files(self) -> list[str]:
        return [
            file
            for experiment in self.experiments.values()
            for shown in experiment.methods.values()
            for seed in shown.seeds
            for file in shown.score_files(Layout(self.root), seed)
        ]
