"""A matrix product that skips the zeros of its left operand.

Images, ReLU outputs and triangular factors are largely zero. This product holds a tile of the
result in registers, and visits only the columns of `left` in which one of the tile's rows is not
zero. A dense operand, or a processor without AVX-512, gets NumPy's product instead.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils

from uqflow.learning.kernels.bridge import Array, has_wide_registers
from uqflow.learning.kernels.loops import cached

intrinsic: Any = extending.intrinsic
ROWS, WIDTH = 3, 112
"""A tile. It takes 21 of AVX-512's 32 registers, and a row of `right` takes 7 more."""
LANES, HALF = 16, 8
FLOAT_BYTES = 4
DENSE, SAMPLED_TILES = 0.85, 5
"""BLAS is as fast once the tiles visit this share of the columns."""
SMALLEST = 500_000
"""Fewer multiplications take less time than looking for zeros."""
CACHED = 160_000
"""Every tile reads `right` anew, which is fast only while it has at most this many numbers."""
_ZEROS = np.zeros((1, 1, CACHED), np.float32)


def product(left: Array, right: Array, start: Array | None = None) -> Array:
    """`start + left @ right`, for matrices or stacks of them. `start` may be a single row."""
    fits_cache = 0 < right.shape[-2] * right.shape[-1] <= CACHED
    is_large = left.size * right.shape[-1] >= SMALLEST
    if is_large and fits_cache and has_wide_registers() and _is_sparse(_stacked(left)):
        return tiled_product(left, right, start)
    result = left @ right
    return result if start is None else np.add(result, start, out=result)


def tiled_product(left: Array, right: Array, start: Array | None = None) -> Array:
    stack = max(len(left) if left.ndim == 3 else 1, len(right) if right.ndim == 3 else 1)
    result = np.empty((stack, left.shape[-2], right.shape[-1]), np.float32)
    first = _ZEROS[..., : right.shape[-1]] if start is None else _stacked(start)
    _multiply(_stacked(left), _stacked(right), first, result)
    return result if left.ndim == 3 or right.ndim == 3 else result[0]


def _stacked(array: Array) -> Array:
    return array if array.ndim == 3 else array[None] if array.ndim == 2 else array[None, None]


def _emit_tile(builder: ir.IRBuilder, halves: int, arguments: list[Any]) -> None:
    """The code of a tile whose width rounds up to `halves` half registers."""
    left, left_step, right, right_step, columns, count, start, result, width = arguments
    integer, number = width.type, ir.FloatType()
    pieces = [(at, min(LANES, HALF * halves - at)) for at in range(0, HALF * halves, LANES)]

    def splat(value: Any, lanes: int) -> Any:
        blank = ir.VectorType(value.type, lanes)(None)
        picks = ir.VectorType(ir.IntType(32), lanes)(None)
        return builder.shuffle_vector(
            builder.insert_element(blank, value, integer(0)), blank, picks
        )

    def call(name: str, returns: Any, *given: Any) -> Any:
        kind = ir.FunctionType(returns, [each.type for each in given])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), given)

    def place(address: Any, at: int, lanes: int) -> tuple[Any, Any, Any]:
        """A piece's pointer, its alignment, and which of its lanes lie within the tile."""
        moved = builder.add(address, integer(at * FLOAT_BYTES))
        inside = ir.VectorType(ir.IntType(1), lanes)([1] * lanes)
        if (at, lanes) == pieces[-1]:
            positions = ir.VectorType(integer, lanes)(list(range(at, at + lanes)))
            inside = builder.icmp_signed("<", positions, splat(width, lanes))
        pointer = builder.inttoptr(moved, ir.VectorType(number, lanes).as_pointer())
        return pointer, ir.IntType(32)(FLOAT_BYTES), inside

    def load(address: Any, at: int, lanes: int) -> Any:
        vector = ir.VectorType(number, lanes)
        name = f"llvm.masked.load.v{lanes}f32.p0"
        return call(name, vector, *place(address, at, lanes), vector(None))

    lefts, starts, results = (cgutils.unpack_tuple(builder, each) for each in (left, start, result))
    sums = [[cgutils.alloca_once_value(builder, load(row, *p)) for p in pieces] for row in starts]
    columns = builder.inttoptr(columns, integer.as_pointer())
    with cgutils.for_range(builder, count) as loop:
        column = builder.load(builder.gep(columns, [loop.index]))
        right_row = builder.add(right, builder.mul(column, right_step))
        vectors = [load(right_row, *piece) for piece in pieces]
        for row, row_sums in zip(lefts, sums, strict=True):
            address = builder.add(row, builder.mul(column, left_step))
            factor = builder.load(builder.inttoptr(address, number.as_pointer()))
            for (_, lanes), vector, total in zip(pieces, vectors, row_sums, strict=True):
                terms = splat(factor, lanes), vector, builder.load(total)
                builder.store(call(f"llvm.fmuladd.v{lanes}f32", vector.type, *terms), total)
    for row, row_sums in zip(results, sums, strict=True):
        for (at, lanes), total in zip(pieces, row_sums, strict=True):
            name = f"llvm.masked.store.v{lanes}f32.p0"
            call(name, ir.VoidType(), builder.load(total), *place(row, at, lanes))


