"""One run of a schedule: read, score, export.

Its holder keeps a lease on it. Every step is safe to repeat, so whoever takes a lapsed run over
starts from the top, and finds the job that was already made.
"""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import TypeVar
from zoneinfo import ZoneInfo

from siftwell.errors import ConflictError, SiftwellError, UnavailableError
from siftwell.logs import about, cause_of
from siftwell.records import storable
from siftwell.scheduler.control import cancel_job, get_job, watch_job
from siftwell.scheduler.repeating import repeating
from siftwell.scheduler.schedules import exports
from siftwell.scheduler.schedules.file_input import FileInput
from siftwell.scheduler.schedules.plans import Plan, read_input
from siftwell.scheduler.submit import JobRequest, submit_job
from siftwell.service import Service
from siftwell.store import schedules
from siftwell.store.access.reach import Reach
from siftwell.store.jobs.jobs import Job, job_with_key
from siftwell.store.jobs.status import Status
from siftwell.store.jobs.tables import JobState, Queue
from siftwell.store.schedules import JOB_OWNER, Run, RunState, Schedule
from siftwell.store.webhooks import Event, queue_event

_log = logging.getLogger(__name__)
_Item = TypeVar("_Item")

_EVENTS = {
    RunState.DONE: Event.SCHEDULE_DONE,
    RunState.FAILED: Event.SCHEDULE_FAILED,
    RunState.EMPTY: Event.SCHEDULE_EMPTY,
}


class _LetGoError(Exception):
    """This process is stopping, or the run is no longer its own."""


@dataclass(frozen=True)
class Runner:
    service: Service
    # Given, a run's job is scored by this call, in this process, and not by workers.
    score_here: Callable[[Job], Iterable[Status]] | None = None
    device: str | None = None
    stopping: threading.Event = field(default_factory=threading.Event)

    def carry_out(self, run: Run) -> Run | None:
        """Take a claimed run to its end. None if it was lost, or this process is stopping."""
        database, settings = self.service.database, self.service.settings
        held = _HeldRun(self, run)
        with (
            about(schedule=run.schedule, run=run.id),
            repeating(held.renew, settings.renewal_seconds),
        ):
            try:
                return held.finish()
            # After anything else the lease runs out and the strike stays, so no run loops for ever.
            except (_LetGoError, KeyboardInterrupt) as stop:
                with suppress(UnavailableError):
                    database.commit(schedules.release_run, run)
                if isinstance(stop, KeyboardInterrupt):
                    raise
                return None


class _HeldRun:
    def __init__(self, runner: Runner, run: Run) -> None:
        self._runner, self._run = runner, run
        self._service, self._database = runner.service, runner.service.database
        self._lost = False

    def renew(self) -> None:
        lease = self._service.settings.lease_seconds
        if not self._database.commit(schedules.renew_run, self._run, lease):
            self._lost = True

    def finish(self) -> Run | None:
        if self._run.strikes > self._service.settings.max_attempts:
            failure = "Each time, its process died or lost the database. See the scheduler's log."
            return self._end(RunState.FAILED, failure=failure)
        try:
            return self._perform()
        except (_LetGoError, UnavailableError):  # Our own database is away: the run can wait.
            raise
        except SiftwellError as error:
            failure = storable(str(error))
        except Exception as error:
            failure = f"{cause_of(error)}. Report this."
        return self._end(RunState.FAILED, failure=failure)

    def _perform(self) -> Run | None:
        schedule = self._database.commit(schedules.lock_schedule, self._run.schedule)
        plan = Plan.restore(schedule.plan)
        exports.make_folders(plan)
        job = self._database.fetch(job_with_key, self._run.key, JOB_OWNER) or self._submit(plan)
        self._database.commit(schedules.change_run, self._run, job_id=job.id)
        job = self._scored(job)
        if not job.total:
            exports.write_table(self._service, plan, self._while_held)
            return self._end(RunState.EMPTY)
        return self._end(RunState.DONE, manifest=self._export(schedule, plan, job))

    def _submit(self, plan: Plan) -> Job:
        request = JobRequest(
            model=plan.model,
            threshold=plan.threshold,
            key=self._run.key,
            reach=Reach(owner=JOB_OWNER),
            source=plan.source,
            snapshot=plan.snapshot,
            local=self._runner.score_here is not None,
            device=self._runner.device,
            allow_folder=False,
        )
        if not plan.files:
            with closing(read_input(plan, self._service.settings, _log.info)) as tables:
                return submit_job(self._service, self._while_held(tables), request)
        files = FileInput(self._service, self._run.schedule, plan, request)
        with closing(files.parts(_log.info)) as parts:
            job = submit_job(self._service, self._while_held(parts), request)
        files.remember(job)
        return job

    def _scored(self, job: Job) -> Job:
        statuses: Iterable[Status] = ()
        if job.queue != Queue.LOCAL:
            statuses = watch_job(self._service, job)
        elif self._runner.score_here:
            statuses = self._runner.score_here(job)
        else:  # The `schedule run` that was scoring it has gone, and no worker ever will.
            cancel_job(self._service, job)
        for _ in self._while_held(statuses):
            pass
        job = get_job(self._service, job.id)
        if job.state != JobState.DONE:
            raise ConflictError(
                f"Its job {job.id} ended as {job.state}. {job.failure or 'Run the schedule again.'}"
            )
        return job

    def _export(self, schedule: Schedule, plan: Plan, job: Job) -> str | None:
        moment = (self._run.slot or self._run.started_at).astimezone(ZoneInfo(schedule.timezone))
        paths = exports.export_paths(plan, schedule.name, moment, job.id)
        results = None
        if path := paths.get("results"):
            results = exports.write_job(self._database, plan, job, path, self._while_held)
        self.renew()
        self._check()
        if "review" in paths:
            exports.write_sheet(self._database, plan, paths["review"])
        exports.write_table(self._service, plan, self._while_held)
        if results is None:
            return None
        exports.write_manifest(self._database, self._run, job, results, paths["manifest"])
        return storable(paths["manifest"])

    def _end(self, state: RunState, **values: str | None) -> Run | None:
        with self._database.write() as connection:
            run = schedules.end_run(connection, self._run, state, **values)
            if run:
                queue_event(connection, _EVENTS[state], describe_run(run))
        if run:
            level = logging.INFO if state == RunState.DONE else logging.WARNING
            _log.log(
                level,
                "The run of %s has ended: %s.%s",
                run.schedule,
                state,
                f" {run.failure}" if run.failure else "",
            )
        return run

    def _while_held(self, items: Iterable[_Item]) -> Iterator[_Item]:
        for item in items:
            self._check()
            yield item

    def _check(self) -> None:
        if self._lost or self._runner.stopping.is_set():
            raise _LetGoError


def describe_run(run: Run) -> dict[str, object]:
    """For webhooks and `schedule list --json`."""
    times = {"slot": run.slot, "started_at": run.started_at, "ended_at": run.ended_at}
    return {
        "schedule": run.schedule,
        "state": run.state,
        "job": run.job_id,
        "manifest": run.manifest,
        "failure": run.failure,
        **{name: time and time.isoformat(timespec="seconds") for name, time in times.items()},
    }
