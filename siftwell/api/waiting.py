"""Requests that wait for their jobs. However many there are, they share one thread and query."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

from fastapi import Depends, Request

from siftwell.errors import UnavailableError
from siftwell.store.database import Database
from siftwell.store.jobs.listing import unended_among

# The pause is a share of the youngest wait, so that looking adds little to any job's time.
_PAUSE_SHARE = 0.1
_SHORTEST_PAUSE = 0.002
_LONGEST_PAUSE = 0.25


class Endings:
    def __init__(self, database: Database) -> None:
        self.is_stopping: Callable[[], bool] = lambda: False
        self._database = database
        self._waiting: dict[asyncio.Event, str] = {}
        self._arrival = asyncio.Event()
        self._last_arrival = 0.0
        self._watcher: asyncio.Task[None] | None = None

    async def wait_for(self, job_id: str, seconds: float) -> None:
        """Return when the job has ended, the time is up, or the server is stopping."""
        self._waiting[is_over := asyncio.Event()] = job_id
        self._last_arrival = time.monotonic()
        self._arrival.set()
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        try:
            await _until(is_over, seconds)
        finally:
            del self._waiting[is_over]

    async def _watch(self) -> None:
        while asked := dict(self._waiting):
            self._arrival.clear()
            unended = set() if self.is_stopping() else await self._unended(set(asked.values()))
            for is_over, job_id in asked.items():
                if job_id not in unended:
                    is_over.set()
            await asyncio.sleep(_SHORTEST_PAUSE)
            age = time.monotonic() - self._last_arrival
            await _until(self._arrival, min(_PAUSE_SHARE * age - _SHORTEST_PAUSE, _LONGEST_PAUSE))

    async def _unended(self, job_ids: set[str]) -> set[str]:
        try:
            return await asyncio.to_thread(self._database.fetch, unended_among, job_ids)
        except UnavailableError:
            return job_ids


async def _until(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)


async def _endings(request: Request) -> Endings:
    endings: Endings = request.app.state.endings
    return endings


TheEndings = Annotated[Endings, Depends(_endings)]
