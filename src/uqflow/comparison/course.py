"""The course of a comparison, which is the same whether Snakemake or one process does its jobs."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from uqflow.comparison import folder
from uqflow.comparison.outputs import Outputs
from uqflow.comparison.ranking import race
from uqflow.comparison.request import CheckedData, schedule_for
from uqflow.comparison.row_losses import RowLosses
from uqflow.comparison.saved_models import publish
from uqflow.core.errors import DataWarning, UqflowWarning, warn
from uqflow.core.files import write_json
from uqflow.learning.learner import Arrays
from uqflow.pipeline.digests import code_digest, digest
from uqflow.pipeline.provenance import circumstances
from uqflow.predictor.fitting.schedule import Executor, Job, Schedule


class Keeper(Executor, Protocol):
    """An executor that hands its jobs' results over."""

    def held_out(self, job: Job) -> Arrays:
        """A fit's predictions of the rows that it did not see."""

    def scored(self, job: Job) -> tuple[RowLosses, dict[str, Any]]:
        """How a model did on each row, and the notes on it."""

    def save(self, job: Job, path: Path) -> None:
        """Write a model into a new folder."""


def conduct(
    data: CheckedData, executor: Keeper, out: Path | None, deadline: float, outlives_interrupt: bool
) -> Outputs:
    schedule = schedule_for(data)
    warn(DataWarning, data.account["table"]["warnings"])
    with nullcontext() if out is None else data.claim(out):
        raced = partial(_raced, data, executor)
        schedule = schedule.executed(executor, deadline, raced, outlives_interrupt)
        found = {n: [*map(executor.scored, schedule.models(n))] for n in schedule.names}
        tested = {name: [splits for splits, _ in seeds] for name, seeds in found.items()}
        notes = {name: seeds[0][1] for name, seeds in found.items()}
        outputs = Outputs(schedule, data.trial.prepared, tested, notes)
        if out is not None:
            kept = [schedule.models(name)[0] for name in found if name != schedule.reference]
            savers = {job.name: partial(executor.save, job) for job in kept}
            warn(UqflowWarning, publish(out, savers, schedule.dropped))
            folder.write_splits(out, data.splits)
            write_json(out / folder.PROVENANCE, provenance := _provenance(data, schedule))
            outputs.write(out, data.account, provenance)
    return outputs


def _raced(data: CheckedData, executor: Keeper, schedule: Schedule) -> Schedule:
    first = {
        name: data.trial.losses(list(map(executor.held_out, schedule.race_fits(name))))
        for name in schedule.on_sample or schedule.entries
    }
    if schedule.on_sample:
        return schedule.without(race(schedule, first)).changed(on_sample={})
    return schedule.changed(dropped=race(schedule, first), racers=())


def _provenance(data: CheckedData, schedule: Schedule) -> dict[str, Any]:
    config = data.request.model_dump() | {"methods": list(map(str, data.request.methods))}
    # A notebook's own classes have no file to be read.
    modules = {name for each in schedule.entries.values() for name in each.modules} - {"__main__"}
    fingerprint = digest([code_digest(__name__, *sorted(modules)), config, data.digest])
    return {"format": 1, "fingerprint": fingerprint, "config": config} | circumstances(())
