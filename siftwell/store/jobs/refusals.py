"""Celery requests that made no job. Their senders get no answer, so the reason is kept here."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, delete, exists, func, insert, select

from siftwell.store.clock import now
from siftwell.store.jobs.tables import jobs, refusals

# A sender that is stuck in a loop cannot fill the database.
REFUSALS_KEPT = 10_000


@dataclass(frozen=True)
class Refusal:
    key: str | None
    task_id: str | None
    reason: str
    refused_at: datetime

    def __str__(self) -> str:
        name = f"key {self.key!r}" if self.key else f"task id {self.task_id}"
        when = self.refused_at.isoformat(timespec="seconds")
        return f"The Celery request with {name} was refused at {when}. {self.reason}"


def record_refusal(
    connection: Connection, key: str | None, task_id: str | None, reason: str
) -> None:
    adding = insert(refusals).values(key=key, task_id=task_id, reason=reason, refused_at=now())
    newest = connection.execute(adding.returning(refusals.c.id)).scalar_one()
    connection.execute(delete(refusals).where(refusals.c.id <= newest - REFUSALS_KEPT))


def count_refusals(connection: Connection) -> int:
    """How many there have ever been, kept or not."""
    return connection.scalar(select(func.max(refusals.c.id))) or 0


def refusal_of_key(connection: Connection, key: str) -> Refusal | None:
    # The drivers refuse some strings that are not printable, and no stored key is such.
    found = _latest(connection, 1, refusals.c.key == key) if key.isprintable() else []
    return found[0] if found else None


def standing_refusals(connection: Connection, within_seconds: float, limit: int) -> list[Refusal]:
    """The latest refusals, less those whose key was sent again and made a job."""
    made_good = exists().where(
        jobs.c.key == refusals.c.key, jobs.c.created_at >= refusals.c.refused_at
    )
    return _latest(connection, limit, (refusals.c.refused_at > now(-within_seconds)) & ~made_good)


def _latest(connection: Connection, limit: int, condition: ColumnElement[bool]) -> list[Refusal]:
    query = select(*refusals.c["key", "task_id", "reason", "refused_at"]).where(condition)
    rows = connection.execute(query.order_by(refusals.c.id.desc()).limit(limit))
    return [Refusal(*row) for row in rows]
