"""Storing a job's reviews, and settling at once those that need no worker: erased or known ones."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sqlalchemy import Connection, bindparam, func, insert, select, true

from siftwell.records import RowError
from siftwell.store.clock import now
from siftwell.store.dialects import is_postgresql
from siftwell.store.jobs.batches import closed
from siftwell.store.jobs.input_rows import add_rows
from siftwell.store.jobs.jobs import Job
from siftwell.store.jobs.scores import add_errors
from siftwell.store.jobs.tables import batches, job_references, reviews, scores
from siftwell.store.review.intake import queue_reviews
from siftwell.store.sources import reuse
from siftwell.store.sources.marks import find_marked, scopes_of, without_erased

_OWN = (
    select(
        func.count().filter(scores.c.error.is_(None)),
        func.count().filter(scores.c.needs_review),
        func.count(scores.c.error),
    )
    .where(scores.c.job_number == bindparam("job"))
    .subquery()
)
_REFERRED = (
    select(*(func.coalesce(func.sum(job_references.c[name]), 0) for name in reuse.COUNTS))
    .where(job_references.c.job_number == bindparam("job"))
    .subquery()
)
_IN_BATCHES = (
    select(*(func.coalesce(func.sum(batches.c[name]), 0) for name in reuse.COUNTS))
    .where(batches.c.job_number == bindparam("job"))
    .subquery()
)
_SETTLED = (
    select(_OWN, _REFERRED, _IN_BATCHES)
    .join_from(_OWN, _REFERRED, true())
    .join(_IN_BATCHES, true())
)


def useful_writers(connection: Connection) -> int:
    """How many tables to load at once. A PostgreSQL connection has one core; SQLite, one writer."""
    return 2 if is_postgresql(connection) else 1


def load_reviews(connection: Connection, job: Job, rows: pa.Table) -> NDArray[np.bool_]:
    """Store consecutive rows in the shape of `reviews`, and say which are left to be scored.

    `erase` and `prune` write alone, so the marks and the stored rows hold still meanwhile.
    """
    erased = find_marked(connection, scopes_of(job.source, job.owner), rows)
    if erased.any():
        rows = without_erased(rows, erased)
        add_errors(connection, job.number, pc.filter(rows["position"], erased), RowError.ERASED)
    waiting = ~erased
    if reuse.has_history(connection, job):
        unchanged, copied = reuse.reuse_stored(connection, job, rows)
        rows, waiting = rows.filter(~unchanged), waiting & ~unchanged & ~copied
    add_rows(connection, reviews, job.number, rows)
    return waiting


def count_settled(connection: Connection, job_number: int, total: int, audit_share: float) -> None:
    """On acceptance, put the outcomes that no batch wrote in a closed one, and queue all flags."""
    counts = connection.execute(_SETTLED, {"job": job_number}).one()
    own, repeated, in_batches = np.array(counts, np.int64).reshape(3, -1)
    reused, flagged, errors = (own + repeated - in_batches).tolist()
    if reused or errors:
        whole_job = {"job_number": job_number, "first_position": 1, "last_position": total}
        connection.execute(
            insert(batches)
            .values(whole_job | closed())
            .values(
                published_at=now(), scored=reused, reused=reused, flagged=flagged, errors=errors
            )
        )
    if own[0]:
        queue_reviews(connection, job_number, 1, total, audit_share)
