"""A user's `torch.nn.Module`: building it, finding its features, and choosing among its weights."""

import copy
import inspect
import threading
from collections.abc import Sequence
from fnmatch import fnmatchcase

import torch
from torch import Tensor, nn

from uqflow.core.errors import UqflowError, suggest
from uqflow.core.lazy import resolve
from uqflow.learning.module_inputs import adapt_inputs
from uqflow.learning.recipe import Network, Shape
from uqflow.learning.trained_weights import load_weights

PROBE_ROWS = 5
FROZEN = "uqflow_frozen"

altering = threading.Lock()
"""Held while a network has other weights or hooks than its own, which no other thread may see."""


def build_network(settings: Network, shape: Shape, outputs: int) -> nn.Module:
    """Its `module`, in evaluation mode, and a fixed function of each row."""
    reference = str(settings.module)
    network_type = resolve(reference)
    # A stored model supplies the name, so nothing else may be called.
    if not (isinstance(network_type, type) and issubclass(network_type, nn.Module)):
        raise UqflowError(f"{reference} is not a subclass of torch.nn.Module. Name one that is.")
    accepted = inspect.signature(network_type).parameters
    sizes = {k: v for k, v in {"inputs": shape.inputs, "outputs": outputs}.items() if k in accepted}
    try:
        # The class may wrap layers that its author still uses, which training must leave alone.
        network = copy.deepcopy(network_type(**sizes | copy.deepcopy(settings.args))).eval()
    except Exception as error:
        raise UqflowError(
            f"Cannot build {reference}: {error}. Its constructor may ask for `inputs` and "
            "`outputs`. All else needs a default, or a value in network.args."
        ) from error
    _check_outputs(network, reference, shape, outputs)
    if settings.checkpoint:
        load_weights(network, settings.checkpoint)
    for layer in network.modules():
        own = [parameter.requires_grad for parameter in layer.parameters()]
        # Noted now, since some methods freeze the weights that they then train in a copy.
        if hasattr(layer, "running_mean") and own and not any(own):
            setattr(layer, FROZEN, True)
    return network


def start_training(model: nn.Module) -> None:
    """`model.train()`, which leaves a frozen batch norm its statistics."""
    for layer in model.train().modules():
        if FROZEN in vars(layer):
            layer.eval()


def build_features(settings: Network, shape: Shape, outputs: int) -> tuple[nn.Module, nn.Linear]:
    """The network up to its final Linear layer, and that layer."""
    network = build_network(settings, shape, outputs)
    if (last := final_linear(network, shape.inputs)) is None:
        raise UqflowError(
            f"{settings.module} does not end in a plain Linear layer, which this method "
            "needs. End it in one, with no softmax after it."
        )
    layer = network.get_submodule(last)
    assert isinstance(layer, nn.Linear)
    return without_layer(network, last), layer


@torch.no_grad()
def _check_outputs(network: nn.Module, reference: str, shape: Shape, outputs: int) -> None:
    x = torch.rand(PROBE_ROWS, inputs := shape.inputs)
    wanted = f"It must map (rows, {inputs}) inputs to a (rows, {outputs}) tensor."
    if failure := adapt_inputs(network, shape, x):
        raise UqflowError(f"{reference} fails on its inputs: {failure}. {wanted}")
    try:
        together, alone = network(x.clone()), [network(row.clone()) for row in x.split(1)]
    except Exception as error:
        raise UqflowError(f"{reference} fails on its inputs: {error}. {wanted}") from error
    for rows, result in ((PROBE_ROWS, together), (1, alone[0])):
        found = tuple(result.shape) if isinstance(result, Tensor) else type(result).__name__
        if found != (rows, outputs):
            raise UqflowError(f"{reference} maps {(rows, inputs)} to {found}. {wanted}")
    if not torch.allclose(together, torch.cat(alone), rtol=1e-3, atol=1e-4, equal_nan=True):
        raise UqflowError(
            f"{reference} is random in evaluation mode, or mixes the rows of a batch. It must be "
            "a fixed function of each row: remove dropout that stays on, and batch statistics."
        )


