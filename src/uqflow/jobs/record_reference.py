"""Add an experiment's runs, or none, to the snapshot, and make its summaries anew.

The snapshot is not a declared output, which Snakemake would delete. All is made in a scratch folder
first, so a job that fails leaves the snapshot as it was.
"""

import shutil
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from PIL import Image

from uqflow.core.errors import UqflowError
from uqflow.core.files import atomic, read_json, write_text
from uqflow.core.layout import Layout
from uqflow.jobs.claims import judge_claims, judge_setups
from uqflow.jobs.exhibits import make_figure, make_table
from uqflow.jobs.probe import published_plan, run_probes
from uqflow.jobs.records import choose_lambda, collect_metrics
from uqflow.jobs.reports import write_snapshot_report
from uqflow.metrics.curves import Curves
from uqflow.papers.exhibits import PAPERS
from uqflow.pipeline import costs, selections, summaries, targets
from uqflow.pipeline.config import base_of
from uqflow.pipeline.plan import Plan
from uqflow.pipeline.provenance import circumstances
from uqflow.pipeline.reference import probes
from uqflow.pipeline.reference.front_page import front_page
from uqflow.pipeline.reference.reuse import OnlyRecordedRuns, SnapshotRuns
from uqflow.pipeline.reference.snapshot import Recording, Snapshot, file_sum, is_snapshot, locked
from uqflow.report.metric_rows import gather_rows
from uqflow.report.results import NotRecordedError
from uqflow.report.selection import Selection, ShownExperiment

SENSITIVITY = "sensitivity"


def run(spec: dict[str, Any], reference: Path) -> None:
    plan = published_plan(spec)
    if plan.published.is_own and any(reference.glob("[!.]*")) and not is_snapshot(reference):
        raise UqflowError(
            f"{reference} holds something other than a snapshot. Choose a new folder."
        )
    reference.mkdir(parents=True, exist_ok=True)
    with locked(reference), TemporaryDirectory() as scratch:
        _record(plan, spec["experiments"], spec["claims"], reference, Path(scratch))


def _record(
    plan: Plan, news: list[dict[str, Any]], claims: dict[str, Any], reference: Path, scratch: Path
) -> None:
    replaced = [new["name"] for new in news if new["is_whole"]]
    recordings, fresh = Snapshot.load(reference, replacing=replaced).recordings, set[Path]()
    for new in news:
        recordings[new["name"]] = _recording(plan, new, recordings.get(new["name"]))
        files = {Path(file) for *_, file in _files(new)}
        _copy(files, Path(new["selection"]["root"]), scratch)
        fresh |= files
    # A set-up that the config no longer has would otherwise stay for ever.
    recordings = {n: r for n, r in recordings.items() if n == base_of(n) or n in plan.experiments}
    expected = {
        name: each.beyond for name, each in plan.experiments.items() if name in plan.studies
    }
    snapshot, staged = Snapshot.of(recordings, expected), Layout(str(scratch))
    made = snapshot.save(staged)
    recorded = [Path(file) for each in recordings.values() for file in each.files]
    _copy(set(recorded) - fresh, reference, scratch)
    for new in news:
        _refuse_mixed_winners(plan, new["name"], recordings[new["name"]], scratch)
    # A study's readers make its figures and tables themselves, in seconds.
    exhibits: dict[str, Plan] = {}
    if not plan.published.is_own:
        papers, judged = (
            _plan_of(snapshot, staged, plan, claims),
            _judged(snapshot, staged, plan, claims),
        )
        exhibits = {name: judged for name in [SENSITIVITY] if not targets.why_not(judged, name)}
        exhibits |= dict.fromkeys(targets.available(papers), papers)
        made += _summarize(papers, judged, exhibits)
    # It vouches for the rest, so a job that is killed before it is copied leaves them refused.
    made.sort(key=lambda file: file == staged.provenance)
    _copy([*fresh, *(Path(f).relative_to(scratch) for f in made)], scratch, reference)
    write_text(reference / "README.md", front_page(snapshot, plan.published.is_own))
    _remove_all_but(exhibits, recorded, reference)
    if not plan.published.is_own:
        described = [summaries.described(each, [name])[0] for name, each in exhibits.items()]
        write_snapshot_report(Layout(str(reference)), described)


