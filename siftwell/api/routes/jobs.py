"""Submitting jobs, following them, and reading their results."""

import logging
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated, Any, BinaryIO, Literal, cast

import pyarrow as pa
from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from fastapi.responses import JSONResponse
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from siftwell.api.access import Submitter, TheService, require
from siftwell.api.downloads import MEDIA_TYPES, stream_tables
from siftwell.api.errors import ApiError
from siftwell.api.limits import SMALL_BODY_BYTES, allow_body
from siftwell.api.uploads import UPLOAD_BODY, Upload, UploadOptions, options_for_reading
from siftwell.api.waiting import TheEndings
from siftwell.errors import ConflictError, InputError, NotFoundError, SiftwellError
from siftwell.files import read_reviews
from siftwell.files.writing import as_json
from siftwell.logs import about
from siftwell.scheduler.control import cancel_job, get_job, job_status, retry_job
from siftwell.scheduler.payload import (
    Payload,
    read_payload,
    with_key,
    within_row_limit,
)
from siftwell.scheduler.submit import JobRequest, submit_job
from siftwell.service import Service
from siftwell.store.access.tokens import Caller, Role
from siftwell.store.jobs.jobs import Job, reached_by_key
from siftwell.store.jobs.listing import JobFilter, ShownState, list_statuses
from siftwell.store.jobs.refusals import refusal_of_key
from siftwell.store.jobs.results import page_ends, read_page, stream_results
from siftwell.store.jobs.status import Status
from siftwell.store.jobs.tables import Queue

_log = logging.getLogger(__name__)

MAX_JSON_BYTES = 100_000_000
MAX_PAGE_ROWS = 10_000
MAX_WAIT_SECONDS = 300

router = APIRouter(prefix="/v1/jobs", tags=["jobs"], dependencies=[Depends(require(Role.SERVICE))])


@dataclass(frozen=True)
class JobList:
    jobs: list[Status]


@dataclass(frozen=True)
class ResultPage:
    results: list[dict[str, Any]]
    total: int
    next: int | None


@dataclass(frozen=True)
class EndedJob(Status, ResultPage):
    """The status, and the first page of results."""


class _ResultResponse(JSONResponse):
    def render(self, content: object) -> bytes:
        return as_json(content).encode()


def _job(
    service: TheService,
    caller: Submitter,
    name: Annotated[str, Path(alias="id", title="Id or key")],
) -> Job:
    try:
        return get_job(service, name, caller.reach)
    except NotFoundError:
        if caller.reach.is_everything:  # A refused request belongs to no source.
            _raise_if_refused(service, name)
        raise ApiError(404, f"No job has the id or key {name!r}. Check it.", "id") from None


def _raise_if_refused(service: Service, key: str) -> None:
    if refusal := service.database.fetch(refusal_of_key, key):
        message = f"The Celery request with the key {key!r} was refused. {refusal.reason}"
        raise ApiError(404, message, "key")


async def _require_broker(service: TheService) -> None:
    try:
        service.require_broker()
    except InputError as error:
        raise ApiError(503, f"This server cannot queue jobs. {error}") from None


async def _idempotency_key(idempotency_key: Annotated[str | None, Header()] = None) -> str | None:
    # Headers arrive as Latin-1, and a key must be the same here as in a URL or a body.
    with suppress(UnicodeError):
        return idempotency_key and idempotency_key.encode("latin-1").decode()
    return idempotency_key


async def _json_body(request: Request, service: TheService) -> AsyncIterator[IO[bytes]]:
    """Read here and not by FastAPI, which would do so in memory, before the token is checked."""
    most = min(MAX_JSON_BYTES, service.settings.max_request_bytes)
    allow_body(request, most, "Split the job, or send a file to /v1/jobs/upload.")
    with SpooledTemporaryFile(SMALL_BODY_BYTES) as file:
        body = UploadFile(cast(BinaryIO, file))  # It writes in a thread once the file is on disk.
        async for chunk in request.stream():
            await body.write(chunk)
        yield file


def _payload_schema() -> dict[str, Any]:
    schema = Payload.model_json_schema()
    schema["properties"]["reviews"]["items"] = schema.pop("$defs")["Review"]
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


TheJob = Annotated[Job, Depends(_job)]
Key = Annotated[str | None, Depends(_idempotency_key)]
_QUEUES = [Depends(_require_broker)]


