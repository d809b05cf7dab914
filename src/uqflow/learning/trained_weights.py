"""Loading a file of trained weights into a network. No code in the file is run."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from uqflow.core.errors import UqflowError

logger = logging.getLogger(__name__)

COUNTER = "num_batches_tracked"
"""Batch norm's, which older files lack and no prediction reads."""


def read_weights(path: str) -> dict[str, Tensor]:
    """Every tensor in the file. Those in nested mappings get dotted names."""
    try:
        with Path(path).open("rb") as file:
            is_safetensors = file.read(9)[8:] == b"{"
        if is_safetensors:
            return safetensors.torch.load_file(path)
        return dict(_tensors(torch.load(path, "cpu", weights_only=True)))
    except OSError as error:
        raise UqflowError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:  # Each format has its own errors for a damaged file.
        raise UqflowError(
            f"{path} is damaged, or holds more than tensors and plain values, so that reading it "
            "could run code. Save the weights alone: torch.save(model.state_dict(), path)."
        ) from error


def _tensors(content: Any, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    for key, value in content.items() if isinstance(content, Mapping) else ():
        if isinstance(value, Tensor):
            yield f"{prefix}{key}", value
        yield from _tensors(value, f"{prefix}{key}.")


def load_weights(network: nn.Module, path: str) -> None:
    """All of them or none. Their names may have a prefix, as DataParallel's `module.` is."""
    stored, own = read_weights(path), network.state_dict()
    found = {prefix: _under(prefix, stored) for prefix in _prefixes(stored, own)}
    faults = {prefix: _faults(weights, own) for prefix, weights in found.items()}
    if not (fitting := [prefix for prefix in found if not faults[prefix]]):
        raise UqflowError(
            f"{path} does not fit {type(network).__name__}. "
            f"{' '.join(faults[max(found, key=lambda p: len(found[p].keys() & own.keys()))])} "
            "Check network.module, network.args and the number of classes."
        )
    if len(fitting) > 1:
        raise UqflowError(
            f"{path} holds several networks, under {_listed(fitting)}. Save the one to use alone."
        )
    (prefix,) = fitting
    for name, tensor in found[prefix].items():
        if tensor.isnan().any():
            raise UqflowError(f"{name} in {path} holds NaN. Give the weights of a sound network.")
    if prefix:
        logger.info("Taking the weights under %r in %s", prefix, path)
    network.load_state_dict(found[prefix], strict=False)


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:3])) + (f" and {len(names) - 3} more" if names[3:] else "")


def _prefixes(stored: Mapping[str, Tensor], own: Mapping[str, Tensor]) -> list[str]:
    cuts = ((name, i + 1) for name in stored for i, mark in enumerate(name) if mark in "./")
    return ["", *dict.fromkeys(name[:cut] for name, cut in cuts if name[cut:] in own)]


def _under(prefix: str, stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): t for name, t in stored.items() if name.startswith(prefix)}


def _faults(weights: Mapping[str, Tensor], own: Mapping[str, Tensor]) -> list[str]:
    # safetensors keeps one name of a tensor that layers share.
    given = {own[name].data_ptr() for name in weights if name in own}
    missing = [n for n, t in own.items() if t.data_ptr() not in given and not n.endswith(COUNTER)]
    spare = [name for name in weights if name not in own]
    misshapen = (
        f"Its {name} has the shape {tuple(t.shape)}, and the module's {tuple(own[name].shape)}."
        for name, t in weights.items()
        if name in own and t.shape != own[name].shape
    )
    faults = (
        missing and f"It lacks {_listed(missing)}.",
        spare and f"The module has no {_listed(spare)}.",
        next(misshapen, None),
    )
    return [fault for fault in faults if isinstance(fault, str)]
