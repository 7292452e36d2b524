"""Accepting a job: stream its rows in, commit it, and only then publish."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import pyarrow as pa
from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from siftwell.errors import (
    ConflictError,
    InputError,
    NotFoundError,
    SiftwellError,
    UnavailableError,
    UnconfirmedError,
)
from siftwell.models.bundle import Bundle
from siftwell.records import check_threshold, storable
from siftwell.registry.lookup import resolve_bundle
from siftwell.scheduler.batching import (
    CPU_BATCH_BYTES,
    GPU_BATCH_BYTES,
    BatchCutter,
    dispatch,
)
from siftwell.scheduler.loading import Carried, Reading, load_at_once, load_job
from siftwell.service import Service
from siftwell.settings import Settings
from siftwell.store.access.reach import EVERYWHERE, Reach
from siftwell.store.jobs import jobs
from siftwell.store.jobs.batches import add_ranges
from siftwell.store.jobs.ingest import count_settled
from siftwell.store.jobs.jobs import Job
from siftwell.store.jobs.status import Status, read_status
from siftwell.store.jobs.tables import JobState, Queue
from siftwell.store.registry import save_bundle
from siftwell.store.sources.reuse import is_repeatable
from siftwell.store.workers import live_workers

MAX_NAME_CHARACTERS = 200

# Scores a job's batches as they are added, and has none in hand once its block has ended.
ScoringEarly = Callable[[Job], AbstractContextManager[object]]


@dataclass(frozen=True)
class JobRequest:
    model: str | None = None
    threshold: float | None = None
    key: str | None = None
    source: str | None = None
    snapshot: bool = False  # These are all of the source's reviews, so any other is deleted.
    local: bool = False  # The caller scores the job itself.
    device: str | None = None  # Where a local job will be scored, if not on the usual device.
    allow_folder: bool = True  # False for a request from outside, which may name no path here.
    reach: Reach = EVERYWHERE  # The caller's.

    def __post_init__(self) -> None:
        check_threshold(self.threshold)
        for what, name in (("key", self.key), ("source", self.source)):
            if name is not None and not (
                0 < len(name) <= MAX_NAME_CHARACTERS and name.isprintable()
            ):
                raise InputError(
                    f"The {what} cannot be used. Give 1 to {MAX_NAME_CHARACTERS} printable "
                    "characters."
                )
        if self.source is not None:
            self.reach.require_source(self.source)
        elif self.snapshot:
            raise InputError("A snapshot replaces the reviews of a source. Name that source too.")


class _Accepted(NamedTuple):
    job: Job
    status: Status
    batch_ids: list[int]


def submit_job(
    service: Service,
    tables: Iterable[pa.Table | Carried],
    request: JobRequest,
    tell: Callable[[Status], object] = lambda _status: None,
    scoring_early: ScoringEarly | None = None,
) -> Job:
    """Store tables of `id`, `text` and kept columns as one job: all of their rows, or none.

    A request that repeats a key gets that key's job back, provided it is the same request.
    `tell` hears of the job as soon as it is committed, so that no later failure can hide it.
    """
    if not request.local:
        service.require_broker()
    bundle = resolve_bundle(service.database, request.model, allow_folder=request.allow_folder)
    try:
        reading = _start_reading(tables, request, bundle)
    except InputError as error:
        # Often nobody is watching a submit, so it fails in sight, as one with a later fault does.
        if not request.local:
            _abandon(service, service.database.commit(_create, request, bundle), error)
        raise

    in_parts = partial(_store_job, scoring_early=scoring_early)
    store = _store_at_once if _is_small(tables, service.settings) else in_parts
    if _job_with_key(service, request):
        for _ in reading:  # For its fingerprint.
            pass
    elif accepted := store(service, request, bundle, reading):
        return _start(service, accepted, tell)
    return _repeated_job(service, request, reading, tell)


def carriable_job(service: Service, job_id: str, request: JobRequest) -> Job | None:
    """That job, if the request may give its rows as `Carried` instead of reading them again."""
    bundle = resolve_bundle(service.database, request.model, allow_folder=request.allow_folder)
    with suppress(NotFoundError), service.database.read() as connection:
        job = jobs.find_job(connection, job_id, request.reach)
        wanted = (request.source, bundle.hash, _threshold(request, bundle))
        if (job.source, job.model, job.threshold) == wanted and is_repeatable(connection, job):
            return job
    return None


def _start_reading(
    tables: Iterable[pa.Table | Carried], request: JobRequest, bundle: Bundle
) -> Reading:
    """Reads the first table now, so that a missing file or column leaves no local job behind."""
    rest = iter(tables)
    parts = chain(list(islice(rest, 1)), rest)
    # A request that names no model stays the same request when the default changes.
    options = [request.model and bundle.hash, request.threshold, request.source]
    return Reading(parts, options + ["snapshot"] * request.snapshot if request.key else None)


def _job_with_key(service: Service, request: JobRequest) -> Job | None:
    if request.key is None:
        return None
    return service.database.fetch(jobs.job_with_key, request.key, request.reach.owner)


def _repeated_job(
    service: Service, request: JobRequest, reading: Reading, tell: Callable[[Status], object]
) -> Job:
    earlier = _job_with_key(service, request)
    if earlier is None or earlier.fingerprint != reading.fingerprint:
        raise ConflictError(
            f"The key {request.key!r} belongs to job {earlier and earlier.id}, which has other "
            "reviews or options. Use a new key."
        )
    tell(service.database.fetch(read_status, earlier))
    return earlier


def _store_job(
    service: Service,
    request: JobRequest,
    bundle: Bundle,
    reading: Reading,
    scoring_early: ScoringEarly | None,
) -> _Accepted | None:
    """Load and accept a new job. None if a request with the same key was accepted first."""
    batch_bytes = _batch_bytes(service, request)
    job, cutter = service.database.commit(_create, request, bundle), None
    try:
        with scoring_early(job) if scoring_early else nullcontext():
            loaded = load_job(
                service.database, job, reading, batch_bytes, early_batches=bool(scoring_early)
            )
        cutter = loaded
        return service.database.commit(_accept, service.settings, job, request, reading, cutter)
    except BaseException as error:
        if isinstance(error, IntegrityError) and _job_with_key(service, request):
            service.database.commit(jobs.delete_unaccepted_job, job.number)
            return None
        if not _abandon(service, job, error) and cutter:
            raise UnconfirmedError(job.id) from error
        raise


def _is_small(tables: Iterable[pa.Table | Carried], settings: Settings) -> bool:
    """Only a list is known to be: asking a reader for more might wait on a pipe."""
    if not isinstance(tables, list) or any(isinstance(each, Carried) for each in tables):
        return False
    return bool(sum(table.nbytes for table in tables) <= settings.live_bytes)


def _store_at_once(
    service: Service, request: JobRequest, bundle: Bundle, reading: Reading
) -> _Accepted | None:
    """As `_store_job` in one transaction, since commits would be most of a small job's time."""
    batch_bytes, accepted = service.settings.batch_bytes or CPU_BATCH_BYTES, None
    try:
        with service.database.write() as connection:
            job = _create(connection, request, bundle)
            cutter = load_at_once(connection, job, reading, batch_bytes)
            accepted = _accept(connection, service.settings, job, request, reading, cutter)
    except BaseException as error:
        if accepted:
            raise UnconfirmedError(accepted.job.id) from error
        if not (isinstance(error, IntegrityError) and _job_with_key(service, request)):
            raise
    return accepted


