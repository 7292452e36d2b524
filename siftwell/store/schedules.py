"""Schedules, their runs, and the heartbeats of schedulers.

The indexes allow one run a slot, and one run at a time.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import (
    JSON,
    Column,
    ColumnElement,
    Connection,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
    delete,
    exists,
    func,
    insert,
    or_,
    select,
    text,
    update,
)

from siftwell.errors import ConflictError, NotFoundError
from siftwell.store.clock import UtcTime, now
from siftwell.store.dialects import upsert
from siftwell.store.schema import SERIAL, metadata

# Keeps the keys of runs apart from those of callers.
JOB_OWNER = "scheduler"


class RunState(StrEnum):
    RUNNING = "running"
    DONE = "done"
    EMPTY = "empty"
    FAILED = "failed"


schedules = Table(
    "schedules",
    metadata,
    Column("name", Text, primary_key=True),
    Column("cron", Text, nullable=False),
    Column("timezone", Text, nullable=False),
    # What a run reads, scores with and writes: the fields of `scheduler.schedules.plans.Plan`.
    Column("plan", JSON, nullable=False),
    Column("next_slot", UtcTime, nullable=False),
    Column("created_at", UtcTime, nullable=False),
)

_RUNNING_ONLY = text("state = 'running'")

runs = Table(
    "schedule_runs",
    metadata,
    Column("id", SERIAL, primary_key=True),
    Column("schedule", ForeignKey(schedules.c.name, ondelete="CASCADE"), nullable=False),
    Column("slot", UtcTime),  # Null for a run started by hand.
    Column("state", Text, nullable=False),
    # As for a batch: the attempt fences off earlier holders, and strikes count crashes.
    Column("attempt", Integer, nullable=False, server_default="0"),
    Column("strikes", Integer, nullable=False, server_default="0"),
    Column("lease_until", UtcTime),
    Column("job_id", Text),
    Column("manifest", Text),
    Column("failure", Text),
    Column("started_at", UtcTime, nullable=False),
    Column("ended_at", UtcTime),
    UniqueConstraint("schedule", "slot"),
    Index(
        "schedule_runs_running_idx",
        "schedule",
        unique=True,
        sqlite_where=_RUNNING_ONLY,
        postgresql_where=_RUNNING_ONLY,
    ),
    sqlite_autoincrement=True,
)

schedulers = Table(
    "schedulers",
    metadata,
    Column("host", Text, primary_key=True),
    Column("alive_until", UtcTime, nullable=False),
)


@dataclass(frozen=True)
class Schedule:
    name: str
    cron: str
    timezone: str
    plan: Mapping[str, Any]
    next_slot: datetime


@dataclass(frozen=True)
class Run:
    id: int
    schedule: str
    slot: datetime | None  # None for a run started by hand.
    state: str
    attempt: int
    strikes: int
    job_id: str | None
    manifest: str | None
    failure: str | None
    started_at: datetime
    ended_at: datetime | None

    @property
    def key(self) -> str:
        """The key of the run's job: however often the run is taken over, it has only one."""
        return f"schedule:{self.schedule}:{self.id}"


_SCHEDULE_COLUMNS = [schedules.c[field.name] for field in fields(Schedule)]
_RUN_COLUMNS = [runs.c[field.name] for field in fields(Run)]
_IS_RUNNING = runs.c.state == RunState.RUNNING
_IS_FREE = _IS_RUNNING & or_(runs.c.lease_until.is_(None), runs.c.lease_until < now())
_IS_DUE = (schedules.c.next_slot <= now()) & ~exists().where(
    runs.c.schedule == schedules.c.name, _IS_RUNNING
)


def add_schedule(connection: Connection, schedule: Schedule) -> None:
    adding = upsert(connection, schedules).values(**vars(schedule), created_at=now())
    if not connection.scalar(adding.on_conflict_do_nothing().returning(schedules.c.name)):
        raise ConflictError(
            f"There is a schedule {schedule.name} already. Remove it first, or choose another name."
        )


def all_schedules(connection: Connection) -> list[Schedule]:
    query = select(*_SCHEDULE_COLUMNS).order_by(schedules.c.name)
    return [Schedule(*row) for row in connection.execute(query)]


def lock_schedule(connection: Connection, name: str) -> Schedule:
    """Whoever starts a run holds this lock."""
    query = select(*_SCHEDULE_COLUMNS).where(schedules.c.name == name)
    if name.isprintable() and (row := connection.execute(query.with_for_update()).first()):
        return Schedule(*row)
    raise NotFoundError(f"There is no schedule {name!r}. `siftwell schedule list` shows them.")


