"""Lists of jobs for people to look through: filtered, and a page at a time."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Literal

from sqlalchemy import ColumnElement, Connection, bindparam, exists, func, or_, select

from siftwell.store.access.reach import Reach
from siftwell.store.clock import now
from siftwell.store.jobs.jobs import OF_ACCEPTED_JOB, find_job, jobs_where
from siftwell.store.jobs.status import Status, read_status
from siftwell.store.jobs.tables import JobState, Queue, batches, jobs

ShownState = Literal["queued", "running", "done", "failed", "cancelled"]

_IS_UNFINISHED = jobs.c.state.in_([JobState.LOADING, JobState.OPEN])
_UNENDED = select(jobs.c.id).where(jobs.c.id.in_(bindparam("ids")), jobs.c.ended_at.is_(None))


@dataclass(frozen=True)
class JobFilter:
    source: str | None = None
    state: ShownState | None = None
    search: str | None = None  # Part of an id or a key.
    day: date | None = None  # Of submission, in UTC.
    before: str | None = None  # The id of the last job on the page before.


def list_statuses(
    connection: Connection, wanted: JobFilter, limit: int, reach: Reach
) -> list[Status]:
    """The newest first."""
    # Names are printable, and the drivers refuse some strings that are not.
    if not f"{wanted.source}{wanted.search}".isprintable():
        return []
    conditions = [reach.over_jobs()]
    if wanted.source is not None:
        conditions.append(jobs.c.source == wanted.source)
    if wanted.state:
        conditions.append(_in_state(wanted.state))
    if wanted.search:
        names = jobs.c["id", "key", "own_key"]
        conditions.append(or_(*(name.icontains(wanted.search, autoescape=True) for name in names)))
    if wanted.day:
        first, last = (datetime.combine(wanted.day, at, UTC) for at in (time.min, time.max))
        conditions.append(jobs.c.created_at.between(first, last))
    if wanted.before:
        conditions.append(jobs.c.number < find_job(connection, wanted.before, reach).number)
    found = jobs_where(connection, conditions, jobs.c.number.desc(), limit)
    return [read_status(connection, job) for job in found]


def current_statuses(connection: Connection, limit: int, reach: Reach) -> list[Status]:
    """The unfinished jobs, oldest first, then those that ended last, however old they are."""
    reached = reach.over_jobs()
    found = jobs_where(connection, [reached, _IS_UNFINISHED], jobs.c.number.asc(), limit)
    found += jobs_where(connection, [reached, ~_IS_UNFINISHED], jobs.c.ended_at.desc(), limit)
    # One that ends between the two queries is in both.
    return [read_status(connection, job) for job in {job.id: job for job in found}.values()]


def count_failed(connection: Connection, within_seconds: float, reach: Reach) -> int:
    failed = (jobs.c.state == JobState.FAILED) & (jobs.c.ended_at > now(-within_seconds))
    return connection.execute(select(func.count()).where(failed, reach.over_jobs())).scalar_one()


def has_queued_work(connection: Connection, reach: Reach) -> bool:
    """Whether a job is open that only a worker will score."""
    queued = (jobs.c.state == JobState.OPEN) & (jobs.c.queue != Queue.LOCAL)
    return bool(connection.scalar(select(exists().where(queued, reach.over_jobs()))))


def _in_state(state: ShownState) -> ColumnElement[bool]:
    if state not in ("queued", "running"):
        return jobs.c.state == state
    begun = exists().where(OF_ACCEPTED_JOB, batches.c.attempt > 0)
    return _IS_UNFINISHED & (begun if state == "running" else ~begun)


def unended_among(connection: Connection, job_ids: Collection[str]) -> set[str]:
    return set(connection.scalars(_UNENDED, {"ids": list(job_ids)}))
