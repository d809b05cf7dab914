"""What a snapshot holds: each experiment's rows of metrics, and the record of their origin."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from uqflow.errors import UqflowError
from uqflow.files import read_json, write_json
from uqflow.layout import Layout
from uqflow.report.csv_files import read_csv
from uqflow.report.metric_rows import Row, write_rows
from uqflow.workflow.fingerprint import digest

FORMAT = 1
RESTORE = "Restore the folder with `git restore results/reference`"


@dataclass(frozen=True)
class Recording:
    record: dict[str, Any]
    """Its entry in provenance.json."""
    rows: list[Row]

    @property
    def beyond(self) -> bool:
        return self.record["config"]["beyond"]


@dataclass(frozen=True)
class Snapshot:
    recordings: dict[str, Recording] = field(default_factory=dict)
    missing: dict[str, bool] = field(default_factory=dict)
    """The experiments that it lacks, and whether each goes beyond the papers."""

    @classmethod
    def load(cls, folder: Path, replacing: str | None = None) -> Self:
        """The experiment that is about to be replaced is left out, so that it may be damaged."""
        layout = Layout(str(folder))
        if not Path(layout.metrics).exists() and not Path(layout.provenance).exists():
            return cls()
        try:
            provenance = _read_provenance(Path(layout.provenance))
            rows = defaultdict(list)
            for beyond in (False, True):
                for row in read_csv(Path(layout.part(beyond).metrics)):
                    rows[row["experiment"]].append(row)
            if strays := sorted(rows.keys() - provenance["experiments"].keys() - {replacing}):
                raise UqflowError(
                    f"The snapshot has metrics of {strays[0]}, but no record of their origin. "
                    f"{RESTORE}, or run `snakemake reference_{strays[0]}`."
                )
            recordings = {
                name: _checked(name, Recording(record, rows[name]))
                for name, record in provenance["experiments"].items()
                if name != replacing
            }
            missing = provenance["missing"]
            lacked = dict.fromkeys(missing["all"], False) | dict.fromkeys(missing["beyond"], True)
        except UqflowError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UqflowError(f"The snapshot in {folder} is damaged: {error}. {RESTORE}.") from None
        return cls(recordings, lacked)

    @classmethod
    def of(cls, recordings: Mapping[str, Recording], expected: Mapping[str, bool]) -> Self:
        """In the config's order, whatever order the experiments were recorded in."""
        order = [*expected, *sorted(recordings)]
        return cls(
            {name: recordings[name] for name in order if name in recordings},
            {name: beyond for name, beyond in expected.items() if name not in recordings},
        )

    def lacks(self, beyond: bool) -> list[str]:
        return [name for name, is_beyond in self.missing.items() if is_beyond == beyond]

    def save(self, layout: Layout) -> list[str]:
        """Returns the files that it wrote."""
        for beyond in (False, True):
            held = (each for each in self.recordings.values() if each.beyond == beyond)
            write_rows(Path(layout.part(beyond).metrics), (r for each in held for r in each.rows))
        provenance = {
            "format": FORMAT,
            "missing": {"all": self.lacks(beyond=False), "beyond": self.lacks(beyond=True)},
            "experiments": {
                name: each.record | {"metrics_digest": digest(each.rows)}
                for name, each in self.recordings.items()
            },
        }
        write_json(Path(layout.provenance), provenance)
        return [layout.metrics, layout.part(beyond=True).metrics, layout.provenance]


def _read_provenance(path: Path) -> dict[str, Any]:
    provenance = read_json(path)
    if provenance["format"] != FORMAT:
        raise UqflowError(
            f"The snapshot in {path.parent} has format {provenance['format']}, and this uqflow "
            f"reads format {FORMAT}. Use the version of uqflow that the snapshot came with."
        )
    return provenance


def _checked(name: str, recording: Recording) -> Recording:
    if digest(recording.rows) != recording.record["metrics_digest"]:
        raise UqflowError(
            f"The snapshot's metrics of {name} are not those that were recorded: they were edited, "
            f"or a recording was cut short. {RESTORE}, or run `snakemake reference_{name}`."
        )
    return recording
