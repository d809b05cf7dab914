"""What jobs cost, from the files that Snakemake and the shell left beside their logs."""

import csv
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from uqflow.inventory import Job
from uqflow.layout import Layout
from uqflow.report.printed import Printed

SHORTEST_SAMPLED = 1.0
"""Seconds. Snakemake samples memory twice a second at best, so it misses a shorter job's."""
NOTE = (
    "CPU time is user plus system time; a job that resumed from a checkpoint counts from there. "
    "Memory is the largest resident size that Snakemake sampled in any one job. An empty cell was "
    "not measured. Downloads, figures, tables and Snakemake itself are left out."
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
    outputs = list(map(Path, job.outputs))
    return Cost(
        1,
        _cpu_seconds(Path(layout.times(job.name))),
        _memory_bytes(Path(layout.benchmark(job.name))),
        sum(path.stat().st_size for path in outputs) if all(map(Path.is_file, outputs)) else None,
    )


def _cpu_seconds(times: Path) -> float | None:
    """`times` prints four spans such as 1m2.345s, with the locale's decimal mark."""
    text = times.read_text().replace(",", ".") if times.is_file() else ""
    spans = re.findall(r"(\d+)m([\d.]+)s", text)
    return sum(60 * int(minutes) + float(seconds) for minutes, seconds in spans) if spans else None


def _memory_bytes(benchmark: Path) -> int | None:
    lines = benchmark.read_text().splitlines() if benchmark.is_file() else []
    row = next(csv.DictReader(lines, delimiter="\t"), None)
    if row is None or float(row["s"]) < SHORTEST_SAMPLED or row["max_rss"] in ("NA", "-"):
        return None
    return round(float(row["max_rss"]) * 2**20)