def _start(service: Service, accepted: _Accepted, tell: Callable[[Status], object]) -> Job:
    """Publish the job's batches, or end it if it has none. Failing that, rescue will."""
    job, status, batch_ids = accepted
    try:
        if not batch_ids:
            with suppress(UnavailableError), service.database.write() as connection:
                jobs.end_if_complete(connection, job.number)
                job, status = jobs.lock_job(connection, job.number), read_status(connection, job)
    finally:
        tell(status)
    dispatch(service, job.queue, batch_ids)
    return job


def _threshold(request: JobRequest, bundle: Bundle) -> float:
    return bundle.threshold if request.threshold is None else request.threshold


def _create(connection: Connection, request: JobRequest, bundle: Bundle) -> Job:
    save_bundle(connection, bundle.hash, bundle.files, bundle.result_schema)
    return jobs.create_job(
        connection,
        model=bundle.hash,
        threshold=_threshold(request, bundle),
        source=request.source,
        is_snapshot=request.snapshot,
        owner=request.reach.owner,
    )


def _batch_bytes(service: Service, request: JobRequest) -> int:
    """A GPU's size only where no core might be handed such a batch."""
    if service.settings.batch_bytes:
        return service.settings.batch_bytes
    if request.local:
        from siftwell.models.devices import choose_device  # It may load torch, as scoring will.

        return CPU_BATCH_BYTES if choose_device(request.device) == "cpu" else GPU_BATCH_BYTES
    devices = {worker.device for worker in service.database.fetch(live_workers)}
    return GPU_BATCH_BYTES if devices == {"cuda"} else CPU_BATCH_BYTES


def _accept(
    connection: Connection,
    settings: Settings,
    job: Job,
    request: JobRequest,
    reading: Reading,
    cutter: BatchCutter,
) -> _Accepted:
    shared_queue = Queue.LIVE if cutter.volume <= settings.live_bytes else Queue.BULK
    job = jobs.accept_job(
        connection,
        job,
        total=cutter.total,
        queue=Queue.LOCAL if request.local else shared_queue,
        key=request.key,
        fingerprint=reading.fingerprint,
        kept=reading.kept,
    )
    count_settled(connection, job.number, cutter.total, settings.audit_share)
    batch_ids = add_ranges(connection, job.number, cutter.ranges)
    return _Accepted(job, read_status(connection, job), batch_ids)


def _abandon(service: Service, job: Job, error: BaseException) -> bool:
    """End a load that failed. False unless the job is known to have accepted nothing."""
    failure = str(error) if isinstance(error, SiftwellError) else jobs.UNFINISHED_LOAD
    # If the database is what failed, rescue abandons the job later.
    with suppress(UnavailableError), service.database.write() as connection:
        jobs.abandon_load(connection, job.number, JobState.FAILED, storable(failure))
        return jobs.lock_job(connection, job.number).queue is None
    return False
