"""Log lines as text or JSON, each with the ids of the job and batch that it is about."""

import json
import logging
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType
from typing import Any

from siftwell.errors import SiftwellError
from siftwell.settings import Settings

_facts: ContextVar[Mapping[str, object]] = ContextVar("facts", default=MappingProxyType({}))


@contextmanager
def about(**facts: object) -> Iterator[None]:
    """Add these fields to every line that this thread logs inside the block."""
    token = _facts.set({**_facts.get(), **facts})
    try:
        yield
    finally:
        _facts.reset(token)


def cause_of(error: BaseException) -> str:
    """What was raised, and where. Its message is left out, because it may quote a review."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {place.filename}:{place.lineno}"


def formatter(settings: Settings) -> logging.Formatter:
    return _JsonFormatter() if settings.log_format == "json" else _TextFormatter()


class DiscreetFormatter(logging.Formatter):
    """Gives tracebacks without other libraries' messages, which may quote a review."""

    def format(self, record: logging.LogRecord) -> str:
        record.exc_text = None  # Another handler may have left its own wording here.
        # Celery puts the exception that ended a task into its line too.
        if isinstance(record.args, dict) and "exc" in record.args:
            record.args = {**record.args, "exc": str(record.args["exc"]).partition("(")[0]}
        return self.format_line(record)

    def format_line(self, record: logging.LogRecord) -> str:
        return super().format(record)

    def formatException(self, ei: Any) -> str:  # noqa: N802
        error, chain = ei[1], list[BaseException]()
        while error is not None and error not in chain:
            chain.append(error)
            error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
        return "\n".join(map(_traceback_of, reversed(chain)))


def _traceback_of(error: BaseException) -> str:
    frames = "".join(traceback.format_tb(error.__traceback__))
    message = f": {error}" if isinstance(error, SiftwellError) else ""
    return f"Traceback (most recent call last):\n{frames}{type(error).__name__}{message}"


class _TextFormatter(DiscreetFormatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        facts = "".join(f" {name}={value}" for name, value in _facts.get().items())
        return f"{_time_of(record)} {record.levelname} [{record.process}] {record.message}{facts}"


class _JsonFormatter(DiscreetFormatter):
    def format_line(self, record: logging.LogRecord) -> str:
        line = {
            "time": _time_of(record),
            "level": record.levelname,
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage(),
            **_facts.get(),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def _time_of(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
