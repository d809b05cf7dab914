"""The README of a snapshot, which says what it holds and what it lacks."""

from uqflow.reference.snapshot import Snapshot
from uqflow.report.markdown import to_markdown
from uqflow.report.printed import Printed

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
    rows = [
        [
            name,
            "beyond" if each.beyond else "all",
            str(len(each.record["config"]["seeds"])),
            each.record["commit"] or "",
            each.record["hardware"]["processor"],
        ]
        for name, each in snapshot.recordings.items()
    ]
    if rows:
        numeric = [heading == "Seeds" for heading in HEADINGS]
        blocks.append(to_markdown(Printed("", HEADINGS, numeric, rows, [])).strip())
    return "\n\n".join(blocks) + "\n"
