"""Storing a job's reviews, and settling at once those that need no worker: erased or known ones."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sqlalchemy import Connection, func, insert, select

from siftwell.records import RowError
from siftwell.store.clock import now
from siftwell.store.dialects import is_postgresql
from siftwell.store.jobs.batches import closed
from siftwell.store.jobs.input_rows import add_reviews, settled_positions
from siftwell.store.jobs.jobs import Job, continue_loading
from siftwell.store.jobs.scores import add_errors
from siftwell.store.jobs.tables import batches, scores
from siftwell.store.sources.reuse import reuse_scores
from siftwell.store.sources.tombstones import SourceMarks, marks_version, without_erased


class OutdatedMarksError(Exception):
    """Reviews have been erased since the marks were read. Read them again, and start over."""


def useful_writers(connection: Connection) -> int:
    """How many tables to load at once. A PostgreSQL connection has one core; SQLite, one writer."""
    return 2 if is_postgresql(connection) else 1


def load_reviews(
    connection: Connection, job: Job, rows: pa.Table, marks: SourceMarks
) -> NDArray[np.bool_]:
    """Store consecutive rows in the shape of `reviews`, and say which are left to be scored."""
    erased = marks.match(rows)
    if erased.true_count:
        rows = without_erased(rows, erased)
        add_errors(connection, job.number, pc.filter(rows["position"], erased), RowError.ERASED)
    add_reviews(connection, job.number, rows)
    settled = erased.true_count + reuse_scores(connection, job, rows, erased)
    # The job's lock comes last, so that several tables load at once. `erase` adds its marks and
    # then waits for that lock: either it finds these rows, or its marks are found here.
    continue_loading(connection, job)
    if marks_version(connection) != marks.version:
        raise OutdatedMarksError
    if settled in (0, len(rows)):
        return np.full(len(rows), not settled)
    positions = np.asarray(rows["position"])
    first, last = int(positions[0]), int(positions[-1])
    return ~np.isin(positions, settled_positions(connection, job.number, first, last))


def count_settled(connection: Connection, job_number: int, total: int) -> int:
    """On acceptance, put the outcomes so far in one closed batch. Returns how many are reused."""
    counts = select(
        func.count().filter(scores.c.error.is_(None)),
        func.count().filter(scores.c.needs_review),
        func.count(scores.c.error),
    ).where(scores.c.job_number == job_number)
    reused, flagged, errors = connection.execute(counts).one()
    if reused or errors:
        whole_job = {"job_number": job_number, "first_position": 1, "last_position": total}
        connection.execute(
            insert(batches)
            .values(whole_job | closed())
            .values(
                published_at=now(), scored=reused, reused=reused, flagged=flagged, errors=errors
            )
        )
    return reused
