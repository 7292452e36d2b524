"""Deleting old jobs. The review queue and the erasure marks hold their own copies, and stay."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection, delete, exists, func, select, update

from siftwell.store.jobs.input_rows import in_range
from siftwell.store.jobs.tables import JobState, batches, jobs, reviews, scores
from siftwell.store.review.removal import forget_job
from siftwell.store.schedules import running_keys
from siftwell.store.sources.tables import source_scores

_HALF_PRUNED = "It is partly pruned. `siftwell prune` deletes the rest."


def prunable_jobs(connection: Connection, before: datetime) -> dict[int, int]:
    """The rows of each job that ended before then, but for each source's latest with results."""
    latest = (
        select(func.max(jobs.c.number))
        .where(jobs.c.source.is_not(None), jobs.c.state == JobState.DONE, jobs.c.total > 0)
        .group_by(jobs.c.source)
    )
    is_old = (jobs.c.ended_at < before) & jobs.c.number.not_in(latest)
    awaits_export = func.coalesce(jobs.c.own_key, "").in_(running_keys(connection))
    query = select(jobs.c.number, jobs.c.total).order_by(jobs.c.number)
    rows = connection.execute(
        query.where((is_old & ~awaits_export) | (jobs.c.failure == _HALF_PRUNED))
    )
    return {row.number: row.total for row in rows}


def withdraw_job(connection: Connection, number: int, before: datetime) -> bool:
    """From now on it can be neither exported nor retried. False if a retry came first."""
    still_old = (jobs.c.ended_at < before) | (jobs.c.failure == _HALF_PRUNED)
    withdrawing = update(jobs).where(jobs.c.number == number, still_old)
    withdrawn = withdrawing.values(
        state=JobState.FAILED, queue=None, failure=_HALF_PRUNED, key=None, own_key=None
    )
    return connection.execute(withdrawn).rowcount == 1


def delete_rows(connection: Connection, number: int, first: int, last: int) -> None:
    for table in (reviews, scores):
        connection.execute(delete(table).where(in_range(table, number, first, last)))


def delete_job(connection: Connection, number: int) -> None:
    forget_job(connection, number)
    connection.execute(delete(batches).where(batches.c.job_number == number))
    connection.execute(delete(jobs).where(jobs.c.number == number))


def superseded_scores(connection: Connection) -> Sequence[int]:
    """Those of a model that the source no longer uses, where a later one has scored that text."""
    known = source_scores.c
    age = func.row_number().over(
        partition_by=list(known["source", "given_id", "text_hash"]),
        order_by=known.job_number.desc(),
    )
    ranked = select(*known["digest", "source", "model"], age.label("age")).subquery()
    in_use = exists().where(jobs.c.source == ranked.c.source, jobs.c.model == ranked.c.model)
    superseded = select(ranked.c.digest).where(ranked.c.age > 1, ~in_use)
    return connection.scalars(superseded).all()
