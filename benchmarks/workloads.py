"""The data and devices of the training benchmarks."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch

from uqflow.data.image_sets.stand_ins import digits
from uqflow.data.settings import Synthetic
from uqflow.data.synthetic import build_synthetic
from uqflow.learning.recipe import Shape
from uqflow.learning.training.session import Batch, TrainingData, labelled

IMAGES = Shape(task="classification", inputs=784, classes=10)
TOY = Shape(task="regression", inputs=1)


@dataclass(frozen=True)
class Place:
    device: torch.device
    suffix: str
    clock: Callable[[], float]


def _finished_on_gpu() -> float:
    torch.cuda.synchronize()
    return time.perf_counter()


CPU = Place(torch.device("cpu"), "", time.process_time)
PLACES = [CPU]
"""Where the training and prediction rows run. `run.py --gpu` puts a GPU in the CPU's place."""


def use_gpu(device: torch.device) -> None:
    PLACES[:] = [Place(device, ", on the GPU", _finished_on_gpu)]


@cache
def images(place: Place) -> TrainingData:
    """MNIST digits that need no download. Their negatives serve as auxiliary inputs."""
    arrays = {name: torch.from_numpy(array).to(place.device) for name, array in digits().items()}
    x = arrays["x/train"].contiguous() / 255
    return TrainingData(Batch(x, arrays["y/train"].long()), auxiliary=1 - x, bounds=(0, 1))


def cubic(place: Place) -> TrainingData:
    dataset = build_synthetic(Synthetic(source="cubic", train_size=20), np.random.default_rng(0))
    return TrainingData(labelled(dataset, "train", place.device))
