"""A fitted learner, with what it needs to predict a table's rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from uqflow.learning.learner import Arrays, Learner
from uqflow.metrics.scoring import entropy


@dataclass(frozen=True)
class Member:
    learner: Learner
    classes: list[int]
    """Those of the table's classes that its rows had. A fold may lack a rare one."""
    rows: int

    def predict(self, x: np.ndarray, features: pd.DataFrame, classes: int) -> Arrays:
        found = self.learner.predict(features if self.learner.reads_columns else x)
        if absent := classes - len(self.classes):
            # Together, the classes that it never saw are as likely as one more row would make them.
            log_probs = np.full((len(x), classes), -np.log((self.rows + 1) * absent))
            log_probs[:, self.classes] = found["log_probs"] + np.log(self.rows / (self.rows + 1))
            added = entropy(log_probs) - entropy(found["log_probs"])
            found |= {"log_probs": log_probs, "aleatoric": found["aleatoric"] + added}
        return found

    def described(self) -> dict[str, Any]:
        return {"settings": self.learner.settings, "classes": self.classes, "rows": self.rows}

    def stored(self) -> Arrays:
        return self.learner.stored()

    @classmethod
    def restored(cls, kind: type[Learner], described: dict[str, Any], state: Arrays) -> Self:
        classes = described["classes"]
        return cls(kind(len(classes), described["settings"], state), classes, described["rows"])
