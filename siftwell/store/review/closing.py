"""How items leave the queue with no verdict: they are dismissed, or they wait too long."""

from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement, Connection, func, select, update

from siftwell.store.clock import now
from siftwell.store.dialects import is_among
from siftwell.store.review.removal import close_unasked
from siftwell.store.review.selection import Selection, entry_conditions, item_conditions
from siftwell.store.review.tables import (
    IS_ASKING,
    IS_WAITING,
    Closed,
    has_entry,
    review_entries,
    review_holds,
    review_items,
)

_items, _entries = review_items.c, review_entries.c


def dismiss(connection: Connection, selection: Selection) -> int:
    """The selected reviews stop asking. An item stays for others that have the same text."""
    items = _lock(connection, IS_WAITING, *item_conditions(connection, selection, asking=True))
    _mark_entries(connection, items, True, *entry_conditions(connection, selection))
    close_unasked(connection, items, Closed.DISMISSED)
    return len(items)


def expire(connection: Connection, seconds: float) -> int:
    """An item that is out in a sheet or on a desk stays until that hold ends."""
    holds = review_holds.c
    is_held = _items.hold_id.is_not(None) & _items.hold_id.in_(
        select(holds.id).where(holds.held_until >= now())
    )
    is_old = func.coalesce(_items.renewed_at, _items.queued_at) < now(-min(seconds, 10**10))
    items = _lock(connection, IS_WAITING, is_old, ~is_held)
    _mark_entries(connection, items, True)
    close_unasked(connection, items, Closed.EXPIRED)
    return len(items)


def restore(connection: Connection, selection: Selection) -> int:
    """The selected reviews that left with no verdict ask again, for the full time."""
    on_entries = [~IS_ASKING, *entry_conditions(connection, selection)]
    selected = item_conditions(connection, selection)
    items = _lock(connection, _items.verdict_id.is_(None), has_entry(*on_entries), *selected)
    _mark_entries(connection, items, None, *on_entries)
    reopening = update(review_items).values(closed_as=None, renewed_at=now())
    connection.execute(reopening.where(is_among(connection, _items.item, items)))
    return len(items)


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
