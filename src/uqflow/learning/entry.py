"""An entry: a method with all its settings decided, in a study, a comparison or an estimator."""

from typing import Any

from uqflow.core.settings import Settings
from uqflow.learning.catalog import Method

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
            "modules": tuple(dict.fromkeys((record.model.partition(":")[0], *modules))),
        }
        return cls(name=name, **own | fields)

    @property
    def is_network(self) -> bool:
        return self.learner == NETWORK

    @property
    def is_tuned(self) -> bool:
        return len(self.settings.get("recipes", ())) > 1

    def for_job(self) -> dict[str, Any]:
        """Without its looks, so that a new label or colour fits nothing again."""
        return self.model_dump(mode="json") | dict.fromkeys(LOOKS, "")
