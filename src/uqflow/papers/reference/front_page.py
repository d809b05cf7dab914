"""The README of a snapshot, which says what it holds and what it lacks."""

from uqflow.papers.reference.snapshot import Recording, Snapshot
from uqflow.report.table_formats import Printed, to_markdown

INTRODUCTION = (
    "Written by `snakemake --cores 8 reference_<experiment>`. Do not edit these files; "
    "[docs/reference.md](../../docs/reference.md) explains them."
)
HEADINGS = ["Experiment", "Target", "Seeds", "Commit", "Processor"]


def front_page(snapshot: Snapshot) -> str:
    blocks = ["# Reference results", INTRODUCTION]
    if snapshot.missing:
        blocks.append(
            f"**This snapshot is incomplete. It lacks {', '.join(snapshot.missing)}.** "
            "Claims that need them are not judged, and tables and figures may leave them out."
        )
    if in_parts := [
        name for name, each in snapshot.recordings.items() if "in_parts" in each.record
    ]:
        blocks.append(
            f"**Runs of {', '.join(in_parts)} were recorded after the whole.** Their costs, and "
            "the figures and tables that need predictions, do not include those runs."
        )
    rows = [
        [
            name,
            "beyond" if each.beyond else "all",
            _seed_counts(each),
            _origins(each, "commit"),
            _origins(each, "processor"),
        ]
        for name, each in snapshot.recordings.items()
    ]
    if rows:
        numeric = [heading == "Seeds" for heading in HEADINGS]
        blocks.append(to_markdown(Printed("", HEADINGS, numeric, rows, [])).strip())
    return "\n\n".join(blocks) + "\n"


def _origins(recording: Recording, key: str) -> str:
    runs = (run for entry in recording.entries.values() for run in entry["seeds"].values())
    return ", ".join(dict.fromkeys(run[key] or "" for run in runs))


def _seed_counts(recording: Recording) -> str:
    counts = sorted({len(entry["seeds"]) for entry in recording.config["methods"].values()})
    return " to ".join(map(str, dict.fromkeys((counts[0], counts[-1]))))
