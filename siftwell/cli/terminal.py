"""Printing text that came from users, and logging to the terminal."""

import logging
import unicodedata
from functools import partial

import click

from siftwell.logs import DiscreetFormatter, formatter
from siftwell.settings import Settings

# Controls, format characters such as direction overrides, lone surrogates and line separators.
_UNSAFE_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp"}


def printable(text: str, width: int | None = None) -> str:
    """One line that can neither move the cursor nor recolour or reorder the terminal."""
    if width is not None and len(text) > width:
        text = text[: width - 1] + "…"
    return "".join(" " if unicodedata.category(c) in _UNSAFE_CATEGORIES else c for c in text)


def notify(message: str) -> None:
    click.echo(printable(message), err=True)


class StderrHandler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(DiscreetFormatter())

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record)
        for line in text.splitlines() if record.exc_info else [text]:
            notify(line)


def log_as_service(settings: Settings) -> None:
    """For commands that run for long: routine events too, each with its time and ids."""
    log = logging.getLogger("siftwell")
    click.get_current_context().call_on_close(partial(log.setLevel, log.level))
    log.setLevel(logging.INFO)
    # The last resort prints what Uvicorn and Celery log.
    for handler in filter(None, [*log.handlers, logging.lastResort]):
        handler.setFormatter(formatter(settings))
