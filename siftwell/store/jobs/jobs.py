"""Finding jobs, and every change of their state.

    loading --accept-> open --last batch closes--> done
       |               |--stop--> cancelled, failed
       `--abandon--> failed       (`reopen` leads from any ended job back to open)

A transaction that locks both a job and its batches takes the job first.
"""

import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

import pyarrow as pa
from sqlalchemy import ColumnElement, Connection, bindparam, delete, exists, insert, select, update

from siftwell.errors import ConflictError, NotFoundError
from siftwell.store.access.reach import EVERYWHERE, Reach
from siftwell.store.clock import now
from siftwell.store.jobs.kept import pack_types
from siftwell.store.jobs.tables import (
    BATCH_COUNTS,
    BatchState,
    JobState,
    Queue,
    batches,
    job_references,
    jobs,
    reviews,
    scores,
)
from siftwell.store.sources.current import update_source
from siftwell.store.webhooks import Event, queue_event, subscribers

UNFINISHED_LOAD = "It was stopped before all of its reviews were read. Submit it again."
BATCH_IS_OPEN = batches.c.state.in_([BatchState.WAITING, BatchState.RUNNING])
# What is scored while a job loads counts only once it is accepted.
OF_ACCEPTED_JOB = (batches.c.job_number == jobs.c.number) & jobs.c.queue.is_not(None)


@dataclass(frozen=True)
class Job:
    number: int
    id: str
    fingerprint: str | None
    source: str | None
    model: str
    threshold: float
    kept_columns: Sequence[str]
    state: str
    queue: str | None  # None until the job is accepted.
    total: int
    failure: str | None
    owner: str | None
    kept_types: str | None

    @property
    def has_ended(self) -> bool:
        return self.state not in (JobState.LOADING, JobState.OPEN)


_JOB_COLUMNS = [jobs.c[field.name] for field in fields(Job)]
_HAS_WORK = exists().where(batches.c.job_number == jobs.c.number, BATCH_IS_OPEN)
_VOID = {"state": BatchState.CLOSED, "lease_until": None} | dict.fromkeys(BATCH_COUNTS, 0)

# Every job runs these, and they take longer to build than to run. An insert or update also sets
# each column that is named among its parameters.
_IS_THE_JOB = jobs.c.number == bindparam("job")
_CREATING = (
    insert(jobs)
    .values(kept_columns=[], state=JobState.LOADING, created_at=now(), loaded_at=now())
    .returning(*_JOB_COLUMNS)
)
_LOADING = (
    update(jobs)
    .where(_IS_THE_JOB, jobs.c.state == JobState.LOADING)
    .values(loaded_at=now())
    .returning(*_JOB_COLUMNS)
)
_JOB_OF_BATCH = (
    select(*_JOB_COLUMNS)
    .join(batches)
    .where(batches.c.id == bindparam("batch"), batches.c.state == BatchState.WAITING)
)
_WITH_ID = select(*_JOB_COLUMNS).where(jobs.c.id == bindparam("name"))
_LOCKING = select(*_JOB_COLUMNS).where(_IS_THE_JOB).with_for_update(key_share=True)
_WORK_LEFT = select(_HAS_WORK).select_from(jobs).where(_IS_THE_JOB)
_ENDING = update(jobs).where(_IS_THE_JOB).values(ended_at=now()).returning(jobs)


def find_job(connection: Connection, name: str, reach: Reach = EVERYWHERE) -> Job:
    """The job with that id or, failing that, with that key. One out of reach does not exist."""
    query = _WITH_ID if reach.is_everything else _WITH_ID.where(reach.over_jobs())
    row = connection.execute(query, {"name": name}).first() if name.isprintable() else None
    if job := Job(*row) if row else reached_by_key(connection, name, reach):
        return job
    raise NotFoundError(f"No job has the id or key {name!r}. `siftwell status` lists recent jobs.")


def job_with_key(connection: Connection, key: str, owner: str | None = None) -> Job | None:
    """Among the owner's keys, or with no owner among the shared ones."""
    has_key = (
        jobs.c.key == key if owner is None else (jobs.c.own_key == key) & (jobs.c.owner == owner)
    )
    # Keys are printable, and the drivers refuse some strings that are not.
    return _job_where(connection, has_key) if key.isprintable() else None


def reached_by_key(connection: Connection, key: str, reach: Reach) -> Job | None:
    """The caller's own job with that key, or else the only such job within its reach."""
    if (own := job_with_key(connection, key, reach.owner)) or not key.isprintable():
        return own
    has_key = (jobs.c.key == key) | (jobs.c.own_key == key)
    query = select(*_JOB_COLUMNS).where(has_key, reach.over_jobs()).order_by(jobs.c.number.desc())
    found = [Job(*row) for row in connection.execute(query.limit(2))]
    if len(found) > 1:
        raise ConflictError(
            f"Several callers have a job with the key {key!r}, such as {found[0].id} and "
            f"{found[1].id}. Give the job's id."
        )
    return found[0] if found else None


