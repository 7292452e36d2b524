"""The review queue over HTTP: sheets out, verdicts in."""

import tempfile
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Annotated, Literal

import anyio
from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import StreamingResponse
from starlette.types import Message, Send

from siftwell.api.access import AnyCaller, TheService
from siftwell.api.downloads import MEDIA_TYPES, stream_tables
from siftwell.api.uploads import UPLOAD_BODY, Upload
from siftwell.files import ReadOptions
from siftwell.review.items import MAX_REVIEWER_CHARACTERS, choices_for
from siftwell.review.sheets import label_studio
from siftwell.review.sheets.export import LABEL_STUDIO, write_sheet
from siftwell.review.sheets.handout import DUE_DAYS, MOST_DUE_DAYS, hand_out
from siftwell.review.sheets.importing import ImportReport, import_verdicts
from siftwell.review.status import QueueStatus, queue_status
from siftwell.review.verdicts import LABELLED, labelled_reviews
from siftwell.store.database import Database
from siftwell.store.review.selection import Selection

router = APIRouter(prefix="/v1/review", tags=["review"])

_CHUNK_BYTES = 256_000

_TableFormat = Literal["csv", "jsonl", "parquet"]
_SheetFormat = Literal[_TableFormat, "xlsx", "label-studio"]


async def _selection(
    source: str | None = None,
    job: str | None = None,
    reason: Literal["low_confidence", "unfamiliar_text", "audit"] | None = None,
    since: date | None = None,
    until: date | None = None,
) -> Selection:
    return Selection(source, job, reason, since, until)


_Selected = Annotated[Selection, Depends(_selection)]


@router.get("/status")
def review_status(service: TheService, _caller: AnyCaller, selection: _Selected) -> QueueStatus:
    """The counts, and the audited error rate among accepted rows."""
    return queue_status(service.database, selection)


@router.post("/export", response_class=Response)
def export_sheet(
    service: TheService,
    _caller: AnyCaller,
    selection: _Selected,
    sheet_format: Annotated[_SheetFormat, Query(alias="format")] = "csv",
    limit: Annotated[int | None, Query(ge=1)] = None,
    again: bool = False,
    due_days: Annotated[float, Query(gt=0, le=MOST_DUE_DAYS)] = DUE_DAYS,
) -> Response:
    """Hand out the open items, most doubtful first. A download that is cut off hands out none."""
    selection = replace(selection, limit=limit)
    return _SheetResponse(service.database, selection, sheet_format, again, due_days)


@router.get("/label-studio-config", response_class=Response)
def label_studio_config(service: TheService, _caller: AnyCaller) -> Response:
    """The labelling config for exported tasks."""
    config = label_studio.config(choices_for(service.database))
    return Response(config, media_type="application/xml")


@router.post("/import", openapi_extra=UPLOAD_BODY)
def import_sheet(
    service: TheService,
    caller: AnyCaller,
    upload: Upload,
    reviewer: Annotated[str | None, Query(max_length=MAX_REVIEWER_CHARACTERS)] = None,
    sheet: str | None = None,
    encoding: str | None = None,
    dry_run: bool = False,
) -> ImportReport:
    """Store a returned file's verdicts. Rows that cannot be used are listed; the rest are kept."""
    with upload.named():
        options = ReadOptions(sheet=sheet, encoding=encoding)
        return import_verdicts(
            service.database, upload.path, caller.name, options, reviewer=reviewer, dry_run=dry_run
        )


@router.get("/verdicts", response_class=Response)
def verdicts(
    service: TheService,
    _caller: AnyCaller,
    selection: _Selected,
    table_format: Annotated[_TableFormat, Query(alias="format")] = "jsonl",
) -> Response:
    """The judged reviews as training data."""
    pages = labelled_reviews(service.database, selection)
    return stream_tables(pages, LABELLED, table_format, "verdicts")


class _SheetResponse(StreamingResponse):
    """Written whole, then sent. The hand-out is confirmed just before the body's end mark."""

    def __init__(
        self,
        database: Database,
        selection: Selection,
        sheet_format: str,
        again: bool,
        due_days: float,
    ) -> None:
        suffix = "json" if sheet_format == LABEL_STUDIO else sheet_format
        disposition = {"Content-Disposition": f'attachment; filename="review.{suffix}"'}
        media_type = MEDIA_TYPES.get(suffix, "application/json")
        super().__init__((), headers=disposition, media_type=media_type)
        self._hand_out = partial(hand_out, database, selection, again=again, due_days=due_days)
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
