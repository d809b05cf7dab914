"""Running a comparison's jobs, and carrying on without the methods that fail."""

import math
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from uqflow.comparison import folder
from uqflow.comparison.contest import Contest
from uqflow.comparison.folder import EXPERIMENT, LAYOUT
from uqflow.comparison.plan import ComparisonPlan
from uqflow.comparison.request import CheckedData, Request, contest_for
from uqflow.comparison.saved_models import publish
from uqflow.core.errors import UqflowError
from uqflow.core.files import read_json, write_json
from uqflow.data.settings import Tabular
from uqflow.learning.catalog import NO_SKILL
from uqflow.pipeline import launch


def compare(request: Request, data: CheckedData, out: Path, options: Sequence[str]) -> None:
    """Fill `out`. `options` are Snakemake's."""
    contest, schema = contest_for(request, data), data.prepared.schema
    for warning in data.account["table"]["warnings"]:
        tqdm.write(f"Warning: {warning}")
    with data.claim(out):
        dataset = Tabular(
            source="table",
            folder=folder.PREPARED,
            sums=data.prepared.save(out / folder.PREPARED),
            task=schema.task,
            classes=len(schema.classes),
            ood=data.prepared.ood_names,
            split_seed=request.split_seed,
            folds=data.folds,
        )
        experiment = {"dataset": dataset.model_dump(mode="json"), "methods": {}}
        config = {"run": "comparison", "experiments": {EXPERIMENT: experiment}}
        write_json(out / folder.ACCOUNT, data.account)
        if contest.racers:
            contest = _build(folder.DROPPED, contest, config, out, options)
            contest = contest.changed(dropped=read_json(out / folder.DROPPED))
        contest = _build("all", contest, config, out, options)
        savers = {
            name: partial(shutil.copytree, out / folder.assessed(name, 0) / folder.MODEL)
            for name in contest.names
            if name != NO_SKILL
        }
        for note in publish(out, savers, contest.dropped):
            tqdm.write(f"Note: {note}")
        folder.write_splits(out, data.splits)


def _build(
    target: str,
    contest: Contest,
    config: dict[str, Any],
    out: Path,
    options: Sequence[str],
) -> Contest:
    """Returns the contest without the methods that failed on the way."""
    # Our own lock ends with its process. Snakemake's would outlive a crash and block the rerun.
    arguments = [target, "--configfile", folder.CONFIG, "--keep-going", "--nolock", *options]
    while True:
        write_json(out / folder.CONFIG, config | {"contest": contest.model_dump(mode="json")})
        since, is_race = (out / folder.CONFIG).stat().st_mtime, target == folder.DROPPED
        files = ComparisonPlan(config, contest.model_dump()).files(is_race)
        with (
            (out / folder.SNAKEMAKE_LOG).open("ab") as log,
            launch.snakemake(
                "compare.smk", arguments, out / folder.JOBS_LOCK, cwd=out, stdout=log, stderr=log
            ) as process,
            tqdm(None, "First folds" if is_race else "All folds", len(files), leave=False) as bar,
        ):
            while process.poll() is None:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(2)
                bar.update(_count_done(out, files) - bar.n)
        if process.returncode == 0:
            return contest
        contest = contest.without(_failed_methods(out, since))


def _count_done(out: Path, files: list[str]) -> int:
    """A file from before the data was last split is about to be made again."""

    def written(file: str) -> float:
        try:
            return (out / file).stat().st_mtime
        except FileNotFoundError:
            return -math.inf

    split_at = written(LAYOUT.dataset(EXPERIMENT, 0))
    return sum(written(file) > split_at > -math.inf for file in files)


def _failed_methods(out: Path, since: float) -> dict[str, str]:
    """From the outcomes that jobs wrote after `since`. Raises if it was no one method's failure."""
    failed: dict[str, str] = {}
    others = []
    for outcome in sorted(out.glob(LAYOUT.outcome("**/*"))):
        reason = read_json(outcome).get("error", "It was killed, perhaps for want of memory.")
        if reason and outcome.stat().st_mtime >= since:
            match outcome.relative_to(out / LAYOUT.root).parts:
                case (_, stage, _, name, run):
                    seed = run.partition(".")[0]
                    failed.setdefault(name, f"Its {stage} job failed on seed {seed}. {reason}")
                case _:
                    others.append(reason)
    if others or not failed:
        stopped = f"The workflow stopped. {out / folder.SNAKEMAKE_LOG} has more."
        raise UqflowError("\n".join([stopped, *others]))
    return failed
