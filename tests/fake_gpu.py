"""A second device for machines that have none.

Its tensors say that they are on `meta`, but hold real values. Unlike plain meta tensors they
therefore pass through `.item()`, branches and factorisations, and whole fits run on them. As on a
GPU, an operation that mixes them with CPU tensors is an error.

`WORK` counts the operations that would launch work on a GPU, and those that would wait for it.
"""

from collections import Counter
from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")
CPU = torch.device("cpu")
WORK = Counter()
WAITING = {
    *("_local_scalar_dense", "equal", "nonzero", "masked_select", "_unique2"),
    *("_linalg_check_errors", "_linalg_eigh", "_linalg_svd", "cholesky_inverse"),
}
"""Operations whose result, its shape or its error the host must see."""


class _Placed(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    @torch.inference_mode(False)
    def __new__(cls, held):
        placed = torch.Tensor._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=DEVICE
        )
        placed.held = held
        return placed

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _run(operation, args, kwargs or {})


def _run(operation, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    placed = any(isinstance(tensor, _Placed) for tensor in tensors)
    reads_device = placed
    if operation is torch.ops.aten.copy_.default:
        placed = isinstance(args[0], _Placed)
    # CUDA, too, accepts CPU tensors that have no dimensions.
    elif placed and any(not isinstance(t, _Placed) and t.dim() for t in tensors):
        raise RuntimeError(f"{operation} mixes tensors on the CPU with tensors on the device")
    if kwargs.get("device") is not None:
        placed, kwargs = kwargs["device"] == DEVICE, kwargs | {"device": CPU}

    if (placed or reads_device) and not operation.is_view:
        name = operation.overloadpacket.__name__
        crosses = name in ("copy_", "_to_copy") and any(
            isinstance(tensor, _Placed) != placed for tensor in tensors
        )
        masks = name.startswith("index") and any(t.dtype == torch.bool for t in tensors[1:])
        WORK.update(calls=1, waits=crosses or masks or name in WAITING)

    held_args, held_kwargs = tree_map_only(_Placed, lambda tensor: tensor.held, (args, kwargs))
    result = operation(*held_args, **held_kwargs)
    if not placed:
        return result
    result = tree_map_only(torch.Tensor, _Placed, result)
    # An operation such as `squeeze_` must reshape the wrapper as well as what it holds.
    if torch.Tag.inplace_view in operation.tags:
        return return_and_correct_aliasing(operation, args, kwargs, result)
    return result


class _Operations(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return _run(operation, args, kwargs or {})


class _Literals(TorchFunctionMode):
    """torch drops the values of a literal made on `meta` before any operation sees them."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.Tensor.new_tensor and args[0].device == DEVICE:
            return torch.tensor(*args[1:], **{"dtype": args[0].dtype} | kwargs).to(DEVICE)
        if function is torch.tensor and kwargs.get("device") == DEVICE:
            return torch.tensor(*args, **kwargs | {"device": CPU}).to(DEVICE)
        return function(*args, **kwargs)


@contextmanager
def fake_gpu():
    with _Literals(), _Operations():
        yield DEVICE