@intrinsic
def _tile(
    typing: Any,
    left: Any,
    left_step: Any,
    right: Any,
    right_step: Any,
    columns: Any,
    count: Any,
    start: Any,
    result: Any,
    width: Any,
) -> Any:
    """Arrays are given by their addresses, and `left`, `start` and `result` by one for each row.

    It is written in LLVM's terms because numba's own loops keep their sums in memory.
    """

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list[Any]) -> None:
        width = arguments[-1]
        halves = builder.udiv(builder.add(width, width.type(HALF - 1)), width.type(HALF))
        for each in range(1, WIDTH // HALF + 1):
            with builder.if_then(builder.icmp_signed("==", halves, width.type(each))):
                _emit_tile(builder, each, arguments)

    one, rows = types.intp, types.UniTuple(types.intp, ROWS)
    return types.void(rows, one, one, one, one, one, rows, rows, one), emit


@njit(inline="always")
def _addresses(stack: Any, index: int, rows: tuple[int, ...], column: int) -> tuple[int, ...]:
    """Of `stack[index, row, column]` for each row. An axis of length 1 broadcasts."""
    first = np.intp(stack.ctypes.data) + column * stack.strides[2]
    first += index * stack.strides[0] if stack.shape[0] > 1 else 0
    step = stack.strides[1] if stack.shape[1] > 1 else 0
    return first + rows[0] * step, first + rows[1] * step, first + rows[2] * step


@intrinsic
def _bits_at(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list[Any]) -> Any:
        return builder.load(builder.inttoptr(arguments[0], ir.IntType(32).as_pointer()))

    return types.uint32(types.intp), emit


@njit(inline="always")
def _search(rows: tuple[int, ...], step: int, columns: Array) -> np.intp:
    """List the columns in which any of the rows is not zero, and count them."""
    count = np.uintp(0)
    for k in range(len(columns)):
        columns[count], at = k, k * step
        joined = _bits_at(rows[0] + at) | _bits_at(rows[1] + at) | _bits_at(rows[2] + at)
        count += np.uintp(joined & 0x7FFFFFFF != 0)
    return np.intp(count)


@njit(inline="always")
def _copy(address: int, row_step: int, column_step: int, copy: Array) -> None:
    rows, width = copy.shape
    whole = width - width % HALF
    for first in range(0, whole, HALF):
        for row in range(rows):
            at = address + row * row_step + first * column_step
            for j in range(HALF):
                copy[row, np.uintp(first + j)] = _bits_at(at + j * column_step)
    for column in range(whole, width):
        for row in range(rows):
            copy[row, column] = _bits_at(address + row * row_step + column * column_step)


_OPERAND = types.Array(types.float32, 3, "A", readonly=True)


@cached(types.boolean(_OPERAND))
def _is_sparse(left: Any) -> bool:
    _, height, depth = left.shape
    if height < ROWS or left.size == 0:
        return False
    columns, visited = np.empty(depth, np.intp), np.intp(0)
    for sample in range(SAMPLED_TILES):
        top = (height - ROWS) * (2 * sample + 1) // (2 * SAMPLED_TILES)
        rows = _addresses(left, 0, (top, top + 1, top + 2), 0)
        visited += _search(rows, left.strides[2], columns)
    return visited < DENSE * SAMPLED_TILES * depth


@cached(types.void(_OPERAND, _OPERAND, _OPERAND, types.float32[:, :, ::1]))
def _multiply(left: Any, right: Any, start: Any, result: Any) -> None:
    stack, height, width = result.shape
    depth, tiles = left.shape[2], -(-height // ROWS)
    # The tiles read raw memory, so nothing else would notice operands that do not fit.
    fits = right.shape[1] == depth and start.shape[2] == width and start.shape[1] in (1, height)
    if not (fits and len(left) in (1, stack) and len(right) in (1, stack)):
        raise ValueError("The operands of a product do not fit.")
    if len(start) not in (1, stack) or (width > 1 and start.strides[2] != FLOAT_BYTES):
        raise ValueError("A product's start does not fit.")
    # A left operand that the whole stack shares is searched once.
    shared = stack > len(left)
    columns = np.empty((tiles if shared else 1, depth), np.intp)
    counts = np.empty(tiles, np.intp)
    in_rows = right.strides[2] == FLOAT_BYTES
    copy = np.empty((0 if in_rows else depth, width), np.uint32)
    for index in range(stack):
        own = index if len(right) > 1 else 0
        matrix, step = np.intp(right.ctypes.data) + own * right.strides[0], right.strides[1]
        if not in_rows:
            if own == index:
                _copy(matrix, step, right.strides[2], copy)
            matrix, step = np.intp(copy.ctypes.data), width * FLOAT_BYTES
        for tile in range(tiles):
            # Past the last row, a tile repeats it.
            top, slot = tile * ROWS, tile if shared else 0
            rows = top, min(top + 1, height - 1), min(top + 2, height - 1)
            lefts = _addresses(left, index, rows, 0)
            if index == 0 or not shared:
                counts[tile] = _search(lefts, left.strides[2], columns[slot])
            for first in range(0, width, WIDTH):
                _tile(
                    lefts,
                    left.strides[2],
                    matrix + first * FLOAT_BYTES,
                    step,
                    np.intp(columns.ctypes.data) + slot * columns.strides[0],
                    counts[tile],
                    _addresses(start, index, rows, first),
                    _addresses(result, index, rows, first),
                    min(WIDTH, width - first),
                )
    # numba frees an array after its last use by name, and the tiles know these by address.
    columns[:, :1], copy[:1] = 0, 0