def _files(new: dict[str, Any]) -> list[tuple[str, int, str]]:
    """What the snapshot keeps of each run besides its metrics, as paths inside the run.

    No figure draws a set-up's curves, and they would double the snapshot's size.
    """
    inside, is_setup = Layout("."), new["name"] != base_of(new["name"])
    entries = [] if is_setup else Selection(**new["selection"]).entries
    runs = dict.fromkeys((e.id, seed) for e in entries if not e.is_baseline for seed in e.seeds)
    return [(*run, inside.curves(*run)) for run in runs] + [
        (variant, seed, inside.sampler_moments(variant, seed)) for variant, seed in new["samplers"]
    ]


def _recording(plan: Plan, new: dict[str, Any], earlier: Recording | None) -> Recording:
    name, selection = new["name"], Selection(**new["selection"])
    layout, methods = Layout(selection.root), selection.experiments[name].methods
    machine = circumstances(new["raw_files"])
    attacks = {key: shown.attacks for key, shown in methods.items()}
    probed = {} if plan.published.is_own else run_probes(plan, name, attacks)
    origin = {"commit": machine["commit"], "processor": machine["hardware"]["processor"]}
    variants = {key: plan.variants[shown.id] for key, shown in methods.items()}
    config = plan.experiments[name].model_dump(mode="json")
    config["methods"] = {key: each for key, each in config["methods"].items() if key in methods}
    measured = costs.measure(costs.jobs_of(selection, new["samplers"]), layout)
    files: dict[tuple[str, int], dict[str, str]] = defaultdict(dict)
    for variant, seed, file in _files(new):
        files[variant, seed][file] = file_sum(Path(layout.root, file))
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
                    str(seed): origin
                    | {"cpu_seconds": costs.run_seconds(shown, seed, layout)}
                    | {"files": files[shown.id, seed]}
                    for seed in shown.seeds
                },
                "settings": probes.settings_of(plan, variants[key]),
                "probe": probed.get(key, {}),
                "stamp": new["stamps"][key],
            }
            for key, shown in methods.items()
        },
    }
    recording = Recording(record, gather_rows(selection))
    if earlier is None:
        return Recording(record | ({} if new["is_whole"] else {"in_parts": True}), recording.rows)
    unchanged = [
        key
        for key, old in earlier.entries.items()
        if key in methods
        and "stamp" in old
        and not probes.changed_settings(old["settings"], plan, variants[key])
        and (
            not any(probes.moved_numbers(old["probe"], probed[key]))
            if probed
            else old["stamp"] == new["stamps"][key]
        )
    ]
    if new["is_whole"]:
        further = {(key, seed) for key, seed in new["further_runs"] if key in unchanged}
        return recording.with_runs_of(earlier, further)
    return earlier.with_part(recording, unchanged)


def _refuse_mixed_winners(plan: Plan, name: str, recording: Recording, folder: Path) -> None:
    """Every checkout tunes anew, and another processor's rounding can change the winner."""
    for key, variant in plan.entries[name].items():
        if not plan.tuned(variant.id, "1") or key not in recording.entries:
            continue
        files = (Layout(".").curves(variant.id, seed) for seed in recording.entries[key]["seeds"])
        recipes = [Curves.load(folder / file).recipe for file in files if file in recording.files]
        if not all(_agree(recipe, recipes[0]) for recipe in recipes):
            raise UqflowError(
                f"Tuning chose other settings for {variant.id} than its recorded seeds have, so "
                "they cannot be averaged. Record all of that entry's seeds in one run."
            )


def _agree(one: Any, other: Any) -> bool:
    """A setting that was added between two recordings is no difference."""
    if isinstance(one, dict) and isinstance(other, dict):
        return all(_agree(one[key], other[key]) for key in one.keys() & other.keys())
    return bool(one == other)


