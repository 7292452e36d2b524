"""The one function that scores a batch, for workers and for `score` alike."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext, suppress
from contextvars import copy_context
from functools import partial
from threading import Semaphore
from typing import TYPE_CHECKING

import pyarrow as pa
from sqlalchemy import Connection

from siftwell.errors import BundleError, DeviceError, UnavailableError
from siftwell.logs import about, cause_of
from siftwell.scheduler.batching import dispatch
from siftwell.scheduler.control import fail_job
from siftwell.scheduler.repeating import repeating
from siftwell.scheduler.rescue import strike_and_dispatch
from siftwell.service import Service
from siftwell.store.jobs import claims
from siftwell.store.jobs.claims import Claim, next_unclaimed
from siftwell.store.jobs.input_rows import unscored_reviews
from siftwell.store.jobs.jobs import Job, end_if_complete, job_of_batch
from siftwell.store.jobs.metrics import record_timing
from siftwell.store.jobs.scores import score_rows
from siftwell.worker.scorers import ScorerFor

if TYPE_CHECKING:
    from siftwell.models.scorer import Scorer

_log = logging.getLogger(__name__)

_PROBE = "It works."
LOADING_PAUSE = 0.02


class _RowsAtFaultError(Exception):
    """The scorer failed on this batch, yet still scores other text."""


class _Stopwatch:
    def __init__(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - start


def score_batch(service: Service, scorer_for: ScorerFor, batch_id: int) -> None:
    """Claim, score and finish a batch; do nothing if it is not waiting.

    Raises DeviceError, with the batch given back, when this process can no longer score.
    """
    if job := service.fetch_patiently(job_of_batch, batch_id):
        score_batch_of(service, scorer_for, job, batch_id)


def score_batch_of(
    service: Service, scorer_for: ScorerFor, job: Job, batch_id: int, turn: Semaphore | None = None
) -> None:
    """As `score_batch`, for a caller that has the batch's job at hand. Scoring waits for `turn`."""
    watch = _Stopwatch()
    with about(job=job.id, batch=batch_id):
        # The model is loaded before the claim, so that a broken worker costs the batch no attempt.
        scorer = _scorer_or_fail(service, scorer_for, job)
        if scorer is None or (claim := _claim(service, batch_id, watch)) is None:
            return
        with _holding(service, job, claim):
            reviews = _fetch(service, claim, watch)
            with turn or nullcontext(), watch.timing("score"):
                outcomes = _outcomes(scorer, job, reviews)
            _finish(service, job, claim, outcomes, watch)
        service.commit_patiently(_wind_up, claim, watch)


def score_overlapped(
    service: Service,
    scorer_for: ScorerFor,
    job: Job,
    at_once: int,
    may_start: Callable[[], bool] = lambda: True,
) -> Generator[None, None, None]:
    """Score the job's waiting batches, pausing at each that ends. Those in hand always finish.

    While one is in the engine, others are fetched, tokenized or written.
    """
    in_hand: dict[Future[None], int] = {}
    # The last is there for the database's sake, and in the scorer would only take memory.
    turn = Semaphore(max(at_once - 1, 2))

    with ThreadPoolExecutor(at_once) as threads:
        while True:
            has_room = len(in_hand) < at_once and may_start()
            batch = (
                service.fetch_patiently(next_unclaimed, job.number, list(in_hand.values()))
                if has_room
                else None
            )
            if batch and not batch.strikes:
                # Loaded here, where Ctrl-C reaches it. A damaged model fails the job below.
                with suppress(BundleError):
                    service.patiently(scorer_for, job.model)
                scoring = partial(score_batch_of, service, scorer_for, job, batch.id, turn)
                in_hand[threads.submit(copy_context().run, scoring)] = batch.id
            elif in_hand:
                # A job that is still loading may soon have more.
                pause = LOADING_PAUSE if has_room and job.queue is None else None
                for ended in wait(in_hand, pause, FIRST_COMPLETED).done:
                    del in_hand[ended]
                    yield ended.result()
            elif batch:
                # It has failed before, so it runs alone: if it crashes us, no other is blamed.
                score_batch_of(service, scorer_for, job, batch.id)
                yield
            else:
                return


def _scorer_or_fail(service: Service, scorer_for: ScorerFor, job: Job) -> "Scorer | None":
    try:
        return service.patiently(scorer_for, job.model)
    except BundleError as error:
        fail_job(service, job, str(error))
        return None


def _claim(service: Service, batch_id: int, watch: _Stopwatch) -> Claim | None:
    with watch.timing("fetch"):
        return service.commit_patiently(
            claims.claim_batch, batch_id, service.settings.lease_seconds
        )


@contextmanager
def _holding(service: Service, job: Job, claim: Claim) -> Iterator[None]:
    """Keep the lease. A failure strikes the batch if its rows are at fault, or gives it back."""
    settings = service.settings
    renew = partial(service.database.commit, claims.renew_lease, claim, settings.lease_seconds)
    try:
        with repeating(renew, settings.renewal_seconds):
            yield
    except _RowsAtFaultError:
        service.patiently(strike_and_dispatch, service, claim)
    except BaseException:
        _give_back(service, job, claim)
        raise


def _fetch(service: Service, claim: Claim, watch: _Stopwatch) -> pa.Table:
    with watch.timing("fetch"):
        span = (claim.job_number, claim.first_position, claim.last_position)
        return service.fetch_patiently(unscored_reviews, *span)


def _finish(
    service: Service, job: Job, claim: Claim, outcomes: pa.Table, watch: _Stopwatch
) -> None:
    with watch.timing("write"):
        audit_share = service.settings.audit_share
        is_stored = service.commit_patiently(claims.finish_batch, claim, outcomes, audit_share)
    if is_stored:
        times = {f"{stage}_seconds": round(spent, 4) for stage, spent in watch.seconds.items()}
        with about(rows=len(outcomes), **times):
            _log.info("Stored a batch.")
    else:
        _log.warning("The claim on a batch was lost; its result is dropped.")
        del watch.seconds["write"]
        _give_back(service, job, claim)


def _wind_up(connection: Connection, claim: Claim, watch: _Stopwatch) -> None:
    if "write" in watch.seconds:  # Only a batch that was stored has its times kept.
        record_timing(connection, claim.batch_id, watch.seconds)
    end_if_complete(connection, claim.job_number)


def _outcomes(scorer: "Scorer", job: Job, reviews: pa.Table) -> pa.Table:
    try:
        results = scorer.score(reviews["text"], threshold=job.threshold)
        return score_rows(reviews["position"], results)
    except DeviceError:
        raise
    except Exception as error:
        cause = cause_of(error)
    _log.warning("Scoring a batch raised %s.", cause)
    try:
        scorer.score([_PROBE])
    except Exception:
        raise DeviceError(f"The engine fails on any text ({cause}). Check the device.") from None
    raise _RowsAtFaultError


def _give_back(service: Service, job: Job, claim: Claim) -> None:
    with suppress(UnavailableError):  # The lease then runs out instead.
        dispatch(service, job.queue, service.database.commit(claims.give_back, claim))
