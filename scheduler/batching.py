"""Cuts a stream of reviews into batches of about equal work, and tells workers about them."""

import logging
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from siftwell.errors import UnavailableError
from siftwell.service import Service
from siftwell.store.jobs.tables import Queue

_log = logging.getLogger(__name__)

# Enough to outweigh a claim. A small job may wait for one: a tenth of a second with `default`.
CPU_BATCH_BYTES = 2_000_000
# Enough reviews to fill a card.
GPU_BATCH_BYTES = 8_000_000
# What storing a row costs, in bytes of text to score. It also bounds a batch of empty reviews.
ROW_BYTES = 64
# What passing over a row that has its outcome costs. It bounds the range of a sparse batch.
SETTLED_ROW_BYTES = 16


class BatchCutter:
    """A new batch starts at the first review to begin past each multiple of the budget.

    `ranges` holds each batch's first and last position. Both are reviews that wait to be scored.
    """

    def __init__(self, batch_bytes: int) -> None:
        self.ranges: list[tuple[int, int]] = []
        self.total = 0
        self.volume = 0
        self._batch_bytes = batch_bytes
        self._last_slot = -1

    def add(self, texts: pa.ChunkedArray, waiting: NDArray[np.bool_]) -> None:
        lengths = pc.binary_length(texts).fill_null(0).to_numpy().astype(np.int64)
        sizes = np.where(waiting, lengths + ROW_BYTES, SETTLED_ROW_BYTES)
        slots = ((self.volume + np.cumsum(sizes) - sizes) // self._batch_bytes)[waiting]
        positions = self.total + 1 + np.flatnonzero(waiting)
        self.total += len(texts)
        self.volume += int(sizes.sum())
        for slot, start, count in zip(
            *np.unique(slots, return_index=True, return_counts=True), strict=True
        ):
            first = self.ranges.pop()[0] if slot == self._last_slot else int(positions[start])
            self.ranges.append((first, int(positions[start + count - 1])))
            self._last_slot = slot

    def take_full(self) -> list[tuple[int, int]]:
        """Take out the ranges that no later review can join."""
        full, self.ranges = self.ranges[:-1], self.ranges[-1:]
        return full


def dispatch(service: Service, queue: str | None, batch_ids: Sequence[int]) -> None:
    """A failed publish loses nothing: rescue finds the batches waiting."""
    if not batch_ids or queue is None or queue == Queue.LOCAL:
        return
    try:
        service.broker.publish(queue, batch_ids)
    except UnavailableError as error:
        _log.warning("%s The job is stored, and workers will take it once Redis is back.", error)
    except Exception:  # The caller must not take a stored job for a failed one.
        _log.exception("Publishing failed. The job is stored, and rescue will publish it.")
