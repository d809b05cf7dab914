"""Each row's whole answer: what `predict_table` returns, and `uqflow predict` writes."""

import json

import numpy as np
import pandas as pd
from tqdm import trange

from uqflow.core.csv_files import csv_cell
from uqflow.metrics.decisions import decide
from uqflow.metrics.scoring import uncertainties
from uqflow.monitoring.unfamiliar import unfamiliar_inputs
from uqflow.predictor.calibration.guarantees import Guarantee
from uqflow.predictor.costs import Costs, cost_of_each
from uqflow.predictor.members import Inputs
from uqflow.predictor.predictor import PARTS, ROWS_AT_ONCE, Predictor

REASONS = ["unfamiliar_column", "unfamiliar_reason"]


def prediction_table(
    predictor: Predictor,
    features: pd.DataFrame,
    guarantee: Guarantee,
    levels: np.ndarray | None,
    reasons: bool,
    classes: np.ndarray,
    costs: Costs,
) -> pd.DataFrame:
    """`classes` has the value to give for each of the model's classes."""
    if len(features) > ROWS_AT_ONCE:
        starts = trange(0, len(features), ROWS_AT_ONCE, unit="batch", delay=5, leave=False)
        batches = (features.iloc[start : start + ROWS_AT_ONCE] for start in starts)
        asked = guarantee, levels, reasons, classes, costs
        parts = [prediction_table(predictor, batch, *asked) for batch in batches]
        return pd.concat(parts, ignore_index=True)

    inputs = Inputs.of(predictor.manifest.preprocessing, features)
    summaries, schema = predictor.summarize_inputs(inputs), predictor.schema
    measures, regions = uncertainties(summaries), predictor.regions(summaries, features, guarantee)
    uncertainty = {part: measures[name] for part, name in PARTS[str(schema.task)].items()}
    if schema.classes:
        probs = np.exp(summaries["log_probs"])
        columns = {"prediction": classes[probs.argmax(1)]}
        if costs:
            columns["decision"] = classes[decide(probs, cost_of_each(costs, schema.classes))]
        columns |= {
            **{f"p_{name}": column for name, column in zip(schema.classes, probs.T, strict=True)},
            **uncertainty,
            "set": [classes[members].tolist() for members in regions],
        }
    else:
        columns = {"prediction": summaries["mean"], "std": uncertainty.pop("total"), **uncertainty}
        columns["lower"], columns["upper"] = regions.T
    column, reason = unfamiliar_inputs(predictor.manifest, inputs)
    columns["unfamiliar"] = reason != ""
    if reasons:
        columns |= zip(REASONS, (column, reason), strict=True)
    if levels is not None:
        found = predictor.quantiles(summaries, features, levels)
        columns |= {f"q{level}": column for level, column in zip(levels, found.T, strict=True)}
    return pd.DataFrame(columns, copy=False)


def as_csv(table: pd.DataFrame) -> str:
    """With sets as JSON, and no text that a spreadsheet would run."""
    cells = table.assign(unfamiliar=np.where(table["unfamiliar"], "true", "false"))
    texts = ["image", "decision", *REASONS, *["prediction"] * ("set" in table)]
    for name in table.columns.intersection(texts):
        cells[name] = [csv_cell(text, name) for text in table[name].tolist()]
    if "set" in table:
        cells["set"] = [json.dumps(members, ensure_ascii=False) for members in table["set"]]
    return cells.to_csv(index=False, lineterminator="\n")
