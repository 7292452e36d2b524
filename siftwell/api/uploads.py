"""A file from a request, kept on disk with no name."""

import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import IO, Annotated, Any

from fastapi import Depends, Request
from pydantic import Field, create_model
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from siftwell.api.access import AnyCaller, TheService
from siftwell.api.downloads import MEDIA_TYPES
from siftwell.api.errors import ApiError
from siftwell.api.limits import allow_body
from siftwell.errors import InputError
from siftwell.files.options import ReadOptions, flag_of
from siftwell.files.paths import NamelessFile, suffix_of
from siftwell.scheduler.payload import FieldError, JobOptions

_BINARY = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}
UPLOAD_BODY = {
    "requestBody": {
        "required": True,
        "content": {
            "application/octet-stream": {"schema": _BINARY},
            "multipart/form-data": {"schema": _FORM},
        },
    }
}

_SUFFIXES = {media_type: f".{name}" for name, media_type in MEDIA_TYPES.items()} | {
    "application/json": ".json",
    "application/zip": ".zip",
}
_PLAIN_SUFFIX = re.compile(r"\.[a-z0-9]{1,10}")
_PARAMETERS = {flag_of(each.name): each.name for each in fields(ReadOptions)}
_CLI_OPTION = re.compile("|".join(_PARAMETERS))

_READER_FIELDS: dict[str, Any] = {
    each.name: (each.type, Field(each.default, description=each.metadata["help"]))
    for each in fields(ReadOptions)
    if each.name not in JobOptions.model_fields
}
_FILENAME = Field(None, description="Names a raw body; its suffix hints the format.")
UploadOptions: Any = create_model(
    "UploadOptions", __base__=JobOptions, filename=(str | None, _FILENAME), **_READER_FIELDS
)


def options_for_reading(options: JobOptions) -> ReadOptions:
    return ReadOptions(**options.model_dump(include=set(_PARAMETERS.values())))


@dataclass(frozen=True)
class UploadedFile:
    path: str
    name: str

    @contextmanager
    def named(self) -> Iterator[None]:
        """Errors speak of the client's file and parameters, not of our path and CLI options."""
        try:
            yield
        except FieldError:
            raise
        except InputError as error:
            option = _CLI_OPTION.search(str(error))
            error = error.reworded(self._in_own_terms)
            refusal = FieldError(str(error), _PARAMETERS[option[0]] if option else "file")
            refusal.in_full = error.in_full
            raise refusal from None

    def _in_own_terms(self, message: str) -> str:
        message = message.replace(self.path, self.name)
        return _CLI_OPTION.sub(lambda found: _PARAMETERS[found[0]], message)


async def _receive(
    request: Request, service: TheService, _caller: AnyCaller, filename: str = ""
) -> AsyncIterator[UploadedFile]:
    allow_body(request, service.settings.max_request_bytes, "Split the file, or gzip it.")
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    with tempfile.TemporaryFile() as copy:
        if media_type == "multipart/form-data":
            filename = await _save_form_file(request, copy) or filename
        else:
            async for chunk in request.stream():
                await run_in_threadpool(copy.write, chunk)
        copy.seek(0)
        # The suffix is a hint for the reader, and all that is taken from the client's name.
        suffix = suffix_of(filename)
        if not _PLAIN_SUFFIX.fullmatch(suffix):
            suffix = _SUFFIXES.get(media_type, "")
        shown = filename if filename.isprintable() and 0 < len(filename) <= 200 else "the upload"
        yield UploadedFile(NamelessFile(copy, suffix), shown)


async def _save_form_file(request: Request, copy: IO[bytes]) -> str | None:
    async with request.form(max_files=1, max_fields=20) as form:
        file = form.get("file")
        stray = next((name for name, value in form.multi_items() if value is not file), None)
        if stray is not None or not isinstance(file, UploadFile):
            message = "Send one file in the form field `file`, and any options in the query string."
            raise ApiError(422, message, stray or "file")
        await run_in_threadpool(shutil.copyfileobj, file.file, copy)
        return file.filename


Upload = Annotated[UploadedFile, Depends(_receive)]
