"""What methods and data sets are called in print. An id that is not listed stands for itself."""

from collections.abc import Iterable

from uqflow.plurals import counted

METHODS = {
    "hybrid": "HybridBNN",
    "vi": "VI",
    "mcd": "MC dropout",
    "ensemble": "Ensemble",
    "cdn": "CDN",
    "vmg": "VMG",
    "mnf": "MNF",
    "kfac": "Noisy K-FAC",
    "dpn": "DPN",
    "map": "MAP",
    "laplace": "Laplace",
    "swag": "SWAG",
    "sngp": "SNGP",
    "hybrid_gp": "Hybrid GP",
}
DATA_SETS = {
    "sine": "Toy regression",
    "circles": "Two circles",
    "cubic": "Cubic",
    "heteroscedastic": "Heteroscedastic cubic",
    "mnist": "MNIST",
    "fashion": "Fashion-MNIST",
    "notmnist": "notMNIST",
    "noise": "Gaussian noise",
    "flipped_horizontally": "Flipped left to right",
    "flipped_vertically": "Flipped upside down",
    "demo_digits": "Stand-in digits",
    "demo_letters": "Stand-in letters",
    "demo_patches": "Stand-in patches",
}


def method_name(method: str) -> str:
    return METHODS.get(method, method)


def data_name(data_set: str) -> str:
    return DATA_SETS.get(data_set, data_set)


def seeds_name(seeds: Iterable[int]) -> str:
    numbers = [str(seed) for seed in seeds]
    return f"{counted(len(numbers), 'seed')} (seed{'s' * (len(numbers) > 1)} {', '.join(numbers)})"
