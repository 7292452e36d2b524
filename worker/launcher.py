"""Starts one Celery worker per device, restarts those that exit, and runs the duties."""

import json
import logging
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict
from functools import partial

from siftwell.errors import UnavailableError
from siftwell.scheduler.duties import Process, running_duties
from siftwell.scheduler.repeating import attempt_duty
from siftwell.service import Service
from siftwell.store.workers import Worker, forget_worker, live_workers
from siftwell.worker.heartbeat import pulse_file
from siftwell.worker.pinning import WORKER_VARIABLE, Pin

_log = logging.getLogger(__name__)

_LONGEST_PAUSE_SECONDS = 30


class _Slot:
    """One worker's process, over all of its restarts."""

    def __init__(self, worker: Worker, pin: Pin) -> None:
        self.worker = worker
        self._environment = {
            **os.environ,
            **pin.environment,
            WORKER_VARIABLE: json.dumps(asdict(worker)),
            # With -P below: the worker imports what we do, whatever lies in the current folder.
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        self._process: subprocess.Popen[bytes] | None = None
        self._start_at = 0.0
        self._pause = 0.5

    def keep_running(self) -> None:
        if self._process is None:
            if time.monotonic() >= self._start_at:
                self._process = self._start()
        elif (code := self._process.poll()) is not None:
            self.reap(0)
            ran_well = time.monotonic() - self._start_at > _LONGEST_PAUSE_SECONDS
            self._pause = 1 if ran_well else min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
            self._start_at = time.monotonic() + self._pause
            _log.warning("%s exited with %d; restart in %g s.", self.worker.name, code, self._pause)

    def ask_to_stop(self) -> None:
        # To the main process only: SIGTERM to its child would kill the running task.
        if self._process:
            self._process.terminate()

    def reap(self, seconds: float) -> None:
        """Wait for the process, then kill whatever is left of its group."""
        if self._process is None:
            return
        with self._process as process:
            try:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(seconds)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                self._process = None
                pulse_file(self.worker).unlink(missing_ok=True)

    def _start(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "siftwell.worker.node"],
            env=self._environment,
            # Never written to. It closes when we die, however we die, and the worker then stops.
            stdin=subprocess.PIPE,
            # Celery prints its own notices there, which would break a log of JSON lines.
            stdout=subprocess.DEVNULL,
            # Keeps Ctrl-C, and signals to our process group, away from the running task.
            start_new_session=True,
        )


def run_workers(service: Service, pins: Sequence[Pin]) -> None:
    """Run until KeyboardInterrupt; then let the running batches finish."""
    # A wrong URL or password is reported now, in one line. Later outages are outlasted.
    service.broker.ping()
    service.database.fetch(live_workers)

    host, launch = socket.gethostname(), secrets.token_hex(3)
    slots = [
        _Slot(Worker(f"{pin.name}-{launch}@{host}", host, pin.device, len(pins)), pin)
        for pin in pins
    ]
    _log.info("Starting %s.", ", ".join(slot.worker.name for slot in slots))
    # Duties run here, in a process that never scores, so they never wait behind a batch.
    with ExitStack() as duties:
        duties.enter_context(running_duties(service, Process.LAUNCHER))
        try:
            while True:
                for slot in slots:
                    slot.keep_running()
                time.sleep(0.1)
        except KeyboardInterrupt:
            _log.info("Stopping once the running batches are stored.")
        finally:
            _stop(service, slots, duties.close)


def check_workers(service: Service) -> int:
    """Count this host's workers. Raises unless all of them consume, and work can reach them."""
    service.broker.check_flow()
    host = socket.gethostname()
    alive = [worker for worker in service.database.fetch(live_workers) if worker.host == host]
    expected = max((worker.crew_size for worker in alive), default=1)
    if len(alive) < expected:
        raise UnavailableError(
            f"{len(alive)} of {expected} workers are alive on {host}. "
            "Start `siftwell worker`, or read its log."
        )
    return len(alive)


def _stop(service: Service, slots: Sequence[_Slot], end_duties: Callable[[], None]) -> None:
    deadline = time.monotonic() + service.settings.stop_timeout_seconds
    for slot in slots:
        slot.ask_to_stop()
    try:
        end_duties()
    except KeyboardInterrupt:  # A second Ctrl-C means now.
        deadline = 0
    for slot in slots:
        try:
            slot.reap(max(0, deadline - time.monotonic()))
        except KeyboardInterrupt:
            deadline = 0
    for slot in slots:
        attempt_duty(partial(service.database.commit, forget_worker, slot.worker.name))
