"""What a snapshot holds: the scores of each (experiment, entry, seed), and their origin."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import cached_property
from operator import or_
from pathlib import Path
from typing import Any, Self

from filelock import FileLock

from uqflow.core.csv_files import read_csv
from uqflow.core.errors import UqflowError, refusing
from uqflow.core.files import DAMAGE, read_json, require_format, sha256, write_json
from uqflow.core.layout import Layout
from uqflow.pipeline.config import base_of
from uqflow.pipeline.digests import digest
from uqflow.report.metric_rows import Row, write_rows

FORMAT = 3
RESTORE = "Restore the folder, as with `git restore results/reference`"


@dataclass(frozen=True)
class Recording:
    record: dict[str, Any]
    """Its entry in provenance.json."""
    rows: list[Row]

    @property
    def beyond(self) -> bool:
        return self.record["config"]["beyond"]

    @property
    def entries(self) -> dict[str, dict[str, Any]]:
        """Each one's `settings`, `probe` and `stamp`, and under `seeds` the origin of each run."""
        return self.record["entries"]

    @property
    def files(self) -> dict[str, str]:
        """The sum of each file that its runs have besides their metrics, by its path."""
        runs = (run for entry in self.entries.values() for run in entry["seeds"].values())
        return {path: sum_ for run in runs for path, sum_ in run.get("files", {}).items()}

    @cached_property
    def parts(self) -> dict[tuple[str, int], set[str]]:
        """The attacks that each run has metrics of, with an empty name for no attack."""
        parts = defaultdict(set)
        for row in self.rows:
            parts[row["method"], int(row["seed"])].add(row["attack"])
        return parts

    @property
    def config(self) -> dict[str, Any]:
        """The experiment's, with the entries and the seeds that it holds."""
        config = self.record["config"]
        methods = {
            name: entry | {"seeds": sorted(map(int, self.entries[name]["seeds"]))}
            for name, entry in config["methods"].items()
            if name in self.entries
        }
        return config | {"methods": methods}

    def with_part(self, part: Self, unchanged: Collection[str]) -> Self:
        """This recording with some runs added or replaced. It keeps its own costs.

        An entry keeps its other seeds only if it is among the `unchanged`.
        """
        entries, config = dict(self.entries), part.record["config"]
        for name, new in part.entries.items():
            others = entries[name]["seeds"] if name in unchanged else {}
            runs = others | new["seeds"]
            entries[name] = new | {"seeds": {seed: runs[seed] for seed in sorted(runs, key=int)}}
        replaced = {(row["method"], row["seed"]) for row in part.rows}
        kept = [
            row
            for row in self.rows
            if (row["method"], row["seed"]) not in replaced
            and row["seed"] in entries[row["method"]]["seeds"]
        ]
        methods = self.record["config"]["methods"] | config["methods"]
        order = list(dict.fromkeys([*methods, *entries]))
        rows = sorted(
            kept + part.rows, key=lambda row: (order.index(row["method"]), int(row["seed"]))
        )
        changes = {"entries": entries, "config": config | {"methods": methods}, "in_parts": True}
        seconds = (each.record.get("sampler_seconds", {}) for each in (self, part))
        changes["sampler_seconds"] = dict(or_(*seconds))
        return type(self)(self.record | changes, rows)

    def with_runs_of(self, earlier: Self, runs: Collection[tuple[str, int]]) -> Self:
        """This recording and its costs, with those of the `runs` that the earlier one has."""
        rows = [row for row in earlier.rows if (row["method"], int(row["seed"])) in runs]
        if not rows:
            return self
        entries: dict[str, dict[str, Any]] = {name: {"seeds": {}} for name in self.entries}
        for name, seed in dict.fromkeys((row["method"], row["seed"]) for row in rows):
            entries[name]["seeds"][seed] = earlier.entries[name]["seeds"][seed]
        return type(self)(self.record | {"entries": entries}, rows).with_part(self, entries)


