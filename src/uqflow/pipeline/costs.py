"""The jobs behind some experiments' results, and what they cost."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from uqflow.core.files import read_json
from uqflow.core.layout import Layout
from uqflow.report.selection import Selection, ShownEntry
from uqflow.report.table_formats import Printed


class Job(NamedTuple):
    name: str
    """That of its log."""
    outputs: tuple[str, ...]

    @property
    def kind(self) -> str:
        return self.name.partition("/")[0]


def jobs_of(selection: Selection, sampler_runs: Iterable[tuple[str, int]]) -> list[Job]:
    """Each job once, though seeds share datasets and a sweep shares the configured model."""
    layout = Layout(selection.root)
    jobs = []
    for experiment in selection.experiments.values():
        for dataset in experiment.datasets.values():
            name, draw = Path(dataset).parent.name, Path(dataset).stem
            jobs.append(Job(f"dataset/{name}/{draw}", (dataset,)))
        for shown in experiment.methods.values():
            for seed in shown.run_seeds:
                jobs += _model_jobs(layout, shown, str(seed))
    for variant, seed in sampler_runs:
        run = (variant, str(seed))
        outputs = (layout.sampler_moments(*run), layout.sampler_seconds(*run))
        jobs.append(Job(f"samplers/{variant}/{seed}", outputs))
    return list(dict.fromkeys(jobs))


def _model_jobs(layout: Layout, shown: ShownEntry, seed: str) -> Iterator[Job]:
    run, name = (shown.id, seed), f"{shown.id}/{seed}"
    if shown.is_baseline:
        yield Job(f"score/{name}", (layout.scores(*run),))
        return
    yield Job(f"train/{name}", (layout.model(*run), layout.weights(*run)))
    yield Job(f"predict/{name}", (layout.predictions(*run),))
    yield Job(f"score/{name}", (layout.scores(*run), layout.curves(*run)))
    for attack in shown.attacks_of(int(seed)):
        each = (*run, attack)
        yield Job(f"attack/{name}.{attack}", (layout.attacked(*each),))
        yield Job(f"score/{name}.{attack}", (layout.attack_scores(*each),))


NOTE = (
    "CPU time is user plus system time; a job that resumed from a checkpoint counts from there. "
    "Memory is the largest resident size of any one job. An empty cell was not measured. "
    "Downloads, figures, tables, shared imports and Snakemake itself are left out."
)


class Cost(NamedTuple):
    """None stands for what was not measured."""

    jobs: int
    cpu_seconds: float | None
    memory_bytes: int | None
    disk_bytes: int | None


class Unit(NamedTuple):
    heading: str
    field: str
    size: float
    number_format: str

    def of(self, cost: Cost, number_format: str | None = None) -> str:
        amount = getattr(cost, self.field)
        return (
            "" if amount is None else f"{amount / self.size:{number_format or self.number_format}}"
        )


UNITS = {
    "jobs": Unit("Jobs", "jobs", 1, ",.0f"),
    "cpu_minutes": Unit("CPU minutes", "cpu_seconds", 60, ",.1f"),
    "cpu_hours": Unit("CPU hours", "cpu_seconds", 3600, ".1f"),
    "memory_mb": Unit("Memory (MB)", "memory_bytes", 1e6, ",.0f"),
    "disk_mb": Unit("On disk (MB)", "disk_bytes", 1e6, ",.1f"),
}
IN_TABLES = [UNITS[name] for name in ("jobs", "cpu_minutes", "memory_mb", "disk_mb")]


def measure(jobs: Iterable[Job], layout: Layout) -> dict[str, Cost]:
    """By kind of job."""
    return totals((job.kind, _cost(job, layout)) for job in jobs)


def run_seconds(shown: ShownEntry, seed: int, layout: Layout) -> float | None:
    """The CPU time of one entry's jobs for one seed."""
    return total([_cost(job, layout) for job in _model_jobs(layout, shown, str(seed))]).cpu_seconds


def totals(costs: Iterable[tuple[str, Cost]]) -> dict[str, Cost]:
    groups = defaultdict(list)
    for name, cost in costs:
        groups[name].append(cost)
    return {name: total(group) for name, group in groups.items()}


def total(costs: Collection[Cost]) -> Cost:
    """A sum that lacks a term would be too small, so it is left out."""
    seconds = [cost.cpu_seconds for cost in costs]
    sizes = [cost.disk_bytes for cost in costs]
    return Cost(
        sum(cost.jobs for cost in costs),
        None if None in seconds else round(sum(filter(None, seconds)), 3),
        max((cost.memory_bytes for cost in costs if cost.memory_bytes), default=None),
        None if None in sizes else sum(filter(None, sizes)),
    )


def table(costs: Mapping[str, Cost], heading: str = "Kind of job") -> Printed:
    rows = {**costs, "Total": total(costs.values())}
    return Printed(
        warning="",
        headings=[heading, *(unit.heading for unit in IN_TABLES)],
        numeric=[False, *(True for _ in IN_TABLES)],
        rows=[[name, *(unit.of(cost) for unit in IN_TABLES)] for name, cost in rows.items()],
        notes=[NOTE],
    )


def _cost(job: Job, layout: Layout) -> Cost:
    outputs, path = list(map(Path, job.outputs)), Path(layout.outcome(job.name))
    outcome = read_json(path) if path.is_file() else {}
    size = sum(path.stat().st_size for path in outputs) if all(map(Path.is_file, outputs)) else None
    return Cost(1, outcome.get("cpu_seconds"), outcome.get("memory_bytes"), size)
