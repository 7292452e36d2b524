"""The scheduler's process: a tick a second, at which SQL decides which runs are due.

Each run has a thread here, where the files are, and goes on while Redis is away.
"""

import logging
import socket
import time
from functools import partial
from threading import Thread

from siftwell.errors import UnavailableError
from siftwell.scheduler.duties import Process, report_scheduler, running_duties
from siftwell.scheduler.repeating import attempt_duty
from siftwell.scheduler.schedules.catalog import start_due_runs
from siftwell.scheduler.schedules.runs import Runner
from siftwell.service import Service
from siftwell.store import schedules

_log = logging.getLogger(__name__)

_TICK_SECONDS = 1


def run_scheduler(runner: Runner) -> None:
    """Run until Ctrl-C, or until `runner.stopping` is set. Unfinished runs are left to the next."""
    service = runner.service
    service.vet_broker()
    report_scheduler(service)  # A wrong database is reported now, in one line.
    threads: dict[int, Thread] = {}
    with running_duties(service, Process.SCHEDULER):
        _log.info("The scheduler is running.")
        try:
            while not runner.stopping.is_set():
                threads = {run: thread for run, thread in threads.items() if thread.is_alive()}
                attempt_duty(partial(_tick, runner, threads))
                runner.stopping.wait(_TICK_SECONDS)
        except KeyboardInterrupt:
            runner.stopping.set()
    _log.info("The scheduler is stopping.")
    deadline = time.monotonic() + service.settings.stop_timeout_seconds
    for thread in threads.values():
        thread.join(max(0, deadline - time.monotonic()))


def check_scheduler(service: Service) -> None:
    if socket.gethostname() not in service.database.fetch(schedules.live_schedulers):
        raise UnavailableError("No scheduler is alive on this host. Start `siftwell scheduler`.")


def _tick(runner: Runner, threads: dict[int, Thread]) -> None:
    start_due_runs(runner.service)
    for run in runner.service.database.fetch(schedules.free_runs):
        if run.id not in threads:
            take_up = partial(_take_up, runner, run.id)
            thread = Thread(target=attempt_duty, args=[take_up], daemon=True)
            thread.start()
            threads[run.id] = thread


def _take_up(runner: Runner, run_id: int) -> None:
    lease = runner.service.settings.lease_seconds
    if runner.stopping.is_set():
        return
    if run := runner.service.database.commit(schedules.claim_run, run_id, lease):
        _log.info("Taking up a run of %s.", run.schedule)
        runner.carry_out(run)