@dataclass(frozen=True)
class Snapshot:
    recordings: dict[str, Recording] = field(default_factory=dict)
    missing: dict[str, bool] = field(default_factory=dict)
    """The experiments that it lacks, and whether each goes beyond the papers."""

    @classmethod
    def load(cls, folder: Path, replacing: Collection[str] = ()) -> Self:
        """An experiment that is about to be replaced may be damaged, and is then left out."""
        layout = Layout(str(folder))
        if not Path(layout.metrics).exists() and not Path(layout.provenance).exists():
            return cls()
        with refusing(DAMAGE, f"The snapshot in {folder} is damaged", f"{RESTORE}."):
            provenance = read_json(layout.provenance)
            require_format(folder, provenance["format"], FORMAT)
            rows = defaultdict(list)
            for beyond in (False, True):
                for row in read_csv(Path(layout.part(beyond).metrics)):
                    rows[row["experiment"]].append(row)
            if strays := sorted(rows.keys() - provenance["experiments"].keys() - {*replacing}):
                raise UqflowError(
                    f"The snapshot has metrics of {strays[0]}, but no record of their origin. "
                    f"{RESTORE}, or run `snakemake reference_{base_of(strays[0])}`."
                )
            recordings = {}
            for name, record in provenance["experiments"].items():
                with suppress(*DAMAGE) if name in replacing else nullcontext():
                    recording = Recording(_upgraded(record, rows[name]), rows[name])
                    recordings[name] = _checked(name, recording, folder)
            missing = provenance["missing"]
            lacked = dict.fromkeys(missing["all"], False) | dict.fromkeys(missing["beyond"], True)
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
        self.save_provenance(layout)
        return [layout.metrics, layout.part(beyond=True).metrics, layout.provenance]

    def save_provenance(self, layout: Layout) -> None:
        provenance = {
            "format": FORMAT,
            "missing": {"all": self.lacks(beyond=False), "beyond": self.lacks(beyond=True)},
            "experiments": {
                name: each.record | {"metrics_digest": digest(each.rows)}
                for name, each in self.recordings.items()
            },
        }
        write_json(Path(layout.provenance), provenance)


def is_snapshot(folder: Path) -> bool:
    """A run's folder has a provenance.json too, of another kind."""
    provenance = Path(Layout(str(folder)).provenance)
    return provenance.is_file() and "missing" in read_json(provenance)


def locked(folder: Path) -> FileLock:
    """Of two jobs that both read the snapshot before either wrote it, one's work would be lost."""
    return FileLock(folder.with_name(f".{folder.name}.lock"))


def _upgraded(record: dict[str, Any], rows: list[Row]) -> dict[str, Any]:
    """Format 1 had one origin for a whole experiment, and a digest of its source for a probe.

    Format 2 had no stamps, and its probes saw too little to earn one. Its entries stay without.
    """
    if "entries" in record:
        return record
    origin = {"commit": record["commit"], "processor": record["hardware"]["processor"]}
    entries: dict[str, dict[str, Any]] = {}
    for row in rows:
        entries.setdefault(row["method"], {"seeds": {}})["seeds"][row["seed"]] = origin
    return {key: record[key] for key in record if key != "fingerprint"} | {"entries": entries}


def file_sum(path: Path) -> str:
    return sha256(path)[:16]


def _checked(name: str, recording: Recording, folder: Path) -> Recording:
    again = f"{RESTORE}, or run `snakemake reference_{base_of(name)}`."
    if digest(recording.rows) != recording.record["metrics_digest"]:
        raise UqflowError(
            f"The snapshot's metrics of {name} are not those that were recorded: they were edited, "
            f"or a recording was cut short. {again}"
        )
    for file, recorded in recording.files.items():
        if file_sum(folder / file) != recorded:
            raise UqflowError(f"{folder / file} is not the file that was recorded. {again}")
    return recording