def job_of_batch(connection: Connection, batch_id: int) -> Job | None:
    """None unless the batch is waiting: its message was stale, or a double."""
    row = connection.execute(_JOB_OF_BATCH, {"batch": batch_id}).first()
    return Job(*row) if row else None


def jobs_where(
    connection: Connection,
    conditions: Sequence[ColumnElement[bool]],
    order: ColumnElement[Any],
    limit: int,
) -> list[Job]:
    query = select(*_JOB_COLUMNS).where(*conditions).order_by(order).limit(limit)
    return [Job(*row) for row in connection.execute(query)]


def lock_job(connection: Connection, number: int) -> Job:
    """FOR NO KEY UPDATE, since a plain FOR UPDATE would wait for every insert that refers to it."""
    return Job(*connection.execute(_LOCKING, {"job": number}).one())


def create_job(
    connection: Connection,
    *,
    model: str,
    threshold: float,
    source: str | None,
    is_snapshot: bool,
    owner: str | None,
) -> Job:
    values = {
        "id": f"job_{secrets.token_hex(8)}",
        "model": model,
        "threshold": threshold,
        "source": source,
        "is_snapshot": is_snapshot,
        "owner": owner,
    }
    return Job(*connection.execute(_CREATING, values).one())


def continue_loading(connection: Connection, job: Job, **values: Any) -> Job:
    """Show that the submit is alive. Fails if the job was cancelled or given up meanwhile."""
    if not (row := connection.execute(_LOADING, {"job": job.number, **values}).first()):
        raise ConflictError(
            f"Job {job.id} was cancelled, or stalled, while it was being read. Submit it again."
        )
    return Job(*row)


def accept_job(
    connection: Connection,
    job: Job,
    *,
    total: int,
    queue: Queue,
    key: str | None,
    fingerprint: str | None,
    kept: pa.Schema,
) -> Job:
    """Accept the rows. Raises IntegrityError if another job has taken the key."""
    return continue_loading(
        connection,
        job,
        state=JobState.OPEN,
        total=total,
        queue=queue,
        fingerprint=fingerprint,
        kept_columns=kept.names,
        kept_types=pack_types(kept),
        **{"key" if job.owner is None else "own_key": key},
    )


def abandon_load(connection: Connection, number: int, state: JobState, failure: str) -> None:
    """End a job that was never accepted. None of its rows were accepted, so none stay."""
    if lock_job(connection, number).state == JobState.LOADING:
        # First, so that no batch that was scored early can store anything after the rows have gone.
        voiding = update(batches).where(batches.c.job_number == number)
        connection.execute(voiding.values(_VOID))
        _delete_rows(connection, number)
        end_job(connection, number, state, failure)


def delete_unaccepted_job(connection: Connection, number: int) -> None:
    connection.execute(delete(batches).where(batches.c.job_number == number))
    connection.execute(delete(jobs).where(jobs.c.number == number))
    _delete_rows(connection, number)


def stalled_loads(connection: Connection, seconds: float) -> Sequence[int]:
    stalled = (jobs.c.state == JobState.LOADING) & (jobs.c.loaded_at < now(-seconds))
    return connection.scalars(select(jobs.c.number).where(stalled)).all()


def complete_jobs(connection: Connection) -> Sequence[int]:
    """Open jobs with nothing left to do: whoever closed the last batch died before saying so."""
    query = select(jobs.c.number).where(jobs.c.state == JobState.OPEN, ~_HAS_WORK)
    return connection.scalars(query).all()


def end_if_complete(connection: Connection, number: int) -> None:
    """Call this after a batch's commit: inside it, two last batches each see the other open."""
    is_open = lock_job(connection, number).state == JobState.OPEN
    if is_open and not connection.scalar(_WORK_LEFT, {"job": number}):
        end_job(connection, number, JobState.DONE)


def end_job(
    connection: Connection, number: int, state: JobState, failure: str | None = None
) -> None:
    """Every job ends here, under `lock_job`. Its source and its webhook change with it."""
    from siftwell.store.jobs.status import read_status

    job = connection.execute(_ENDING, {"job": number, "state": state, "failure": failure}).one()
    if job.source is not None and job.total:
        update_source(connection, job)
    if subscribers(connection, event := Event(f"job.{state}")):
        status = read_status(connection, lock_job(connection, number))
        queue_event(connection, event, asdict(status))


def reopen_job(connection: Connection, job: Job) -> None:
    reopening = update(jobs).values(state=JobState.OPEN, failure=None, ended_at=None)
    connection.execute(reopening.where(jobs.c.number == job.number, jobs.c.state == job.state))


def _delete_rows(connection: Connection, number: int) -> None:
    # Reused, erased and early scored rows get their outcome while the job loads.
    for table in (reviews, scores, job_references):
        connection.execute(delete(table).where(table.c.job_number == number))


def _job_where(connection: Connection, condition: ColumnElement[bool]) -> Job | None:
    row = connection.execute(select(*_JOB_COLUMNS).where(condition)).first()
    return Job(*row) if row else None
