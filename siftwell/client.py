"""A client of the HTTP API. It needs no model, database or broker."""

import json
import random
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from os import PathLike
from pathlib import Path
from typing import IO, Any, Self, TypeVar
from urllib.parse import quote

import httpx

from .errors import InputError, SiftwellError, UnavailableError

Review = str | Mapping[str, Any] | None
_Content = TypeVar("_Content")

_PASSING_STATUSES = {408, 429, 502, 503, 504}
_PAGE_ROWS = 5_000
_PAGE_JOBS = 200
# For calls that go through all of a source.
_SLOW_CALL_SECONDS = 600
# Proxies often cut a silent connection at 30 or 60 s. After this, the client asks again and again.
_LONGEST_WAIT_SECONDS = 20
# The server answers an upload only when it has stored every row.
_SLOWEST_STORING_BYTES_A_SECOND = 250_000


class RefusedError(SiftwellError):
    """The server's answer to a request that would fail again if it were repeated."""

    def __init__(self, message: str, status: int = 0, code: str = "", field: str | None = None):
        super().__init__(message)
        self.status, self.code, self.field = status, code, field


class Client:
    """Safe to share between threads.

    A call that times out, or finds the server away, is repeated up to `retries` times. Every
    submit carries a key, so that repeating it cannot make a second job.
    """

    def __init__(self, url: str, token: str, *, timeout: float = 30, retries: int = 6) -> None:
        token = token.strip()
        if not (token and token.isascii() and token.isprintable()):
            raise InputError("That is not a token. Make one with `siftwell token create`.")
        if not url.lower().startswith(("http://", "https://")):
            raise InputError("The server's URL must start with http:// or https://.")
        self._http = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"})
        self._timeout, self._retries = timeout, retries

    def score(
        self, reviews: Iterable[Review], *, timeout: float | None = None, **options: Any
    ) -> list[dict[str, Any]]:
        """Submit, wait and return the rows in input order. The options are those of `submit`.

        Raises `TimeoutError`, which names the job, or `SiftwellError` unless the job is done.
        """
        deadline = time.monotonic() + _or_for_ever(timeout)
        wait = min(_or_for_ever(timeout), _LONGEST_WAIT_SECONDS)
        status = self._submit_reviews(reviews, options, wait)
        job, first_page = status["id"], status if "results" in status else None
        if not status["ended_at"]:
            status = self._wait(job, deadline)
        if status["state"] != "done":
            ending = f"Job {job} ended as {status['state']}. {status['failure'] or ''}"
            raise SiftwellError(ending.strip())
        return list(self._rows(job, first_page))

    def submit(self, reviews: Iterable[Review], **options: Any) -> str:
        """Queue texts, or mappings with `text` and perhaps `id`, and return the job's id.

        The options are the other fields of the request, such as `key`, `source` and `keep`.
        """
        return str(self._submit_reviews(reviews, options, 0)["id"])

    def submit_file(
        self, path: str | PathLike[str], *, key: str | None = None, **options: Any
    ) -> str:
        """Upload a file. The options are those of `siftwell submit`, such as `text_column`."""
        path = Path(path)
        query = {"filename": path.name, "key": _or_new(key), **_given(**options)}
        with path.open("rb") as file:
            size = path.stat().st_size
            status = self._submit("/v1/jobs/upload", file, size, "application/octet-stream", query)
        return str(status["id"])

    def status(self, job: str) -> dict[str, Any]:
        """The fields of `siftwell status --json`."""
        return self._call("GET", _path(job))

    def find(self, key: str) -> dict[str, Any] | None:
        """The status of the job with that key, if there is one."""
        return next(iter(self._call("GET", "/v1/jobs", query={"key": key})["jobs"]), None)

    def jobs(
        self, *, source: str | None = None, state: str | None = None
    ) -> Iterator[dict[str, Any]]:
        """The statuses of the jobs that the token reaches, newest first."""
        query = _given(source=source, state=state, limit=_PAGE_JOBS)
        while page := self._call("GET", "/v1/jobs", query=query)["jobs"]:
            yield from page
            query["before"] = page[-1]["id"]

    def wait(self, job: str, timeout: float | None = None) -> dict[str, Any]:
        """The job's status once it has ended, in whichever state. Raises `TimeoutError`."""
        return self._wait(job, time.monotonic() + _or_for_ever(timeout))

    def results(self, job: str) -> Iterator[dict[str, Any]]:
        """An ended job's rows in input order, fetched a page at a time."""
        return self._rows(job)

    def cancel(self, job: str) -> dict[str, Any]:
        return self._call("POST", f"{_path(job)}/cancel")

    def retry(self, job: str) -> dict[str, Any]:
        return self._call("POST", f"{_path(job)}/retry")

    def erase(self, ids: Iterable[str | int] = (), **fields: Any) -> dict[str, Any]:
        """Erase reviews for good, by id or `where={column: value}`, in a `source` or `job`."""
        named = [ids] if isinstance(ids, str | int) else list(ids)
        body = json.dumps({"ids": named, **_given(**fields)}).encode()
        headers = {"Content-Type": "application/json"}
        return self._call(
            "POST", "/v1/erasures", body=body, headers=headers, extra_seconds=_SLOW_CALL_SECONDS
        )

    def trends(self, source: str, **query: Any) -> list[dict[str, Any]]:
        """A source's counts by label and period. The query may have `per`, `by` and `since`."""
        return _content_of(self._ask_of_source("/v1/trends", source, query), list)

    def phrases(self, source: str, **query: Any) -> dict[str, Any]:
        """The phrases that set a source's negative reviews apart."""
        return _content_of(self._ask_of_source("/v1/trends/phrases", source, query), dict)

    def reviews(self, source: str, **query: Any) -> Iterator[dict[str, Any]]:
        """A source's current reviews with their results, as they arrive."""
        query["format"] = "jsonl"
        with closing(
            self._ask_of_source("/v1/trends/reviews", source, query, stream=True)
        ) as answer:
            if not answer.is_success:
                raise _refusal(answer)
            rest = b""
            try:
                # Not `iter_lines`, which would also cut at the line separators within a review.
                for chunk in answer.iter_bytes():
                    *lines, rest = (rest + chunk).split(b"\n")
                    yield from map(json.loads, lines)
            except httpx.TransportError:
                raise UnavailableError("The reviews broke off half way. Ask again.") from None

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def _submit_reviews(
        self, reviews: Iterable[Review], options: Mapping[str, Any], wait: float
    ) -> dict[str, Any]:
        if isinstance(reviews, str | bytes | Mapping) or hasattr(reviews, "columns"):
            raise InputError("Give a list of texts or of mappings; for a file, use `submit_file`.")
        rows = [dict(each) if isinstance(each, Mapping) else {"text": each} for each in reviews]
        request = {**_given(**options), "key": _or_new(options.get("key")), "reviews": rows}
        body = json.dumps(request, default=str).encode()
        return self._submit("/v1/jobs", body, len(body), "application/json", {"wait": wait})

    def _submit(
        self,
        path: str,
        body: bytes | IO[bytes],
        size: int,
        media_type: str,
        query: Mapping[str, Any],
    ) -> dict[str, Any]:
        return self._call(
            "POST",
            path,
            query=query,
            body=body,
            headers={"Content-Type": media_type},
            extra_seconds=size / _SLOWEST_STORING_BYTES_A_SECOND + query.get("wait", 0),
        )

    def _wait(self, job: str, deadline: float) -> dict[str, Any]:
        pause = 0.01
        while True:
            status = self._call("GET", _path(job), deadline=deadline)
            if status["ended_at"]:
                return status
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError(f"Job {job} is still {status['state']}, and the time is up.")
            time.sleep(min(pause, left))
            pause = min(1.3 * pause, 1)

    def _rows(self, job: str, page: Mapping[str, Any] | None = None) -> Iterator[dict[str, Any]]:
        page = page or {"results": [], "next": 0}
        yield from page["results"]
        while page["next"] is not None:
            query = {"after": page["next"], "limit": _PAGE_ROWS}
            page = self._call("GET", f"{_path(job)}/results", query=query)
            yield from page["results"]

    def _ask_of_source(
        self, path: str, source: str, query: Mapping[str, Any], *, stream: bool = False
    ) -> httpx.Response:
        query = _given(source=source, **query)
        return self._send("GET", path, query=query, extra_seconds=_SLOW_CALL_SECONDS, stream=stream)

    def _call(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        return _content_of(self._send(method, path, **options), dict)

    def _send(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        body: bytes | IO[bytes] = b"",
        headers: Mapping[str, str] | None = None,
        extra_seconds: float = 0,
        deadline: float = float("inf"),
        stream: bool = False,
    ) -> httpx.Response:
        attempts = 0
        while True:
            attempts += 1
            if not isinstance(body, bytes):
                body.seek(0)
            seconds = min(self._timeout, max(deadline - time.monotonic(), 1))
            timeout = httpx.Timeout(seconds, read=seconds + extra_seconds)
            try:
                request = self._http.build_request(
                    method, path, params=query, content=body, headers=headers, timeout=timeout
                )
                answer = self._http.send(request, stream=stream)
                if not answer.is_success:
                    answer.read()
                if answer.status_code not in _PASSING_STATUSES:
                    return answer
                cause = str(_refusal(answer))
            except httpx.TransportError as error:
                cause = f"{str(error).rstrip('.') or type(error).__name__}. Check that it runs."
            pause = min(0.25 * 2**attempts, 10) * random.uniform(0.5, 1)
            if attempts > self._retries or time.monotonic() + pause > deadline:
                place = self._http.base_url.netloc.decode()
                raise UnavailableError(f"Cannot use Siftwell at {place}: {cause}")
            time.sleep(pause)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _or_for_ever(timeout: float | None) -> float:
    return float("inf") if timeout is None else max(timeout, 0)


def _or_new(key: str | None) -> str:
    return str(uuid.uuid4()) if key is None else key


def _path(job: str) -> str:
    if not (isinstance(job, str) and job.strip(".")):
        raise InputError("That is not a job's id. Give what `submit` returned.")
    return f"/v1/jobs/{quote(job, safe='')}"


def _content_of(answer: httpx.Response, kind: type[_Content]) -> _Content:
    with suppress(ValueError):
        if answer.is_success and isinstance(content := answer.json(), kind):
            return content
    raise _refusal(answer)


def _refusal(answer: httpx.Response) -> RefusedError:
    with suppress(ValueError, LookupError, TypeError):
        error = answer.json()["error"]
        return RefusedError(error["message"], answer.status_code, error["code"], error["field"])
    message = f"The answer ({answer.status_code}) is not Siftwell's. Check the URL and any proxy."
    return RefusedError(message, answer.status_code, "error")
