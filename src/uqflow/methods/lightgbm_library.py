"""LightGBM itself, as `boosting` imports it and reads its saved trees."""

import lightgbm

__all__ = ["booster_of", "lightgbm"]


def booster_of(trees: str) -> lightgbm.Booster:
    return lightgbm.Booster(model_str=trees)
