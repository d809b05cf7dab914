"""Compare what a run has built with the snapshot, and say what was left out."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from uqflow.core.errors import UqflowError
from uqflow.core.layout import Layout
from uqflow.jobs.probe import outdated_entries, published_plan
from uqflow.pipeline.reference.differences import NOT_REBUILT, NOT_RECORDED, Findings, compare
from uqflow.pipeline.reference.rebuild import rebuilt_rows
from uqflow.pipeline.reference.snapshot import RESTORE, Snapshot
from uqflow.report.labels import seeds_name

logger = logging.getLogger(__name__)

NAMED_FOR_EACH_METHOD = 3
NEVER_COMPARED = "figures, tables and verdicts, which follow from the results; times and memory"
NOT_CHECKED = "changes to code or config since the run was built, so build it first"


def run(spec: dict[str, Any], reference: Path) -> None:
    recordings, layout = Snapshot.load(reference).recordings, Layout(spec["root"])
    if not recordings:
        raise UqflowError(f"{reference} holds no experiment to compare with. {RESTORE}.")
    plan, findings, skipped = published_plan(spec), {}, []
    outdated: list[str] = []
    for name, current in spec["experiments"].items():
        if name not in recordings:
            skipped.append(f"{name}: {NOT_RECORDED}")
        elif current["obstacle"]:
            skipped.append(f"{name}: {current['obstacle']}")
        elif rows := rebuilt_rows(layout, name, current["seeds"], recordings[name].beyond):
            findings[name] = compare(recordings[name].rows, rows)
            rebuilt = {row["method"] for row in rows}
            outdated += outdated_entries(plan, name, recordings[name], rebuilt)
            for reason, parts in findings[name].skipped.items():
                skipped.append(f"{name} ({', '.join(dict.fromkeys(parts))}): {reason}")
        else:
            skipped.append(f"{name}: {NOT_REBUILT}")

    _print("Compared", [_counts(name, each) for name, each in findings.items() if each.compared])
    _print("Not compared", [*skipped, NEVER_COMPARED, NOT_CHECKED])
    _print("Out of date in the reference", outdated)
    differences = {
        f"{name}/{method}": texts
        for name, each in findings.items()
        for method, texts in each.differences.items()
    }
    _print("Different", list(_briefly(differences)))
    if differences:
        for model, texts in differences.items():
            logger.info("%s: %s", model, "; ".join(texts))
        raise UqflowError(
            f"{layout.root} differs from the reference in {', '.join(differences)}. "
            f"{layout.log('verify')} lists every difference."
        )
    if not any(each.compared for each in findings.values()):
        raise UqflowError(
            f"Nothing in {layout.root} could be compared. Build `all`, or one figure or table, "
            "with the default settings, and then run verify again."
        )
    print("All that was compared agrees with the reference.", flush=True)


def _counts(name: str, findings: Findings) -> str:
    return (
        f"{name}: {findings.compared:,} quantities over {seeds_name(sorted(findings.seeds))}, "
        f"{findings.identical:,} of them identical"
    )


def _briefly(differences: dict[str, list[str]]) -> Iterator[str]:
    for model, texts in differences.items():
        yield from (f"{model}: {text}" for text in texts[:NAMED_FOR_EACH_METHOD])
        if rest := texts[NAMED_FOR_EACH_METHOD:]:
            yield f"{model}: and {len(rest)} more"


def _print(heading: str, lines: list[str]) -> None:
    if lines:
        print(f"{heading}:", *lines, sep="\n  ", flush=True)
