"""The one function that scores a batch, for workers and for `score` alike."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa

from siftwell.errors import BundleError, DeviceError, UnavailableError
from siftwell.logs import about, cause_of
from siftwell.scheduler.batching import dispatch
from siftwell.scheduler.control import fail_job
from siftwell.scheduler.repeating import repeating
from siftwell.scheduler.rescue import strike_and_dispatch
from siftwell.service import Service
from siftwell.store.jobs import claims
from siftwell.store.jobs.claims import Claim
from siftwell.store.jobs.input_rows import unscored_reviews
from siftwell.store.jobs.jobs import Job, end_if_complete, job_of_batch
from siftwell.store.jobs.metrics import record_timing
from siftwell.store.jobs.scores import score_rows
from siftwell.worker.scorers import ScorerFor

if TYPE_CHECKING:
    from siftwell.models.scorer import Scorer

_log = logging.getLogger(__name__)

_PROBE = "It works."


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
    job = service.patiently(lambda: service.database.fetch(job_of_batch, batch_id))
    if job is None:
        return
    with about(job=job.id, batch=batch_id):
        # The model is loaded before the claim, so that a broken worker costs the batch no attempt.
        try:
            scorer = service.patiently(lambda: scorer_for(job.model))
        except BundleError as error:
            fail_job(service, job, str(error))
        else:
            _claim_and_score(service, scorer, job, batch_id)


def _claim_and_score(service: Service, scorer: "Scorer", job: Job, batch_id: int) -> None:
    database, watch = service.database, _Stopwatch()
    with watch.timing("fetch"):
        claim = service.patiently(
            lambda: database.commit(claims.claim_batch, batch_id, service.settings.lease_seconds)
        )
    if claim is None:
        return

    is_stored = False
    try:
        if not (is_stored := _score_claim(service, scorer, job, claim, watch)):
            _log.warning("The claim on a batch was lost; its result is dropped.")
            _give_back(service, job, claim)
    except _RowsAtFaultError:
        service.patiently(lambda: strike_and_dispatch(service, claim))
    except BaseException:
        _give_back(service, job, claim)
        raise

    def wind_up() -> None:
        with database.write() as connection:
            if is_stored:
                record_timing(connection, batch_id, watch.seconds)
            end_if_complete(connection, job.number)

    service.patiently(wind_up)


def _score_claim(
    service: Service, scorer: "Scorer", job: Job, claim: Claim, watch: _Stopwatch
) -> bool:
    database, settings = service.database, service.settings
    span = (job.number, claim.first_position, claim.last_position)
    renew = partial(database.commit, claims.renew_lease, claim, settings.lease_seconds)
    with repeating(renew, settings.renewal_seconds):
        with watch.timing("fetch"):
            reviews = service.patiently(lambda: database.fetch(unscored_reviews, *span))
        with watch.timing("score"):
            rows = _outcomes(scorer, job, reviews)
        with watch.timing("write"):
            is_stored = service.patiently(
                lambda: database.commit(claims.finish_batch, claim, rows, settings.audit_share)
            )
    if is_stored:
        times = {f"{stage}_seconds": round(spent, 4) for stage, spent in watch.seconds.items()}
        with about(rows=len(rows), **times):
            _log.info("Stored a batch.")
    return is_stored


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
