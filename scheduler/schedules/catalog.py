"""Adds, lists and removes schedules, and turns their slots into runs."""

import glob
import os
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path

from sqlalchemy import URL, Connection

from siftwell.errors import ConflictError, InputError, NotFoundError
from siftwell.files.object_stores import is_address
from siftwell.files.paths import STANDARD_STREAM, below_match
from siftwell.registry.lookup import check_name, resolve_bundle
from siftwell.scheduler.control import cancel_job
from siftwell.scheduler.schedules.exports import check_destinations, export_paths
from siftwell.scheduler.schedules.plans import Plan, read_input
from siftwell.scheduler.schedules.runs import Runner, describe_run
from siftwell.scheduler.schedules.slots import last_slot, slot_after
from siftwell.scheduler.submit import JobRequest
from siftwell.service import Service
from siftwell.store import schedules
from siftwell.store.clock import database_time
from siftwell.store.jobs.jobs import job_with_key
from siftwell.store.jobs.status import Status, read_status
from siftwell.store.registry import save_bundle
from siftwell.store.schedule_files import save_export_folders
from siftwell.store.schedules import Run, Schedule, all_schedules, recent_runs
from siftwell.store.sealing import seal
from siftwell.store.user_database import parse_source_url, place_of
from siftwell.store.user_table import check_table_name, parse_table_url


def add_schedule(
    service: Service,
    name: str,
    cron: str,
    timezone: str,
    plan: Plan,
    url: str | None = None,
    export_url: str | None = None,
) -> Schedule:
    """The URLs are those of the databases with the plan's query, and with its table."""
    check_name("schedule", name)
    JobRequest(source=plan.source, threshold=plan.threshold)  # Checks them.
    cron = " ".join(cron.split())
    first_slot = slot_after(cron, timezone, service.database.fetch(database_time))
    plan = _with_table(service, _with_database(service, _anchored(plan), url), export_url)
    _refuse_to_read_exports(name, plan)
    bundle = None if plan.model is None else resolve_bundle(service.database, plan.model)
    # By hash, since a folder may be gone or changed by the time of a run.
    plan = replace(plan, model=bundle.hash if bundle else None)
    schedule = Schedule(name, cron, timezone, asdict(plan), first_slot)
    with service.database.write() as connection:
        if bundle:
            save_bundle(connection, bundle.hash, bundle.files, bundle.result_schema)
        schedules.add_schedule(connection, schedule)
        save_export_folders(connection, name, plan.source, plan.folders)
    return schedule


def try_input(service: Service, schedule: Schedule, notify: Callable[[str], None]) -> None:
    """Only warns, since the input may not be there yet, or only on the scheduler's host."""
    plan = Plan.restore(schedule.plan)
    try:
        check_destinations(service, plan)
        with closing(read_input(plan, service.settings, notify)) as tables:
            next(tables, None)
    except InputError as error:
        notify(f"Warning: a run would fail here and now. {error.in_full}")


def remove_schedule(service: Service, name: str) -> None:
    """A run that is going stops, and its job is cancelled. Earlier jobs and exports stay."""
    with service.database.write() as connection:
        schedules.lock_schedule(connection, name)
        run = schedules.running_run(connection, name)
        schedules.delete_schedule(connection, name)
    if run and (job := service.database.fetch(job_with_key, run.key, schedules.JOB_OWNER)):
        cancel_job(service, job)


def run_now(runner: Runner, name: str) -> Run:
    """An extra run, beside the slots; or the rest of a run that was interrupted."""
    with runner.service.database.write() as connection:
        schedules.lock_schedule(connection, name)
        going = schedules.running_run(connection, name)
        run_id = going.id if going else schedules.add_run(connection, name, None)
        # Claimed with the same commit, or a scheduler could take it first.
        run = schedules.claim_run(connection, run_id, runner.service.settings.lease_seconds)
    if ended := run and runner.carry_out(run):
        return ended
    raise ConflictError(
        f"Another process holds the run of {name}, and runs never overlap. "
        "Wait for it; `siftwell schedule list` shows how it goes."
    )


