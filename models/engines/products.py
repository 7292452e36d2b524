"""The exact product of a tile of 8-bit states with a matrix of 8-bit weights."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import DTypeLike, NDArray

from siftwell.models.engines.instructions import INT8, INT32, InstructionSet, Value, prefetch, widen

# A state in [-1, 1] is stored as ZERO + the instruction set's `state_scale` * state.
ZERO = 128
# The inputs that one pass of the unrolled loop takes.
BLOCK = 32
# The weights stream from the second-level cache, faster than the CPU fetches ahead by itself.
_REGISTERS_AHEAD = 16


class Matrix(NamedTuple):
    weights: NDArray[np.int8]  # [panels, runs, blocks, BLOCK / 4, outputs in a panel, 4]
    starts: NDArray[np.int32]  # [panels, runs, outputs in a panel] cancel the inputs' ZERO
    scales: NDArray[np.float32]  # [outputs] from integer sums to real ones


def quantise(matrix: NDArray[np.float32], instructions: InstructionSet) -> Matrix:
    """From [outputs, inputs], with the finest step for each output at which no sum can overflow."""
    outputs, inputs = matrix.shape
    run = math.gcd(inputs, instructions.narrow_run) if instructions.narrow_run else inputs
    # The last two axes are a lane's two halves, and the pair of weights in each.
    grouped = matrix.reshape(outputs, inputs // run, run // 4, 2, 2)
    steps = _fullness(grouped, instructions).clip(min=1e-12)
    while True:
        rounded = np.rint(grouped / steps.reshape(-1, 1, 1, 1, 1))
        if not (over := _fullness(rounded, instructions) > 1).any():
            break
        steps[over] *= 1.01
    offset = 0 if instructions.centres_inputs else ZERO
    starts = -offset * rounded.astype(np.int32).sum(axis=(2, 4), dtype=np.int32)
    # Narrow sums may wrap on the way, since each ends in range.
    starts = (
        starts.astype(np.int16).view(np.int32) if instructions.narrow_run else starts.sum(axis=2)
    )
    panels = (outputs // instructions.panel, instructions.panel, inputs // run)
    return Matrix(
        aligned(
            rounded.astype(np.int8).reshape(*panels, -1, BLOCK // 4, 4).transpose(0, 2, 3, 4, 1, 5)
        ),
        aligned(starts.astype(np.int32).reshape(panels).transpose(0, 2, 1)),
        aligned((steps / instructions.state_scale).astype(np.float32)),
    )


def _fullness(grouped: NDArray[Any], instructions: InstructionSet) -> NDArray[Any]:
    """For each output, the largest share of a limit that its weights take, whatever the states."""
    sizes = np.abs(grouped)
    fullest: NDArray[Any] = sizes.max(axis=(1, 2, 3, 4)) / 127
    if instructions.narrow_run:
        largest, scale = np.iinfo(np.int16).max, instructions.state_scale
        pairs = sizes[..., 0] + sizes[..., 1]
        in_a_product = pairs.max(axis=(1, 2, 3)) / (largest // (ZERO + scale))
        in_a_run = pairs.sum(axis=2).max(axis=(1, 2)) / (largest // scale)
        fullest = np.max([fullest, in_a_product, in_a_run], axis=0)
    return fullest


def empty_aligned(shape: tuple[int, ...], kind: DTypeLike) -> NDArray[Any]:
    """An array that starts on a cache line, so that no load straddles two."""
    size = math.prod(shape) * np.dtype(kind).itemsize
    raw = np.empty(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(kind).reshape(shape)


def aligned(values: NDArray[Any]) -> NDArray[Any]:
    copy = empty_aligned(values.shape, values.dtype)
    copy[...] = values
    return copy


def tile_product(instructions: InstructionSet) -> Any:
    """A function for compiled code: (inputs, weights, starts, sums), all contiguous.

    It sets sums [rows, outputs] to (inputs [rows, inputs] - ZERO) times the weights.
    """

    def typer(typing: Any, inputs: Any, weights: Any, starts: Any, sums: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            pairs = zip(signature.args, values, strict=True)
            arrays = [context.make_array(kind)(context, builder, value) for kind, value in pairs]
            _emit_product(builder, instructions, *arrays)

        return types.void(inputs, weights, starts, sums), generate

    return intrinsic(typer)


def _emit_product(
    builder: Any, instructions: InstructionSet, inputs: Any, weights: Any, starts: Any, sums: Any
) -> None:
    lanes = ir.VectorType(INT32, instructions.lanes)
    parts, groups = range(instructions.registers), range(BLOCK // 4)
    tile = [(row, part) for row in range(instructions.rows) for part in parts]
    panels, runs, blocks, *_ = cgutils.unpack_tuple(builder, weights.shape)
    whole = panels.type

    def place(array: Any, kind: Any, *indices: Value) -> Value:
        """A pointer to array[indices], which then steps in units of `kind`."""
        pointer = builder.bitcast(array.data, INT8.as_pointer())
        for index, stride in zip(indices, cgutils.unpack_tuple(builder, array.strides)):  # noqa: B905
            pointer = builder.gep(pointer, [builder.mul(index, stride)])
        return builder.bitcast(pointer, kind.as_pointer())

    def load(pointer: Value, offset: int = 0) -> Value:
        return builder.load(builder.gep(pointer, [whole(offset)]), align=1)

    def add_block(panel: Value, run: Value, block: Value) -> None:
        columns = place(weights, lanes, panel, run, block)
        done = builder.mul(builder.add(builder.mul(run, blocks), block), whole(len(groups)))
        rows = [
            builder.gep(place(inputs, INT32, whole(row)), [done])
            for row in range(instructions.rows)
        ]
        for group in groups:
            prefetch(
                builder, builder.gep(columns, [whole(group * len(parts) + _REGISTERS_AHEAD)]), 1
            )
            loaded = [load(columns, group * len(parts) + part) for part in parts]
            for row, pointer in enumerate(rows):
                four = builder.insert_element(lanes(None), load(pointer, group), INT32(0))
                spread = builder.shuffle_vector(four, four, lanes(0))
                for part, column in enumerate(loaded):
                    before = builder.load(running[row, part])
                    after = instructions.accumulate(builder, before, spread, column)
                    builder.store(after, running[row, part])

    def add_run(panel: Value, run: Value) -> dict[tuple[int, int], Value]:
        for row, part in tile:
            builder.store(load(place(starts, lanes, panel, run), part), running[row, part])
        with _at_least_once(builder, blocks) as block:
            add_block(panel, run, block)
        return {cell: builder.load(running[cell]) for cell in tile}

    def add_narrow_runs(panel: Value) -> dict[tuple[int, int], Value]:
        for total in totals.values():
            builder.store(lanes(0), total)
        with _at_least_once(builder, runs) as run:
            for cell, found in add_run(panel, run).items():
                added = builder.add(builder.load(totals[cell]), widen(builder, found))
                builder.store(added, totals[cell])
        return {cell: builder.load(totals[cell]) for cell in tile}

    running = {cell: cgutils.alloca_once(builder, lanes) for cell in tile}
    totals = {cell: cgutils.alloca_once(builder, lanes) for cell in tile}
    with _at_least_once(builder, panels) as panel:
        found = add_narrow_runs(panel) if instructions.narrow_run else add_run(panel, whole(0))
        first = builder.mul(panel, whole(len(parts)))
        for row, part in tile:
            target = builder.gep(place(sums, lanes, whole(row)), [builder.add(first, whole(part))])
            builder.store(found[row, part], target, align=1)


@contextmanager
def _at_least_once(builder: Any, count: Value) -> Iterator[Value]:
    """A counted loop. A path around it would make LLVM keep a second copy of every sum."""
    builder.assume(builder.icmp_signed(">", count, count.type(0)))
    with cgutils.for_range(builder, count) as loop:
        yield loop.index
