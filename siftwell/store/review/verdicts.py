"""People's verdicts. They stand beside the scores and never change one."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection, delete, exists, func, insert, select, update

from siftwell.store.clock import database_time
from siftwell.store.dialects import is_among
from siftwell.store.review.selection import ITEM_TEXT, Selection, item_conditions
from siftwell.store.review.tables import (
    item_key,
    review_entries,
    review_items,
    review_models,
    verdicts,
)
from siftwell.store.transfer import select_table

_items = review_items.c


@dataclass(frozen=True)
class Verdict:
    item: int
    verdict: str
    note: str | None
    reviewer: str
    judged_at: datetime | None = None  # None, in a new verdict, means now.
    imported_by: str | None = None
    file_digest: str | None = None


_VERDICT_COLUMNS = [verdicts.c[field.name] for field in fields(Verdict)]


def lock_items(connection: Connection, items: Collection[int]) -> dict[int, str]:
    """The model of each of these items that exists. In order of key, as workers lock them."""
    query = select(_items.item, _items.model).where(is_among(connection, _items.item, items))
    locking = query.order_by(_items.item).with_for_update(key_share=True)
    return {row.item: row.model for row in connection.execute(locking)}


def histories(connection: Connection, items: Collection[int]) -> dict[int, list[Verdict]]:
    """Each item's verdicts, oldest first: the last one counts."""
    query = select(*_VERDICT_COLUMNS).where(is_among(connection, verdicts.c.item, items))
    found = defaultdict(list)
    for row in connection.execute(query.order_by(verdicts.c.id)):
        found[row.item].append(Verdict(*row))
    return found


def add_verdicts(connection: Connection, given: Sequence[Verdict]) -> None:
    """Call it under `lock_items`."""
    if given:
        moment = database_time(connection)
        shown = _shown_reviews(connection, [each.item for each in given])
        rows = [
            vars(each) | {"judged_at": each.judged_at or moment} | shown[each.item]
            for each in given
        ]
        connection.execute(insert(verdicts), rows)
        _count_latest(connection, [each.item for each in given])


def withdraw_latest(connection: Connection, item: int) -> None:
    """Call it under `lock_items`."""
    latest = select(_items.verdict_id).where(_items.item == item).scalar_subquery()
    connection.execute(delete(verdicts).where(verdicts.c.id == latest))
    _count_latest(connection, [item])


def question_with_verdicts(connection: Connection, model: str) -> int | None:
    """None when no review of this model can have a verdict."""
    query = select(review_models.c.question).where(review_models.c.model == model)
    question: int | None = connection.scalar(query.where(exists().select_from(verdicts)))
    return question


def verdicts_on(connection: Connection, question: int, text_hashes: pa.Array) -> pa.Array:
    """The verdict that counts for each text, or null."""
    items = pa.array(item_key(np.asarray(text_hashes), question))
    counts = select(_items.verdict_id).where(_items.item == verdicts.c.item).scalar_subquery()
    query = select(verdicts.c.item, verdicts.c.verdict).where(verdicts.c.id == counts)
    # Reading a few verdicts whole is quicker than looking each text up.
    if (connection.scalar(select(func.max(verdicts.c.id))) or 0) > len(items):
        query = query.where(is_among(connection, verdicts.c.item, items.to_pylist()))
    found = select_table(connection, query)
    return found["verdict"].take(pc.index_in(items, found["item"]))


def judged_page(
    connection: Connection, selection: Selection, after: int, count: int
) -> list[tuple[int, str, Verdict]]:
    """The number, text and verdict of judged items, from the verdict after that number."""
    query = (
        select(verdicts.c.id, ITEM_TEXT, *_VERDICT_COLUMNS)
        .join(review_items, _items.item == verdicts.c.item)
        .where(_items.verdict_id == verdicts.c.id, verdicts.c.id > after)
        .where(ITEM_TEXT.is_not(None))
        .where(*item_conditions(connection, selection))
    )
    rows = connection.execute(query.order_by(verdicts.c.id).limit(count))
    return [(number, text, Verdict(*rest)) for number, text, *rest in rows]


def _shown_reviews(connection: Connection, items: Collection[int]) -> dict[int, dict[str, object]]:
    """The source and id of each item's first entry."""
    entries = review_entries.c
    query = select(*entries["item", "source", "given_id"]).where(
        is_among(connection, entries.item, items)
    )
    found = connection.execute(query.order_by(entries.job_number.desc(), entries.position.desc()))
    shown = dict.fromkeys(items, (None, None)) | {item: rest for item, *rest in found}
    return {item: {"source": source, "given_id": name} for item, (source, name) in shown.items()}


def _count_latest(connection: Connection, items: Collection[int]) -> None:
    latest = select(func.max(verdicts.c.id)).where(verdicts.c.item == _items.item)
    pointing = update(review_items).values(verdict_id=latest.scalar_subquery(), hold_id=None)
    connection.execute(pointing.where(is_among(connection, _items.item, items)))
