"""Accepting a job: stream its rows in, commit it, and only then publish."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from itertools import chain

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlalchemy.exc import IntegrityError

from siftwell.errors import (
    ConflictError,
    InputError,
    SiftwellError,
    UnavailableError,
    UnconfirmedError,
)
from siftwell.models.bundle import Bundle
from siftwell.prefetching import map_ahead
from siftwell.records import check_threshold, storable
from siftwell.registry.lookup import resolve_bundle
from siftwell.scheduler.batching import (
    CPU_BATCH_BYTES,
    GPU_BATCH_BYTES,
    LOCAL_BATCH_BYTES,
    BatchCutter,
    dispatch,
)
from siftwell.service import Service
from siftwell.store.access.reach import EVERYWHERE, Reach
from siftwell.store.jobs import jobs
from siftwell.store.jobs.batches import add_ranges
from siftwell.store.jobs.ingest import (
    OutdatedMarksError,
    count_settled,
    load_reviews,
    useful_writers,
)
from siftwell.store.jobs.input_rows import review_rows
from siftwell.store.jobs.jobs import Job
from siftwell.store.jobs.status import Status, read_status
from siftwell.store.jobs.tables import JobState, Queue
from siftwell.store.registry import save_bundle
from siftwell.store.review.intake import queue_reviews
from siftwell.store.sources.tombstones import read_marks
from siftwell.store.workers import live_workers

MAX_NAME_CHARACTERS = 200


@dataclass(frozen=True)
class JobRequest:
    model: str | None = None
    threshold: float | None = None
    key: str | None = None
    source: str | None = None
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


class _Fingerprint:
    """What makes two requests the same, however their rows were chunked."""

    def __init__(self, request: JobRequest, bundle: Bundle) -> None:
        # A request that names no model stays the same request when the default changes.
        self._options = [request.model and bundle.hash, request.threshold, request.source]
        self._digests = {name: sha256() for name in ("given_id", "text_hash", "kept")}

    def add(self, rows: pa.Table) -> None:
        for name in self._digests.keys() & rows.column_names:
            values = json.dumps(rows[name].to_pylist())[1:-1]
            self._digests[name].update(f"{values}, ".encode())

    def hexdigest(self) -> str:
        parts = [*self._options, *(digest.hexdigest() for digest in self._digests.values())]
        return sha256(json.dumps(parts).encode()).hexdigest()


def submit_job(
    service: Service,
    tables: Iterable[pa.Table],
    request: JobRequest,
    tell: Callable[[Status], object] = lambda _status: None,
) -> Job:
    """Store tables of `id`, `text` and kept columns as one job: all of their rows, or none.

    A request that repeats a key gets that key's job back, provided it is the same request.
    `tell` hears of the job as soon as it is committed, so that no later failure can hide it.
    """
    if not request.local:
        service.require_broker()
    bundle = resolve_bundle(service.database, request.model, allow_folder=request.allow_folder)
    fingerprint = _Fingerprint(request, bundle)
    # Reading ahead means that a missing file or column leaves no job behind.
    tables = iter(tables)
    first = next(tables, pa.table({"id": [], "text": []}))
    stream = _numbered_rows(chain([first], tables), fingerprint if request.key else None)

    if earlier := _earlier_job(service, request):
        for _ in stream:
            pass
        tell(_if_same_request(service, earlier, request, fingerprint))
        return earlier

    job = _create(service, request, bundle, first.drop_columns(["id", "text"]).column_names)
    cutter = None
    try:
        cutter = _load(service, job, stream, _batch_bytes(service, request))
        job, status, batch_ids = _accept(service, job, request, cutter, fingerprint)
    except BaseException as error:
        # Two requests raced with one key, and the other was accepted first.
        if isinstance(error, IntegrityError) and (earlier := _earlier_job(service, request)):
            service.database.commit(jobs.delete_unaccepted_job, job.number)
            tell(_if_same_request(service, earlier, request, fingerprint))
            return earlier
        if not _abandon(service, job, error) and cutter:
            raise UnconfirmedError(job.id) from error
        raise
    tell(status)
    dispatch(service, job.queue, batch_ids)
    return job


def _numbered_rows(
    tables: Iterable[pa.Table], fingerprint: _Fingerprint | None
) -> Iterator[pa.Table]:
    position = 1
    for table in filter(len, tables):
        rows = review_rows(table, position)
        position += len(rows)
        if fingerprint:
            fingerprint.add(rows)
        yield rows


def _earlier_job(service: Service, request: JobRequest) -> Job | None:
    if request.key is None:
        return None
    return service.database.fetch(jobs.job_with_key, request.key, request.reach.owner)


def _if_same_request(
    service: Service, earlier: Job, request: JobRequest, fingerprint: _Fingerprint
) -> Status:
    if earlier.fingerprint != fingerprint.hexdigest():
        raise ConflictError(
            f"The key {request.key!r} belongs to job {earlier.id}, which has other reviews or "
            "options. Use a new key."
        )
    return service.database.fetch(read_status, earlier)


def _create(service: Service, request: JobRequest, bundle: Bundle, kept: list[str]) -> Job:
    threshold = bundle.threshold if request.threshold is None else request.threshold
    with service.database.write() as connection:
        save_bundle(connection, bundle.hash, bundle.files, bundle.result_schema)
        return jobs.create_job(
            connection,
            model=bundle.hash,
            threshold=threshold,
            source=request.source,
            kept_columns=kept,
            owner=request.reach.owner,
        )


def _batch_bytes(service: Service, request: JobRequest) -> int:
    """A GPU's size only where no core might be handed such a batch."""
    if service.settings.batch_bytes:
        return service.settings.batch_bytes
    if request.local:
        from siftwell.models.devices import gpu_count  # It loads torch, as scoring soon will.

        on_gpu = request.device != "cpu" and gpu_count() > 0
        return GPU_BATCH_BYTES if on_gpu else LOCAL_BATCH_BYTES
    devices = {worker.device for worker in service.database.fetch(live_workers)}
    return GPU_BATCH_BYTES if devices == {"cuda"} else CPU_BATCH_BYTES


