"""How reviews leave the queue: when they are edited, deleted or erased, or their text is pruned."""

from collections.abc import Collection, Set
from typing import Any

import numpy as np
import pyarrow as pa
from sqlalchemy import ColumnElement, Connection, Table, delete, exists, func, select, update

from siftwell.store.dialects import hold_lock, is_among
from siftwell.store.jobs.input_rows import Keys, among_rows, row_key, slices
from siftwell.store.jobs.tables import reviews
from siftwell.store.review.intake import ITEMS_LOCK
from siftwell.store.review.models import models_of_aspects
from siftwell.store.review.tables import (
    IS_ASKING,
    IS_WAITING,
    Closed,
    has_entry,
    item_key,
    of_entry,
    rank_of,
    review_entries,
    review_items,
    review_models,
    review_notes,
    review_skips,
    verdicts,
)
from siftwell.store.sources.tables import source_reviews

_entries, _items = review_entries.c, review_items.c
# The tables whose rows go with their item.
_BY_ITEM = (review_items, verdicts, review_skips, review_notes)
_IS_UNJUDGED = (
    select(_items.verdict_id.is_(None))
    .where(_items.item == _entries.item)
    .correlate(review_entries)
    .scalar_subquery()
)
_IS_OUTDATED = of_entry(reviews.c.text_hash).is_distinct_from(
    select(source_reviews.c.text_hash)
    .filter_by(review_key=_entries.review_key)
    .correlate(review_entries)
    .scalar_subquery()
)
# An entry that left with its review's edit, deletion or pruned text never asks again.
MAY_RETURN = (
    ~IS_ASKING
    & of_entry(reviews.c.text.is_not(None))
    & (_entries.source.is_(None) | _entries.review_key.is_(None) | ~_IS_OUTDATED)
)
# A source's entry that has left is what keeps its review out of the queue. Others keep nothing.
HOLDS_ITS_ROW = IS_ASKING | _entries.source.is_not(None) | ~_IS_UNJUDGED


def drop_outdated(
    connection: Connection, review_keys: Keys, job_number: int, will_queue: bool
) -> None:
    """Drop what these reviews ask about a text that they no longer have, and what they ask twice.

    A question about aspects goes too once another model of aspects asks a different one.
    The entries of later jobs are left to those. So are those of judged items, which say whose
    text the verdict is about.
    """
    later = review_entries.alias("later").c
    is_repeated = exists().where(
        later.review_key == _entries.review_key,
        later.item == _entries.item,
        later.job_number == job_number,
        _entries.job_number < job_number,
        _IS_UNJUDGED | ((later.model == _entries.model) & (later.reason == _entries.reason)),
    )
    is_outdated = _IS_OUTDATED | _has_other_aspects(models_of_aspects(connection))
    is_dropped = (_entries.job_number <= job_number) & ((is_outdated & _IS_UNJUDGED) | is_repeated)
    is_stale = (_entries.job_number <= job_number) & IS_ASKING & is_outdated
    parts = [is_among(connection, _entries.review_key, keys) for keys in slices(review_keys)]
    items = {
        item
        for part in parts
        for item in connection.scalars(select(_entries.item).where(part, is_dropped | is_stale))
    }
    if items or will_queue:  # Taken before any share of it, so that two jobs cannot deadlock.
        hold_lock(connection, ITEMS_LOCK)
    if items:
        # In order of key, as verdicts lock them. From here on, none is judged unnoticed.
        wanted = select(_items.item).where(is_among(connection, _items.item, items))
        connection.execute(wanted.order_by(_items.item).with_for_update()).all()
        for part in parts:
            connection.execute(delete(review_entries).where(part, is_dropped))
            connection.execute(update(review_entries).where(part, is_stale).values(has_left=True))
        _tidy(connection, items, _items.verdict_id.is_(None))


