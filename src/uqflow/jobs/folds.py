"""One job of a comparison's schedule. It runs in the comparison's folder."""

import shutil
from pathlib import Path
from typing import Any

from uqflow.comparison import folder
from uqflow.comparison.row_losses import Trial
from uqflow.core.files import write_json, write_text
from uqflow.core.spelling import as_flag, spelled
from uqflow.data.dataset import FINAL, save_arrays, save_predictions
from uqflow.data.prepared import Prepared
from uqflow.learning.entry import Entry
from uqflow.predictor.fitting.folds import Fit, Trained, perform
from uqflow.predictor.fitting.schedule import MODEL, Job
from uqflow.predictor.predictor import Predictor
from uqflow.predictor.saved.member_files import load_members, save_members


@spelled(as_flag)
def run(spec: dict[str, Any], done: Path) -> None:
    job, table, place = Job(*spec["own"]), spec["table"], done.parent
    entry, device = spec["entry"] and Entry(**spec["entry"]), "cpu"
    if entry and entry.is_network:
        from uqflow.learning.training.device import claim_process

        device = claim_process("auto" if entry.settings["on_gpu"] else "cpu").type
    prepared = Prepared.load(Path(folder.PREPARED))
    trial = Trial(prepared, table["split_seed"], table["folds"], job.seed, spec["coverage_by"])
    needed = {each: _result(each) for each in map(Job._make, spec["needs"].values())}
    checkpoint = place.with_name(f"{place.name}.checkpoint"), f"{done.name} {device}"
    result = perform(job, entry, needed, trial.rows, device, checkpoint)

    # An earlier result's mark goes first, so that a kill cannot leave it beside other files.
    for mark in Path().glob(folder.mark(job, "*")):
        mark.unlink()
    shutil.rmtree(place, ignore_errors=True)
    if isinstance(result, Fit):
        save_members([result.member], place)
    else:
        predictor, splits, notes = trial.test(result)
        predictor.save(place / folder.SAVED)
        write_json(place / folder.NOTES, notes)
        save_predictions(place / folder.PREDICTIONS, {FINAL: splits})
    save_arrays(place / folder.HELD_OUT, result.held_out)
    write_text(done, "")


def _result(job: Job) -> Fit | Trained:
    place = Path(folder.place(job))
    if job.part == MODEL:
        return Trained(Predictor.load(place / folder.SAVED), folder.held_out(place))
    return Fit(load_members(place)[0], folder.held_out(place))
