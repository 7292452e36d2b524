"""What a worker scores when a message comes: open jobs take turns, in whatever order Redis has."""

import time

from siftwell.scheduler.batching import dispatch
from siftwell.service import Service
from siftwell.store.jobs.jobs import Job, job_of_batch
from siftwell.store.jobs.tables import Queue
from siftwell.store.workers import batch_in_turn
from siftwell.worker.batch import score_batch_of, score_overlapped
from siftwell.worker.scorers import ScorerFor

# How long the turn of a job lasts on a worker that has several batches in hand.
_STINT_SECONDS = 1.0


class Turns:
    """One worker's round of the open jobs. Each worker is fair by itself, so none need agree."""

    def __init__(self, service: Service, scorer_for: ScorerFor, batches_at_once: int) -> None:
        self._service, self._scorer_for, self._at_once = service, scorer_for, batches_at_once
        self._last_job = 0

    def answer(self, batch_id: int) -> None:
        """Score the message's batch, or send the message on and score one whose turn it is."""
        job = self._service.fetch_patiently(job_of_batch, batch_id)
        if job and job.queue == Queue.BULK:
            job, batch_id = self._in_turn(job, batch_id)
        if job:
            self._score(job, batch_id)

    def _in_turn(self, job: Job, batch_id: int) -> tuple[Job | None, int]:
        turn = self._service.fetch_patiently(batch_in_turn, self._last_job)
        self._last_job, other_id = turn or (job.number, batch_id)
        if self._last_job == job.number:
            return job, batch_id
        # The other batch's own message will find it done.
        dispatch(self._service, job.queue, [batch_id])
        return self._service.fetch_patiently(job_of_batch, other_id), other_id

    def _score(self, job: Job, batch_id: int) -> None:
        if self._at_once > 1:
            end = time.monotonic() + _STINT_SECONDS
            for _ in score_overlapped(
                self._service, self._scorer_for, job, self._at_once, lambda: time.monotonic() < end
            ):
                pass
        score_batch_of(self._service, self._scorer_for, job, batch_id)
