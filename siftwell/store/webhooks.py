"""Webhook addresses and their outbox. An event commits together with the change it reports."""

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from enum import StrEnum

from sqlalchemy import (
    JSON,
    Column,
    ColumnElement,
    Connection,
    ForeignKey,
    Integer,
    Table,
    Text,
    delete,
    func,
    insert,
    select,
    update,
)

from siftwell.errors import NotFoundError
from siftwell.store.clock import UtcTime, database_time, now
from siftwell.store.schema import SERIAL, metadata

webhooks = Table(
    "webhooks",
    metadata,
    Column("id", SERIAL, primary_key=True),
    # The URL without its password and query, which are kept only sealed.
    Column("address", Text, nullable=False),
    Column("sealed_url", Text, nullable=False),
    Column("sealed_secret", Text, nullable=False),
    # Empty means every event.
    Column("events", JSON, nullable=False),
    Column("created_at", UtcTime, nullable=False),
    Column("delivered_at", UtcTime),
    # Why the latest attempt failed; null if it did not.
    Column("error", Text),
    sqlite_autoincrement=True,
)

outbox = Table(
    "outbox",
    metadata,
    # The `webhook-id` header, the same on every attempt.
    Column("id", Text, primary_key=True),
    Column("webhook_id", ForeignKey(webhooks.c.id, ondelete="CASCADE"), nullable=False),
    Column("body", Text, nullable=False),
    Column("attempts", Integer, nullable=False, server_default="0"),
    # Null once the message is given up. A delivered one is deleted.
    Column("due_at", UtcTime, index=True),
    Column("created_at", UtcTime, nullable=False),
)


_KEEP_GIVEN_UP_SECONDS = 30 * 24 * 3600


class Event(StrEnum):
    JOB_DONE = "job.done"
    JOB_FAILED = "job.failed"
    JOB_CANCELLED = "job.cancelled"
    SCHEDULE_DONE = "schedule.done"
    SCHEDULE_FAILED = "schedule.failed"
    SCHEDULE_EMPTY = "schedule.empty"
    DRIFT_WARNING = "drift.warning"
    TREND_WARNING = "trend.warning"


@dataclass(frozen=True)
class Webhook:
    id: int
    address: str
    sealed_url: str
    sealed_secret: str


@dataclass(frozen=True)
class WebhookState:
    id: int
    address: str
    events: Sequence[str]
    delivered_at: datetime | None
    error: str | None
    waiting: int
    given_up: int


@dataclass(frozen=True)
class Message:
    id: str
    webhook_id: int
    body: str
    attempts: int  # Counting the one that is being made.


def save_webhook(
    connection: Connection,
    *,
    address: str,
    sealed_url: str,
    sealed_secret: str,
    events: Sequence[Event],
) -> int:
    statement = insert(webhooks).values(
        address=address,
        sealed_url=sealed_url,
        sealed_secret=sealed_secret,
        events=sorted(set(events)),
        created_at=now(),
    )
    webhook_id: int = connection.execute(statement.returning(webhooks.c.id)).scalar_one()
    return webhook_id


def remove_webhook(connection: Connection, webhook_id: int) -> None:
    if webhook_id not in connection.scalars(select(webhooks.c.id)).all():
        raise NotFoundError(f"There is no webhook {webhook_id}. See `siftwell webhook list`.")
    connection.execute(delete(webhooks).where(webhooks.c.id == webhook_id))


def webhook_states(connection: Connection) -> list[WebhookState]:
    waiting = func.count(outbox.c.due_at)
    shown = webhooks.c["id", "address", "events", "delivered_at", "error"]
    query = select(*[*shown, waiting, func.count(outbox.c.id) - waiting]).outerjoin(outbox)
    rows = connection.execute(query.group_by(webhooks.c.id).order_by(webhooks.c.id))
    return [WebhookState(*row) for row in rows]


# The lock keeps a concurrent `webhook remove` from failing the caller's transaction.
_WANTS = select(webhooks.c.id, webhooks.c.events).with_for_update(read=True, key_share=True)


def subscribers(connection: Connection, event: Event) -> list[int]:
    return [row.id for row in connection.execute(_WANTS) if not row.events or event in row.events]


def queue_event(connection: Connection, event: Event, data: Mapping[str, object]) -> None:
    """Add a message for each webhook that wants the event. `data` must hold no review text."""
    if not (webhook_ids := subscribers(connection, event)):
        return
    moment = database_time(connection).isoformat(timespec="milliseconds")
    body = json.dumps({"type": event, "timestamp": moment, "data": dict(data)})
    connection.execute(
        insert(outbox).values(body=body, due_at=now(), created_at=now()),
        [{"id": f"msg_{secrets.token_hex(12)}", "webhook_id": each} for each in webhook_ids],
    )


def webhooks_with_due_messages(connection: Connection) -> list[Webhook]:
    query = select(*(webhooks.c[field.name] for field in fields(Webhook)))
    due = select(outbox.c.webhook_id).where(outbox.c.due_at <= now())
    return [Webhook(*row) for row in connection.execute(query.where(webhooks.c.id.in_(due)))]


def claim_messages(
    connection: Connection, webhook_id: int, limit: int, lease_seconds: float
) -> list[Message]:
    """Due messages, which no other process gets until the lease runs out."""
    due = (
        select(outbox.c.id)
        .where(outbox.c.webhook_id == webhook_id, outbox.c.due_at <= now())
        .order_by(outbox.c.due_at)
        .limit(limit)
        .with_for_update(skip_locked=True)
    )
    claiming = (
        update(outbox)
        .where(outbox.c.id.in_(connection.scalars(due).all()))
        .values(attempts=outbox.c.attempts + 1, due_at=now(lease_seconds))
        .returning(*(outbox.c[field.name] for field in fields(Message)))
    )
    return [Message(*row) for row in connection.execute(claiming)]


def record_delivery(connection: Connection, message: Message) -> None:
    connection.execute(update(webhooks).where(_of(message)).values(delivered_at=now(), error=None))
    connection.execute(delete(outbox).where(outbox.c.id == message.id))
    stale = outbox.c.due_at.is_(None) & (outbox.c.created_at < now(-_KEEP_GIVEN_UP_SECONDS))
    connection.execute(delete(outbox).where(outbox.c.webhook_id == message.webhook_id, stale))


def record_failure(
    connection: Connection, message: Message, error: str, pause_seconds: float | None
) -> None:
    """With no pause, the message is given up."""
    connection.execute(update(webhooks).where(_of(message)).values(error=error))
    still_held = (outbox.c.id == message.id) & (outbox.c.attempts == message.attempts)
    due_at = None if pause_seconds is None else now(pause_seconds)
    connection.execute(update(outbox).where(still_held).values(due_at=due_at))


def _of(message: Message) -> ColumnElement[bool]:
    return webhooks.c.id == message.webhook_id
