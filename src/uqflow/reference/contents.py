"""Which files of each figure and table a snapshot keeps, and where they come from."""

from uqflow.layout import Layout
from uqflow.workflow.targets import TARGETS

READ_NO_PREDICTIONS = ("hybrid_metrics", "cdn_table1", "cdn_lambda")
"""A run offers these targets predictions, but they read scores alone."""


def needs_scores_alone(name: str) -> bool:
    """Such a target is rebuilt from the snapshot. Any other is copied from the run."""
    target = TARGETS[name]
    is_offered_more = target.experiments and (target.groups or target.study)
    return name in READ_NO_PREDICTIONS or not is_offered_more


def kept_files(layout: Layout, name: str) -> list[str]:
    if TARGETS[name].kind == "table":
        return layout.table(name)
    return [file for file in layout.figure(name) if file.endswith(".png")]
