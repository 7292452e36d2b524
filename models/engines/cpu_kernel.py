"""The whole BiLSTM for one bucket, a tile of rows at a time, so that its states stay in cache.

No sum mixes rows, so a review's score does not depend on its neighbours.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from siftwell.models.compiling import compiled, vectorised
from siftwell.models.engines.instructions import NATIVE
from siftwell.models.engines.lanes import (
    LANES,
    Lanes,
    clamp,
    exp,
    fetch,
    load,
    spread,
    store,
    total,
)
from siftwell.models.engines.products import ZERO, Matrix, tile_product

Floats = NDArray[np.float32]

# A gate's input is counted in these parts of 1, and so fits 16 bits in the table.
GATE_SCALE = 1024

_multiply = tile_product(NATIVE)
TILE_ROWS, _STATE_SCALE = NATIVE.rows, NATIVE.state_scale
_GATES_IN_A_LINE = 32
_LOWEST = float32(-1e30)


class Direction(NamedTuple):
    """One direction of one layer. Gates are in PyTorch's order: input, forget, cell, output."""

    matrix: Matrix  # from the states of the layer below, if any, and then its own
    table: NDArray[np.int16]  # [words, gates] bias and word's input; one row above layer 0


class Readout(NamedTuple):
    """From the top layer's states to logits, without their bias."""

    attention: Floats  # [questions, ways * units]
    head: Floats  # [questions, outputs, ways * units]


class _Tile(NamedTuple):
    """The rows in hand, and room to work on them."""

    words: NDArray[np.int32]  # [steps, rows] rows of the table
    live: NDArray[np.int64]  # [steps] how many rows reach each
    sums: NDArray[np.int32]  # [rows, gates]
    cells: Floats  # [rows, units]
    states: Floats  # [rows, steps, ways * units] of the layer in hand


@compiled
def run_bucket(
    words: NDArray[np.int32],  # [tokens] rows of the first tables, packed time-major
    batch_sizes: NDArray[np.int64],  # [steps]
    lengths: NDArray[np.int64],  # [rows]
    directions: tuple[Direction, ...],  # layer by layer, forward before backward
    readout: Readout,
    logits: Floats,  # [rows, questions, outputs] to fill
    attention: Floats,  # [rows, steps] to add each token's share to; or with no steps
) -> None:
    units = directions[0].table.shape[1] // 4
    ways = readout.attention.shape[1] // units
    longest, layers = len(batch_sizes), len(directions) // ways
    tile = _Tile(
        np.empty((longest, TILE_ROWS), np.int32),
        np.empty(longest, np.int64),
        _on_a_line(TILE_ROWS, 4 * units).view(np.int32),
        _on_a_line(TILE_ROWS, units),
        _on_a_line(TILE_ROWS * longest, ways * units).reshape(TILE_ROWS, longest, ways * units),
    )
    shares = _on_a_line(1, longest + LANES)[0]
    # The states that one layer hands to the next, and the inputs of the product, in 8 bits.
    width = ways * units if layers > 1 else 0
    handed = np.empty((2, longest, TILE_ROWS, width), np.uint8)
    inputs = np.empty((TILE_ROWS, units), np.uint8), np.empty((TILE_ROWS, width + units), np.uint8)
    for first in range(0, len(lengths), TILE_ROWS):
        steps, start = lengths[first], first
        for step in range(steps):
            tile.live[step] = min(batch_sizes[step] - first, TILE_ROWS)
            for row in range(tile.live[step]):
                tile.words[step, row] = words[start + row]
            start += batch_sizes[step]
        for layer in range(layers):
            below, above = handed[layer % 2], handed[1 - layer % 2]
            for way in range(ways):
                direction, is_top = directions[layer * ways + way], layer == layers - 1
                given = inputs[min(layer, 1)]
                _run(direction, way, is_top, steps, tile, given, below, above)
        for row in range(first, first + tile.live[0]):
            states = tile.states[row - first, : lengths[row]]
            _attend(states, readout, shares, logits[row], attention[row])


@compiled
def _on_a_line(rows: int, width: int) -> Floats:
    """[rows, width] that starts on a cache line, so that no register straddles two."""
    room = np.empty(rows * width + 16, float32)
    skipped = -np.int64(room.ctypes.data) % 64 // 4
    return room[skipped : skipped + rows * width].reshape(rows, width)


