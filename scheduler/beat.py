"""The scheduler's process. Celery beat only ticks; what is due is decided in SQL.

Beat has no lock and forgets a task whose publish fails, so it publishes nothing: each duty runs
in a thread here, where the files are, and goes on while Redis is away.
"""

import logging
import socket
import threading
import time
from collections.abc import Callable, Hashable
from datetime import UTC, datetime
from functools import partial

from celery import beat

from siftwell.errors import UnavailableError
from siftwell.scheduler.duties import Duty, shared_duties
from siftwell.scheduler.repeating import attempt_duty
from siftwell.scheduler.schedules.catalog import start_due_runs
from siftwell.scheduler.schedules.runs import Runner
from siftwell.service import Service
from siftwell.store import schedules

_log = logging.getLogger(__name__)

_TICK_SECONDS = 1
_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


class _Threads:
    """At most one thread for each name, so that slow work neither piles up nor delays the rest."""

    def __init__(self) -> None:
        self._threads: dict[Hashable, threading.Thread] = {}
        self._lock = threading.Lock()

    def start(self, name: Hashable, work: Callable[[], object]) -> None:
        with self._lock:
            self._threads = {key: each for key, each in self._threads.items() if each.is_alive()}
            if name not in self._threads:
                self._threads[name] = threading.Thread(
                    target=attempt_duty, args=[work], daemon=True
                )
                self._threads[name].start()

    def join(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        with self._lock:
            threads = list(self._threads.values())
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))


class _Beat(beat.Scheduler):  # type: ignore[misc]
    producer = None  # Beat would wait for Redis before every tick.

    def setup_schedule(self) -> None:
        """Beat's own entry cleans a result backend, and there is none."""

    def apply_entry(self, entry: beat.ScheduleEntry, producer: None = None) -> None:
        entry.task()


def run_scheduler(runner: Runner) -> None:
    """Until Ctrl-C, or until `runner.stopping` is set. Unfinished runs are left to the next."""
    service, settings, threads = runner.service, runner.service.settings, _Threads()
    heartbeat = partial(
        service.database.commit,
        schedules.record_scheduler,
        socket.gethostname(),
        settings.lease_seconds,
    )
    service.require_broker()
    heartbeat()
    duties: dict[str, Duty] = {
        "heartbeat": (heartbeat, settings.renewal_seconds),
        "schedules": (partial(_tick, runner, threads), _TICK_SECONDS),
        **shared_duties(service),
    }
    clock = _Beat(service.broker.app, max_interval=_TICK_SECONDS)
    for name, (duty, seconds) in duties.items():
        task = partial(threads.start, name, duty)
        clock.add(name=name, task=task, schedule=seconds, last_run_at=_LONG_AGO)
    _log.info("The scheduler is running.")
    try:
        while not runner.stopping.wait(max(0, clock.tick())):
            pass
    except KeyboardInterrupt:
        runner.stopping.set()
    _log.info("The scheduler is stopping.")
    threads.join(settings.stop_timeout_seconds)


def check_scheduler(service: Service) -> None:
    if socket.gethostname() not in service.database.fetch(schedules.live_schedulers):
        raise UnavailableError("No scheduler is alive on this host. Start `siftwell scheduler`.")


def _tick(runner: Runner, threads: _Threads) -> None:
    start_due_runs(runner.service)
    for run in runner.service.database.fetch(schedules.free_runs):
        threads.start(run.id, partial(_take_up, runner, run.id))


def _take_up(runner: Runner, run_id: int) -> None:
    lease = runner.service.settings.lease_seconds
    if runner.stopping.is_set():
        return
    if run := runner.service.database.commit(schedules.claim_run, run_id, lease):
        _log.info("Taking up a run of %s.", run.schedule)
        runner.carry_out(run)
