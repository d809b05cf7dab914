"""Run entries' probes through the very jobs of a run, and name those to record again."""

import logging
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from uqflow.core.errors import UqflowError
from uqflow.core.files import read_json, write_json
from uqflow.core.layout import Layout
from uqflow.core.progress import track
from uqflow.data.dataset import FINAL, GRID, load_predictions
from uqflow.data.settings import Images
from uqflow.jobs import (
    attack,
    build_images,
    build_synthetic,
    compare_samplers,
    ood_baseline,
    predict,
    scoring,
    train,
)
from uqflow.metrics.score_files import read_scores
from uqflow.papers.exhibits import PAPERS
from uqflow.pipeline import selections
from uqflow.pipeline.config import base_of
from uqflow.pipeline.exhibits import Publication
from uqflow.pipeline.plan import Plan
from uqflow.pipeline.reference import probes, scripted_probes
from uqflow.pipeline.reference.probes import Probe, moved_numbers
from uqflow.pipeline.reference.snapshot import Recording, Snapshot
from uqflow.report.selection import ShownEntry


def run(spec: dict[str, Any], reference: Path) -> None:
    plan, snapshot = published_plan(spec), Snapshot.load(reference)
    recordings = snapshot.recordings.items()
    entries = {name: each.entries for name, each in recordings if name in plan.experiments}
    require_as_recorded(plan, snapshot, entries)
    print("Every recorded entry has the settings and the probe that it was recorded with.")


def published_plan(spec: dict[str, Any]) -> Plan:
    return Plan(spec["config"], published=Publication(is_own=True) if spec["is_own"] else PAPERS)


def require_as_recorded(
    plan: Plan, snapshot: Snapshot, entries: Mapping[str, Collection[str]]
) -> None:
    """`entries` names some of each experiment's."""
    outdated = [
        line
        for name in track(list(entries), "experiment")
        for line in outdated_entries(plan, name, snapshot.recordings[name], entries[name])
    ]
    if outdated:
        raise UqflowError(
            "\n  ".join(["These entries no longer come out as they were recorded:", *outdated])
            + "\nUndo the change, or record them again as docs/reference.md says."
        )


def list_moved(spec: dict[str, Any], reference: Path, moved: Path) -> None:
    """Of some entries of one experiment, those that no longer come out as they were recorded."""
    name = spec["name"]
    recording = Snapshot.load(reference).recordings[name]
    plan = Plan({"experiments": {base_of(name): recording.config | {"setups": {}}}})
    then = {key: recording.entries[key]["probe"] for key in spec["entries"]}
    attacks = {key: scripted_probes.attacks_in(probe) for key, probe in then.items()}
    probed = run_probes(plan, base_of(name), attacks)
    write_json(moved, [key for key in probed if any(moved_numbers(then[key], probed[key]))])


def outdated_entries(
    plan: Plan, experiment: str, recording: Recording, names: Collection[str]
) -> Iterator[str]:
    """A line for each of the named entries that would not come out as it was recorded."""
    methods = selections.whole(plan, experiment).experiments[experiment].methods
    recorded = {n: each for n, each in recording.entries.items() if n in names and n in methods}
    stamped = {
        name: scripted_probes.attacks_in(entry["probe"])
        for name, entry in recorded.items()
        if "stamp" in entry
    }
    probed = run_probes(plan, experiment, {} if plan.published.is_own else stamped)
    for name, entry in recorded.items():
        variant = plan.variants[methods[name].id]
        if name not in stamped:
            yield f"{experiment}/{name}: an earlier release recorded it, without today's probe"
        elif changed := probes.changed_settings(entry["settings"], plan, variant):
            yield f"{experiment}/{name}: these settings changed: {', '.join(changed)}"
        elif moved := next(moved_numbers(entry["probe"], probed.get(name, {})), None):
            yield f"{experiment}/{name}: its probe moved, as in {moved}"


def run_probes(
    plan: Plan, experiment: str, attacks: Mapping[str, Collection[str]]
) -> dict[str, Probe]:
    """`attacks` has the entries to probe, each with the attacks that it is recorded under."""
    if not attacks:
        return {}
    with TemporaryDirectory() as scratch, _without_warnings():
        small = Plan(probes.miniature(plan, experiment), Layout(scratch), published=PAPERS)
        experiment = base_of(experiment)
        dataset, settings = (
            Path(small.dataset_path(experiment, 0)),
            small.experiments[experiment].dataset,
        )
        if isinstance(settings, Images):
            build_images.run(small.dataset(experiment, "0"), dataset, Path(), Path())
        else:
            build_synthetic.run(small.dataset(experiment, "0"), dataset)
        methods = selections.whole(small, experiment).experiments[experiment].methods
        formulas = scripted_probes.formulas(small.experiments[experiment].task)
        probed = {
            name: _probe(small, methods[name], own, dataset) | formulas
            for name, own in attacks.items()
        }
    return {
        name: {key: float(f"{value:.9g}") for key, value in probe.items()}
        for name, probe in probed.items()
    }


