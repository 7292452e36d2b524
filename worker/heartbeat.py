"""A worker's sign of life: its child has a model loaded, and its main process is reading Redis.

The main process touches a file while it reads. The child, which has a connection to the database
anyway, records the heartbeat there while that file is fresh.
"""

import math
import tempfile
import time
from pathlib import Path

from siftwell.service import Service
from siftwell.store.workers import Worker, record_heartbeat

PULSE_SECONDS = 0.25


def pulse_file(worker: Worker) -> Path:
    return Path(tempfile.gettempdir(), f"siftwell-{worker.name}")


class Heartbeat:
    def __init__(self, service: Service, worker: Worker) -> None:
        self._service, self._worker = service, worker
        self._next_due = -math.inf
        self._last_pulse: int | None = None

    def beat(self) -> None:
        """Record a heartbeat if one is due, and there has been a pulse since the last."""
        settings = self._service.settings
        if time.monotonic() < self._next_due or (pulse := self._pulse()) in (
            None,
            self._last_pulse,
        ):
            return
        self._service.database.commit(record_heartbeat, self._worker, settings.lease_seconds)
        self._next_due, self._last_pulse = time.monotonic() + settings.renewal_seconds, pulse

    def _pulse(self) -> int | None:
        try:
            return pulse_file(self._worker).stat().st_mtime_ns
        except FileNotFoundError:
            return None
