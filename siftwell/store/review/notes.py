"""The notes that reviewers leave when they skip an item."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, Row, delete, exists, insert, select

from siftwell.store.dialects import is_among
from siftwell.store.review.tables import review_notes, verdicts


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
