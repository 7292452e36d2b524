"""Finding the stored rows of a review, and taking out what it said."""

import time
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Row,
    Text,
    cast,
    false,
    func,
    literal,
    null,
    or_,
    select,
    update,
)

from siftwell.records import RowError
from siftwell.store.dialects import is_among, is_postgresql, json_text
from siftwell.store.jobs.batches import add_counts, waiting
from siftwell.store.jobs.input_rows import POSITIONS, Keys, among_rows, read_rows, row_key, slices
from siftwell.store.jobs.jobs import BATCH_IS_OPEN
from siftwell.store.jobs.scores import RETRYABLE_ERRORS, add_errors
from siftwell.store.jobs.tables import BatchState, JobState, batches, jobs, origins, reviews, scores
from siftwell.store.review.removal import forget_erased
from siftwell.store.review.tables import review_notes, verdicts
from siftwell.store.sources.current import forget_current, make_current
from siftwell.store.sources.tables import erasure_marks, source_reviews
from siftwell.store.transfer import select_table

# Enough of a text to tell whether it is a stock phrase.
OPENING_CHARACTERS = 30

_COPY = (
    cast(row_key(reviews), BigInteger).label("row"),
    *reviews.c["job_number", "given_id", "text_hash", "review_key"],
    func.substr(reviews.c.text, 1, OPENING_CHARACTERS).label("opening"),
    cast(reviews.c.kept, Text).label("kept"),
    func.coalesce(reviews.c.is_erased, false()).label("is_erased"),
)
_PERSONAL = ("text", "kept", "date", "stars", "review_key", "digest", "details")


def copies_with(
    connection: Connection, ids: Collection[str], hashes: Collection[int] = (), from_job: int = 0
) -> pa.Table:
    """The stored rows with one of the ids or texts. It scans: an index would slow every submit."""
    any_of = is_among(connection, reviews.c.given_id, ids)
    if hashes:
        any_of |= is_among(connection, reviews.c.text_hash, hashes)
    return _copies(connection, any_of & (reviews.c.job_number >= from_job) if from_job else any_of)


def copies_with_kept(connection: Connection, names: Collection[str], value: str) -> pa.Table:
    """Spaces around a value, which exports often have, do not count."""
    matches = (
        func.trim(json_text(connection, reviews.c.kept, literal(name))) == value.strip(" ")
        for name in names
    )
    return _copies(connection, or_(false(), *matches))


def copies_at(connection: Connection, rows: Keys) -> pa.Table:
    found = read_rows(connection, reviews, _COPY, np.unique(rows)).drop_columns("place")
    return _with_origins(connection, found)


def kept_names(connection: Connection) -> set[str]:
    """Every name that a column was kept under."""
    return {name for names in connection.scalars(select(origins.c.kept_columns)) for name in names}


def pruned_job(connection: Connection, job_id: str) -> Row[*tuple[Any, ...]] | None:
    return connection.execute(select(origins).filter_by(id=job_id)).first()


def first_unfinished_load(connection: Connection) -> int:
    """No job with a lower number will ever store another row."""
    loading = select(func.min(jobs.c.number)).where(jobs.c.state == JobState.LOADING)
    newest = select(func.max(jobs.c.number) + 1)
    first = func.coalesce(loading.scalar_subquery(), newest.scalar_subquery(), 1)
    return int(connection.execute(select(first)).scalar_one())


def clear_copies(connection: Connection, doomed: pa.Table, twins: pa.Table) -> dict[int, list[int]]:
    """Call it alone. `twins` are the other reviews with one of those texts, which lose nothing.

    Returns the batches to publish again, by job.
    """
    rows = np.asarray(doomed["row"])
    blanks = {name: null() for name in _PERSONAL} | {"is_erased": True}
    interrupted = blank_rows(connection, rows, blanks)
    _hand_over(connection, rows, twins)
    for source in doomed["source"].unique().drop_null().to_pylist():
        forget_current(connection, source, rows)
    forget_erased(connection, doomed, np.asarray(twins["text_hash"].unique()))
    return interrupted


