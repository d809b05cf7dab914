"""Common corruptions of images at five severities, of the kinds in Hendrycks and Dietterich (2019).

Lengths are shares of an image's side, so that a severity means about the same at any size.
"""

from collections.abc import Callable

import numpy as np
from PIL import Image

Corrupt = Callable[[np.ndarray, float, np.random.Generator], np.ndarray]
"""Of one image, as (channels, height, width) from 0 to 1."""


def _gaussian_noise(image: np.ndarray, std: float, rng: np.random.Generator) -> np.ndarray:
    return image + std * rng.standard_normal(image.shape, np.float32)


def _impulse_noise(image: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    draws = rng.random(image.shape, np.float32)
    return np.where(draws < share, draws < share / 2, image)


def _blur(image: np.ndarray, std: float, rng: np.random.Generator) -> np.ndarray:
    from scipy.ndimage import gaussian_filter

    return gaussian_filter(image, std * min(image.shape[1:]), mode="nearest", axes=(1, 2))


def _contrast(image: np.ndarray, factor: float, rng: np.random.Generator) -> np.ndarray:
    mean = image.mean((1, 2), keepdims=True)
    return mean + factor * (image - mean)


def _brightness(image: np.ndarray, added: float, rng: np.random.Generator) -> np.ndarray:
    return image + added


def _pixelate(image: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    size = image.shape[2], image.shape[1]
    small = max(1, round(share * size[0])), max(1, round(share * size[1]))
    planes = (Image.fromarray(plane).resize(small, Image.Resampling.BOX) for plane in image)
    return np.stack([np.asarray(each.resize(size, Image.Resampling.NEAREST)) for each in planes])


STRENGTHS: dict[str, tuple[Corrupt, tuple[float, ...]]] = {
    "gaussian_noise": (_gaussian_noise, (0.04, 0.08, 0.12, 0.18, 0.26)),
    "impulse_noise": (_impulse_noise, (0.01, 0.03, 0.06, 0.1, 0.17)),
    "blur": (_blur, (0.015, 0.025, 0.035, 0.05, 0.07)),
    "contrast": (_contrast, (0.75, 0.5, 0.4, 0.3, 0.15)),
    "brightness": (_brightness, (0.1, 0.2, 0.3, 0.4, 0.5)),
    "pixelate": (_pixelate, (0.8, 0.6, 0.5, 0.35, 0.25)),
}


def corrupted(image: np.ndarray, name: str, severity: int, number: int) -> np.ndarray:
    """One image of (channels, height, width). Its `number` sets its noise, for every seed alike."""
    corrupt, strengths = STRENGTHS[name]
    is_bytes = image.dtype == np.uint8
    values = np.ascontiguousarray(image / np.float32(255 if is_bytes else 1), np.float32)
    result = corrupt(values, strengths[severity - 1], np.random.default_rng(number)).clip(0, 1)
    return (np.rint(255 * result) if is_bytes else result).astype(image.dtype)
