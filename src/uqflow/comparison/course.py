"""The course of a comparison, which is the same whether Snakemake or one process does its jobs."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from uqflow.comparison import folder
from uqflow.comparison.drivers import drivers
from uqflow.comparison.outputs import Outputs
from uqflow.comparison.ranking import race
from uqflow.comparison.request import CheckedData, schedule_for
from uqflow.comparison.row_losses import RowLosses
from uqflow.comparison.saved_models import publish
from uqflow.core.deadline import OutOfTime, until
from uqflow.core.errors import DataWarning, FitWarning, UqflowWarning, warn
from uqflow.core.files import write_json
from uqflow.learning.learner import Arrays
from uqflow.pipeline.digests import code_digest, digest
from uqflow.pipeline.provenance import circumstances
from uqflow.predictor.fitting.schedule import INTERRUPTED, TOO_LATE, Executor, Job, Schedule, end_of
from uqflow.predictor.predictor import Predictor


class Keeper(Executor, Protocol):
    """An executor that hands its jobs' results over."""

    def held_out(self, job: Job) -> Arrays:
        """A fit's predictions of the rows that it did not see."""

    def scored(self, job: Job) -> tuple[RowLosses, dict[str, Any]]:
        """How a model did on each row, and the notes on it."""

    def save(self, job: Job, path: Path) -> None:
        """Write a model into a new folder, with the comparison's costs."""

    def predictor(self, job: Job) -> Predictor: ...


def conduct(
    data: CheckedData,
    executor: Keeper,
    out: Path | None,
    deadline: float,
    time_limit: float | None,
    outlives_interrupt: bool,
) -> Outputs:
    schedule = schedule_for(data)
    warn(DataWarning, data.account["table"]["warnings"])
    with nullcontext() if out is None else data.claim(out):
        raced = partial(_raced, data, executor)
        schedule = schedule.executed(executor, deadline, raced, outlives_interrupt)
        found = {n: [*map(executor.scored, schedule.models(n))] for n in schedule.names}
        tested = {name: [splits for splits, _ in seeds] for name, seeds in found.items()}
        notes = {name: seeds[0][1] for name, seeds in found.items()}
        outputs = Outputs(schedule, data.trial.prepared, tested, notes, data.costs)
        if out is not None:
            kept = [schedule.models(name)[0] for name in found if name != schedule.reference]
            savers = {job.name: partial(executor.save, job) for job in kept}
            warn(UqflowWarning, publish(out, savers, schedule.dropped))
            folder.write_splits(out, data.splits)
            write_json(out / folder.PROVENANCE, provenance := _provenance(data, schedule))
            end = end_of(time_limit, deadline)
            reasons = _drivers(outputs, executor, end, outlives_interrupt)
            outputs.write(out, data.account, provenance, reasons)
    return outputs


def _drivers(
    outputs: Outputs, executor: Keeper, deadline: float, outlives_interrupt: bool
) -> dict[str, Any]:
    """The winner's `columns`, or why they were `left_out`. Nothing here may lose the ranking."""
    winner, prepared = outputs.ranked[0], outputs.prepared
    if prepared.schema.images or len(prepared.test) < 2:
        return {"columns": [], "left_out": None}
    try:
        with until(deadline):
            predictor = executor.predictor(outputs.schedule.models(winner.name)[0])
            columns = drivers(predictor, prepared, winner.seeds[0]["test"]["stretches"])
        return {"columns": columns, "left_out": None}
    except OutOfTime:
        why = TOO_LATE
    except KeyboardInterrupt:
        if not outlives_interrupt:
            raise
        why = INTERRUPTED
    except Exception as error:  # A user's method may raise anything at rows that it never met.
        why = f"It failed. {type(error).__name__}: {error}"
    warn(FitWarning, [f"The report does not say which columns matter. {why}"])
    return {"columns": [], "left_out": why}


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
    config["costs"] = data.costs
    # A notebook's own classes have no file to be read.
    modules = {name for each in schedule.entries.values() for name in each.modules} - {"__main__"}
    fingerprint = digest([code_digest(__name__, *sorted(modules)), config, data.digest])
    return {"format": 1, "fingerprint": fingerprint, "config": config} | circumstances(())
