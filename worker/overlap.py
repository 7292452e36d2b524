"""Several batches at once: while one is in the engine, others are fetched, tokenized or written."""

from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import copy_context
from functools import partial

from siftwell.errors import BundleError
from siftwell.service import Service
from siftwell.store.jobs.claims import next_unclaimed
from siftwell.store.jobs.jobs import Job
from siftwell.worker.batch import score_batch
from siftwell.worker.scorers import ScorerFor


def score_overlapped(
    service: Service,
    scorer_for: ScorerFor,
    job: Job,
    at_once: int,
    may_start: Callable[[], bool] = lambda: True,
) -> Generator[None, None, None]:
    """Score the job's waiting batches, pausing at each that ends. Those in hand always finish."""
    in_hand: dict[Future[None], int] = {}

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
                scoring = partial(score_batch, service, scorer_for, batch.id)
                in_hand[threads.submit(copy_context().run, scoring)] = batch.id
            elif in_hand:
                for ended in wait(in_hand, return_when=FIRST_COMPLETED).done:
                    del in_hand[ended]
                    yield ended.result()
            elif batch:
                # It has failed before, so it runs alone: if it crashes us, no other is blamed.
                score_batch(service, scorer_for, batch.id)
                yield
            else:
                return