@vectorised
def _run(
    direction: Direction,
    way: int,  # 0 forward, 1 backward
    is_top: bool,
    steps: int,
    tile: _Tile,
    inputs: NDArray[np.uint8],  # [rows, the layer below's states if any, and then its own]
    below: NDArray[np.uint8],  # [steps, rows, ways * units] states of the layer below
    above: NDArray[np.uint8],  # the same, to fill below the top
) -> None:
    (weights, starts, scales), table = direction
    words, live, sums, cells, states = tile
    units = cells.shape[1]
    width = inputs.shape[1] - units
    for row in range(TILE_ROWS):
        for unit in range(0, units, LANES):
            store(cells, (row, unit), 0)
            store(inputs, (row, width + unit), ZERO)
        for gate in range(0, 4 * units, LANES):
            store(sums, (row, gate), 0)
    for turn in range(steps):
        step = steps - 1 - turn if way else turn
        rows = live[step]
        if width:
            for row in range(rows):
                _copy(below[step, row], inputs[row])
        else:
            # The table is larger than the near caches, so its rows are asked for a step ahead.
            ahead = max(step - 1, 0) if way else min(step + 1, steps - 1)
            for row in range(live[ahead]):
                for gate in range(0, 4 * units, _GATES_IN_A_LINE):
                    fetch(table, (words[ahead, row], gate))
        if turn or width:  # Else every input is zero.
            _multiply(inputs, weights, starts, sums)
        # Apart, the two loops' chains of dependent steps are short enough for the CPU to overlap.
        for row in range(rows):
            gates = sums, scales, table, row, 0 if width else words[step, row]
            for unit in range(0, units, LANES):
                i, f = _sigmoid(_gate(gates, unit)), _sigmoid(_gate(gates, units + unit))
                g = _tanh(_gate(gates, 2 * units + unit), GATE_SCALE)
                store(cells, (row, unit), f * load(cells, (row, unit)) + i * g)
        for row in range(rows):
            gates = sums, scales, table, row, 0 if width else words[step, row]
            for unit in range(0, units, LANES):
                o = _sigmoid(_gate(gates, 3 * units + unit))
                state = o * _tanh(load(cells, (row, unit)), 1)
                store(states, (row, step, way * units + unit), state)
                store(inputs, (row, width + unit), state * _STATE_SCALE + (ZERO + 0.5))
        if not is_top:
            for row in range(rows):
                _copy(inputs[row, width:], above[step, row, way * units :])


@vectorised
def _gate(gates: tuple[Any, ...], first: int) -> Lanes:
    sums, scales, table, row, word = gates
    return load(sums, (row, first)) * load(scales, (first,)) + load(table, (word, first))


@vectorised
def _sigmoid(x: Lanes) -> Lanes:
    return _tanh(x, 2 * GATE_SCALE, 0.5) + 0.5


@vectorised
def _tanh(x: Lanes, scale: float, height: float = 1) -> Lanes:
    """height * tanh(x / scale) to within 1e-4, arranged to take the fewest multiplications."""
    x = clamp(x, -5 * scale, 5 * scale)
    u, square = x * x, scale * scale
    fraction = (u + 11.89091 * square) / ((u + 33.93023 * square) * u + 77.90005 * square * square)
    return x * (fraction * (6.208332 * height * scale) + 0.05234041 * height / scale)


@vectorised
def _copy(source: NDArray[np.uint8], target: NDArray[np.uint8]) -> None:
    for at in range(len(source)):
        target[at] = source[at]


@vectorised
def _attend(
    states: Floats,  # [steps, width] of one row
    readout: Readout,
    shares: Floats,  # room for the steps, and a run of lanes past them
    logits: Floats,  # [questions, outputs] to fill
    attention: Floats,  # [steps] to add to, or empty
) -> None:
    steps, width = states.shape
    questions, outputs = logits.shape
    for question in range(questions):
        highest = _LOWEST
        for step in range(steps):
            found = spread(0)
            for at in range(0, width, LANES):
                found = found + load(readout.attention, (question, at)) * load(states, (step, at))
            shares[step] = total(found)
            highest = max(highest, shares[step])
        store(shares, (steps,), _LOWEST)
        whole = spread(0)
        for step in range(0, steps, LANES):
            odds = exp(load(shares, (step,)) + -highest)
            store(shares, (step,), odds)
            whole = whole + odds
        scale = float32(1) / total(whole)
        for output in range(outputs):
            logits[question, output] = 0
        for at in range(0, width, LANES):
            pooled = _weighted_sum(states, shares, at) * scale
            for output in range(outputs):
                weights = load(readout.head, (question, output, at))
                logits[question, output] += total(weights * pooled)
        for step in range(min(steps, len(attention))):
            attention[step] += shares[step] * scale / questions


@vectorised
def _weighted_sum(states: Floats, shares: Floats, at: int) -> Lanes:
    """Two sums side by side, since each addition must wait for the one before."""
    odd = len(states) % 2
    first, second = spread(0), load(states, (0, at)) * (shares[0] if odd else float32(0))
    for step in range(odd, len(states), 2):
        first = first + load(states, (step, at)) * shares[step]
        second = second + load(states, (step + 1, at)) * shares[step + 1]
    return first + second


@compiled
def fill_table(
    vectors: Floats,  # [words, width]
    weight: Floats,  # [width, gates]
    bias: Floats,  # [gates]
    table: NDArray[np.int16],  # [words, gates] to fill
) -> None:
    """Not by BLAS, whose rounding would depend on which words happen to come together."""
    gates = np.empty_like(bias)
    for word in range(len(vectors)):
        gates[:] = bias
        for at in range(len(weight)):
            for gate in range(0, len(bias), LANES):
                added = load(weight, (at, gate)) * vectors[word, at]
                store(gates, (gate,), load(gates, (gate,)) + added)
        for gate in range(len(bias)):
            table[word, gate] = np.rint(min(max(gates[gate], -32_767), 32_767))
