"""Checking a suite against its experiments."""

from collections.abc import Mapping

from uqflow.core.errors import UqflowError, suggest
from uqflow.pipeline.config import Config, Experiment, Suite

METRICS = {
    "classification": ("accuracy", "nll", "brier", "ece", "cll"),
    "regression": ("rmse", "nll", "crps"),
}
COLUMNS = ("metric", "method", "label", "experiment", "seed", "seeds", "caveat", "published")
"""Those of its table's CSV file, in which each experiment has a column too."""


def metrics_of(suite: Suite, experiments: Mapping[str, Experiment]) -> tuple[str, ...]:
    tasks = {experiments[name].task for name in suite.experiments if name in experiments}
    return suite.metrics or (METRICS[tasks.pop()][:2] if len(tasks) == 1 else ("nll",))


def check_suite(name: str, config: Config, experiments: Mapping[str, Experiment]) -> None:
    """`experiments` are those that are enabled."""
    suite, place = config.suites[name], f"suites.{name}"
    if name in config.experiments:
        raise UqflowError(f"{place} has the name of an experiment. Rename one.")
    metrics = metrics_of(suite, experiments)
    for each in suite.experiments:
        if each not in config.experiments:
            raise UqflowError(f"{place} names {each!r}. {suggest(each, config.experiments)}")
        if suite.experiments.count(each) > 1 or each in COLUMNS:
            raise UqflowError(f"{place} would have two columns {each!r}. Remove or rename it.")
        for metric in metrics if each in experiments else ():
            if metric not in METRICS[task := experiments[each].task]:
                raise UqflowError(f"{place}.metrics has {metric}, but {each} is a {task}.")
    for label, values in suite.published.items():
        for each, scores in values.items():
            for key, known in [(each, suite.experiments), *((key, metrics) for key in scores)]:
                if key not in known:
                    raise UqflowError(
                        f"{place}.published.{label} names {key!r}, which the suite does not show. "
                        f"{suggest(key, known)}"
                    )
