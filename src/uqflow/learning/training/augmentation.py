"""torchvision's transforms, applied to each training image by itself."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torchvision.transforms import v2

from uqflow.core.errors import UqflowError, suggest
from uqflow.learning.training.noise import seeded


class Augmentation:
    def __init__(self, given: Sequence[str | dict[str, Any]], shape: tuple[int, ...]) -> None:
        self.shape = shape
        self.transforms = [_built(name, arguments) for name, arguments in _named(given)]

    def __call__(self, x: Tensor, seed: int) -> Tensor:
        """`x` holds flat images. A transform draws once a call, so a batch would share its draw."""
        with seeded(seed):
            images = list(map(self._changed, x.reshape(-1, *self.shape).cpu()))
        return torch.stack(images).to(x).view(x.shape)

    def _changed(self, image: Tensor) -> Tensor:
        for transform in self.transforms:
            try:
                image = transform(image)
            except Exception as error:
                raise UqflowError(
                    f"training.augment: {type(transform).__name__} fails on one image of floats: "
                    f"{error}"
                ) from error
        if (found := tuple(getattr(image, "shape", ()))) != self.shape:
            raise UqflowError(
                f"training.augment turns images of shape {self.shape} into {found}. Test images "
                "are not augmented, so it must keep their shape."
            )
        return image


def _named(given: Sequence[str | dict[str, Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    for item in given:
        yield from ({item: {}} if isinstance(item, str) else item).items()


def _built(name: str, arguments: dict[str, Any]) -> Callable[[Tensor], Tensor]:
    known = {
        k: v for k, v in vars(v2).items() if isinstance(v, type) and issubclass(v, v2.Transform)
    }
    if name not in known:
        raise UqflowError(
            f"training.augment: torchvision.transforms.v2 has no {name!r}. {suggest(name, known)}"
        )
    try:
        return known[name](**arguments)
    except Exception as error:
        raise UqflowError(f"training.augment: cannot build {name}: {error}") from error
