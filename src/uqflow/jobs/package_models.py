from pathlib import Path
from typing import Any

from uqflow.data.preprocessing import Preprocessing
from uqflow.deployment import conformal
from uqflow.deployment.familiarity import Familiarity
from uqflow.deployment.manifest import DESCRIPTION, WEIGHTS, Manifest, model_folder
from uqflow.files import write_bytes
from uqflow.report.results import Results
from uqflow.selection import Selection


def run(spec: dict[str, Any], models: Path) -> None:
    (experiment,) = Results(Selection(**spec["selection"])).experiments
    seed = experiment.seeds[0]
    dataset = experiment.dataset(seed)
    preprocessing = Preprocessing.model_validate_json(dataset.arrays["preprocessing"].item())
    familiarity = Familiarity.fit(dataset.x("train"), dataset.x("calibration"))
    for entry in experiment.entries:
        scores = conformal.scores(entry.predictions(seed, "calibration"), dataset.y("calibration"))
        manifest = Manifest(
            preprocessing=preprocessing,
            calibration=scores.tolist(),
            familiarity=familiarity,
            **spec["noise"][entry.name],
        )
        trained = Path(experiment.layout.model(entry.shown.variant, seed)).parent
        with model_folder(models / entry.name) as scratch:
            for file in (DESCRIPTION, WEIGHTS):
                write_bytes(scratch / file, (trained / file).read_bytes())
            manifest.save(scratch)