@contextmanager
def _without_warnings() -> Iterator[None]:
    """A miniature's chains never converge, which says nothing of the recorded ones."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def _probe(plan: Plan, shown: ShownEntry, attacks: Collection[str], dataset: Path) -> Probe:
    layout, run, variant = plan.layout, (shown.id, "0"), plan.variants[shown.id]
    if variant.is_baseline:
        return _of_baseline(plan.score(*run), dataset, Path(layout.scores(*run)))
    model, predictions = Path(layout.model(*run)), Path(layout.predictions(*run))
    # The configured lambda is also one of the sweep's, and is then already there.
    if not model.exists():
        train.run(plan.train(*run), dataset, model)
        predict.run(plan.predict(*run), dataset, model, predictions)
        scores, curves = Path(layout.scores(*run)), Path(layout.curves(*run))
        scoring.score({}, dataset, model, predictions, scores, curves)
    probe = _of_training(model) | _of_predictions(predictions)
    for protocol in attacks:
        attacked = Path(layout.attacked(*run, protocol))
        attack.run(plan.attack(*run, protocol), dataset, model, attacked)
        scores = Path(layout.attack_scores(*run, protocol))
        scoring.score_attack({"attack": protocol}, attacked, scores)
        probe |= scripted_probes.under_attack(protocol)
    if variant.recipe.training.tolerance:
        probe["checks until any loss is calm"] = _checks_until_calm(plan.train(*run), dataset)
    if variant.runs_chains:
        probe |= scripted_probes.diagnostics()
    if (shown.id, 0) in selections.sampler_runs(plan, [variant.experiment]):
        moments, seconds = Path(layout.sampler_moments(*run)), Path(layout.sampler_seconds(*run))
        compare_samplers.run(plan.compare_samplers(*run), dataset, model, moments, seconds)
        with np.load(moments) as arrays:
            smooth = (name for name in arrays if name.endswith(("/mean", "/std")))
            probe |= {f"size of {name}": np.abs(arrays[name]).mean() for name in smooth}
    stopping = scripted_probes.stopping(variant.recipe.training)
    return probe | stopping | _of_scores(shown.score_files(layout, 0))


def _of_baseline(spec: dict[str, Any], dataset: Path, scores: Path) -> Probe:
    """Its scores are in double precision, so rounding moves no rank."""
    ood_baseline.run(spec, dataset, scores)
    probe = {f"{r['metric']} on {r['split']}": float(r["value"]) for r in read_scores(scores)}
    found = ood_baseline.row_scores(spec, dataset)
    return probe | {f"size of the score on {split}": each.mean() for split, each in found.items()}


def _of_training(model: Path) -> Probe:
    fitted = read_json(model)
    last = fitted["history"][-1]
    return {key: last[key] for key in ("loss", "objective") if key in last} | {
        f"validation NLL of candidate {index}": candidate["validation_nll"] or 0
        for index, candidate in enumerate(fitted.get("candidates", ()))
    }


def _of_predictions(predictions: Path) -> Probe:
    final = load_predictions(predictions)[FINAL]
    return {
        f"size of {name} on {split}": np.abs(values).mean()
        for split in ("test", GRID)
        for name, values in final.get(split, {}).items()
    }


def _of_scores(files: list[str]) -> Probe:
    probe = {}
    for row in (row for file in files for row in read_scores(Path(file))):
        if row["metric"] in probes.SMOOTH_METRICS and row["split"] != "validation":
            name = f"{row['metric']} on {row['attack'] or row['split']}"
            if row["step"]:
                name += f" after {row['step']} rounds"
            if row["eps"] and float(row["eps"]) != probes.EPS:
                name += f" at {row['eps']}"
            probe[name] = float(row["value"])
    return probe


def _checks_until_calm(spec: dict[str, Any], dataset: Path) -> int:
    """Whether the method heeds its tolerance, here one that every step meets."""
    recipe = spec["recipes"][0]
    recipe["training"] |= {"steps": 3 * probes.STEPS, "tolerance": 1e30}
    if "m_steps" in recipe["options"]:
        recipe["options"]["m_steps"] = 1
    with TemporaryDirectory() as scratch:
        train.run(spec | {"recipes": [recipe]}, dataset, model := Path(scratch, "model.json"))
        return len(read_json(model)["history"])
