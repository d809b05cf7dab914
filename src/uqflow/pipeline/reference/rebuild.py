"""The metrics that a run has so far, though it may be far from finished."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from uqflow.core.layout import Layout
from uqflow.metrics.score_files import read_scores
from uqflow.report.metric_rows import COLUMNS, REUSED, Row


def rebuilt_rows(
    layout: Layout, experiment: str, seeds: Collection[int], beyond: bool
) -> list[Row]:
    """Rows come from metrics.csv, or from a score file if that is newer or alone has them."""
    metrics = Path(layout.part(beyond).metrics)
    parts: dict[tuple[str, int, str], list[Row]] = defaultdict(list)
    if metrics.is_file():
        for row in read_scores(metrics, COLUMNS):
            if row["experiment"] == experiment:
                parts[row["method"], int(row["seed"]), row["attack"]].append(row)
    reused = {
        part[:2] for part, rows in parts.items() if any(row["metric"] == REUSED for row in rows)
    }
    # They would agree with the snapshot whatever the code does.
    parts = {part: rows for part, rows in parts.items() if part[:2] not in reused}
    for part, file in _score_files(layout, experiment):
        if part not in parts or file.stat().st_mtime > metrics.stat().st_mtime:
            origin = {"experiment": experiment, "method": part[0], "seed": str(part[1])}
            parts[part] = [origin | row for row in read_scores(file)]
    return [row for (_, seed, _), rows in parts.items() if seed in seeds for row in rows]


def _score_files(layout: Layout, experiment: str) -> Iterator[tuple[tuple[str, int, str], Path]]:
    """Each with its method, seed and attack."""
    pattern = Layout(".").scores(f"{experiment}/*", "[0-9]*")
    for file in sorted(Path(layout.root).glob(pattern)):
        seed, _, attack = file.stem.partition(".")
        yield (file.parent.name, int(seed), attack), file
