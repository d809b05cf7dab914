"""Run entries' probes through the very jobs of a run, and name those to record again."""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from uqflow.core.errors import UqflowError
from uqflow.core.files import read_json, write_json
from uqflow.core.layout import Layout
from uqflow.core.progress import track
from uqflow.data.dataset import Dataset, Facts
from uqflow.data.settings import Images
from uqflow.jobs import attack, build_images, build_synthetic, predict, scoring, train
from uqflow.metrics.score_files import read_scores
from uqflow.metrics.scoring import score_splits
from uqflow.papers.plan import PaperPlan
from uqflow.papers.reference import probes
from uqflow.papers.reference.probes import moved_numbers
from uqflow.papers.reference.snapshot import Recording, Snapshot
from uqflow.pipeline.plan import Plan
from uqflow.report.selection import Shown

Probe = dict[str, float]


def run(spec: dict[str, Any], reference: Path) -> None:
    plan, recordings = Plan(spec["config"]), Snapshot.load(reference).recordings
    outdated = [
        line
        for name in track([name for name in plan.experiments if name in recordings], "experiment")
        for line in outdated_entries(plan, name, recordings[name], recordings[name].entries)
    ]
    if outdated:
        raise UqflowError(
            "\n  ".join(["These entries no longer come out as they were recorded:", *outdated])
            + "\nUndo the change, or record them again as docs/reference.md says."
        )
    print("Every recorded entry has the settings and the probe that it was recorded with.")


def list_moved(spec: dict[str, Any], reference: Path, moved: Path) -> None:
    """The entries of one experiment that no longer come out the same with their recorded config."""
    name = spec["name"]
    recording = Snapshot.load(reference).recordings[name]
    entries = {key: each for key, each in recording.entries.items() if "probe" in each}
    probed = run_probes(Plan({"experiments": {name: recording.config}}), name, entries)
    has_moved = (key for key in entries if any(moved_numbers(entries[key]["probe"], probed[key])))
    write_json(moved, list(has_moved))


def outdated_entries(
    plan: Plan, experiment: str, recording: Recording, names: Collection[str]
) -> Iterator[str]:
    """A line for each of the named entries that would not come out as it was recorded."""
    methods = PaperPlan(plan).whole(experiment).experiments[experiment].methods
    recorded = {n: each for n, each in recording.entries.items() if n in names and n in methods}
    probed = run_probes(plan, experiment, [name for name in recorded if "probe" in recorded[name]])
    for name, entry in recorded.items():
        variant = plan.variants[methods[name].variant]
        if name not in probed:
            yield f"{experiment}/{name}: it was recorded without a probe"
        elif changed := probes.changed_settings(entry["settings"], plan, variant):
            yield f"{experiment}/{name}: these settings changed: {', '.join(changed)}"
        elif moved := next(moved_numbers(entry["probe"], probed[name]), None):
            yield f"{experiment}/{name}: its probe moved, as in {moved}"


def run_probes(plan: Plan, experiment: str, names: Collection[str]) -> dict[str, Probe]:
    if not names:
        return {}
    with TemporaryDirectory() as scratch, _without_warnings():
        small = Plan(probes.miniature(plan, experiment), Layout(scratch))
        dataset, settings = (
            Path(small.dataset_path(experiment, 0)),
            small.experiments[experiment].dataset,
        )
        if isinstance(settings, Images):
            build_images.run(small.dataset(experiment, "0"), dataset, Path(), Path())
        else:
            build_synthetic.run(small.dataset(experiment, "0"), dataset)
        methods = PaperPlan(small).whole(experiment).experiments[experiment].methods
        fixed = _scores_of_fixed_predictions(small.experiments[experiment].task)
        return {name: _probe(small, methods[name], dataset) | fixed for name in names}


@contextmanager
def _without_warnings() -> Iterator[None]:
    """A miniature's chains never converge, which says nothing of the recorded ones."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def _probe(plan: Plan, shown: Shown, dataset: Path) -> Probe:
    layout, run = plan.layout, (shown.variant, "0")
    model, predictions = Path(layout.model(*run)), Path(layout.predictions(*run))
    # The configured lambda is also one of the sweep's, and is then already there.
    if not model.exists():
        train.run(plan.train(*run), dataset, model)
        predict.run(plan.predict(*run), dataset, model, predictions)
        scores, curves = Path(layout.scores(*run)), Path(layout.curves(*run))
        scoring.score({}, dataset, model, predictions, scores, curves)
    for protocol in shown.attacks:
        attacked = Path(layout.attacked(*run, protocol))
        attack.run(plan.attack(*run, protocol), dataset, model, attacked)
        scores = Path(layout.attack_scores(*run, protocol))
        scoring.score_attack({"attack": protocol}, attacked, scores)
    last = read_json(model)["history"][-1]
    return {key: float(f"{last[key]:.9g}") for key in ("loss", "objective") if key in last} | {
        f"{row['metric']} on {row['attack'] or row['split']}": float(row["value"])
        for file in shown.score_files(layout, 0)
        for row in read_scores(Path(file))
        if row["metric"] in probes.SMOOTH_METRICS
        and row["split"] != "validation"
        and not row["step"]
    }


def _scores_of_fixed_predictions(task: str) -> Probe:
    # NumPy promises that this generator's numbers never change.
    rng, rows = np.random.RandomState(0), probes.ROWS
    y = np.arange(rows) % 3
    if task == "classification":
        names, targets = ["aleatoric", "logit_std", "prob_std"], {"y/test": y}
    else:
        names = ["mean", "std", "noise_std", "log_density", "cdf", "crps"]
        targets = {"y/test": np.asarray(rng.rand(rows))}
    splits = {split: {name: rng.rand(rows) for name in names} for split in ("test", "ood")}
    if task == "classification":
        for summaries in splits.values():
            weights = np.add(rng.rand(rows, 3), 0.4 * np.eye(3)[y])
            summaries["log_probs"] = np.log(weights / weights.sum(1, keepdims=True))
    scores = score_splits(splits, Dataset(Facts(task, ood=("ood",)), targets))
    return {f"formula of {row['metric']}": float(f"{row['value']:.9g}") for row in scores}
