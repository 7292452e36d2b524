"""A job's progress, derived from its batches so that workers never contend for one row."""

from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, func, select

from siftwell.store.jobs.jobs import OF_ACCEPTED_JOB, Job
from siftwell.store.jobs.tables import JobState, batches, jobs

_SUMMED = ("scored", "errors", "flagged", "reused")
# One statement, so that the state and the counts are of the same moment.
_STATUS = (
    select(jobs, func.max(batches.c.attempt).label("attempts"))
    .add_columns(*(func.coalesce(func.sum(batches.c[name]), 0).label(name) for name in _SUMMED))
    .outerjoin(batches, OF_ACCEPTED_JOB)
    .where(jobs.c.number == bindparam("number"))
    .group_by(jobs.c.number)
)


@dataclass(frozen=True)
class Status:
    """The fields of `status --json`. Once a job has ended, scored + errors = total."""

    id: str
    state: str
    total: int
    scored: int
    errors: int
    flagged: int
    reused: int
    key: str | None
    source: str | None
    model: str
    threshold: float
    failure: str | None
    created_at: str
    ended_at: str | None

    @property
    def has_ended(self) -> bool:
        return self.ended_at is not None


def read_status(connection: Connection, job: Job) -> Status:
    row = connection.execute(_STATUS, {"number": job.number}).one()
    state = row.state
    if state in (JobState.LOADING, JobState.OPEN):
        state = "running" if row.attempts else "queued"
    return Status(
        id=row.id,
        state=state,
        total=row.total,
        key=row.key or row.own_key,
        source=row.source,
        model=row.model,
        threshold=row.threshold,
        failure=row.failure,
        created_at=row.created_at.isoformat(timespec="milliseconds"),
        ended_at=row.ended_at and row.ended_at.isoformat(timespec="milliseconds"),
        **{name: getattr(row, name) for name in _SUMMED},
    )
