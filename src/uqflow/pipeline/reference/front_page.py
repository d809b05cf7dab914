"""The README of a snapshot, which says what it holds and what it lacks."""

from uqflow.learning.catalog import OOD_BASELINES
from uqflow.pipeline.config import base_of
from uqflow.pipeline.reference.snapshot import Recording, Snapshot
from uqflow.report.table_formats import Printed, to_markdown

INTRODUCTION = (
    "Written by `snakemake --cores 8 reference_<experiment>`. Do not edit these files; "
    "[docs/reference.md](../../docs/reference.md) explains them. "
    "Open [report.html](report.html) from a clone to see them all on one page."
)
OF_A_STUDY = (
    "Written by uqflow's target `reference`. Do not edit these files. With the study's config "
    "file and data, `--config reuse=reference` makes its figures and tables from them, and the "
    "target `verify` compares your own run with them."
)
HEADINGS = ["Experiment", "Target", "Seeds", "Commit", "Processor"]


def front_page(snapshot: Snapshot, is_own: bool = False) -> str:
    blocks = ["# Reference results", OF_A_STUDY if is_own else INTRODUCTION]
    if snapshot.missing:
        blocks.append(
            f"**This snapshot is incomplete. It lacks {', '.join(snapshot.missing)}.** "
            "Claims that need them are not judged, and tables and figures may leave them out."
        )
    if lacking := [name for name, each in snapshot.recordings.items() if _lacks_curves(each)]:
        blocks.append(
            f"**Some runs of {', '.join(lacking)} were recorded without curves.** Figures draw "
            "their curves from the other runs, and say so. A figure or table that needs curves, "
            "where no run has any, is the one that was made when those runs were recorded."
        )
    rows = [
        [
            name,
            target_of(name, each.beyond),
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


def _lacks_curves(recording: Recording) -> bool:
    # The configured lambda's trial shares the files of its entry.
    entries = (recording.entries[name] for name in recording.config["methods"])
    return not all("files" in run for entry in entries for run in entry["seeds"].values())


def _origins(recording: Recording, key: str) -> str:
    runs = (run for entry in recording.entries.values() for run in entry["seeds"].values())
    return ", ".join(dict.fromkeys(run[key] or "" for run in runs))


def _seed_counts(recording: Recording) -> str:
    methods = recording.config["methods"]
    counts = sorted(len(methods[key]["seeds"]) for key in methods.keys() - OOD_BASELINES or methods)
    return " to ".join(map(str, dict.fromkeys((counts[0], counts[-1]))))


def target_of(experiment: str, is_beyond: bool) -> str:
    """The target that runs it."""
    return "sensitivity" if experiment != base_of(experiment) else "beyond" if is_beyond else "all"
