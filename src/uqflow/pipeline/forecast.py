"""The CPU time and the wall time that a dry run's jobs can be expected to take."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from graphlib import TopologicalSorter
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from uqflow.core.errors import counted
from uqflow.core.files import read_json
from uqflow.pipeline.plan import Spec

MOST_NAMED = 8


class Pending(NamedTuple):
    spec: Spec
    log: str
    """Its path under logs/, such as train/cdn_mnist/mcd/0.log."""
    inputs: Collection[str] = ()
    outputs: Collection[str] = ()
    priority: float = 0

    @property
    def subject(self) -> str:
        """Its entry, as `<experiment>/<entry>`, or the experiment whose data it makes."""
        return "/".join(Path(self.log).parts[1:-1])


class Duration(NamedTuple):
    seconds: float
    basis: str


def forecast(
    jobs: Iterable[Pending],
    logs: Path,
    recorded: Callable[[Pending], Duration | None],
    cores: int = 1,
) -> str:
    """Lines to print. What this run has measured counts before what was `recorded` elsewhere."""
    jobs = [job for job in jobs if "work" in job.spec]
    if not jobs:
        return "Expected CPU time: seconds for each job, as none of them runs a model.\n"
    measured = _measured(logs)
    by_basis, unknown, timed = defaultdict(list), [], []
    for job in jobs:
        if found := _from_logs(job.spec, measured) or recorded(job):
            by_basis[found.basis].append(found.seconds)
            timed.append((job, found.seconds))
        else:
            unknown.append(job.subject)

    total = _duration(sum(map(sum, by_basis.values())))
    headline = total if not unknown else f"more than {total}" if by_basis else "unknown"
    lines = [f"Expected CPU time: {headline}."]
    for basis, seconds in by_basis.items():
        lines.append(f"  {_duration(sum(seconds))} for {counted(len(seconds), 'job')}, {basis}.")
    if unknown:
        names = sorted(set(unknown))
        more = f" and {len(names) - MOST_NAMED} more" * (len(names) > MOST_NAMED)
        lines += [
            f"  Cannot tell for {counted(len(unknown), 'job')} whose settings have not been run: "
            f"{', '.join(names[:MOST_NAMED])}{more}.",
            "  Run one seed (--config seeds=1), and the next dry run can tell for the others.",
        ]
    lines.append("  Downloads are left out, as are scores, figures and tables, at seconds each.")
    if timed:
        now, least = (_duration(wall_seconds(timed, count)) for count in (cores, len(timed)))
        lines.append(
            f"Expected wall time: {'more than ' * bool(unknown)}{now} on {counted(cores, 'core')}. "
            f"The longest chain of jobs takes {least}, however many there are."
        )
    return "\n".join(lines) + "\n"


def wall_seconds(timed: list[tuple[Pending, float]], cores: int) -> float:
    """As Snakemake runs them: a free core takes the ready job with the highest priority."""
    makers = {file: index for index, (job, _) in enumerate(timed) for file in job.outputs}
    order = TopologicalSorter(
        {i: {makers[f] for f in job.inputs if f in makers} for i, (job, _) in enumerate(timed)}
    )
    order.prepare()
    now, ready, running = 0.0, list[int](), list[tuple[float, int]]()
    while order.is_active():
        ready = sorted([*ready, *order.get_ready()], key=lambda index: timed[index][0].priority)
        while ready and len(running) < cores:
            heapq.heappush(running, (now + timed[ready[-1]][1], ready.pop()))
        now, ended = heapq.heappop(running)
        order.done(ended)
    return now


def _measured(logs: Path) -> dict[str, dict[int, list[float]]]:
    """The CPU seconds of the jobs that succeeded, by their work and the models that they fitted."""
    found: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for path in logs.rglob("*.log.json"):
        # A job that is running now, or was killed, may have written half of its outcome.
        with suppress(ValueError):
            if "work" in (outcome := read_json(path)) and not outcome["error"]:
                found[outcome["work"]][outcome["fits"]].append(outcome["cpu_seconds"])
    return dict(found)


def _from_logs(spec: Spec, measured: dict[str, dict[int, list[float]]]) -> Duration | None:
    """A seed that takes the best of n candidates needs an nth of the time that tried them all."""
    if not (by_fits := measured.get(spec["work"])):
        return None
    wanted = spec.get("fits", 1)
    fits = wanted if wanted in by_fits else max(by_fits)
    return Duration(fmean(by_fits[fits]) * wanted / fits, "as measured in this run's logs")


def _duration(seconds: float) -> str:
    if seconds >= 2 * 3600:
        return f"{seconds / 3600:.1f} hours"
    minutes, whole = round(seconds / 60), max(1, round(seconds))
    return f"{minutes} minutes" if seconds >= 120 else counted(whole, "second")
