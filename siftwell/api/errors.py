"""Every failure as `{"error": {"code", "message", "field"}}`."""

import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from siftwell.errors import (
    BundleError,
    ConflictError,
    ForbiddenError,
    InputError,
    NotFoundError,
    SiftwellError,
    UnavailableError,
    UnconfirmedError,
)
from siftwell.scheduler.payload import FieldError, MalformedError, TooLargeError, field_error

_log = logging.getLogger(__name__)

_CODES = {
    400: "malformed_request",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    408: "timeout",
    409: "conflict",
    413: "too_large",
    422: "invalid_request",
    500: "internal_error",
    503: "unavailable",
}
_STATUSES = {
    MalformedError: 400,
    TooLargeError: 413,
    InputError: 422,
    NotFoundError: 404,
    ConflictError: 409,
}


@dataclass(frozen=True)
class Problem:
    code: str
    message: str
    field: str | None


@dataclass(frozen=True)
class Failure:
    error: Problem


class ApiError(HTTPException):
    def __init__(
        self,
        status: int,
        message: str,
        field: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(status, message, headers)
        self.field = field


def install_error_handlers(app: FastAPI, as_page: Callable[[ApiError], Response]) -> None:
    """A person who opens one of the pages gets the failure as a page."""

    async def answer(request: Request, raised: Exception) -> Response:
        error = _as_api_error(raised)
        is_a_page = request.url.path.count("/") == 1
        wants_html = request.headers.get("accept", "").startswith("text/html")
        return as_page(error) if is_a_page and wants_html else _as_json(error)

    for kind in (HTTPException, RequestValidationError, SiftwellError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, answer)


def _as_json(error: ApiError) -> Response:
    code = _CODES.get(error.status_code, "error")
    failure = Failure(Problem(code, error.detail, error.field))
    # ASCII, since a message may quote half an emoji from the request.
    body = json.dumps(asdict(failure))
    return Response(body, error.status_code, error.headers, "application/json")


def _as_api_error(error: Exception) -> ApiError:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        place = () if first["type"] == "json_invalid" else first["loc"][1:]
        error = field_error(place, first["msg"])
    match error:
        case ApiError():
            return error
        case HTTPException():
            return ApiError(error.status_code, error.detail, headers=error.headers)
        case ClientDisconnect():
            return ApiError(400, "The request was cut short. Send it again.")
        case BundleError():
            return ApiError(422, str(error), "model")
        case ForbiddenError():
            return ApiError(403, str(error), "source")
        case UnconfirmedError():
            return ApiError(503, str(error), headers={"Location": f"/v1/jobs/{error.job_id}"})
        case UnavailableError():
            # Its message names internal hosts, and the caller's token could not be checked.
            _log.warning("%s", error)
            message = "The database is away or busy. Send the same request again shortly."
            return ApiError(503, message, headers={"Retry-After": "2"})
    for kind, status in _STATUSES.items():
        if isinstance(error, SiftwellError) and isinstance(error, kind):
            return ApiError(
                status, error.in_full, error.field if isinstance(error, FieldError) else None
            )
    if isinstance(error, SiftwellError):
        _log.error("%s", error)
    return ApiError(500, "The server failed. Its log has the cause.")