def _plan_of(snapshot: Snapshot, layout: Layout, today: Plan, claims: dict[str, Any]) -> Plan:
    """The recorded config, with today's labels and colours."""
    experiments: dict[str, Any] = {
        name: deepcopy(each.config) | {"setups": {}}
        for name, each in snapshot.recordings.items()
        if name == base_of(name)
    }
    for variant in today.variants.values():
        if entry := experiments.get(variant.experiment, {}).get("methods", {}).get(variant.name):
            entry |= {"label": variant.own_label, "color": variant.own_colour}
    config = {"experiments": experiments}
    try:
        plan = Plan(config, layout, published=replace(PAPERS, config=config, claims=claims))
    except UqflowError as error:
        raise UqflowError(
            f"The snapshot would hold a config that is not valid. {error} Record the whole of "
            "that experiment, or delete results/reference/ and record them all."
        ) from None
    plan.recorded = SnapshotRuns(snapshot, Path(layout.root))
    return plan


def _judged(snapshot: Snapshot, layout: Layout, today: Plan, claims: dict[str, Any]) -> Plan:
    """Today's claims and set-ups, with the runs that the snapshot has of them."""
    config = today.raw_config
    plan = Plan(config, layout, published=replace(PAPERS, config=config, claims=claims))
    plan.recorded = OnlyRecordedRuns(snapshot, Path(layout.root), config)
    return plan


def _summarize(plan: Plan, judged: Plan, exhibits: dict[str, Plan]) -> list[str]:
    """Make the verdicts, the figures and the tables. Returns the files to keep."""
    layout = plan.layout
    for name, experiment in selections.whole(plan, *plan.experiments).experiments.items():
        _require_recorded(name, experiment)
        if plan.swept(name):
            choose_lambda(summaries.choose_lambda(plan, name), Path(layout.lambda_choice(name)))
    for name, experiment in selections.of_claims(judged).experiments.items():
        _require_recorded(name, experiment)
    metrics = Path(layout.claim_metrics)
    collect_metrics(summaries.claim_metrics(judged), metrics)
    judge_claims(summaries.claims(judged, "judge_claims"), metrics, Path(layout.claims))
    judge_setups(summaries.claims(judged, "judge_setups"), metrics, Path(layout.sensitivity))
    files = [layout.claims, layout.sensitivity]
    for name, each in exhibits.items():
        exhibit = each.exhibits[name]
        # Runs that were recorded without curves keep the picture that was drawn from them then.
        with suppress(NotRecordedError):
            if exhibit.kind == "figure":
                make_figure(summaries.exhibit(each, name), *map(Path, layout.figure(name)))
                _shrink(Path(layout.figure(name)[1]))
            else:
                make_table(summaries.exhibit(each, name), *map(Path, layout.table(name)))
            files += exhibit.kept_files(layout, name)
    return files


def _require_recorded(name: str, experiment: ShownExperiment) -> None:
    if lacking := [key for key, shown in experiment.methods.items() if shown.run_seeds]:
        raise UqflowError(
            f"The summaries now need scores of {name}/{lacking[0]} that the snapshot lacks. "
            f"Run `snakemake reference_{base_of(name)} --configfile config/thorough.yaml`."
        )


def _shrink(picture: Path) -> None:
    """With 256 colours it takes under half the room, in every clone, and looks the same."""
    with Image.open(picture) as full:
        # Median cut favours large areas. The other palettes tint a pale band like another entry's.
        small = full.quantize(256, Image.Quantize.MEDIANCUT, kmeans=1, dither=Image.Dither.NONE)
    small.save(picture, optimize=True, dpi=full.info["dpi"])


def _copy(files: Iterable[Path], source: Path, target: Path) -> None:
    for file in files:
        with atomic(target / file) as scratch:
            shutil.copyfile(source / file, scratch)


def _remove_all_but(exhibits: dict[str, Plan], recorded: list[Path], reference: Path) -> None:
    layout = Layout(str(reference))
    shown = (plan.exhibits[name].kept_files(layout, name) for name, plan in exhibits.items())
    kept = {Path(file) for files in shown for file in files}
    kept |= {reference / file for file in recorded}
    for folder in ("scores", "samplers", *("figures", "tables") * bool(exhibits)):
        for file in set(filter(Path.is_file, (reference / folder).rglob("*"))) - kept:
            file.unlink()
