"""What a user can do to a job that exists: look at it, wait for it, cancel it, retry it."""

import logging
import time
from collections.abc import Iterator

from siftwell.errors import ConflictError
from siftwell.records import RowError
from siftwell.scheduler.batching import dispatch
from siftwell.service import Service
from siftwell.store.access.reach import EVERYWHERE, Reach
from siftwell.store.jobs import jobs
from siftwell.store.jobs.batches import reopen_failed_batches, stop_batches
from siftwell.store.jobs.jobs import Job
from siftwell.store.jobs.listing import JobFilter, list_statuses
from siftwell.store.jobs.status import Status, read_status
from siftwell.store.jobs.tables import JobState, Queue
from siftwell.store.workers import live_workers

_log = logging.getLogger(__name__)

_SECONDS_BETWEEN_WARNINGS = 30


def get_job(service: Service, name: str, reach: Reach = EVERYWHERE) -> Job:
    return service.database.fetch(jobs.find_job, name, reach)


def job_status(service: Service, job: Job) -> Status:
    return service.database.fetch(read_status, job)


def recent_statuses(service: Service, limit: int, reach: Reach = EVERYWHERE) -> list[Status]:
    return service.database.fetch(list_statuses, JobFilter(), limit, reach)


def watch_job(service: Service, job: Job) -> Iterator[Status]:
    """The status again and again until the job ends, with a warning while no worker is alive."""

    def look() -> tuple[Status, bool]:
        with service.database.read() as connection:
            return read_status(connection, job), bool(live_workers(connection))

    pause, next_warning = 0.02, time.monotonic()
    while True:
        status, has_workers = service.patiently(look)
        yield status
        if status.has_ended:
            return
        if not has_workers and time.monotonic() >= next_warning:
            _log.warning("No worker is alive. Start one with `siftwell worker`; still waiting.")
            next_warning = time.monotonic() + _SECONDS_BETWEEN_WARNINGS
        time.sleep(pause)
        pause = min(1.5 * pause, 0.5)


def cancel_job(service: Service, job: Job) -> None:
    """Finished rows stay, and the others get `cancelled`. An ended job is left as it is."""
    _stop(service, job, JobState.CANCELLED, RowError.CANCELLED, None)


def fail_job(service: Service, job: Job, failure: str) -> None:
    _stop(service, job, JobState.FAILED, RowError.SCORING_FAILED, failure)


def retry_job(service: Service, job: Job) -> None:
    """Queue again the rows that ended as `scoring_failed` or `cancelled`, and no others."""
    if job.queue is None:
        raise ConflictError(f"Job {job.id} never accepted its reviews. Submit them again.")
    if job.queue != Queue.LOCAL:
        service.require_broker()
    with service.database.write() as connection:
        job = jobs.lock_job(connection, job.number)
        if batch_ids := reopen_failed_batches(connection, job.number):
            jobs.reopen_job(connection, job)
    dispatch(service, job.queue, batch_ids)


def _stop(
    service: Service, job: Job, state: JobState, error: RowError, failure: str | None
) -> None:
    with service.database.write() as connection:
        current = jobs.lock_job(connection, job.number)
        if current.state == JobState.LOADING:
            jobs.abandon_load(connection, job.number, state, jobs.UNFINISHED_LOAD)
        elif current.state == JobState.OPEN:
            stop_batches(connection, job.number, error)
            jobs.end_job(connection, job.number, state, failure)