def delete_schedule(connection: Connection, name: str) -> None:
    connection.execute(delete(schedules).where(schedules.c.name == name))


def due_schedules(connection: Connection) -> Sequence[str]:
    """Those whose slot has come, and that have no run going."""
    return connection.scalars(select(schedules.c.name).where(_IS_DUE)).all()


def set_next_slot(connection: Connection, name: str, slot: datetime) -> None:
    connection.execute(update(schedules).where(schedules.c.name == name).values(next_slot=slot))


def add_run(connection: Connection, name: str, slot: datetime | None) -> int:
    adding = insert(runs).values(schedule=name, slot=slot, state=RunState.RUNNING, started_at=now())
    number: int = connection.execute(adding.returning(runs.c.id)).scalar_one()
    return number


def running_run(connection: Connection, name: str) -> Run | None:
    return next(iter(_runs_where(connection, _IS_RUNNING & (runs.c.schedule == name))), None)


def running_keys(connection: Connection) -> list[str]:
    return [run.key for run in _runs_where(connection, _IS_RUNNING)]


def free_runs(connection: Connection) -> list[Run]:
    """New runs, and those whose holder has stopped or gone silent."""
    return _runs_where(connection, _IS_FREE)


def recent_runs(connection: Connection, name: str, limit: int) -> list[Run]:
    return _runs_where(connection, runs.c.schedule == name, limit)


def latest_runs(connection: Connection, state: RunState | None = None) -> dict[str, Run]:
    """By schedule, its last run that has ended, or that has ended in the given state."""
    ended = runs.c.state == state if state else ~_IS_RUNNING
    latest = select(func.max(runs.c.id)).where(ended).group_by(runs.c.schedule)
    return {run.schedule: run for run in _runs_where(connection, runs.c.id.in_(latest))}


def claim_run(connection: Connection, run_id: int, lease_seconds: float) -> Run | None:
    claiming = update(runs).where(runs.c.id == run_id, _IS_FREE)
    claiming = claiming.values(
        attempt=runs.c.attempt + 1, strikes=runs.c.strikes + 1, lease_until=now(lease_seconds)
    )
    row = connection.execute(claiming.returning(*_RUN_COLUMNS)).first()
    return Run(*row) if row else None


def renew_run(connection: Connection, run: Run, lease_seconds: float) -> bool:
    return change_run(connection, run, lease_until=now(lease_seconds)) is not None


def release_run(connection: Connection, run: Run) -> None:
    """A clean stop is no fault of the run's. The new attempt fences off a late renewal."""
    change_run(connection, run, lease_until=None, strikes=run.strikes - 1, attempt=run.attempt + 1)


def end_run(connection: Connection, run: Run, state: RunState, **values: str | None) -> Run | None:
    return change_run(connection, run, state=state, lease_until=None, ended_at=now(), **values)


def change_run(connection: Connection, /, run: Run, **values: Any) -> Run | None:
    """None if the caller no longer holds the run."""
    held = update(runs).where(runs.c.id == run.id, runs.c.attempt == run.attempt, _IS_RUNNING)
    row = connection.execute(held.values(values).returning(*_RUN_COLUMNS)).first()
    return Run(*row) if row else None


def forget_runs(connection: Connection, before: datetime) -> None:
    """Each schedule's last run of each outcome stays, for the list and the metrics."""
    latest = select(func.max(runs.c.id)).group_by(runs.c.schedule, runs.c.state)
    connection.execute(delete(runs).where(runs.c.ended_at < before, runs.c.id.not_in(latest)))


def record_scheduler(connection: Connection, host: str, valid_seconds: float) -> None:
    connection.execute(delete(schedulers).where(schedulers.c.alive_until < now()))
    alive = {"alive_until": now(valid_seconds)}
    statement = upsert(connection, schedulers).values(host=host, **alive)
    connection.execute(statement.on_conflict_do_update(index_elements=["host"], set_=alive))


def live_schedulers(connection: Connection) -> list[str]:
    """The hosts that have one."""
    query = select(schedulers.c.host).where(schedulers.c.alive_until > now())
    return list(connection.scalars(query.order_by(schedulers.c.host)))


def _runs_where(
    connection: Connection, condition: ColumnElement[bool], limit: int | None = None
) -> list[Run]:
    query = select(*_RUN_COLUMNS).where(condition).order_by(runs.c.id.desc()).limit(limit)
    return [Run(*row) for row in connection.execute(query)]
