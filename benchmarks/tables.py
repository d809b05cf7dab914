"""How well a default `uqflow compare` does on real tables, over five 90/10 splits of each.

    python benchmarks/tables.py FOLDER [NAME ...]

FOLDER holds the files named below. The linear-Gaussian baseline is fitted on all rows outside the
test set, of which the chosen method trains on three quarters.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.linear_model import LinearRegression

from uqflow.data.columns.understand import understand
from uqflow.data.reading.read import read_table

SPLITS = 5
TABLES = {
    "yacht": ("yacht_hydrodynamics.data", "-1", "regression"),
    "concrete": ("concrete.txt", "-1", "regression"),
    "wine": ("winequality-red.csv", "quality", "regression"),
    "penguins": ("penguins.csv", "species", "classification"),
}


def linear_nll(path: Path, target: str, is_test: np.ndarray) -> float:
    table = understand(read_table(path), target, "regression")
    x, y = table.features.to_numpy(), table.targets
    means = LinearRegression().fit(x[~is_test], y[~is_test]).predict(x)
    std = np.sqrt(np.mean((y - means)[~is_test] ** 2))
    return float(-norm.logpdf(y, means, std)[is_test].mean())


def one_split(folder: Path, name: str, split: int) -> dict[str, object]:
    file, target, task = TABLES[name]
    out = Path(f"results/tables/{name}-{split}")
    command = [sys.executable, "-m", "uqflow.cli", "compare", str(folder / file), "--out", str(out)]
    command += ["--target", target, "--task", task, "--split-seed", str(split)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    is_test = (pd.read_csv(out / "splits.csv").split == "test").to_numpy()
    row = {"table": name, "rows": is_test.sum(), **pd.read_csv(out / "leaderboard.csv").iloc[0]}
    if task == "regression":
        row["linear_nll"] = linear_nll(folder / file, target, is_test)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(TABLES)}; all by default")
    arguments = parser.parse_args()
    names = arguments.names or TABLES
    runs = pd.DataFrame(one_split(arguments.folder, n, s) for s in range(SPLITS) for n in names)
    scores = [key for key in ("nll", "linear_nll", "accuracy", "conformal_coverage") if key in runs]
    by_table = runs.groupby("table", sort=False)
    print(by_table[scores].agg(["mean", "sem"]).round(3).to_string(na_rep=""))
    print(by_table.method.agg(", ".join).to_string())
    if "linear_nll" in runs:
        intervals = runs.dropna(subset="linear_nll")
        for key in ("conformal_coverage", "coverage"):
            print(f"Pooled {key}: {np.average(intervals[key], weights=intervals.rows):.3f}")


if __name__ == "__main__":
    main()