def blank_rows(connection: Connection, rows: Keys, blanks: dict[str, Any]) -> dict[int, list[int]]:
    """Take the text out of stored rows. Those with no score can then never get one."""
    for keys in slices(rows):
        connection.execute(
            update(reviews).where(among_rows(connection, reviews, keys)).values(blanks)
        )
        retryable = among_rows(connection, scores, keys) & scores.c.error.in_(RETRYABLE_ERRORS)
        connection.execute(update(scores).where(retryable).values(error=RowError.ERASED.value))
    stored, settled = (
        read_rows(connection, table, [], rows)["place"] for table in (reviews, scores)
    )
    numbers, positions = np.divmod(rows[np.setdiff1d(stored, settled)], POSITIONS)
    return {
        number: _settle_as_erased(connection, number, positions[numbers == number])
        for number in np.unique(numbers).tolist()
    }


def wipe_free_space(connection: Connection, patience: float) -> bool:
    """Outside a transaction. False when a reader keeps SQLite from emptying its log."""
    if is_postgresql(connection):
        tables = (reviews, source_reviews, verdicts, review_notes, erasure_marks)
        connection.exec_driver_sql(f"VACUUM (ANALYZE) {', '.join(each.name for each in tables)}")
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


def _copies(connection: Connection, which: ColumnElement[bool]) -> pa.Table:
    return _with_origins(connection, select_table(connection, select(*_COPY).where(which)))


def _with_origins(connection: Connection, copies: pa.Table) -> pa.Table:
    """Adds each row's `source` and `owner`."""
    numbers = is_among(connection, origins.c.number, copies["job_number"].unique().to_pylist())
    known = select_table(connection, select(*origins.c["number", "source", "owner"]).where(numbers))
    known = known.take(pc.index_in(copies["job_number"], known["number"]))
    return copies.append_column("source", known["source"]).append_column("owner", known["owner"])


def _settle_as_erased(connection: Connection, job_number: int, positions: Keys) -> list[int]:
    # A job that is still loading counts on acceptance those that are in no batch yet.
    add_errors(connection, job_number, pa.array(positions), RowError.ERASED)
    open_batches = select(*batches.c["id", "state", "first_position", "last_position"]).where(
        batches.c.job_number == job_number, BATCH_IS_OPEN
    )
    interrupted = []
    for batch_id, state, first, last in connection.execute(open_batches).all():
        if count := int(((first <= positions) & (positions <= last)).sum()):
            add_counts(connection, batch_id, errors=count)
            if state == BatchState.RUNNING:  # Its worker has read the text, so it loses its claim.
                connection.execute(update(batches).filter_by(id=batch_id).values(waiting()))
                interrupted.append(batch_id)
    return interrupted


def _hand_over(connection: Connection, erased: Keys, twins: pa.Table) -> None:
    """Twins with no id are one current review, which passes to the newest that stays."""
    twins = twins.filter(pc.and_(twins["given_id"].is_null(), twins["review_key"].is_valid()))
    rows, keys = np.asarray(twins["row"]), np.asarray(twins["review_key"])
    current = source_reviews.c
    query = select(current.review_key, current.stored_row)
    standing = select_table(
        connection, query.where(is_among(connection, current.review_key, np.unique(keys).tolist()))
    )
    vacant = np.asarray(standing["review_key"])[np.isin(standing["stored_row"], erased)]
    heirs = np.flatnonzero(np.isin(keys, vacant))
    scored = read_rows(connection, scores, [scores.c.error], rows[heirs])
    heirs = heirs[np.asarray(scored.filter(scored["error"].is_null())["place"])]
    loading = connection.scalars(select(jobs.c.number).filter_by(state=JobState.LOADING)).all()
    heirs = heirs[~np.isin(rows[heirs] // POSITIONS, loading)]
    newest = {keys[at]: rows[at] for at in heirs[np.argsort(rows[heirs])]}
    make_current(connection, np.array(list(newest.values()), np.int64))
