"""One LSTM layer, and attention pooling, over a packed bucket, in Triton.

A program owns a tile of sorted rows and one direction for the whole time loop, so its recurrent
weights stay on chip, as far as they fit. Products are in float16 and the cell state in float32.
"""

import triton
import triton.language as tl

# Or there would be a binary for one row, one for multiples of 16, and one for the rest.
_kernel = triton.jit(do_not_specialize=["rows"])


@_kernel  # type: ignore[untyped-decorator]
def run_layer(
    given: tl.tensor,  # float16 [words or tokens, ways, 4 * units] input product plus bias
    ids: tl.tensor,  # int32 [tokens] rows of `given` in the first layer
    recurrent: tl.tensor,  # float16 [ways, 4, units, units] state to gate
    step_starts: tl.tensor,  # int64 [steps] each step's first token
    lengths: tl.tensor,  # int64 [rows], the longest first
    out: tl.tensor,  # float16 [tokens, ways, units] to fill with the states
    rows: int,
    ways: tl.constexpr,
    units: tl.constexpr,
    tile: tl.constexpr,
    kept: tl.constexpr,  # how many gates keep their weights on chip
    is_first: tl.constexpr,
) -> None:
    first, way = tl.program_id(0) * tile, tl.program_id(1)
    row = first + tl.arange(0, tile)
    unit = tl.arange(0, units)
    length = tl.load(lengths + row, mask=row < rows, other=0)
    steps = tl.load(lengths + first).to(tl.int32)

    square = recurrent + way * 4 * units * units + unit[:, None] * units + unit[None, :]
    to_input, to_forget = _weights(square, 0, kept), _weights(square + units * units, 1, kept)
    to_cell = _weights(square + 2 * units * units, 2, kept)
    to_output = _weights(square + 3 * units * units, 3, kept)

    state = tl.zeros((tile, units), tl.float16)
    cells = tl.zeros((tile, units), tl.float32)
    for turn in range(steps):
        step = turn + way * (steps - 1 - 2 * turn)
        token = tl.load(step_starts + step) + row
        source = tl.load(ids + token, step < length, other=0).to(tl.int64) if is_first else token
        gates = given + ((source * ways + way) * 4 * units)[:, None] + unit[None, :]
        live = (step < length)[:, None]

        i = tl.sigmoid(_gate(gates, live, state, to_input))
        f = tl.sigmoid(_gate(gates + units, live, state, to_forget))
        g = _tanh(_gate(gates + 2 * units, live, state, to_cell))
        o = tl.sigmoid(_gate(gates + 3 * units, live, state, to_output))
        # Going backward, a shorter row stays at zero until its last token comes up.
        cells = tl.where(live, f * cells + i * g, 0.0)
        state = (o * _tanh(cells)).to(tl.float16)
        tl.store(out + ((token * ways + way) * units)[:, None] + unit[None, :], state, live)


@_kernel  # type: ignore[untyped-decorator]
def attend(
    states: tl.tensor,  # float16 [tokens, features] of the top layer
    readout: tl.tensor,  # float16 [features, width]: for each question, attention and then the head
    step_starts: tl.tensor,
    lengths: tl.tensor,
    pooled: tl.tensor,  # float32 [rows, width] to fill, in the same columns
    rows: int,
    per_question: tl.constexpr,
    features: tl.constexpr,
    width: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    """A running softmax over the steps, for a tile of rows and as many of the readout's columns.

    The head is linear, so only its outputs are pooled.
    """
    first = tl.program_id(0) * tile
    row, column = first + tl.arange(0, tile), tl.program_id(1) * tile + tl.arange(0, tile)
    feature = tl.arange(0, features)
    to_value = tl.load(readout + feature[:, None] * width + column[None, :])
    to_score = tl.load(
        readout + feature[:, None] * width + (column - column % per_question)[None, :]
    )
    length = tl.load(lengths + row, mask=row < rows, other=0)
    highest = tl.full((tile, tile), -1e30, tl.float32)
    total = tl.zeros((tile, tile), tl.float32)
    weighted = tl.zeros((tile, tile), tl.float32)
    for step in range(tl.load(lengths + first).to(tl.int32)):
        live = (step < length)[:, None]
        token = tl.load(step_starts + step) + row
        state = tl.load(states + token[:, None] * features + feature[None, :], live, other=0.0)
        score, value = tl.where(live, tl.dot(state, to_score), -2e30), tl.dot(state, to_value)
        raised = tl.maximum(highest, score)
        fade, weight = tl.exp(highest - raised), tl.exp(score - raised)
        total, weighted, highest = fade * total + weight, fade * weighted + weight * value, raised
    target = pooled + row[:, None] * width + column[None, :]
    tl.store(target, weighted / tl.maximum(total, 1.0), (row < rows)[:, None])


@triton.jit  # type: ignore[untyped-decorator]
def _weights(places: tl.tensor, gate: tl.constexpr, kept: tl.constexpr) -> tl.tensor:
    """A kept gate's weights, or else their places, from which each step loads them."""
    return tl.load(places) if gate < kept else places


@triton.jit  # type: ignore[untyped-decorator]
def _gate(given: tl.tensor, live: tl.tensor, state: tl.tensor, weights: tl.tensor) -> tl.tensor:
    if weights.dtype.is_ptr():
        weights = tl.load(weights)
    return tl.dot(state, weights, tl.load(given, live, other=0.0).to(tl.float32))


@triton.jit  # type: ignore[untyped-decorator]
def _tanh(x: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * x) - 1
