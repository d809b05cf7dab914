"""How a job ended, and what it used. It measures itself: Snakemake cannot see a forked job."""

import json
import os
import resource
import sys
from datetime import timedelta
from pathlib import Path
from typing import Any

import psutil

MEBIBYTE = 2**20
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def record_start(log: str) -> None:
    Path(f"{log}.json").write_text("{}")


def record_end(
    log: str, spec: dict[str, Any], root: Path | None, failure: str | None, seconds: float
) -> None:
    """`root` is the folder of results, whose benchmarks/ mirrors its logs/."""
    spans = os.times()[:4]
    peak = RSS_UNIT * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    outcome = {"error": failure, "cpu_seconds": round(sum(spans), 3), "memory_bytes": peak}
    if "work" in spec:
        outcome |= {"work": spec["work"], "fits": spec.get("fits", 1)}
    Path(f"{log}.json").write_text(json.dumps(outcome))
    # In the form of a shell's `times`: its own user and system time, and then its children's.
    minutes = [f"{span // 60:.0f}m{span % 60:.3f}s" for span in spans]
    Path(f"{log}.times").write_text("{} {}\n{} {}\n".format(*minutes))
    if root and failure is None:
        benchmark = root / "benchmarks" / Path(log).relative_to(root / "logs").with_suffix(".tsv")
        benchmark.parent.mkdir(parents=True, exist_ok=True)
        row = _benchmark_row(seconds, sum(spans), peak)
        benchmark.write_text("".join("\t".join(cells) + "\n" for cells in (row, row.values())))


def _benchmark_row(seconds: float, cpu_seconds: float, peak: int) -> dict[str, str]:
    """The columns of Snakemake's own benchmarks. Sizes other than max_rss are those at the end."""
    process = psutil.Process()
    memory = process.memory_full_info()
    disk = process.io_counters() if hasattr(process, "io_counters") else None
    sizes = {
        "max_rss": peak,
        **{f"max_{kind}": getattr(memory, kind, None) for kind in ("vms", "uss", "pss")},
        "io_in": disk and disk.read_bytes,
        "io_out": disk and disk.write_bytes,
    }
    return {
        "s": f"{seconds:.2f}",
        "h:m:s": str(timedelta(seconds=int(seconds))),
        **{key: "NA" if size is None else f"{size / MEBIBYTE:.2f}" for key, size in sizes.items()},
        "mean_load": f"{100 * cpu_seconds / seconds:.2f}",
        "cpu_time": f"{cpu_seconds:.2f}",
    }
