"""The --out folder of a comparison. Snakemake runs inside it, so its path is never a pattern."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from uqflow.core.errors import UqflowError
from uqflow.core.files import write_json, write_text
from uqflow.core.layout import Layout
from uqflow.pipeline.records import has_records
from uqflow.predictor.winner import FORMAT, MARKER, UNFINISHED, read_versioned

EXPERIMENT, NO_SKILL = "table", "no_skill"
LEADERBOARD, FIGURE, SPLITS = "leaderboard.csv", "figures/comparison", "splits.csv"
PREPARED, CONFIG, ACCOUNT = "work/prepared", "work/config.json", "work/account.json"
SNAKEMAKE_LOG = "work/snakemake.log"


class ComparisonLayout(Layout):
    """What users open lies at the top, and all else under `root`."""

    metrics, provenance, report = "metrics.csv", "provenance.json", "report.html"


LAYOUT = ComparisonLayout("work")


@contextmanager
def claimed(out: Path, target: str, columns: list[str]) -> Iterator[int]:
    """Make `out` this table's, and lock it. Yields the lock's descriptor, for child processes."""
    identity = {"format": FORMAT, "target": target, "columns": sorted(columns)}
    require_usable(out)
    if not (out / MARKER).exists():
        write_json(out / MARKER, identity)
    elif (stored := read_versioned(out / MARKER)) != identity:
        raise UqflowError(
            f"{out} holds the comparison of other columns, for the target "
            f"{stored.get('target')!r}. Choose another --out, or delete that folder."
        )
    with (out / MARKER).open("r+") as marker:
        try:
            fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UqflowError(
                f"Another comparison is running in {out}. Wait for it, or choose another --out."
            ) from None
        write_text(out / UNFINISHED, "`uqflow compare` deletes this file when it has finished.\n")
        if not ((out / LAYOUT.root).exists() and has_records(LAYOUT, out)):
            # Snakemake trusts files that it has no record of. Without these it makes all anew.
            shutil.rmtree(out / LAYOUT.root, ignore_errors=True)
            for name in (LAYOUT.metrics, LAYOUT.provenance):
                (out / name).unlink(missing_ok=True)
        yield marker.fileno()
        (out / UNFINISHED).unlink(missing_ok=True)


def require_usable(out: Path) -> None:
    if out.exists() and not (out / MARKER).is_file() and (out.is_file() or any(out.iterdir())):
        raise UqflowError(
            f"{out} holds something other than a comparison. Choose a new or empty --out folder."
        )