def drop_waiting(connection: Connection, rows: Keys) -> None:
    """Call it alone, when these stored rows or their text are pruned. Verdicts stay."""
    items = _delete_entries(connection, rows, _IS_UNJUDGED)
    for keys in slices(rows):
        pruned = update(review_entries).where(among_rows(connection, review_entries, keys))
        items.update(connection.scalars(pruned.values(has_left=True).returning(_entries.item)))
    _tidy(connection, items, _items.verdict_id.is_(None))


def forget_erased(connection: Connection, erased: pa.Table, twin_hashes: Keys) -> None:
    """Call it alone, with the `row`, `source`, `given_id` and `text_hash` of erased rows.

    Their notes go. A verdict stays only for the other reviews that have one of `twin_hashes`.
    """
    _delete_entries(connection, np.asarray(erased["row"]))
    owners = erased.select(["source", "given_id"]).to_pydict().values()
    for question in connection.scalars(select(review_models.c.question).distinct()).all():
        items = item_key(np.asarray(erased["text_hash"]), question).tolist()
        own = set(zip(items, *owners, strict=True))
        said, skipped = (_about(connection, table, own) for table in (verdicts, review_notes))
        blanking = update(verdicts).values(note=None, given_id=None, is_erased=True)
        connection.execute(blanking.where(said))
        connection.execute(delete(review_notes).where(skipped))
        shared = is_among(connection, _items.item, item_key(twin_hashes, question).tolist())
        _tidy(connection, items, _items.verdict_id.is_(None) | ~shared)


def close_unasked(connection: Connection, items: Collection[int], why: Closed) -> None:
    """Close those of these items that wait, though no review asks for them any more."""
    connection.execute(
        update(review_items)
        .where(is_among(connection, _items.item, items), IS_WAITING, ~has_entry(IS_ASKING))
        .values(closed_as=why.value, hold_id=None)
    )


def _has_other_aspects(models: Collection[str]) -> ColumnElement[bool]:
    current = source_reviews.c
    is_replaced = exists().where(
        current.review_key == _entries.review_key,
        current.model.in_(models),
        current.item != _entries.item,
    )
    return _entries.model.in_(models) & is_replaced.correlate(review_entries)


def _recount_copies(connection: Connection, items: Collection[int]) -> None:
    """Move items to the place that is theirs once some of their reviews have gone."""
    review = func.coalesce(_entries.review_key, row_key(review_entries))
    entries = (
        select(func.count(review.distinct())).where(_entries.item == _items.item).scalar_subquery()
    )
    connection.execute(
        update(review_items)
        .where(is_among(connection, _items.item, items), _items.copies != entries)
        .values(copies=entries, rank=rank_of(_items.reason, _items.chance, entries))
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


def _about(connection: Connection, table: Table, own: Set[tuple[Any, ...]]) -> ColumnElement[bool]:
    """The rows of `verdicts` or `review_notes` that have one of these items, sources and ids."""
    query = select(*table.c["id", "item", "source", "given_id"])
    # In a source, the id alone will do: the text that was shown may have been pruned since.
    named = {key[1:] for key in own if None not in key}
    by_item = is_among(connection, table.c.item, (key[0] for key in own))
    by_id = is_among(connection, table.c.given_id, (given_id for _, given_id in named))
    found = connection.execute(query.where(by_item | by_id))
    numbers = [row.id for row in found if tuple(row[1:]) in own or tuple(row[2:]) in named]
    return is_among(connection, table.c.id, numbers)


def _tidy(connection: Connection, items: Collection[int], may_go: ColumnElement[bool]) -> None:
    """Once some of their reviews have gone, delete such items as have none, and move the rest."""
    query = select(_items.item).where(
        is_among(connection, _items.item, items), may_go, ~has_entry()
    )
    unasked = connection.scalars(query).all()
    for table in _BY_ITEM if unasked else ():
        connection.execute(delete(table).where(is_among(connection, table.c.item, unasked)))
    close_unasked(connection, items, Closed.DISMISSED)
    _recount_copies(connection, items)