def _load(service: Service, job: Job, stream: Iterable[pa.Table], batch_bytes: int) -> BatchCutter:
    """A transaction per table, so that a long load never locks workers out of SQLite.

    While the database takes some tables, this thread reads and hashes the next.
    """
    with service.database.read() as connection:
        marks, writers = read_marks(connection, job.source), useful_writers(connection)

    def store(rows: pa.Table) -> tuple[pa.ChunkedArray, NDArray[np.bool_]]:
        nonlocal marks
        while True:
            try:
                return rows["text"], service.database.commit(load_reviews, job, rows, marks)
            except OutdatedMarksError:
                marks = service.database.fetch(read_marks, job.source)

    cutter = BatchCutter(batch_bytes)
    for texts, waiting in map_ahead(store, stream, writers):
        cutter.add(texts, waiting)
    return cutter


def _accept(
    service: Service, job: Job, request: JobRequest, cutter: BatchCutter, fingerprint: _Fingerprint
) -> tuple[Job, Status, list[int]]:
    shared_queue = Queue.LIVE if cutter.volume <= service.settings.live_bytes else Queue.BULK
    with service.database.write() as connection:
        jobs.accept_job(
            connection,
            job,
            total=cutter.total,
            queue=Queue.LOCAL if request.local else shared_queue,
            key=request.key,
            fingerprint=fingerprint.hexdigest() if request.key else None,
        )
        if count_settled(connection, job.number, cutter.total):
            queue_reviews(connection, job.number, 1, cutter.total, service.settings.audit_share)
        batch_ids = add_ranges(connection, job.number, cutter.ranges)
        if not batch_ids:
            jobs.end_if_complete(connection, job.number)
        return jobs.lock_job(connection, job.number), read_status(connection, job), batch_ids


def _abandon(service: Service, job: Job, error: BaseException) -> bool:
    """End a load that failed. False unless the job is known to have accepted nothing."""
    failure = str(error) if isinstance(error, SiftwellError) else jobs.UNFINISHED_LOAD
    # If the database is what failed, rescue abandons the job later.
    with suppress(UnavailableError), service.database.write() as connection:
        jobs.abandon_load(connection, job.number, JobState.FAILED, storable(failure))
        return jobs.lock_job(connection, job.number).queue is None
    return False