@router.post(
    "",
    status_code=202,
    response_model=Status,
    responses={200: {"model": EndedJob, "description": "With `wait`, the job ended in time."}},
    dependencies=_QUEUES,
    openapi_extra=_payload_schema(),
)
async def submit(
    service: TheService,
    caller: Submitter,
    key: Key,
    body: Annotated[IO[bytes], Depends(_json_body)],
    endings: TheEndings,
    wait: Annotated[
        float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for the results.")
    ] = 0,
) -> Response:
    """Queue reviews as one job. The answer comes once it is committed, or with `wait` ended."""

    def accept() -> Status:
        return _accept(service, caller, *read_payload(body, service.settings, key))

    status = await run_in_threadpool(accept)
    if not wait:
        return _answer(status)
    if not status.has_ended:
        await endings.wait_for(status.id, wait)
    try:
        return await run_in_threadpool(_answer_after_waiting, service, status.id)
    except SiftwellError as error:  # The job is committed, so the caller must learn its id.
        _log.warning("%s", error)
        return _answer(status)


def _answer_after_waiting(service: Service, job_id: str) -> Response:
    job = get_job(service, job_id)
    status = job_status(service, job)
    if not job.has_ended or not status.has_ended:
        return _answer(status)
    return _answer(status, _page(service, job, 0, MAX_PAGE_ROWS))


def _answer(status: Status, page: ResultPage | None = None) -> Response:
    location = {"Location": f"{router.prefix}/{status.id}"}
    if page is None:
        return JSONResponse(vars(status), 202, location)
    return _ResultResponse(vars(status) | vars(page), 200, location)


@router.post(
    "/upload",
    status_code=202,
    response_model=Status,
    dependencies=_QUEUES,
    openapi_extra=UPLOAD_BODY,
)
def upload(
    service: TheService,
    caller: Submitter,
    key: Key,
    options: Annotated[UploadOptions, Query()],
    file: Upload,
) -> Response:
    """Queue the reviews in a file, sent as the body or in the form field `file`."""

    def tables() -> Iterator[pa.Table]:
        with file.named():
            yield from read_reviews([file.path], options_for_reading(options), lambda _note: None)

    request = with_key(options, key).request()
    return _answer(_accept(service, caller, within_row_limit(tables(), service.settings), request))


def _accept(
    service: Service, caller: Caller, tables: Iterable[pa.Table], request: JobRequest
) -> Status:
    told: list[Status] = []
    try:
        job = submit_job(service, tables, replace(request, reach=caller.reach), told.append)
    except ConflictError as error:
        raise ApiError(409, str(error), "key" if request.key else None) from None
    with about(job=job.id):
        _log.info("Accepted %d reviews.", job.total)
    return told[0]


@router.get("")
def list_jobs(
    service: TheService,
    caller: Submitter,
    key: str | None = None,
    source: str | None = None,
    state: ShownState | None = None,
    before: Annotated[str | None, Query(description="The last job of the page before.")] = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 20,
) -> JobList:
    """The latest jobs, newest first, or the one with a key."""
    if key is None:
        wanted = JobFilter(source, state, before=before)
        return JobList(service.database.fetch(list_statuses, wanted, limit, caller.reach))
    job = service.database.fetch(reached_by_key, key, caller.reach)
    return JobList([job_status(service, job)] if job else [])


@router.get("/{id}")
def status(service: TheService, job: TheJob) -> Status:
    """A job's state and live counts."""
    return job_status(service, job)


@router.get(
    "/{id}/results",
    response_model=ResultPage,
    responses={200: {"content": {MEDIA_TYPES[name]: {} for name in ("csv", "jsonl", "parquet")}}},
)
def results(
    service: TheService,
    job: TheJob,
    output_format: Annotated[
        Literal["json", "csv", "jsonl", "parquet"], Query(alias="format")
    ] = "json",
    after: Annotated[int, Query(ge=0, description="For `json`: the last page's `next`.")] = 0,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_ROWS, description="For `json`.")] = 1_000,
) -> Response:
    """An ended job's results in input order: a page of JSON, or all of them as a file."""
    if output_format == "json":
        return _ResultResponse(vars(_page(service, job, after, limit)))
    schema, pages = stream_results(service.database, job)
    return stream_tables(pages, schema, output_format, job.id)


def _page(service: Service, job: Job, after: int, limit: int) -> ResultPage:
    schema, _ = stream_results(service.database, job)
    after = min(after, job.total)
    last = min(after + limit, job.total)
    if job.kept_columns:
        last = service.database.fetch(page_ends, job, after + 1, last)[0]
    rows = service.database.fetch(read_page, job, schema, after + 1, last).to_pylist()
    return ResultPage(rows, job.total, last if last < job.total else None)


@router.post("/{id}/cancel")
def cancel(service: TheService, job: TheJob) -> Status:
    """Stop a job. Its scored rows stay, and the rest get the error `cancelled`."""
    cancel_job(service, job)
    return job_status(service, job)


@router.post("/{id}/retry", status_code=202, dependencies=_QUEUES)
def retry(service: TheService, job: TheJob) -> Status:
    """Queue again the rows that ended as `scoring_failed` or `cancelled`."""
    if job.queue == Queue.LOCAL:
        raise ConflictError(f"Job {job.id} was made by `siftwell score`. Use `siftwell retry`.")
    retry_job(service, job)
    return job_status(service, job)
