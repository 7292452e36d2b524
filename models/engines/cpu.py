"""The tuned CPU engine: the network's weights, laid out for `cpu_kernel`."""

import numpy as np
from numpy.typing import NDArray

from siftwell.models.engines.cpu_kernel import Direction, run_bucket
from siftwell.models.engines.instructions import NATIVE
from siftwell.models.engines.products import BLOCK, quantise
from siftwell.models.packing import Bucket
from siftwell.models.weights import Floats, Weights

_WORDS_AT_ONCE = 1024


class CpuEngine:
    name = f"cpu-{NATIVE.name}"
    # The kernel works tile by tile, so small buckets lose nothing and share out well.
    max_tokens = 4096
    max_rows = 256
    row_multiple = NATIVE.rows
    runs_side_by_side = True

    @staticmethod
    def suits(weights: Weights) -> bool:
        return weights.is_attentive_lstm and weights.settings.units % BLOCK == 0

    def __init__(self, weights: Weights) -> None:
        layers, ways = range(weights.settings.layers), range(weights.ways)
        self._directions = tuple(
            _direction(weights, layer, way) for layer in layers for way in ways
        )
        head, self._bias = weights.head()
        readings = np.concatenate([weights.attention[:, None], head], axis=1)
        by_way = readings.reshape(-1, weights.ways, weights.settings.units).swapaxes(0, 1)
        self._readout = np.ascontiguousarray(by_way)

    def logits(self, bucket: Bucket) -> NDArray[np.float32]:
        return self._run(bucket, attention_steps=0)[0]

    def token_weights(self, bucket: Bucket) -> NDArray[np.float32]:
        return self._run(bucket, len(bucket.batch_sizes))[1]

    def _run(
        self, bucket: Bucket, attention_steps: int
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        logits = np.empty((len(bucket.lengths), *self._bias.shape), np.float32)
        attention = np.zeros((len(bucket.lengths), attention_steps), np.float32)
        packed = bucket.ids, bucket.batch_sizes, bucket.lengths
        run_bucket(*packed, self._directions, self._readout, logits, attention)
        return logits + self._bias, attention


def _direction(weights: Weights, layer: int, way: int) -> Direction:
    halves = np.array([0.5, 0.5, 1, 0.5], np.float32).repeat(weights.settings.units)
    from_input, from_state, bias = ((part.T * halves).T for part in weights.direction(layer, way))
    if layer:
        matrix = np.concatenate([from_input, from_state], axis=1)
        table = _table(np.zeros((1, 1), np.float32), np.zeros((len(bias), 1), np.float32), bias)
    else:
        matrix = from_state
        table = _table(weights.embedding.astype(np.float32), from_input, bias)
    return Direction(quantise(matrix, NATIVE), *table)


def _table(vectors: Floats, weight: Floats, bias: Floats) -> tuple[NDArray[np.int16], np.float32]:
    """Each word's input to the gates, in 16-bit fixed point, with its scale."""
    longest = [np.linalg.norm(part, axis=1).max() for part in (vectors, weight)]
    scale = max(longest[0] * longest[1] + np.abs(bias).max(), 1) / 32_000
    table = np.empty((len(vectors), len(bias)), np.int16)
    for first in range(0, len(vectors), _WORDS_AT_ONCE):
        words = slice(first, first + _WORDS_AT_ONCE)
        table[words] = np.rint(vectors[words] @ (weight.T / scale) + bias / scale)
    return table, np.float32(scale)