def start_due_runs(service: Service) -> None:
    """Any number of processes may call this at once. A slot waits while a run is going."""
    for name in service.database.fetch(schedules.due_schedules):
        with suppress(NotFoundError), service.database.write() as connection:
            schedule = schedules.lock_schedule(connection, name)
            moment = database_time(connection)
            if schedule.next_slot > moment or schedules.running_run(connection, name):
                continue
            cron, timezone = schedule.cron, schedule.timezone
            schedules.add_run(
                connection, name, last_slot(cron, timezone, schedule.next_slot, moment)
            )
            schedules.set_next_slot(connection, name, slot_after(cron, timezone, moment))


def _anchored(plan: Plan) -> Plan:
    """With absolute paths, since the scheduler runs in another folder."""
    if bool(plan.files) == (plan.query is not None):
        raise InputError("A schedule reads files or a query. Give either --files or --query.")
    if STANDARD_STREAM in plan.files:
        raise InputError("A schedule has no standard input. Give --files a path or a pattern.")
    return replace(
        plan,
        files=[_absolute(pattern, as_pattern=True) for pattern in plan.files],
        export_folder=plan.export_folder and _absolute(plan.export_folder),
        review_folder=plan.review_folder and _absolute(plan.review_folder),
    )


def _absolute(path: str, *, as_pattern: bool = False) -> str:
    if is_address(path):
        return path
    here = str(Path.cwd())
    # The current folder's own name may hold brackets, which a pattern would take for a set.
    here = glob.escape(here) if as_pattern and not os.path.lexists(path) else here
    return str(Path(here, os.path.expanduser(path)))  # noqa: PTH111


def _with_database(service: Service, plan: Plan, url: str | None) -> Plan:
    if (plan.query is None) != (url is None):
        raise InputError("--query and --database go together. Give both, or --files alone.")
    if url is None:
        return plan
    parsed = parse_source_url(url)
    return replace(plan, database=place_of(parsed), sealed_url=_sealed(service, parsed))


def _with_table(service: Service, plan: Plan, url: str | None) -> Plan:
    if (plan.export_table is None) != (url is None):
        raise InputError("--export-table and --export-database go together. Give both, or neither.")
    if url is None:
        return plan
    check_table_name(plan.export_table or "")
    parsed = parse_table_url(url)
    return replace(
        plan, export_database=place_of(parsed), sealed_export_url=_sealed(service, parsed)
    )


def _sealed(service: Service, url: URL) -> str:
    return seal(service.settings, url.render_as_string(hide_password=False))


def _refuse_to_read_exports(name: str, plan: Plan) -> None:
    for path in export_paths(plan, name, datetime(2030, 1, 1), "job_0").values():
        written = Path(os.path.normpath(path)).parts
        for pattern in plan.files:
            if below_match(Path(os.path.normpath(pattern)).parts, written) is not None:
                raise InputError(
                    f"{pattern} would also match the exports in {path.rpartition('/')[0]}, and the "
                    "next run would read them as reviews. Export to a folder outside it."
                )


@dataclass(frozen=True)
class RunReport:
    run: Run
    status: Status | None  # None before its job is accepted, and after it is pruned.


@dataclass(frozen=True)
class Overview:
    schedule: Schedule
    runs: list[RunReport]  # Newest first.

    @property
    def plan(self) -> Plan:
        return Plan.restore(self.schedule.plan)

    def as_json(self) -> dict[str, object]:
        shown = self.schedule
        return {
            "name": shown.name,
            "cron": shown.cron,
            "timezone": shown.timezone,
            "next_slot": shown.next_slot.isoformat(),
            **{name: value for name, value in shown.plan.items() if "sealed" not in name},
            "runs": [
                describe_run(each.run) | {"status": each.status and asdict(each.status)}
                for each in self.runs
            ],
        }


def report_run(connection: Connection, run: Run) -> RunReport:
    job = job_with_key(connection, run.key, schedules.JOB_OWNER)
    return RunReport(run, read_status(connection, job) if job else None)


def schedule_overviews(service: Service, runs: int) -> list[Overview]:
    with service.database.read() as connection:
        return [
            Overview(
                schedule,
                [
                    report_run(connection, run)
                    for run in recent_runs(connection, schedule.name, runs)
                ],
            )
            for schedule in all_schedules(connection)
        ]
