"""The table that `uqflow predict` writes."""

import json

import numpy as np
import pandas as pd

from uqflow.core.csv_files import csv_cell
from uqflow.monitoring.unfamiliar import unfamiliar_rows
from uqflow.predictor.calibration.guarantees import Guarantee
from uqflow.predictor.predictor import Predictor


def predicted_rows(
    predictor: Predictor,
    features: pd.DataFrame,
    guarantee: Guarantee,
    levels: np.ndarray | None,
    reasons: bool,
) -> pd.DataFrame:
    summaries = predictor.summarize(features)
    uncertainty = predictor.uncertainty(summaries)
    regions = predictor.regions(summaries, features, guarantee)
    if classes := predictor.schema.classes:
        names = np.array(classes, dtype=object)
        cells = np.array([csv_cell(name, "prediction") for name in classes], dtype=object)
        probs = np.exp(summaries["log_probs"])
        columns = {
            "prediction": cells[probs.argmax(1)],
            **{f"p_{name}": column for name, column in zip(classes, probs.T, strict=True)},
            **uncertainty,
            "set": [json.dumps(names[members].tolist(), ensure_ascii=False) for members in regions],
        }
    else:
        lower, upper = regions.T
        columns = {
            "prediction": summaries["mean"],
            "std": uncertainty.pop("total"),
            **uncertainty,
            "lower": lower,
            "upper": upper,
        }
    unfamiliar = unfamiliar_rows(predictor.manifest, features)
    columns["unfamiliar"] = np.where(unfamiliar["unfamiliar"], "true", "false")
    for part in ("column", "reason") if reasons else ():
        columns[f"unfamiliar_{part}"] = [csv_cell(text, part) for text in unfamiliar[part]]
    if levels is not None:
        found = predictor.quantiles(summaries, features, levels)
        columns |= {f"q{level}": column for level, column in zip(levels, found.T, strict=True)}
    return pd.DataFrame(columns)
