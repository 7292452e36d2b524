"""A job as another service sends it, over HTTP or Celery. No error quotes a review."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import IO, Annotated, Any, Literal, NotRequired, TypeVar

import pyarrow as pa
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    TypeAdapter,
    ValidationError,
    with_config,
)
from pydantic_core.core_schema import int_schema, none_schema, str_schema, union_schema
from typing_extensions import TypedDict

from siftwell.errors import InputError
from siftwell.files import ReadOptions, kept_names
from siftwell.files.columns.dates_and_stars import with_dates_and_stars
from siftwell.files.json.scanner import JsonScanner, OversizedValueError
from siftwell.files.limits import BLOCK_BYTES, MAX_ROW_BYTES, TABLE_ROWS
from siftwell.files.reading import date_and_stars
from siftwell.records import string_array
from siftwell.scheduler.submit import JobRequest
from siftwell.settings import Settings

MAX_KEPT_COLUMNS = 100

_NO_OBJECT = 'The request is not an object. Send {"reviews": [{"text": …}]}.'
_Options = TypeVar("_Options", bound="JobOptions")


class FieldError(InputError):
    def __init__(self, message: str, field: str) -> None:
        super().__init__(message)
        self.field = field


class TooLargeError(FieldError):
    """The request is past a stated limit."""


class MalformedError(FieldError):
    """The request is not JSON."""


# One error for the field, where a plain union would give one for each of its members.
_ID = union_schema(
    [str_schema(strict=True), int_schema(strict=True), none_schema()],
    custom_error_type="id_type",
    custom_error_message="Input should be a string or a whole number",
)


@with_config(ConfigDict(strict=True, extra="allow"))
class Review(TypedDict):
    id: NotRequired[Annotated[str | int | None, GetPydanticSchema(lambda *_: _ID)]]
    text: str | None


class JobOptions(BaseModel):
    # A misspelt option must not be passed over.
    model_config = ConfigDict(extra="forbid")

    key: str | None = Field(None, description="The same key and request give the same job.")
    source: str | None = Field(None, description="Where the reviews come from.")
    model: str | None = Field(None, description="A shipped or registered name, or a hash.")
    threshold: float | None = Field(None, description="Flag reviews with less confidence.")
    keep: list[str] = Field(
        [], max_length=MAX_KEPT_COLUMNS, description="Other fields to carry into the results."
    )
    date_column: str | None = Field(None, description="The field with each review's own date.")
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        None, description="How to read 03/04/26, where no other date tells."
    )
    stars_column: str | None = Field(None, description="The field with its rating, from 1 to 5.")
    snapshot: bool = Field(
        False, description="These are all of the source's reviews: any other has been deleted."
    )

    def request(self) -> JobRequest:
        if not all(name and name.isprintable() for name in self.keep):
            raise FieldError("A name to keep cannot be used. Give printable characters.", "keep")
        options = {name: getattr(self, name) for name in ("key", "source", "model", "threshold")}
        for name, value in options.items():  # One at a time, to learn which is at fault.
            try:
                JobRequest(**{name: value})
            except InputError as error:
                raise FieldError(str(error), name) from None
        if self.snapshot and self.source is None:
            raise FieldError(
                "A snapshot replaces the reviews of a source. Give `source`.", "source"
            )
        return JobRequest(**options, snapshot=self.snapshot, allow_folder=False)


class Payload(JobOptions):
    model_config = ConfigDict(strict=True)

    reviews: list[Review]


_REVIEWS = TypeAdapter(Annotated[list[Review], Field(strict=True, fail_fast=True)])


def parse_payload(payload: object, settings: Settings) -> tuple[Iterable[pa.Table], JobRequest]:
    """What `submit_job` takes, from a request that is already in memory."""
    if not isinstance(payload, dict):
        raise FieldError(_NO_OBJECT, "body")
    parts: list[list[Any]] = []
    if isinstance(reviews := payload.get("reviews"), list):
        parts = [
            reviews[start : start + TABLE_ROWS] for start in range(0, len(reviews), TABLE_ROWS)
        ]
        _check_reviews(parts, settings)
        payload = payload | {"reviews": []}
    return _submission(payload, parts, None)


def read_payload(
    body: IO[bytes], settings: Settings, key: str | None
) -> tuple[Iterable[pa.Table], JobRequest]:
    """What `submit_job` takes, from a file of JSON and any key that came beside it.

    As objects, a body can take thirty times its size. So it is read twice, a part at a time: first
    to check it and find its options, which may come last, and then for its tables.
    """
    options: dict[str, object] = {}
    try:
        scanner = _scan(body)
        if scanner.peek() != "{":
            scanner.value()
            raise FieldError(_NO_OBJECT, "body")
        for name in scanner.names():
            if name in options or name not in Payload.model_fields:
                raise field_error([name], "This field is unknown, or is given twice")
            if name == "reviews" and scanner.peek() == "[":
                _check_reviews(_parts(scanner), settings)
                options[name] = []
            else:
                options[name] = scanner.value()
        if scanner.peek():
            raise ValueError
    except FieldError:
        raise
    except OversizedValueError:
        message = f"One review or option is over {MAX_ROW_BYTES:,} characters. Shorten it."
        raise TooLargeError(message, "body") from None
    except (InputError, ValueError):
        raise MalformedError(
            f"The body is not JSON near character {scanner.consumed:,}. Mend it, or send a file "
            "to /v1/jobs/upload.",
            "body",
        ) from None
    is_small = scanner.consumed <= settings.live_bytes
    tables, request = _submission(options, _parts_of_body(body), key)
    return list(tables) if is_small else tables, request


def with_key(options: _Options, key: str | None) -> _Options:
    if key is None:
        return options
    if options.key not in (None, key):
        raise FieldError("The request has two different keys. Give it only one.", "key")
    return options.model_copy(update={"key": key})


def within_row_limit(tables: Iterable[pa.Table], settings: Settings) -> Iterator[pa.Table]:
    rows = 0
    for table in tables:
        rows += len(table)
        _check_rows(rows, settings, "file")
        yield table


def field_error(place: Sequence[str | int], complaint: str) -> FieldError:
    """From one of Pydantic's errors."""
    field = ".".join(map(str, place))[:200] or "body"
    return FieldError(f"{field}: {complaint}.", field)


