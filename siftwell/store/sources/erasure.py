"""Finding every stored copy of a review, and taking its text out."""

import time
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from sqlalchemy import ColumnElement, Connection, Table, Text, cast, exists, null, select, update

from siftwell.records import RowError
from siftwell.store.dialects import is_among, is_postgresql
from siftwell.store.jobs.batches import add_counts, waiting
from siftwell.store.jobs.input_rows import hash_texts
from siftwell.store.jobs.jobs import BATCH_IS_OPEN, lock_job
from siftwell.store.jobs.scores import RETRYABLE_ERRORS, add_errors
from siftwell.store.jobs.tables import BatchState, JobState, batches, jobs, reviews, scores
from siftwell.store.review.removal import forget_rows
from siftwell.store.review.tables import review_entries, review_models, review_texts, verdicts
from siftwell.store.sources.tables import source_scores


class Copy(NamedTuple):
    """A stored review, or what the queue or its source keeps of one whose job may be pruned."""

    source: str | None
    given_id: str | None
    text_hash: int
    job_number: int
    position: int | None
    has_text: bool
    digest: int | None = None  # Its key in `source_scores`, for a copy that is there.


def find_copies(
    connection: Connection, ids: Collection[str], hashes: Collection[int] = ()
) -> list[Copy]:
    """All that have one of the ids or texts. It scans: an index would slow every submit."""
    return [
        *_stored(connection, _named(connection, reviews, ids, hashes)),
        *remembered_copies(connection, ids, hashes),
        *_queued(connection, ids, hashes),
    ]


def remembered_copies(
    connection: Connection, ids: Collection[str], hashes: Collection[int]
) -> list[Copy]:
    query = select(*source_scores.c["source", "given_id", "text_hash", "job_number", "digest"])
    rows = connection.execute(query.where(_named(connection, source_scores, ids, hashes)))
    return [
        Copy(source, given_id, text_hash, job_number, None, False, digest)
        for source, given_id, text_hash, job_number, digest in rows
    ]


def numbered_copies(connection: Connection, job_number: int, ids: Collection[str]) -> list[Copy]:
    """The job's reviews that were given no id, and so go by their row number."""
    numbered = reviews.c.given_id.is_(None) & is_among(
        connection, cast(reviews.c.position, Text), ids
    )
    return _stored(connection, (reviews.c.job_number == job_number) & numbered)


def source_is_known(connection: Connection, source: str) -> bool:
    return bool(connection.scalar(select(exists().where(jobs.c.source == source))))


def wait_for_loads(connection: Connection) -> None:
    """Once each loading job's lock has been ours, it stores no more rows without the new marks."""
    loading = select(jobs.c.number).where(jobs.c.state == JobState.LOADING).order_by(jobs.c.number)
    connection.execute(loading.with_for_update(key_share=True)).all()


def erase_rows(connection: Connection, job_number: int, positions: Collection[int]) -> list[int]:
    """Take out the text and kept columns. Returns the batches to publish again."""
    interrupted: list[int] = []
    if connection.scalar(select(exists().where(jobs.c.number == job_number))):
        lock_job(connection, job_number)
        interrupted = _blank(connection, job_number, positions)
    forget_rows(connection, job_number, positions)
    return interrupted


def wipe_free_space(connection: Connection, patience: float) -> bool:
    """Outside a transaction. False when a reader keeps SQLite from emptying its log."""
    if is_postgresql(connection):
        tables = ", ".join(table.name for table in (reviews, review_texts, verdicts))
        connection.exec_driver_sql(f"VACUUM (ANALYZE) {tables}")
        return True
    # Zeroing what is deleted now would miss the copies that moving rows about has left earlier.
    connection.exec_driver_sql("VACUUM")
    connection.detach()  # So that the pool never hands its shorter timeout on.
    connection.exec_driver_sql(f"PRAGMA busy_timeout = {round(patience * 1000)}")
    deadline = time.monotonic() + patience
    # The timeout covers readers and writers, but not a checkpoint that another process has begun.
    while connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


def _blank(connection: Connection, job_number: int, positions: Collection[int]) -> list[int]:
    open_batches = connection.execute(
        select(*batches.c["id", "state", "first_position", "last_position"])
        .where(batches.c.job_number == job_number, BATCH_IS_OPEN)
        .order_by(batches.c.id)
        .with_for_update(key_share=True)
    ).all()
    rows, outcomes = (
        (table.c.job_number == job_number) & is_among(connection, table.c.position, positions)
        for table in (reviews, scores)
    )
    blanking = update(reviews).where(rows).values(text=None, kept=null())
    stored = connection.scalars(blanking.returning(reviews.c.position)).all()
    retryable = outcomes & scores.c.error.in_(RETRYABLE_ERRORS)
    connection.execute(update(scores).where(retryable).values(error=RowError.ERASED.value))
    settled = connection.scalars(select(scores.c.position).where(outcomes)).all()
    if not len(unscored := np.setdiff1d(stored, settled)):
        return []
    # A job that is still loading has no batches yet, and counts these on acceptance.
    add_errors(connection, job_number, pa.array(unscored), RowError.ERASED)
    interrupted = []
    for batch_id, state, first, last in open_batches:
        if count := int(((first <= unscored) & (unscored <= last)).sum()):
            add_counts(connection, batch_id, errors=count)
            if state == BatchState.RUNNING:  # Its worker has read the text, so it loses its claim.
                connection.execute(
                    update(batches).where(batches.c.id == batch_id).values(waiting())
                )
                interrupted.append(batch_id)
    return interrupted


def _named(
    connection: Connection,
    table: Table,
    ids: Collection[str],
    hashes: Collection[int],
) -> ColumnElement[bool]:
    by_id = is_among(connection, table.c.given_id, ids)
    return by_id | is_among(connection, table.c.text_hash, hashes) if hashes else by_id


def _stored(connection: Connection, which: ColumnElement[bool]) -> list[Copy]:
    source = select(jobs.c.source).where(jobs.c.number == reviews.c.job_number).scalar_subquery()
    columns = reviews.c["given_id", "text_hash", "job_number", "position"]
    query = select(source, *columns, reviews.c.text.is_not(None)).where(which)
    return list(map(Copy._make, connection.execute(query.add_columns(null()))))


def _queued(connection: Connection, ids: Collection[str], hashes: Collection[int]) -> list[Copy]:
    entries = review_entries.c
    questions = connection.scalars(select(review_models.c.question).distinct()).all()
    items = {(text_hash >> 1) + question for text_hash in hashes for question in questions}
    rows = connection.execute(
        select(*entries["source", "given_id", "job_number", "position"], review_texts.c.text)
        .join_from(review_entries, review_texts, review_texts.c.item == entries.item)
        .where(
            is_among(connection, entries.given_id, ids) | is_among(connection, entries.item, items)
        )
    ).all()
    found = hash_texts(pa.array([row.text for row in rows], pa.string())).to_pylist()
    return [
        Copy(row.source, row.given_id, text_hash, row.job_number, row.position, True)
        for row, text_hash in zip(rows, found, strict=True)
    ]
