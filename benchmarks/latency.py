"""How long small requests take: one row's whole answer, and `inspect` on a wide table.

    python benchmarks/latency.py [FOLDER]    FOLDER adds real tables, laid out as for tables.py

Each time is CPU time on one thread, and the two sides take turns.
"""

import argparse
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from click.testing import CliRunner
from lightgbm import LGBMClassifier, LGBMRegressor
from mapie.classification import SplitConformalClassifier
from mapie.regression import SplitConformalRegressor
from sklearn.datasets import make_classification, make_friedman1
from threadpoolctl import threadpool_limits

import uqflow
from harness import race
from uqflow.cli import main

TRAINING, CALIBRATION = 800, 200
REAL = {"deliveries": "time_to_delivery", "adult": "income", "ames": "Sale_Price"}
Row = dict[str, object]


def tables(folder: Path | None) -> Iterator[tuple[str, Any, Any]]:
    rows = TRAINING + CALIBRATION + 1
    yield "an array, for numbers", *make_friedman1(rows, noise=1, random_state=0)
    x, y = make_classification(rows, 10, n_informative=6, n_classes=3, random_state=0)
    yield "an array, for classes", x, y.astype(str)
    for name, target in REAL.items() if folder else ():
        x = pd.read_csv(f"{folder}/{name}/train.csv", nrows=rows)
        y = x.pop(target)
        yield name, x.astype(dict.fromkeys(x.select_dtypes("str"), "category")), y


def one_row(name: str, x: Any, y: Any, scratch: Path) -> Row:
    """Both sides learn from the same rows, and are given the last one in the same form."""
    classifies, held = not pd.api.types.is_numeric_dtype(y), slice(TRAINING, -1)
    kind = uqflow.UQClassifier if classifies else uqflow.UQRegressor
    kind(options={"members": ["linear", "forest", "boosting"]}).fit(x[:-1], y[:-1]).save(scratch)
    ours, row = uqflow.load(scratch), x[-1:]
    boosted = (LGBMClassifier if classifies else LGBMRegressor)(n_jobs=1, verbose=-1)
    wrapper = SplitConformalClassifier if classifies else SplitConformalRegressor
    theirs = wrapper(boosted.fit(x[:TRAINING], y[:TRAINING]), 0.9).conformalize(x[held], y[held])
    answer = theirs.predict_set if classifies else theirs.predict_interval
    ours.predict_table(row)
    times = _times(lambda: ours.predict_table(row), lambda: answer(row), rounds=9)
    return {"work": f"One row of {name}", "columns": x.shape[1], "peer": "MAPIE"} | times


def wide_table(path: Path) -> Row:
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 5000)).round(4))
    frame.add_prefix("x").to_csv(path, index=False)

    def inspect() -> None:
        result = CliRunner().invoke(main, ["inspect", str(path), "--target", "x0"])
        assert result.exit_code == 0, result.output

    times = _times(inspect, lambda: pd.read_csv(path).describe(), rounds=3)
    return {"work": "inspect", "columns": 5000, "peer": "pandas' read_csv and describe"} | times


def _times(ours: Any, theirs: Any, rounds: int) -> Row:
    our_rate, their_rate = race(ours, theirs, rounds=rounds)
    return {"ms": 1e3 / our_rate, "peer_ms": 1e3 / their_rate, "ratio": their_rate / our_rate}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        found = [one_row(*table, Path(scratch, "model")) for table in tables(asked.folder)]
        found.append(wide_table(Path(scratch, "wide.csv")))
    print(pd.DataFrame(found).to_string(index=False, float_format="{:.1f}".format))
