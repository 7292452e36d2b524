"""The tuned CPU engine: the network's weights, laid out for `cpu_kernel`."""

from threading import Lock

import numpy as np
from numpy.typing import NDArray

from siftwell.models.compiling import compiled
from siftwell.models.engines.cpu_kernel import (
    GATE_SCALE,
    Direction,
    Readout,
    fill_table,
    run_bucket,
)
from siftwell.models.engines.instructions import NATIVE
from siftwell.models.engines.products import BLOCK, aligned, empty_aligned, quantise
from siftwell.models.packing import Bucket
from siftwell.models.weights import Floats, Weights

_UNSEEN = -1


class CpuEngine:
    name = f"cpu-{NATIVE.name}"
    # The kernel works tile by tile, so a bucket need only outlast the Python around it.
    max_tokens = 2**14
    max_rows = 2**11
    row_multiple = NATIVE.rows
    runs_side_by_side = True

    @staticmethod
    def suits(weights: Weights) -> bool:
        return weights.is_attentive_lstm and weights.settings.units % BLOCK == 0

    def __init__(self, weights: Weights) -> None:
        self._words = _WordTables(weights)
        self._directions = tuple(
            self._direction(weights, layer, way)
            for layer in range(weights.settings.layers)
            for way in range(weights.ways)
        )
        head, self._bias = weights.head()
        self._readout = Readout(aligned(weights.attention), aligned(head))

    def logits(self, bucket: Bucket) -> Floats:
        return self._run(bucket, attention_steps=0)[0]

    def token_weights(self, bucket: Bucket) -> Floats:
        return self._run(bucket, len(bucket.batch_sizes))[1]

    def _run(self, bucket: Bucket, attention_steps: int) -> tuple[Floats, Floats]:
        logits = np.empty((len(bucket.lengths), *self._bias.shape), np.float32)
        attention = np.zeros((len(bucket.lengths), attention_steps), np.float32)
        packed = self._words.rows_of(bucket.ids), bucket.batch_sizes, bucket.lengths
        run_bucket(*packed, self._directions, self._readout, logits, attention)
        return logits + self._bias, attention

    def _direction(self, weights: Weights, layer: int, way: int) -> Direction:
        from_input, from_state, bias = (GATE_SCALE * part for part in weights.direction(layer, way))
        if not layer:
            return Direction(quantise(from_state, NATIVE), self._words.tables[way])
        matrix = quantise(np.concatenate([from_input, from_state], axis=1), NATIVE)
        return Direction(matrix, aligned(np.rint(bias[None]).astype(np.int16)))


class _WordTables:
    """Each word's input to the first layer's gates, worked out when the word first turns up.

    So a start costs nothing, and only the languages in use take memory and cache.
    """

    def __init__(self, weights: Weights) -> None:
        self._embedding, self._adding, self._filled = weights.embedding, Lock(), 0
        self._rows = np.full(len(self._embedding), _UNSEEN, np.int32)
        self._inputs = [
            (aligned(GATE_SCALE * from_input.T), GATE_SCALE * bias)
            for from_input, _, bias in (weights.direction(0, way) for way in range(weights.ways))
        ]
        shape = (len(self._embedding), 4 * weights.settings.units)
        self.tables = [empty_aligned(shape, np.int16) for _ in self._inputs]

    def rows_of(self, ids: NDArray[np.int32]) -> NDArray[np.int32]:
        if (rows := _take(self._rows, ids)).min() > _UNSEEN:
            return rows
        with self._adding:
            met = np.unique(ids[rows == _UNSEEN])
            new = met[self._rows[met] == _UNSEEN]
            vectors = self._embedding[new].astype(np.float32)
            for (weight, bias), table in zip(self._inputs, self.tables, strict=True):
                fill_table(vectors, weight, bias, table[self._filled :])
            # Only now, since other threads read the tables without the lock.
            self._rows[new] = self._filled + np.arange(len(new))
            self._filled += len(new)
        return _take(self._rows, ids)


@compiled
def _take(rows: NDArray[np.int32], ids: NDArray[np.int32]) -> NDArray[np.int32]:
    """NumPy would first widen the ids, and check each."""
    taken = np.empty_like(ids)
    for at in range(len(ids)):
        taken[at] = rows[np.uint32(ids[at])]
    return taken
