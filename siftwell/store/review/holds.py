"""Handing items out. An item has at most one hold, and every hold runs out.

free --taken by a desk or an export--> held --verdict--> reviewed
  ^                                      |
  `--------given back, or overdue--------'

An item that needs another reviewer is free again after its verdict.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Double,
    Row,
    Select,
    delete,
    exists,
    insert,
    literal,
    select,
    tuple_,
    update,
)

from siftwell.store.clock import now
from siftwell.store.dialects import is_among, upsert
from siftwell.store.review.selection import Selection, item_conditions, not_answered_by
from siftwell.store.review.tables import (
    IS_FREE,
    QUEUE_ORDER,
    review_holds,
    review_items,
    review_notes,
    review_skips,
    verdicts,
)
from siftwell.store.transfer import select_table

_items, _holds = review_items.c, review_holds.c
_SHOWN = _items["item", "label", "confidence", "reason", "model"]
_IS_EXPORTED = _items.hold_id.in_(select(_holds.id).where(_holds.exported))


def release_overdue(connection: Connection) -> None:
    overdue = select(_holds.id).where(_holds.held_until < now()).with_for_update(skip_locked=True)
    for hold_id in connection.scalars(overdue).all():
        release_hold(connection, hold_id)


def release_hold(connection: Connection, hold_id: int) -> None:
    connection.execute(delete(review_holds).where(_holds.id == hold_id))
    # In order of key, as workers and verdicts lock them.
    held = select(_items.item).where(_items.hold_id == hold_id).order_by(_items.item)
    items = connection.scalars(held.with_for_update(key_share=True)).all()
    _set_hold(connection, is_among(connection, _items.item, items), None)


def start_export(connection: Connection, seconds: float, source: str | None) -> int:
    release_overdue(connection)
    adding = insert(review_holds).values(exported=False, held_until=now(seconds), source=source)
    hold_id: int = connection.execute(adding.returning(_holds.id)).scalar_one()
    return hold_id


def extend_hold(connection: Connection, hold_id: int, seconds: float, *, exported: bool) -> bool:
    """False if it ran out and its items were released."""
    values = {"held_until": now(seconds), "exported": exported}
    extending = update(review_holds).where(_holds.id == hold_id).values(values)
    return connection.execute(extending).rowcount == 1


def take_for_export(
    connection: Connection,
    hold_id: int,
    selection: Selection,
    count: int,
    after: tuple[float, int] | None,
    *,
    again: bool,
    reviewer: str | None,
) -> pa.Table:
    """The next items after a rank and key. With `again`, also exported ones, left as they are."""
    query = select(*_SHOWN, _items.rank, _items.hold_id)
    query = query.where(IS_FREE | _IS_EXPORTED if again else IS_FREE, *not_answered_by(reviewer))
    if after:
        last = tuple_(literal(after[0], Double), literal(after[1], BigInteger))
        query = query.where(tuple_(*QUEUE_ORDER) > last)
    page = select_table(connection, _front(connection, query, selection, count))
    free = page["item"].filter(page["hold_id"].is_null()).to_pylist()
    _set_hold(connection, is_among(connection, _items.item, free), hold_id)
    return page


def sweep_front(connection: Connection) -> None:
    """PostgreSQL's first look past the index entries that an export left dead is slow.

    Later looks skip them, so the export pays rather than the next reviewer.
    """
    connection.execute(select(_items.item).where(IS_FREE).order_by(*QUEUE_ORDER).limit(1))


def renew_exported(connection: Connection, hold_id: int, items: Sequence[int]) -> None:
    """Items that were handed out again fall due with the later export."""
    if items:
        which = is_among(connection, _items.item, items) & (IS_FREE | _IS_EXPORTED)
        _set_hold(connection, which, hold_id)


def occupy_desk(connection: Connection, desk: str, seconds: float) -> int:
    """The desk's hold, new or renewed. Its row lock makes one desk's requests take turns."""
    renewal = {"held_until": now(seconds)}
    adding = upsert(connection, review_holds).values(desk=desk, exported=False, **renewal)
    renewing = adding.on_conflict_do_update(index_elements=[_holds.desk], set_=renewal)
    hold_id: int = connection.execute(renewing.returning(_holds.id)).scalar_one()
    return hold_id


def release_desks(connection: Connection, prefix: str) -> None:
    desks = select(_holds.id).where(_holds.desk.startswith(prefix, autoescape=True))
    for hold_id in connection.scalars(desks.order_by(_holds.id)).all():
        release_hold(connection, hold_id)


def take_for_desk(
    connection: Connection, hold_id: int, selection: Selection, count: int, reviewer: str
) -> None:
    skips = review_skips.c
    was_skipped = exists().where(skips.hold_id == hold_id, skips.item == _items.item)
    free = select(_items.item).where(IS_FREE, ~was_skipped, *not_answered_by(reviewer))
    items = connection.scalars(_front(connection, free, selection, count)).all()
    _set_hold(connection, is_among(connection, _items.item, items), hold_id)


def held_items(connection: Connection, hold_id: int) -> Sequence[Row[*tuple[Any, ...]]]:
    query = select(*_SHOWN, _items.highlights).where(_items.hold_id == hold_id)
    return connection.execute(query.order_by(*QUEUE_ORDER)).all()


def add_skip(connection: Connection, hold_id: int, item: int) -> None:
    skip = upsert(connection, review_skips).values(hold_id=hold_id, item=item)
    connection.execute(skip.on_conflict_do_nothing())
    _set_hold(connection, (_items.item == item) & (_items.hold_id == hold_id), None)


def save_skip_note(
    connection: Connection,
    item: int,
    reviewer: str,
    note: str | None,
    source: str | None,
    given_id: str | None,
) -> None:
    """It replaces the reviewer's earlier one. Call it under `lock_items`."""
    whose = {"item": item, "reviewer": reviewer, "source": source}
    connection.execute(delete(review_notes).filter_by(**whose))
    if note:
        connection.execute(insert(review_notes).values(**whose, given_id=given_id, note=note))


def skip_notes(connection: Connection, items: Iterable[int]) -> Sequence[Row[*tuple[Any, ...]]]:
    """`item`, `source`, `reviewer` and `note`, oldest first.

    Not of those who have answered since, as a second reviewer must not learn their answer.
    """
    notes = review_notes.c
    has_answered = exists().where(
        verdicts.c.item == notes.item, verdicts.c.reviewer == notes.reviewer
    )
    query = (
        select(*notes["item", "source", "reviewer", "note"]).where(~has_answered).order_by(notes.id)
    )
    return connection.execute(query.where(is_among(connection, notes.item, items))).all()


def take_back(connection: Connection, hold_id: int, item: int) -> bool:
    """Put an item on a desk again, unless it has been judged or someone else holds it."""
    connection.execute(delete(review_skips).filter_by(hold_id=hold_id, item=item))
    _set_hold(connection, (_items.item == item) & IS_FREE, hold_id)
    return bool(connection.scalar(select(_items.hold_id).where(_items.item == item)) == hold_id)


def _set_hold(connection: Connection, which: ColumnElement[bool], hold_id: int | None) -> None:
    connection.execute(update(review_items).where(which).values(hold_id=hold_id))


def _front(
    connection: Connection, query: Select[*tuple[Any, ...]], selection: Selection, count: int
) -> Select[*tuple[Any, ...]]:
    return (
        query.where(*item_conditions(connection, selection, asking=True))
        .order_by(*QUEUE_ORDER)
        .limit(count)
        .with_for_update(key_share=True, skip_locked=True)
    )
