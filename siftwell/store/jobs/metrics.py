"""The queue's figures, from jobs and batches alone: nothing here reads a review or a score."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, Insert, func, select, true

from siftwell.store.clock import now
from siftwell.store.dialects import built_once, upsert
from siftwell.store.jobs.jobs import BATCH_IS_OPEN, OF_ACCEPTED_JOB
from siftwell.store.jobs.tables import STAGES, BatchState, batch_timings, batches, jobs

_OUTCOMES = ("scored", "flagged", "reused", "errors")


@dataclass(frozen=True)
class Backlog:
    rows: int = 0
    waiting_batches: int = 0
    running_batches: int = 0
    waiting_since: datetime | None = None


def count_jobs(connection: Connection) -> dict[str, int]:
    query = select(jobs.c.state, func.count()).group_by(jobs.c.state)
    return dict(connection.execute(query).all())


def count_outcomes(connection: Connection, since: datetime | None = None) -> dict[str, int]:
    query = select(*(func.coalesce(func.sum(batches.c[name]), 0) for name in _OUTCOMES))
    sums = connection.execute(query.where(batches.c.closed_at > since if since else true())).one()
    return dict(zip(_OUTCOMES, sums, strict=True))


def backlogs(connection: Connection) -> dict[str, Backlog]:
    """By queue, for those that have open batches."""
    size = batches.c.last_position - batches.c.first_position + 1
    is_waiting = batches.c.state == BatchState.WAITING
    query = select(
        jobs.c.queue,
        func.sum(size - batches.c.scored - batches.c.errors),
        func.count().filter(is_waiting),
        func.count().filter(~is_waiting),
        func.min(batches.c.published_at).filter(is_waiting),
    )
    rows = connection.execute(
        query.join_from(batches, jobs, OF_ACCEPTED_JOB).where(BATCH_IS_OPEN).group_by(jobs.c.queue)
    )
    return {
        queue: Backlog(int(left), waiting, running, since)
        for queue, left, waiting, running, since in rows
    }


def record_timing(connection: Connection, batch_id: int, seconds: Mapping[str, float]) -> None:
    """A batch that `retry` reopened keeps the times of its latest run."""
    values = {f"{stage}_seconds": seconds[stage] for stage in STAGES}
    connection.execute(_timing(connection), {"batch_id": batch_id, **values})


@built_once
def _timing(connection: Connection) -> Insert:
    adding = upsert(connection, batch_timings)
    times = {name: adding.excluded[name] for name in (f"{stage}_seconds" for stage in STAGES)}
    return adding.on_conflict_do_update(index_elements=["batch_id"], set_=times)


def stage_seconds(connection: Connection, within_seconds: float) -> dict[str, float]:
    """Seconds by stage, summed over the batches that closed lately."""
    sums = [func.coalesce(func.sum(batch_timings.c[f"{stage}_seconds"]), 0.0) for stage in STAGES]
    query = select(*sums).join_from(batches, batch_timings)
    row = connection.execute(query.where(batches.c.closed_at > now(-within_seconds))).one()
    return dict(zip(STAGES, row, strict=True))
