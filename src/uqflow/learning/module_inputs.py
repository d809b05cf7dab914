"""The forms in which a user's module may take the rows of floats that every method passes on."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor, nn

from uqflow.core.errors import UqflowError
from uqflow.learning.recipe import Shape

Hook = Callable[[nn.Module, tuple[Tensor, ...]], Tensor]
UNSCALED = "If the inputs are token ids, set dataset.scale: false in a study."


def _as_images(shape: tuple[int, ...], _: nn.Module, arguments: tuple[Tensor, ...]) -> Tensor:
    return arguments[0].unflatten(1, shape)


def _as_whole_numbers(_: nn.Module, arguments: tuple[Tensor, ...]) -> Tensor:
    return arguments[0].round().long()


def _other_forms(shape: Shape) -> Iterator[Hook]:
    if shape.image_shape:
        yield partial(_as_images, shape.image_shape)
    if shape.whole_numbers:
        yield _as_whole_numbers


@torch.no_grad()
def adapt_inputs(network: nn.Module, shape: Shape, x: Tensor) -> str | None:
    """If it fails on rows like `x`, give it images or integers. Says how it fails on all, if so."""
    failures = []
    for hook in (None, *_other_forms(shape)):
        handle = hook and network.register_forward_pre_hook(hook, prepend=True)
        try:
            network(x.clone())
        except Exception as error:
            failures.append(str(error).rstrip("."))
            if handle:
                handle.remove()
        else:
            failures = []
            break
    if tables := [layer for layer in network.modules() if isinstance(layer, nn.Embedding)]:
        for table in tables:
            table.register_forward_pre_hook(_check_ids)
        if failures and not shape.whole_numbers:
            failures[-1] += f". {UNSCALED[:-1]}"
    return "; and as images or integers: ".join(dict.fromkeys(failures)) or None


def _check_ids(table: nn.Embedding, arguments: tuple[Tensor, ...]) -> None:
    """torch's own error names neither the id nor the layer, and on a GPU it ends the process."""
    for ids in arguments[:1]:
        if len(stray := ids[(ids < 0) | (ids >= table.num_embeddings)]):
            raise UqflowError(
                f"The module looks up the id {int(stray[0])} in {table}. "
                f"{UNSCALED if stray[0] < 0 else 'Give that layer more rows.'}"
            )
