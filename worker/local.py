"""Working a job off in this process, with no broker."""

import math
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from siftwell.errors import ConflictError
from siftwell.models import devices
from siftwell.scheduler.control import job_status
from siftwell.scheduler.repeating import attempt_duty
from siftwell.scheduler.rescue import abandon_stalled_loads, strike_and_dispatch
from siftwell.service import Service
from siftwell.store.jobs.claims import claims_of_job
from siftwell.store.jobs.jobs import Job, end_if_complete
from siftwell.store.jobs.status import Status
from siftwell.store.jobs.tables import Queue
from siftwell.worker.batch import score_overlapped
from siftwell.worker.highlights import highlight_some
from siftwell.worker.scorers import ScorerFor, scorer_cache

# Two are in the engine while the third waits for the database.
_BATCHES_AT_ONCE = 3
# What a run may spend on highlights for the front of the review queue, where no worker will.
_HIGHLIGHT_SHARE = 0.02
_LEAST_HIGHLIGHT_SECONDS = 0.1


def score_locally(service: Service, job: Job, device: str | None = None) -> Iterator[Status]:
    """Score what is left of a local job, giving its status after each batch until it ends.

    When it is interrupted, the batches in hand are finished first.
    """
    if job.queue != Queue.LOCAL:
        raise ConflictError(
            f"Job {job.id} was not accepted by `siftwell score`. See `siftwell status {job.id}`."
        )
    abandon_stalled_loads(service)  # There may never be a worker here to do it.
    at_once = service.settings.batches_at_once or _BATCHES_AT_ONCE
    threads = math.ceil(devices.core_count() / max(at_once - 1, 1))
    scorer_for = scorer_cache(service.database, device, threads)
    look = partial(service.patiently, partial(job_status, service, job))
    yield (status := look())
    if status.has_ended:
        return
    start = time.monotonic()
    while not status.has_ended:
        with closing(score_overlapped(service, scorer_for, job, at_once)) as steps:
            for _ in steps:
                yield (status := look())
        if not status.has_ended:
            _take_over(service, job)
            yield (status := look())
    seconds = max(_LEAST_HIGHLIGHT_SECONDS, _HIGHLIGHT_SHARE * (time.monotonic() - start))
    attempt_duty(partial(_highlight, service, job, scorer_for, seconds))


def _highlight(service: Service, job: Job, scorer_for: ScorerFor, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while highlight_some(service, scorer_for, job.model) and time.monotonic() < deadline:
        pass


def _take_over(service: Service, job: Job) -> None:
    """What is left was claimed by another run, which was most likely killed."""
    # A run that is alive renews its lease, so it keeps its batch.
    for claim in service.database.fetch(claims_of_job, job.number):
        strike_and_dispatch(service, claim, if_expired=True)
    service.database.commit(end_if_complete, job.number)
    time.sleep(0.1)