def matching_parameters(network: nn.Module, patterns: Sequence[str]) -> list[str]:
    """Those that a glob pattern matches, or that lie in a layer that one matches."""
    names = [name for name, _ in network.named_parameters()]
    chosen: set[str] = set()
    for pattern in patterns:
        found = {n for n in names if fnmatchcase(n, pattern) or fnmatchcase(n, f"{pattern}.*")}
        if not found:
            raise UqflowError(
                f"The pattern {pattern!r} in `stochastic` matches no parameter of the network. "
                f"{suggest(pattern, names)}"
            )
        chosen |= found
    return [name for name in names if name in chosen]


def final_linear(network: nn.Module, inputs: int) -> str | None:
    """The Linear layer whose result the network returns untouched, if it has no other use."""
    calls: list[tuple[nn.Module, Tensor, Tensor, object]] = []

    def record(layer: nn.Module, arguments: tuple[Tensor, ...], result: Tensor) -> None:
        if arguments:
            calls.append((layer, arguments[0], result, result.grad_fn))

    # A frozen weight would hide its other uses from autograd.
    twin = copy.deepcopy(network).requires_grad_()
    # A subclass, a parametrisation or a hook may compute something else.
    names: dict[nn.Module, str] = {
        layer: name
        for name, layer in twin.named_modules()
        if type(layer) is nn.Linear and not (layer._forward_hooks or layer._forward_pre_hooks)
    }
    for layer in names:
        layer.register_forward_hook(record)
    with torch.enable_grad():
        outputs = twin(torch.rand(PROBE_ROWS, inputs))
    for layer, features, result, made_by in calls:
        # A change in place would have given it another.
        if result is outputs and result.grad_fn is made_by:
            return None if _depends(features, list(layer.parameters())) else names[layer]
    return None


@torch.enable_grad()
def _depends(result: Tensor, parameters: Sequence[Tensor]) -> bool:
    if not result.requires_grad:
        return False
    gradients = torch.autograd.grad(result.sum(), parameters, allow_unused=True)
    return any(gradient is not None for gradient in gradients)


class Bypassed(nn.Linear):
    """Passes its input on. It keeps a Linear layer's attributes, which a network may read."""

    def forward(self, h: Tensor) -> Tensor:
        return h


def without_layer(network: nn.Module, name: str) -> nn.Module:
    """The network, changed to return what its final Linear layer would have read."""
    layer = network.get_submodule(name)
    assert isinstance(layer, nn.Linear)
    bypassed = Bypassed(layer.in_features, layer.out_features).requires_grad_(False)
    if not name:
        return bypassed
    # A network may know one layer by several names.
    for alias, module in list(network.named_modules(remove_duplicate=False)):
        if module is layer:
            parent, _, child = alias.rpartition(".")
            network.get_submodule(parent).register_module(child, bypassed)
    return network


class ChosenWeights(nn.Module):
    """A network that takes some of its parameters as an argument, flattened into one vector."""

    def __init__(self, network: nn.Module, names: Sequence[str]) -> None:
        super().__init__()
        self.network = network
        self.shapes = {name: network.get_parameter(name).shape for name in names}
        for name in names:
            network.get_parameter(name).requires_grad_(False)

    def initial(self) -> Tensor:
        """The values that the network was built with."""
        return torch.cat([self.network.get_parameter(name).flatten() for name in self.shapes])

    def forward(self, x: Tensor, weights: Tensor) -> Tensor:
        parts = weights.split([shape.numel() for shape in self.shapes.values()])
        values = {
            name: part.view(shape)
            for (name, shape), part in zip(self.shapes.items(), parts, strict=True)
        }
        with altering:
            return torch.func.functional_call(self.network, values, (x,))
