"""The review queue over HTTP: sheets out, verdicts in."""

import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

import anyio
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Message, Send

from siftwell.api.access import AnyCaller, TheService
from siftwell.api.downloads import MEDIA_TYPES, stream_tables
from siftwell.api.uploads import UPLOAD_BODY, Upload
from siftwell.files import ReadOptions
from siftwell.review.items import MAX_REVIEWER_CHARACTERS
from siftwell.review.questions import read_questions
from siftwell.review.sheets import label_studio
from siftwell.review.sheets.export import LABEL_STUDIO, write_sheet
from siftwell.review.sheets.handout import DUE_DAYS, MOST_DUE_DAYS, Handout, hand_out
from siftwell.review.sheets.importing import ImportReport, import_verdicts
from siftwell.review.status import QueueStatus, dismiss_items, queue_status
from siftwell.review.verdicts import LABELLED, labelled_reviews
from siftwell.store.review.selection import FILTERS, Filter, Selection, read_selection
from siftwell.store.review.subjects import asking_jobs

router = APIRouter(prefix="/v1/review", tags=["review"])

_CHUNK_BYTES = 256_000

_Reviewer = Annotated[str | None, Query(max_length=MAX_REVIEWER_CHARACTERS)]
_TableFormat = Literal["csv", "jsonl", "parquet"]
_SheetFormat = Literal[_TableFormat, "xlsx", "label-studio"]


def written_filters(request: Request) -> dict[str, list[str]]:
    """What the query gives for each filter. A form's blank field gives nothing."""
    query = request.query_params
    return {each.name: list(filter(None, query.getlist(each.name))) for each in FILTERS}


async def _selection(request: Request, caller: AnyCaller) -> Selection:
    return read_selection(written_filters(request), reach=caller.reach)


def _documented(each: Filter) -> dict[str, object]:
    schema: dict[str, object] = {"type": "string"}
    schema |= {"enum": each.choices} if each.choices else {"format": "date"} if each.is_day else {}
    schema = {"type": "array", "items": schema} if each.repeats else schema
    return {"name": each.name, "in": "query", "description": each.help, "schema": schema}


_Selected = Annotated[Selection, Depends(_selection)]
_FILTERED = {"parameters": list(map(_documented, FILTERS))}


@router.get("/status", openapi_extra=_FILTERED)
def review_status(service: TheService, selection: _Selected) -> QueueStatus:
    """The counts, the audited error rates, and the agreement of reviewers and with stars."""
    return queue_status(service.database, selection, with_stars=True)


@router.post("/dismiss", openapi_extra=_FILTERED)
def dismiss(service: TheService, selection: _Selected, undo: bool = False) -> dict[str, int]:
    """Take waiting items out of the queue with no verdict, or with `undo` put them back."""
    return {"items": dismiss_items(service.database, selection, undo=undo)}


@router.post("/export", response_class=Response, openapi_extra=_FILTERED)
def export_sheet(
    service: TheService,
    selection: _Selected,
    sheet_format: Annotated[_SheetFormat, Query(alias="format")] = "csv",
    limit: Annotated[int | None, Query(ge=1)] = None,
    again: bool = False,
    due_days: Annotated[float, Query(gt=0, le=MOST_DUE_DAYS)] = DUE_DAYS,
    reviewer: _Reviewer = None,
) -> Response:
    """Hand out the open items, in queue order. A download that is cut off hands out none."""
    selection = replace(selection, limit=limit)
    how: dict[str, Any] = {"again": again, "due_days": due_days, "reviewer": reviewer}
    return _SheetResponse(partial(hand_out, service.database, selection, **how), sheet_format)


@router.get("/label-studio-config", response_class=Response, openapi_extra=_FILTERED)
def label_studio_config(service: TheService, selection: _Selected) -> Response:
    """The labelling config for the tasks that wait or are out."""
    with service.database.read() as connection:
        models = {model for model, _ in asking_jobs(connection, selection)}
        asked = [each for model, each in read_questions(connection).items() if model in models]
    config = label_studio.config(asked)
    return Response(config, media_type="application/xml")


@router.post("/import", openapi_extra=UPLOAD_BODY)
def import_sheet(
    service: TheService,
    caller: AnyCaller,
    upload: Upload,
    reviewer: _Reviewer = None,
    sheet: str | None = None,
    encoding: str | None = None,
    dry_run: bool = False,
) -> ImportReport:
    """Store a returned file's verdicts. Rows that cannot be used are listed; the rest are kept."""
    with upload.named():
        options = ReadOptions(sheet=sheet, encoding=encoding)
        return import_verdicts(
            service,
            upload.path,
            caller.name,
            options,
            reviewer=reviewer,
            dry_run=dry_run,
            reach=caller.reach,
        )


@router.get("/verdicts", response_class=Response, openapi_extra=_FILTERED)
def verdicts(
    service: TheService,
    selection: _Selected,
    table_format: Annotated[_TableFormat, Query(alias="format")] = "jsonl",
) -> Response:
    """The judged reviews as training data."""
    pages = labelled_reviews(service.database, selection)
    return stream_tables(pages, LABELLED, table_format, "verdicts")


class _SheetResponse(StreamingResponse):
    """Written whole, then sent. The hand-out is confirmed just before the body's end mark."""

    def __init__(
        self, handing_out: Callable[[], AbstractContextManager[Handout]], sheet_format: str
    ) -> None:
        suffix = "json" if sheet_format == LABEL_STUDIO else sheet_format
        disposition = {"Content-Disposition": f'attachment; filename="review.{suffix}"'}
        media_type = MEDIA_TYPES.get(suffix, "application/json")
        super().__init__((), headers=disposition, media_type=media_type)
        self._hand_out = handing_out
        self._format = sheet_format

    async def stream_response(self, send: Send) -> None:
        # A thread outside the shared pool, so that slow readers cannot starve other requests.
        await anyio.to_thread.run_sync(self._deliver, send, limiter=anyio.CapacityLimiter(1))
        await send({"type": "http.response.body"})

    def _deliver(self, send: Send) -> None:
        async def forward(message: Message) -> None:
            await send(message)

        def emit(kind: str, **message: object) -> None:
            anyio.from_thread.run(forward, {"type": f"http.response.{kind}", **message})
            anyio.from_thread.check_cancelled()  # Raises once the client has gone.

        with self._hand_out() as handout, tempfile.TemporaryFile() as file:
            write_sheet(handout, file, self._format)
            file.seek(0)
            self.headers["Siftwell-Items"] = str(handout.rows)
            emit("start", status=self.status_code, headers=self.raw_headers)
            while chunk := file.read(_CHUNK_BYTES):
                emit("body", body=chunk, more_body=True)
                handout.database.commit(handout.keep_alive)
            handout.confirm()
