"""How reviews leave the queue: when they are edited, deleted or erased, or their text is pruned."""

from collections.abc import Collection, Iterable

import numpy as np
import pyarrow as pa
from sqlalchemy import ColumnElement, Connection, delete, exists, select, update

from siftwell.store.dialects import hold_lock, is_among
from siftwell.store.jobs.input_rows import Keys, among_rows, row_key, slices
from siftwell.store.jobs.tables import reviews
from siftwell.store.review.intake import ITEMS_LOCK
from siftwell.store.review.tables import (
    item_key,
    review_entries,
    review_items,
    review_models,
    review_skips,
    verdicts,
)
from siftwell.store.sources.tables import source_reviews

_entries, _items = review_entries.c, review_items.c
# The tables whose rows go with their item.
_BY_ITEM = (review_items, verdicts, review_skips)
_IS_WAITING = (
    select(_items.verdict_id.is_(None))
    .where(_items.item == _entries.item)
    .correlate(review_entries)
    .scalar_subquery()
)


def drop_outdated(
    connection: Connection, review_keys: Keys, job_number: int, will_queue: bool
) -> None:
    """Drop what these reviews ask about a text that they no longer have, and what they ask twice.

    The entries of later jobs are left to those. So are those of judged items, which say whose
    text the verdict is about.
    """
    text_hash = select(reviews.c.text_hash).where(
        reviews.c.job_number == _entries.job_number, reviews.c.position == _entries.position
    )
    current = select(source_reviews.c.text_hash).filter_by(review_key=_entries.review_key)
    is_outdated = text_hash.scalar_subquery().is_distinct_from(current.scalar_subquery())
    later = review_entries.alias("later").c
    is_repeated = exists().where(
        later.review_key == _entries.review_key,
        later.item == _entries.item,
        later.job_number == job_number,
        _entries.job_number < job_number,
        _IS_WAITING | ((later.model == _entries.model) & (later.reason == _entries.reason)),
    )
    is_dropped = (_entries.job_number <= job_number) & ((is_outdated & _IS_WAITING) | is_repeated)
    parts = [is_among(connection, _entries.review_key, keys) for keys in slices(review_keys)]
    items = {
        item
        for part in parts
        for item in connection.scalars(select(_entries.item).where(part, is_dropped))
    }
    if items or will_queue:  # Taken before any share of it, so that two jobs cannot deadlock.
        hold_lock(connection, ITEMS_LOCK)
    if items:
        # In order of key, as verdicts lock them. From here on, none is judged unnoticed.
        wanted = select(_items.item).where(is_among(connection, _items.item, items))
        connection.execute(wanted.order_by(_items.item).with_for_update()).all()
        for part in parts:
            connection.execute(delete(review_entries).where(part, is_dropped))
        _delete_items(connection, _unasked(connection, items, _items.verdict_id.is_(None)))


def drop_waiting(connection: Connection, rows: Keys) -> None:
    """Call it alone, when the text of these stored rows is pruned. Verdicts stay."""
    items = _delete_entries(connection, rows, _IS_WAITING)
    _delete_items(connection, _unasked(connection, items, _items.verdict_id.is_(None)))


def forget_erased(connection: Connection, erased: pa.Table, twin_hashes: Keys) -> None:
    """Call it alone, with the `row`, `source`, `given_id` and `text_hash` of erased rows.

    Their notes go. A verdict stays only for the other reviews that have one of `twin_hashes`.
    """
    _delete_entries(connection, np.asarray(erased["row"]))
    owners = erased.select(["source", "given_id"]).to_pydict().values()
    for question in connection.scalars(select(review_models.c.question).distinct()).all():
        items = item_key(np.asarray(erased["text_hash"]), question).tolist()
        own = set(zip(items, *owners, strict=True))
        noted = select(*verdicts.c["id", "item", "source", "given_id"]).where(
            is_among(connection, verdicts.c.item, items), verdicts.c.note.is_not(None)
        )
        notes = [number for number, *about in connection.execute(noted) if tuple(about) in own]
        connection.execute(
            update(verdicts).where(is_among(connection, verdicts.c.id, notes)).values(note=None)
        )
        shared = is_among(connection, _items.item, item_key(twin_hashes, question).tolist())
        _delete_items(
            connection, _unasked(connection, items, _items.verdict_id.is_(None) | ~shared)
        )


def queued_rows(connection: Connection, which: ColumnElement[bool]) -> Keys:
    """The stored rows of such entries."""
    return np.array(
        connection.scalars(select(row_key(review_entries)).where(which)).all(), np.int64
    )


def _delete_entries(connection: Connection, rows: Keys, *only: ColumnElement[bool]) -> set[int]:
    items: set[int] = set()
    for keys in slices(rows):
        deleting = delete(review_entries).where(among_rows(connection, review_entries, keys), *only)
        items.update(connection.scalars(deleting.returning(_entries.item)))
    return items


def _unasked(
    connection: Connection, items: Iterable[int], condition: ColumnElement[bool]
) -> Collection[int]:
    is_asked = exists().where(_entries.item == _items.item)
    query = select(_items.item).where(is_among(connection, _items.item, items))
    return connection.scalars(query.where(condition, ~is_asked)).all()


def _delete_items(connection: Connection, items: Collection[int]) -> None:
    for table in _BY_ITEM if items else ():
        connection.execute(delete(table).where(is_among(connection, table.c.item, items)))
