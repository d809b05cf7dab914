"""LightGBM itself, as `boosting` imports it and reads its saved trees."""

import re

from uqflow.core.lazy import importing

with importing("LightGBM"):
    import lightgbm

__all__ = ["booster_of", "lightgbm"]


def booster_of(trees: str) -> lightgbm.Booster:
    # Told the trees' sizes, LightGBM parses them in OpenMP threads, whatever `num_threads` says.
    # On macOS those can crash beside torch's, which has an OpenMP of its own.
    return lightgbm.Booster(model_str=re.sub(r"^tree_sizes=.*\n", "", trees, count=1, flags=re.M))
