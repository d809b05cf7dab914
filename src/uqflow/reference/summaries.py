"""A snapshot's verdicts, and the figures and tables that need scores alone, made from its rows.

The rows are laid out as a run's score files, so that the very jobs of a run can read them.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any

from uqflow.errors import UqflowError
from uqflow.jobs import choose_lambda, judge_claims, make_figure, make_table
from uqflow.layout import FIGURE_SUFFIXES, TABLE_SUFFIXES, Layout
from uqflow.metrics.scoring import COLUMNS
from uqflow.reference.contents import kept_files, needs_scores_alone
from uqflow.reference.snapshot import Snapshot
from uqflow.report.metric_rows import Row, write_rows
from uqflow.workflow.plan import Plan
from uqflow.workflow.summary_plan import SummaryPlan
from uqflow.workflow.targets import TARGETS


class Summaries:
    def __init__(self, snapshot: Snapshot, layout: Layout) -> None:
        """`layout` is that of a scratch folder, in which the snapshot has been saved."""
        self._snapshot, self._layout = snapshot, layout
        recordings = snapshot.recordings
        config = {"experiments": {name: each.record["config"] for name, each in recordings.items()}}
        try:
            self._summaries = SummaryPlan(Plan(config, layout), config)
        except UqflowError as error:
            raise UqflowError(
                f"The snapshot holds a config that is no longer valid. {error} Record that "
                "experiment again, or delete results/reference/ and record them all."
            ) from None

    @property
    def targets(self) -> list[str]:
        """Those that show any of the snapshot's experiments."""
        return self._summaries.available

    def make(self, claims: dict[str, Any]) -> list[str]:
        """Returns the files that the snapshot keeps."""
        layout, summaries = self._layout, self._summaries
        for name, recording in self._snapshot.recordings.items():
            self._lay_out(name, recording.rows)
        judge_claims.run(summaries.claims(claims), Path(layout.metrics), Path(layout.claims))
        files = [layout.claims]
        for name in filter(needs_scores_alone, self.targets):
            if TARGETS[name].kind == "figure":
                outputs = zip(FIGURE_SUFFIXES, map(Path, layout.figure(name)), strict=True)
                make_figure.run(summaries.target(name), **dict(outputs))
            else:
                outputs = zip(TABLE_SUFFIXES, map(Path, layout.table(name)), strict=True)
                make_table.run(summaries.target(name), **dict(outputs))
            files += kept_files(layout, name)
        return files

    def _lay_out(self, experiment: str, rows: list[Row]) -> None:
        layout, plan = self._layout, self._summaries.plan
        scores = defaultdict(list)
        for row in rows:
            scores[row["method"], int(row["seed"]), row["attack"]].append(row)
        for name, shown in (
            self._summaries.whole(experiment).experiments[experiment].methods.items()
        ):
            for seed in shown.seeds:
                files = shown.score_files(layout, seed)
                for attack, file in zip(("", *shown.attacks), files, strict=True):
                    if (name, seed, attack) not in scores:
                        raise UqflowError(
                            f"The summaries now need scores of {experiment}/{name} that the "
                            f"snapshot lacks. Run `snakemake reference_{experiment}`."
                        )
                    write_rows(Path(file), scores[name, seed, attack], COLUMNS)
        if plan.swept(experiment):
            choice = Path(layout.lambda_choice(experiment))
            choose_lambda.run(plan.choose_lambda(experiment), choice)
