"""Which results a figure, a table or `metrics.csv` reads. The DAG and the job both go by it."""

from typing import Any

from uqflow.core.layout import Layout
from uqflow.core.settings import Settings
from uqflow.learning.entry import Entry


class Recorded(Settings):
    """The runs of an entry that come from a snapshot."""

    root: str
    metrics: str
    """The file that holds their rows."""
    seeds: tuple[int, ...]
    traced: tuple[int, ...]
    """The seeds that have curves. Release 562a177 recorded metrics alone."""
    sampled: tuple[int, ...]
    """The seeds that have the comparison of both samplers."""
    is_reused: bool
    """False in the snapshot's own figures and tables."""


class Look(Settings):
    is_variant: bool = False
    """Whether another entry beside it has its method's own look."""
    spare: int | None = None
    """Its place among the spare looks, if it may need one."""


class ShownEntry(Entry):
    """Some runs of an entry. Its `name` is not the config's if a sweep chose its lambda."""

    predicted: bool
    attacks: tuple[str, ...] = ()
    attacked_seeds: dict[str, tuple[int, ...]] = {}  # noqa: RUF012
    """For each attack that not all seeds get, those that do."""
    kl_weight: float | None
    trained_on_ood: str | None
    """The auxiliary set, if the method trains on one."""
    recorded: Recorded | None = None
    look: Look = Look()
    stages: tuple[str, ...] = ()
    """Its training budget, in words."""

    def recording(self, seed: int) -> Recorded | None:
        return self.recorded if self.recorded and seed in self.recorded.seeds else None

    def attacks_of(self, seed: int) -> list[str]:
        return [each for each in self.attacks if seed in self.attacked_seeds.get(each, [seed])]

    @property
    def run_seeds(self) -> tuple[int, ...]:
        """Those that this run trains itself."""
        return tuple(seed for seed in self.seeds if not self.recording(seed))

    @property
    def reused_seeds(self) -> tuple[int, ...]:
        return self.recorded.seeds if self.recorded and self.recorded.is_reused else ()

    def score_files(self, layout: Layout, seed: int) -> list[str]:
        if recorded := self.recording(seed):
            return [recorded.metrics]
        own = [layout.scores(self.id, seed)] if self.predicted else []
        return own + [
            layout.attack_scores(self.id, seed, attack) for attack in self.attacks_of(seed)
        ]

    def curve_files(self, layout: Layout) -> dict[int, str]:
        """By seed, for those that have one."""
        files = {}
        for seed in self.seeds if self.predicted and not self.is_baseline else ():
            if not (recorded := self.recording(seed)):
                files[seed] = layout.curves(self.id, seed)
            elif seed in recorded.traced:
                files[seed] = Layout(recorded.root).curves(self.id, seed)
        return files

    def sampler_layout(self, layout: Layout, seed: int) -> Layout:
        recorded = self.recording(seed)
        return Layout(recorded.root) if recorded and seed in recorded.sampled else layout


class ShownExperiment(Settings):
    source: str
    ood: tuple[str, ...]
    corruptions: dict[str, tuple[int, ...]] = {}  # noqa: RUF012
    shifted_sets: tuple[str, ...] = ()
    datasets: dict[int, str]
    """Those that this run builds itself."""
    methods: dict[str, ShownEntry]
    reduced: bool
    stand_in: bool
    train_size: int | None = None
    """If the config sets it."""


class Selection(Settings):
    root: str
    experiments: dict[str, ShownExperiment]

    def as_spec(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    @property
    def entries(self) -> list[ShownEntry]:
        return [shown for each in self.experiments.values() for shown in each.methods.values()]

    def score_files(self) -> list[str]:
        layout = Layout(self.root)
        files = (f for e in self.entries for seed in e.seeds for f in e.score_files(layout, seed))
        return list(dict.fromkeys(files))

    def curve_files(self) -> list[str]:
        return [f for shown in self.entries for f in shown.curve_files(Layout(self.root)).values()]
