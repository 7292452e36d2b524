"""Reading a request's reviews into a job that is not accepted yet."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlalchemy import Connection

from siftwell.prefetching import map_ahead
from siftwell.scheduler.batching import BatchCutter
from siftwell.store.database import Database
from siftwell.store.jobs.batches import add_ranges
from siftwell.store.jobs.ingest import load_reviews, useful_writers
from siftwell.store.jobs.input_rows import kept_part, review_rows
from siftwell.store.jobs.jobs import Job, continue_loading
from siftwell.store.jobs.kept import kept_schema, merge_kept
from siftwell.store.sources.reuse import Identifier, carry_rows

_CARRIED_ROWS = 50_000
_ALWAYS_COMPARED = ("given_id", "text_hash", "kept")


@dataclass(frozen=True)
class Carried:
    """Stands for reviews that have not changed: a range of positions in an earlier job."""

    job: Job
    first: int
    last: int


@dataclass(frozen=True)
class _CarriedTo:
    position: int
    rows: Carried


class Reading:
    """A request's reviews on their way in. What it says of them holds once they are all read."""

    def __init__(
        self, parts: Iterable[pa.Table | Carried], options: Sequence[object] | None
    ) -> None:
        """`options` count for the fingerprint. With none, no fingerprint is taken."""
        self.kept = pa.schema([])
        self._parts, self._options = parts, options
        self._digests = defaultdict(sha256, {name: sha256() for name in _ALWAYS_COMPARED})

    def __iter__(self) -> Iterator[pa.Table | _CarriedTo]:
        position = 1
        for part in self._parts:
            if isinstance(part, Carried):
                self._note_kept(kept_schema(part.job.kept_columns, part.job.kept_types))
                self._digests["carried"].update(f"{part.job.id} {part.first} {part.last}".encode())
                for first in range(part.first, part.last + 1, _CARRIED_ROWS):
                    last = min(first + _CARRIED_ROWS - 1, part.last)
                    yield _CarriedTo(position, Carried(part.job, first, last))
                    position += last - first + 1
                continue
            self._note_kept(kept_part(part).schema)
            if len(part):
                rows = review_rows(part, position)
                position += len(rows)
                self._note_rows(rows)
                yield rows

    @property
    def fingerprint(self) -> str | None:
        """What makes two requests the same, however their rows were chunked."""
        if self._options is None:
            return None
        parts = [*self._options, *(digest.hexdigest() for digest in self._digests.values())]
        return sha256(json.dumps(parts).encode()).hexdigest()

    def _note_kept(self, kept: pa.Schema) -> None:
        if kept != self.kept:
            self.kept = merge_kept([self.kept, kept])

    def _note_rows(self, rows: pa.Table) -> None:
        if self._options is not None:
            for name in rows.drop_columns(["position", "text"]).column_names:
                values = json.dumps(rows[name].to_pylist(), default=str)[1:-1]
                self._digests[name].update(f"{values}, ".encode())


def load_job(
    database: Database, job: Job, reading: Reading, batch_bytes: int, *, early_batches: bool
) -> BatchCutter:
    """Store the rows, a transaction per table, so that workers are never locked out of SQLite.

    While the database takes some tables, this thread reads and hashes the next. With
    `early_batches`, a table's transaction also adds the full batches of those committed before.
    """
    cutter = BatchCutter(batch_bytes)

    def store(
        step: tuple[pa.Table | _CarriedTo, list[tuple[int, int]]],
    ) -> tuple[pa.ChunkedArray, NDArray[np.bool_]]:
        part, ranges = step
        with database.write() as connection:
            stored = _store(connection, job, part)
            continue_loading(connection, job)  # Its lock comes last, so that tables load at once.
            add_ranges(connection, job.number, ranges)
        return stored

    steps = (
        (part, cutter.take_full() if early_batches else []) for part in _identified(job, reading)
    )
    for texts, waiting in map_ahead(store, steps, database.fetch(useful_writers)):
        cutter.add(texts, waiting)
    return cutter


def load_at_once(
    connection: Connection, job: Job, reading: Reading, batch_bytes: int
) -> BatchCutter:
    cutter = BatchCutter(batch_bytes)
    for part in _identified(job, reading):
        cutter.add(*_store(connection, job, part))
    return cutter


def _store(
    connection: Connection, job: Job, part: pa.Table | _CarriedTo
) -> tuple[pa.ChunkedArray, NDArray[np.bool_]]:
    """The part's texts, and which of them are left to be scored."""
    if isinstance(part, pa.Table):
        return part["text"], load_reviews(connection, job, part)
    rows = part.rows
    carry_rows(connection, job, part.position, rows.job, rows.first, rows.last)
    count = rows.last - rows.first + 1
    return pa.chunked_array([pa.nulls(count, pa.string())]), np.zeros(count, bool)


def _identified(job: Job, reading: Reading) -> Iterable[pa.Table | _CarriedTo]:
    if job.source is None:
        return reading
    identify = Identifier(job.source, job.model, job.threshold).identify
    return (identify(part) if isinstance(part, pa.Table) else part for part in reading)
