"""Add an experiment's runs, or none, to the snapshot, and make its summaries anew.

The snapshot is not a declared output, which Snakemake would delete. All is made in a scratch folder
first, so a job that fails leaves the snapshot as it was.
"""

import shutil
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock

from uqflow.core.errors import UqflowError
from uqflow.core.files import atomic, read_json, write_text
from uqflow.core.layout import Layout
from uqflow.jobs.exhibits import make_figure, make_table
from uqflow.jobs.papers import judge_claims
from uqflow.jobs.probe import run_probes
from uqflow.jobs.scoring import choose_lambda
from uqflow.metrics.scoring import COLUMNS
from uqflow.papers.exhibits import EXHIBITS
from uqflow.papers.plan import PaperPlan
from uqflow.papers.reference import probes
from uqflow.papers.reference.front_page import front_page
from uqflow.papers.reference.snapshot import Recording, Snapshot
from uqflow.pipeline import costs
from uqflow.pipeline.plan import Plan
from uqflow.pipeline.provenance import circumstances
from uqflow.report.metric_rows import Row, gather_rows, write_rows
from uqflow.report.selection import Selection


def run(spec: dict[str, Any], reference: Path) -> None:
    plan, new = Plan(spec["config"]), spec["experiment"]
    reference.mkdir(parents=True, exist_ok=True)
    # Two jobs that both read the snapshot before either wrote it would lose an experiment.
    with FileLock(reference.with_name(f".{reference.name}.lock")), TemporaryDirectory() as scratch:
        replaced = new["name"] if new and new["is_whole"] else None
        recordings = Snapshot.load(reference, replacing=replaced).recordings
        if new:
            recordings[new["name"]] = _recording(plan, new, recordings.get(new["name"]))
        expected = {name: each.beyond for name, each in plan.experiments.items()}
        snapshot, staged = Snapshot.of(recordings, expected), Layout(scratch)
        files = snapshot.save(staged)
        papers = _plan_of(snapshot, staged)
        files += _summarize(snapshot, papers, spec["claims"])
        _copy((file for file in files if file != staged.provenance), Path(scratch), reference)
        if new:
            _copy(new["copied"], Path(new["selection"]["root"]), reference)
        write_text(reference / "README.md", front_page(snapshot))
        _remove_all_but(papers.available, reference)
        # It vouches for the metrics, so a job that is killed before this leaves them refused.
        _copy([staged.provenance], Path(scratch), reference)


def _recording(plan: Plan, new: dict[str, Any], earlier: Recording | None) -> Recording:
    name, selection = new["name"], Selection(**new["selection"])
    layout, methods = Layout(selection.root), selection.experiments[name].methods
    machine, probed = circumstances(new["raw_files"]), run_probes(plan, name, methods)
    origin = {"commit": machine["commit"], "processor": machine["hardware"]["processor"]}
    variants = {key: plan.variants[shown.variant] for key, shown in methods.items()}
    config = plan.experiments[name].model_dump(mode="json")
    config["methods"] = {key: each for key, each in config["methods"].items() if key in methods}
    measured = costs.measure(costs.jobs_of(selection, new["samplers"]), layout)
    record = machine | {
        "compute": {kind: cost._asdict() for kind, cost in measured.items()},
        "sampler_seconds": {
            variant.partition("/")[2]: read_json(layout.sampler_seconds(variant, seed))
            for variant, seed in new["samplers"]
        },
        "config": config,
        "entries": {
            key: {
                "seeds": {
                    str(seed): origin | {"cpu_seconds": costs.run_seconds(shown, seed, layout)}
                    for seed in shown.seeds
                },
                "settings": probes.settings_of(plan, variants[key]),
                "probe": probed[key],
            }
            for key, shown in methods.items()
        },
    }
    recording = Recording(record, gather_rows(selection))
    if new["is_whole"]:
        return recording
    if earlier is None:
        return Recording(record | {"in_parts": True}, recording.rows)
    unchanged = [
        key
        for key, old in earlier.entries.items()
        if key in methods
        and "probe" in old
        and not probes.changed_settings(old["settings"], plan, variants[key])
        and not any(probes.moved_numbers(old["probe"], probed[key]))
    ]
    return earlier.with_part(recording, unchanged)


def _plan_of(snapshot: Snapshot, layout: Layout) -> PaperPlan:
    config = {"experiments": {name: each.config for name, each in snapshot.recordings.items()}}
    try:
        return PaperPlan(Plan(config, layout), config)
    except UqflowError as error:
        raise UqflowError(
            f"The snapshot would hold a config that is not valid. {error} Record the whole of "
            "that experiment, or delete results/reference/ and record them all."
        ) from None


def _summarize(snapshot: Snapshot, papers: PaperPlan, claims: dict[str, Any]) -> list[str]:
    """Make the verdicts and all that needs scores alone. Returns the files to keep."""
    layout = papers.layout
    for name, recording in snapshot.recordings.items():
        _lay_out_as_a_run(papers, name, recording.rows)
    judge_claims(papers.claims(claims), Path(layout.metrics), Path(layout.claims))
    files = [layout.claims]
    for name in papers.available:
        if (exhibit := EXHIBITS[name]).scores_alone:
            if exhibit.kind == "figure":
                make_figure(papers.exhibit(name), *map(Path, layout.figure(name)))
            else:
                make_table(papers.exhibit(name), *map(Path, layout.table(name)))
            files += exhibit.kept_files(layout, name)
    return files


def _lay_out_as_a_run(papers: PaperPlan, experiment: str, rows: list[Row]) -> None:
    layout, scores = papers.layout, defaultdict(list)
    for row in rows:
        scores[row["method"], int(row["seed"]), row["attack"]].append(row)
    for name, shown in papers.whole(experiment).experiments[experiment].methods.items():
        for seed in shown.seeds:
            files = shown.score_files(layout, seed)
            for attack, file in zip(("", *shown.attacks), files, strict=True):
                if (name, seed, attack) not in scores:
                    raise UqflowError(
                        f"The summaries now need scores of {experiment}/{name} that the "
                        f"snapshot lacks. Run `snakemake reference_{experiment}`."
                    )
                write_rows(Path(file), scores[name, seed, attack], COLUMNS)
    if papers.plan.swept(experiment):
        choose_lambda(papers.plan.choose_lambda(experiment), Path(layout.lambda_choice(experiment)))


def _copy(files: Iterable[str], source: Path, reference: Path) -> None:
    for file in map(Path, files):
        with atomic(reference / file.relative_to(source)) as scratch:
            shutil.copyfile(file, scratch)


def _remove_all_but(exhibits: Iterable[str], reference: Path) -> None:
    layout = Layout(str(reference))
    kept = {Path(file) for name in exhibits for file in EXHIBITS[name].kept_files(layout, name)}
    for file in {*reference.glob("figures/*"), *reference.glob("tables/*")} - kept:
        file.unlink()
