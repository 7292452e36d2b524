"""How items leave the queue with no verdict: they are dismissed, or they wait too long."""

from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement, Connection, func, select, update

from siftwell.store.clock import now
from siftwell.store.dialects import is_among
from siftwell.store.review.removal import MAY_RETURN, close_unasked
from siftwell.store.review.selection import Selection, entry_conditions, item_conditions
from siftwell.store.review.tables import (
    IS_WAITING,
    Closed,
    has_entry,
    review_entries,
    review_holds,
    review_items,
)

_items, _entries = review_items.c, review_entries.c
# Centuries: much further back, a database has no dates.
_LONGEST_WAIT_SECONDS = 1e10


def dismiss(connection: Connection, selection: Selection) -> int:
    """The selected reviews stop asking. An item stays for others that have the same text."""
    items = _lock(connection, IS_WAITING, *item_conditions(connection, selection, asking=True))
    _mark_entries(connection, items, True, *entry_conditions(connection, selection))
    close_unasked(connection, items, Closed.DISMISSED)
    return len(items)


def overdue_items(connection: Connection, seconds: float, count: int) -> Sequence[int]:
    return connection.scalars(select(_items.item).where(*_is_overdue(seconds)).limit(count)).all()


def expire(connection: Connection, items: Collection[int], seconds: float) -> int:
    """Close those of the items that are still overdue."""
    items = _lock(connection, is_among(connection, _items.item, items), *_is_overdue(seconds))
    _mark_entries(connection, items, True)
    close_unasked(connection, items, Closed.EXPIRED)
    return len(items)


def restore(connection: Connection, selection: Selection) -> int:
    """The selected reviews that were dismissed or have expired ask again, for the full time."""
    on_entries = [MAY_RETURN, *entry_conditions(connection, selection)]
    selected = item_conditions(connection, selection)
    is_unsettled = _items.closed_as.is_distinct_from(Closed.JUDGED.value)
    items = _lock(connection, is_unsettled, has_entry(*on_entries), *selected)
    _mark_entries(connection, items, None, *on_entries)
    reopening = update(review_items).values(closed_as=None, renewed_at=now())
    connection.execute(reopening.where(is_among(connection, _items.item, items)))
    return len(items)


def _is_overdue(seconds: float) -> list[ColumnElement[bool]]:
    """An item that is out in a sheet or on a desk stays until that hold ends."""
    standing = select(review_holds.c.id).where(review_holds.c.held_until >= now())
    since = func.coalesce(_items.renewed_at, _items.queued_at)
    is_free = _items.hold_id.is_(None) | _items.hold_id.not_in(standing)
    return [IS_WAITING, is_free, since < now(-min(seconds, _LONGEST_WAIT_SECONDS))]


def _lock(connection: Connection, *conditions: ColumnElement[bool]) -> Sequence[int]:
    """In order of key, as workers and verdicts lock them."""
    query = select(_items.item).where(*conditions).order_by(_items.item)
    return connection.scalars(query.with_for_update(key_share=True)).all()


def _mark_entries(
    connection: Connection,
    items: Collection[int],
    has_left: bool | None,
    *conditions: ColumnElement[bool],
) -> None:
    marking = update(review_entries).where(is_among(connection, _entries.item, items), *conditions)
    connection.execute(marking.values(has_left=has_left))
