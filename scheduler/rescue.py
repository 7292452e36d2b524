"""Repairs after crashes and outages. Any number of processes may run them at once."""

import logging

from siftwell.logs import about
from siftwell.scheduler.batching import dispatch
from siftwell.service import Service
from siftwell.store.jobs import jobs
from siftwell.store.jobs.batches import reserve_for_publishing, waiting_batches
from siftwell.store.jobs.claims import Claim, expired_claims, strike
from siftwell.store.jobs.tables import JobState, Queue
from siftwell.store.transfer import end_stalled_inserts
from siftwell.store.workers import forget_dead_workers

_log = logging.getLogger(__name__)

# Keeps a round short, and its statement within the drivers' limits on parameters.
_MOST_REPUBLISHED_A_ROUND = 5_000


def rescue(service: Service) -> None:
    if stalled := service.database.fetch(end_stalled_inserts, service.settings.lease_seconds):
        _log.warning("Disconnected %d processes that froze while writing.", stalled)
    _strike_expired_claims(service)
    _end_complete_jobs(service)
    abandon_stalled_loads(service)
    service.database.commit(forget_dead_workers)
    for queue in (Queue.LIVE, Queue.BULK):
        _republish_lost(service, queue)


def _strike_expired_claims(service: Service) -> None:
    for claim in service.database.fetch(expired_claims):
        strike_and_dispatch(service, claim, if_expired=True)


def abandon_stalled_loads(service: Service) -> None:
    stalled = service.database.fetch(jobs.stalled_loads, service.settings.load_timeout_seconds)
    for number in stalled:
        service.database.commit(jobs.abandon_load, number, JobState.FAILED, jobs.UNFINISHED_LOAD)


def strike_and_dispatch(service: Service, claim: Claim, *, if_expired: bool = False) -> None:
    with service.database.write() as connection:
        # The job's lock comes first, or a cancel would miss the parts of a split.
        job = jobs.lock_job(connection, claim.job_number)
        batch_ids = strike(connection, claim, service.settings.max_attempts, if_expired=if_expired)
    with about(job=job.id, batch=claim.batch_id):
        if batch_ids and if_expired:
            _log.warning("A lease ran out; taking the batch back.")
        dispatch(service, job.queue, batch_ids)


def _end_complete_jobs(service: Service) -> None:
    complete = service.database.fetch(jobs.complete_jobs)
    for number in complete:
        service.database.commit(jobs.end_if_complete, number)


def _republish_lost(service: Service, queue: Queue) -> None:
    """Only what Redis no longer holds is sent again, so a long backlog causes no storm."""
    waiting = service.database.fetch(waiting_batches, queue)
    # Stale messages can hide a loss from this count, but only until workers have drained them.
    if not waiting or service.broker.length(queue) >= len(waiting):
        return
    held = service.broker.held_batches(queue)
    missing = [batch_id for batch_id in waiting if batch_id not in held]
    with service.database.write() as connection:
        lost = reserve_for_publishing(
            connection, missing[:_MOST_REPUBLISHED_A_ROUND], service.settings.rescue_seconds
        )
    if lost:
        _log.warning("Redis does not hold %d waiting batches; publishing them again.", len(lost))
        dispatch(service, queue, lost)
