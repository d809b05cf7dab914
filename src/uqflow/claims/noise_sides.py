"""What metrics.csv lacks: the STDs on each side of the heteroscedastic set's change in noise."""

from collections.abc import Iterator

from uqflow.claims.comparison import Quantity
from uqflow.claims.measurements import Measurement
from uqflow.metrics.scoring import uncertainties
from uqflow.report.results import Results


def measure_sides(results: Results) -> Iterator[Measurement]:
    """The test set's halves become the splits `noisy_side` and `quiet_side`."""
    for entry in results.entries:
        for seed in entry.seeds:
            is_noisy = entry.experiment.dataset(seed).x("test")[:, 0] < 0
            for metric, stds in uncertainties(entry.predictions(seed, "test")).items():
                for split, rows in ("noisy_side", is_noisy), ("quiet_side", ~is_noisy):
                    quantity = Quantity(entry.experiment.name, entry.name, metric, split)
                    yield Measurement(quantity, seed, float(stds[rows].mean()))
