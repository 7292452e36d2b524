"""Sorts reviews into length buckets and packs each time-major, as `PackedSequence` does."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from siftwell.models.compiling import compiled
from siftwell.models.text.vocabulary import Sequences


@dataclass(frozen=True)
class Bucket:
    """Reviews of like length, the longest first."""

    ids: NDArray[np.int32]  # [tokens] every row's first token, then every row's second, ...
    batch_sizes: NDArray[np.int64]  # [steps] how many rows reach each step
    lengths: NDArray[np.int64]  # [rows]


def plan_buckets(
    lengths: NDArray[np.int64], max_tokens: int, max_rows: int, row_multiple: int = 1
) -> list[NDArray[np.int64]]:
    """The rows of each bucket. Empty rows are in none; one over the budget is still read whole.

    The budget counts rows times the longest row, which is what a padded copy would take.
    """
    order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    buckets = []
    start = 0
    while start < len(order):
        rows = min(max_rows, max_tokens // int(lengths[order[start]]))
        rows = max(rows - rows % row_multiple, row_multiple)
        buckets.append(order[start : start + rows])
        start += rows
    return buckets


def pack(
    sequences: Sequences,
    rows: NDArray[np.int64],
    skipped: NDArray[np.int64] | int = 0,
    lengths: NDArray[np.int64] | None = None,
) -> Bucket:
    """These rows, whole unless training asks for a stretch of each."""
    starts = sequences.offsets[rows] + skipped
    if lengths is None:
        lengths = sequences.offsets[rows + 1] - starts
    return Bucket(*_interleave(sequences.ids, starts, lengths), lengths)


@compiled
def _interleave(
    ids: NDArray[np.int32], starts: NDArray[np.int64], lengths: NDArray[np.int64]
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    packed = np.empty(lengths.sum(), np.int32)
    batch_sizes = np.empty(lengths[0], np.int64)
    rows, written = len(lengths), 0
    for step in range(lengths[0]):
        while lengths[rows - 1] <= step:
            rows -= 1
        # Unsigned, so that Numba does not test each index for being negative.
        for row in range(rows):
            packed[np.uint64(written + row)] = ids[np.uint64(starts[row] + step)]
        batch_sizes[step] = rows
        written += rows
    return packed, batch_sizes
