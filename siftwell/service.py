"""The settings, database and broker that every operation on a job works with."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, ParamSpec, Self, TypeVar

from siftwell.errors import UnavailableError
from siftwell.settings import Settings, read_settings
from siftwell.store.database import Database, Step

if TYPE_CHECKING:
    from siftwell.broker import Broker

_log = logging.getLogger(__name__)
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class Service:
    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or read_settings()
        self.database = Database(self.settings)

    @cached_property
    def broker(self) -> "Broker":
        # Made on first use: `score`, `status` and `export` need neither Celery nor a Redis URL.
        from siftwell.broker import Broker

        return Broker(self.settings)

    def require_broker(self) -> None:
        """Refuse a missing or malformed broker URL now, before anything is stored."""
        _ = self.broker

    def vet_broker(self) -> None:
        """Refuse a Redis that can never serve. One that is only away may come back."""
        with suppress(UnavailableError):
            self.broker.ping()

    def patiently(
        self,
        call: Callable[_Arguments, _Result],
        *args: _Arguments.args,
        **kwargs: _Arguments.kwargs,
    ) -> _Result:
        """Repeat a call, which must be safe to repeat, until an outage is over or time is up."""
        deadline = time.monotonic() + self.settings.outage_seconds
        pause = 0.1
        while True:
            try:
                return call(*args, **kwargs)
            except UnavailableError as error:
                if time.monotonic() + pause > deadline:
                    raise
                _log.warning("%s Trying again.", error)
                time.sleep(pause)
                pause = min(2 * pause, 2)

    def fetch_patiently(
        self, step: Step[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> _Result:
        return self.patiently(lambda: self.database.fetch(step, *args, **kwargs))

    def commit_patiently(
        self, step: Step[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> _Result:
        return self.patiently(lambda: self.database.commit(step, *args, **kwargs))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.database.close()
        if "broker" in vars(self):
            self.broker.close()
