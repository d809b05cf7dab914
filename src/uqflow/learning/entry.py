"""An entry: a method with all its settings decided, in a study, a comparison or an estimator."""

from typing import Any

from uqflow.core.settings import Settings
from uqflow.learning.catalog import OOD_BASELINES, Method, record_of
from uqflow.learning.em_options import EmOptions
from uqflow.learning.recipe import Recipe

NETWORK = "uqflow.learning.adapter:NetworkLearner"
LOOKS = {"label", "summary", "colour", "marker"}


class Entry(Settings):
    name: str
    """Fit for a folder."""
    method: str
    """Its id, or module:name."""
    label: str
    summary: str
    """What it is, in a sentence for a newcomer."""
    colour: str | None = None
    marker: str | None = None
    learner: str
    """Its subclass of `Learner`, as module:Class."""
    settings: dict[str, Any] = {}  # noqa: RUF012
    """What that is built with."""
    refits: bool
    """Whether its model is fitted again on all rows. If not, it averages the folds' models."""
    modules: tuple[str, ...]
    """Those that fitting it imports by name."""
    runs_chains: bool = False

    experiment: str = ""
    """This and the rest are an experiment's alone."""
    seeds: tuple[int, ...] = ()
    groups: tuple[str, ...] = ()
    own_label: str | None = None
    own_colour: str | None = None
    device: str = "cpu"

    @classmethod
    def of(
        cls, name: str, method: Any, record: Method, modules: tuple[str, ...] = (), **fields: Any
    ) -> "Entry":
        own = {
            "method": method if isinstance(method, str) else name,
            "label": record.label or name,
            "summary": record.summary,
            "colour": record.colour,
            "marker": record.marker,
            "learner": NETWORK if record.is_network else record.model,
            "refits": record.refits,
            "runs_chains": issubclass(record.options, EmOptions),
            "modules": tuple(dict.fromkeys((record.model.partition(":")[0], *modules))),
        }
        return cls(name=name, **own | fields)

    @property
    def id(self) -> str:
        """Where an experiment keeps its files."""
        return f"{self.experiment}/{self.name}"

    @property
    def record(self) -> Method:
        return OOD_BASELINES.get(self.method) or record_of(self.method)

    @property
    def recipes(self) -> list[Recipe]:
        """The settings to choose among. Those of a method that is no network are its options."""
        return [Recipe(**each) for each in self.settings.get("recipes", ())]

    @property
    def recipe(self) -> Recipe:
        return Recipe(**self.settings["recipes"][0])

    @property
    def needs_auxiliary(self) -> bool:
        return self.settings.get("auxiliary", False)

    @property
    def start(self) -> str | None:
        """The name of the entry whose trained network it starts from."""
        return self.settings.get("from")

    @property
    def is_network(self) -> bool:
        return self.learner == NETWORK

    @property
    def is_baseline(self) -> bool:
        """An OOD baseline has scores of detection alone: no model, predictions or curves."""
        return self.method in OOD_BASELINES

    @property
    def is_tuned(self) -> bool:
        return len(self.settings.get("recipes", ())) > 1

    def for_job(self) -> dict[str, Any]:
        """Without its looks, so that a new label or colour fits nothing again."""
        return self.model_dump(mode="json") | dict.fromkeys(LOOKS, "")
