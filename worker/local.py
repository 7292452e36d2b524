"""Working a job off in this process, with no broker."""

import math
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from contextvars import copy_context
from functools import partial

from siftwell.errors import ConflictError, SiftwellError
from siftwell.models import devices
from siftwell.scheduler.control import job_status
from siftwell.scheduler.repeating import attempt_duty
from siftwell.scheduler.rescue import abandon_stalled_loads, strike_and_dispatch
from siftwell.service import Service
from siftwell.store.jobs.claims import claims_of_job, next_unclaimed
from siftwell.store.jobs.jobs import Job, end_if_complete
from siftwell.store.jobs.status import Status
from siftwell.store.jobs.tables import Queue
from siftwell.worker.batch import LOADING_PAUSE, score_overlapped
from siftwell.worker.highlights import highlight_some
from siftwell.worker.scorers import ScorerFor, scorer_cache

# Two are in the engine while the third waits for the database.
_BATCHES_AT_ONCE = 3
# What a run may spend on highlights for the front of the review queue, where no worker will.
_HIGHLIGHT_SHARE = 0.02
_LEAST_HIGHLIGHT_SECONDS = 0.1


def local_scorers(service: Service, device: str | None) -> ScorerFor:
    threads = math.ceil(devices.core_count() / max(_at_once(service) - 1, 1))
    return scorer_cache(service.database, device, threads)


@contextmanager
def scoring_early(service: Service, scorer_for: ScorerFor, job: Job) -> Iterator[None]:
    """Score the batches of a job that is loading, half as many at once, until the block ends."""
    at_once, is_over = _at_once(service) // 2, threading.Event()

    def score() -> None:
        # The load goes on, and `score_locally` meets the same fault when there is a job to resume.
        with suppress(SiftwellError):
            while at_once and not is_over.wait(LOADING_PAUSE):
                if service.database.fetch(next_unclaimed, job.number, ()):
                    scorer_for(job.model)
                    for _ in score_overlapped(
                        service, scorer_for, job, at_once, lambda: not is_over.is_set()
                    ):
                        pass

    with ThreadPoolExecutor(1) as thread:
        scoring = thread.submit(copy_context().run, score)
        try:
            yield
        finally:
            is_over.set()
    scoring.result()


def score_locally(
    service: Service, job: Job, device: str | None = None, scorer_for: ScorerFor | None = None
) -> Iterator[Status]:
    """Score what is left of a local job, giving its status after each batch until it ends.

    When it is interrupted, the batches in hand are finished first.
    """
    if job.queue != Queue.LOCAL:
        raise ConflictError(
            f"Job {job.id} was not accepted by `siftwell score`. See `siftwell status {job.id}`."
        )
    abandon_stalled_loads(service)  # There may never be a worker here to do it.
    at_once, scorer_for = _at_once(service), scorer_for or local_scorers(service, device)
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


def _at_once(service: Service) -> int:
    return service.settings.batches_at_once or _BATCHES_AT_ONCE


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
