"""The words that weighed most, kept for the items that people will see next."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, select, update

from siftwell.store.dialects import is_among
from siftwell.store.review.selection import ITEM_TEXT
from siftwell.store.review.tables import AUDIT, IS_FREE, QUEUE_ORDER, review_holds, review_items

# Explaining costs several times what scoring does, and most of a long queue is never opened.
_FRONT_ITEMS = 2_000


@dataclass(frozen=True)
class Unexplained:
    item: int
    model: str
    text: str


def lacking_highlights(connection: Connection, limit: int = 64) -> list[Unexplained]:
    """Items of one model: those on reviewers' desks first, then the front of the queue."""
    items = review_items.c
    desks = connection.scalars(select(review_holds.c.id).where(review_holds.c.desk.is_not(None)))
    lacks = items.highlights.is_(None) & (items.reason != AUDIT)
    for place in (items.hold_id.in_(desks.all()), IS_FREE):
        front = (
            select(*items["item", "model", "rank"], lacks.label("lacks"))
            .where(place)
            .order_by(*QUEUE_ORDER)
            .limit(_FRONT_ITEMS)
            .subquery()
        ).c
        query = select(front.item, front.model).where(front.lacks).order_by(front.rank)
        if found := connection.execute(query.limit(limit)).all():
            keys = [row.item for row in found if row.model == found[0].model]
            texts = select(items.item, items.model, ITEM_TEXT).where(
                is_among(connection, items.item, keys), items.model == found[0].model
            )
            return [Unexplained(*row) for row in connection.execute(texts.order_by(items.item))]
    return []


def save_highlights(
    connection: Connection,
    unexplained: Sequence[Unexplained],
    spans: Sequence[Sequence[tuple[int, int, float]]],
) -> None:
    """For each item, the start, end and weight of its spans; none means nothing to show."""
    rows = [
        {"key": each.item, "explainer": each.model, "highlights": list(found)}
        for each, found in zip(unexplained, spans, strict=True)
    ]
    if rows:
        items = review_items.c
        unchanged = (items.item == bindparam("key")) & (items.model == bindparam("explainer"))
        connection.execute(update(review_items).where(unchanged), rows)
