"""What results are called in print, and the caveats that they bear."""

from collections.abc import Iterable

from uqflow.core.errors import counted
from uqflow.data.image_sets.sources import IMAGE_SETS

STAND_IN, REDUCED = "stand-in data", "reduced run"
UNCONVERGED = "unconverged chains"
REUSED, REUSED_MEANING = "reused scores", "Reused from recorded results, and not run here."
SEPARATOR = "; "
MEANINGS = {
    STAND_IN: "Stand-in data: these are not the papers' image sets.",
    REDUCED: "Reduced run: this is not the papers' scale, or not their settings.",
}


def caveat(stand_in: bool, reduced: bool) -> str:
    """The short form, for a CSV file's `caveat` column. It is empty if neither applies."""
    return SEPARATOR.join([STAND_IN] * stand_in + [REDUCED] * reduced)


def warning(caveats: Iterable[str]) -> str:
    """The long form, for results that bear any of these caveats."""
    found = {part for text in caveats for part in text.split(SEPARATOR)}
    return " ".join(meaning for name, meaning in MEANINGS.items() if name in found)


def joined_warning(warnings: Iterable[str]) -> str:
    """Each sentence that any of them has, once."""
    text = " ".join(warnings)
    return " ".join(meaning for meaning in MEANINGS.values() if meaning in text)


DATA_SETS = {
    "sine": "Toy regression",
    "circles": "Two circles",
    "cubic": "Cubic",
    "heteroscedastic": "Heteroscedastic cubic",
    "noise": "Gaussian noise",
    "flipped_horizontally": "Flipped left to right",
    "flipped_vertically": "Flipped upside down",
    "held_out_classes": "Held-out classes",
} | {name: image_set.label for name, image_set in IMAGE_SETS.items()}


def data_name(data_set: str) -> str:
    return DATA_SETS.get(data_set, data_set)


def corruption_name(corruption: str) -> str:
    return corruption.replace("_", " ").capitalize()


def seeds_name(seeds: Iterable[int]) -> str:
    numbers = list(seeds)
    is_long_run = len(numbers) > 5 and numbers == list(range(numbers[0], numbers[-1] + 1))
    listed = f"{numbers[0]} to {numbers[-1]}" if is_long_run else ", ".join(map(str, numbers))
    return f"{counted(len(numbers), 'seed')} (seed{'s' * (len(numbers) > 1)} {listed})"
