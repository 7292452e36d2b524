"""Batches as a backlog: adding, listing, stopping and reopening them."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, insert, select, update

from siftwell.records import RowError
from siftwell.store.clock import now
from siftwell.store.jobs.jobs import BATCH_IS_OPEN
from siftwell.store.jobs.scores import delete_retryable_errors, fill_with_error
from siftwell.store.jobs.tables import BatchState, Queue, batches, jobs

_IS_WAITING = batches.c.state == BatchState.WAITING
_RANGE = (batches.c.id, batches.c.job_number, batches.c.first_position, batches.c.last_position)
_ADDING = (
    insert(batches).values(state=BatchState.WAITING, published_at=now()).returning(batches.c.id)
)


def add_batches(
    connection: Connection, job_number: int, starts: Sequence[int], last: int, strikes: int = 0
) -> list[int]:
    """One waiting batch from each start up to the next, and their ids."""
    ends = [*(start - 1 for start in starts[1:]), last]
    return add_ranges(connection, job_number, list(zip(starts, ends, strict=False)), strikes)


def add_ranges(
    connection: Connection, job_number: int, ranges: Sequence[tuple[int, int]], strikes: int = 0
) -> list[int]:
    """One waiting batch for each first and last position, and their ids."""
    if not ranges:
        return []
    shared = {"job_number": job_number, "strikes": strikes}
    rows = [shared | {"first_position": first, "last_position": last} for first, last in ranges]
    return sorted(connection.scalars(_ADDING, rows))


def waiting_batches(connection: Connection, queue: Queue) -> Sequence[int]:
    query = select(batches.c.id).join(jobs).where(jobs.c.queue == queue, _IS_WAITING)
    return connection.scalars(query.order_by(batches.c.id)).all()


def reserve_for_publishing(
    connection: Connection, batch_ids: Iterable[int], quiet_seconds: float
) -> list[int]:
    """Of these batches, the waiting ones that nobody has published lately; now the caller has."""
    due = (
        select(batches.c.id)
        .where(batches.c.id.in_(batch_ids), _IS_WAITING)
        .where(batches.c.published_at < now(-quiet_seconds))
        .with_for_update(key_share=True, skip_locked=True)
    )
    statement = update(batches).where(batches.c.id.in_(due)).values(published_at=now())
    return sorted(connection.scalars(statement.returning(batches.c.id)))


def close_with_error(connection: Connection, which: ColumnElement[bool], error: RowError) -> None:
    """Close open batches, and give their unscored reviews an error that `retry` can redo."""
    closing = update(batches).where(which, BATCH_IS_OPEN).values(closed())
    for batch_id, job_number, first, last in connection.execute(closing.returning(*_RANGE)).all():
        count = fill_with_error(connection, job_number, first, last, error)
        add_counts(connection, batch_id, errors=count, retryable=count)


def stop_batches(connection: Connection, job_number: int, error: RowError) -> None:
    close_with_error(connection, batches.c.job_number == job_number, error)


def reopen_failed_batches(connection: Connection, job_number: int) -> list[int]:
    """Forget the job's retryable errors, and return the batches that now wait to redo them."""
    reopening = (
        update(batches)
        .where(batches.c.job_number == job_number, batches.c.retryable > 0)
        .values(waiting())
        .values(strikes=0, retryable=0, closed_at=None)
    )
    reopened = connection.execute(reopening.returning(*_RANGE)).all()
    for batch_id, _, first, last in reopened:
        count = delete_retryable_errors(connection, job_number, first, last)
        add_counts(connection, batch_id, errors=-count)
    return sorted(batch.id for batch in reopened)


def add_counts(connection: Connection, batch_id: int, **counts: int) -> None:
    connection.execute(
        update(batches).where(batches.c.id == batch_id).values(with_counts(**counts))
    )


def with_counts(**counts: int | ColumnElement[int]) -> dict[str, Any]:
    return {name: batches.c[name] + count for name, count in counts.items()}


def waiting() -> dict[str, Any]:
    """Whoever sets these values publishes the batch after the commit."""
    return {"state": BatchState.WAITING, "lease_until": None, "published_at": now()}


def closed() -> dict[str, Any]:
    return {"state": BatchState.CLOSED, "lease_until": None, "closed_at": now()}
