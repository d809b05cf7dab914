"""The table that `uqflow predict` writes."""

import json

import numpy as np
import pandas as pd

from uqflow.core.csv_files import csv_cell
from uqflow.metrics import conformal
from uqflow.predictor.predictor import Predictor


def predicted_rows(
    predictor: Predictor, features: pd.DataFrame, threshold: float, levels: np.ndarray | None = None
) -> pd.DataFrame:
    summaries = predictor.summarize(features)
    uncertainty = predictor.uncertainty(summaries)
    if classes := predictor.schema.classes:
        names = np.array(classes, dtype=object)
        cells = np.array([csv_cell(name, "prediction") for name in classes], dtype=object)
        probs = np.exp(summaries["log_probs"])
        sets = conformal.label_sets(summaries, threshold)
        columns = {
            "prediction": cells[probs.argmax(1)],
            **{f"p_{name}": column for name, column in zip(classes, probs.T, strict=True)},
            **uncertainty,
            "set": [json.dumps(names[members].tolist(), ensure_ascii=False) for members in sets],
        }
    else:
        lower, upper = predictor.intervals(summaries, threshold).T
        columns = {
            "prediction": summaries["mean"],
            "std": uncertainty.pop("total"),
            **uncertainty,
            "lower": lower,
            "upper": upper,
        }
    flags = np.where(predictor.is_unfamiliar(features), "true", "false")
    columns["unfamiliar"] = flags
    if levels is not None:
        found = predictor.quantiles(summaries, levels)
        columns |= {f"q{level}": column for level, column in zip(levels, found.T, strict=True)}
    return pd.DataFrame(columns)