def _check_rows(rows: int, settings: Settings, field: str) -> None:
    if rows > settings.max_request_rows:
        raise TooLargeError(
            f"There are over {settings.max_request_rows:,} reviews. Split them into several jobs.",
            field,
        )


def _scan(body: IO[bytes]) -> JsonScanner:
    body.seek(0)
    chunks = iter(partial(body.read, BLOCK_BYTES), b"")
    return JsonScanner(chunks, json.JSONDecoder(), MAX_ROW_BYTES)


def _parts_of_body(body: IO[bytes]) -> Iterator[list[Any]]:
    scanner = _scan(body)
    scanner.peek()
    for name in scanner.names():
        if name == "reviews":
            yield from _parts(scanner)
            return
        scanner.value()


def _parts(scanner: JsonScanner) -> Iterator[list[Any]]:
    part, start = [], scanner.consumed
    for review in scanner.elements():
        part.append(review)
        if len(part) == TABLE_ROWS or scanner.consumed - start > BLOCK_BYTES:
            yield part
            part, start = [], scanner.consumed
    if part:
        yield part


def _check_reviews(parts: Iterable[list[Any]], settings: Settings) -> None:
    start = 0
    for part in parts:
        _check_rows(start + len(part), settings, "reviews")
        try:
            _REVIEWS.validate_python(part)
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            index, *within = first["loc"]
            raise field_error(["reviews", start + int(index), *within], first["msg"]) from None
        start += len(part)


def _submission(
    given: dict[str, object], parts: Iterable[list[Any]], key: str | None
) -> tuple[Iterable[pa.Table], JobRequest]:
    try:
        options = with_key(Payload.model_validate(given), key)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        raise field_error(first["loc"], first["msg"]) from None
    own = options.model_dump(include={"date_column", "date_order", "stars_column"})
    return _tables(parts, ReadOptions(keep=tuple(options.keep), **own)), options.request()


def _tables(parts: Iterable[list[Review]], options: ReadOptions) -> Iterator[pa.Table]:
    try:
        yield from with_dates_and_stars(_as_text(parts, options), options)
    except FieldError:
        raise
    except InputError as error:
        message = re.sub("--(date|stars)-", r"\1_", str(error))
        raise FieldError(f"In this request, {message}.", "reviews") from None


def _as_text(parts: Iterable[list[Review]], options: ReadOptions) -> Iterator[pa.Table]:
    own = date_and_stars(options)
    names = {"text": "text", **dict(zip(kept_names(options), options.keep, strict=True)), **own}
    unseen, rows = dict(own), 0
    for part in parts:
        rows += len(part)
        unseen = {to: name for to, name in unseen.items() if not any(name in each for each in part)}
        # As in a file, an empty id is no id.
        columns = {"id": string_array(_cell(review.get("id")) or None for review in part)}
        for name, given in names.items():
            columns[name] = string_array(_cell(review.get(given)) for review in part)
        yield pa.table(columns)
    for to, name in unseen.items() if rows else ():
        raise FieldError(f"No review has the field {name[:60]!r}. Check it.", f"{to[1:]}_column")


def _cell(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)
