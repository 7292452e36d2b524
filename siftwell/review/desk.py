"""The review page's side of the queue. A desk is one sitting, and holds its items under a lease."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select

from siftwell.errors import ConflictError, NotFoundError
from siftwell.review.items import item_id_of, item_with_id, read_note, read_verdict, unknown_item
from siftwell.store.database import Database
from siftwell.store.review import holds
from siftwell.store.review.selection import EVERYTHING, Selection, verdict_choices
from siftwell.store.review.tables import AUDIT, review_holds
from siftwell.store.review.verdicts import (
    Verdict,
    add_verdicts,
    histories,
    lock_items,
    withdraw_latest,
)

DESK_SECONDS = 15 * 60


@dataclass(frozen=True)
class Item:
    """An audit has no label, confidence, reason or highlights."""

    item_id: str
    text: str
    verdicts: tuple[str, ...]
    label: str | None
    confidence: float | None
    review_reason: str | None
    highlights: Sequence[tuple[int, int, float]]  # Start and end in code points, and weight.


def take_items(
    database: Database, desk: str, count: int = 3, selection: Selection = EVERYTHING
) -> list[Item]:
    """All that the desk holds, topped up to `count`, in queue order."""
    with database.write() as connection:
        hold_id = holds.occupy_desk(connection, desk, DESK_SECONDS)
        holds.release_overdue(connection)
        if (wanted := count - len(holds.held_items(connection, hold_id))) > 0:
            holds.take_for_desk(connection, hold_id, selection, wanted)
        return _items_on(connection, hold_id)


def give_verdict(
    database: Database, item_id: str, verdict: str, reviewer: str, note: str | None = None
) -> None:
    """A reviewer may repeat or correct their own verdict, but not replace someone else's."""
    with database.write() as connection:
        item, model, latest = _lock(connection, item_id)
        verdict, note = read_verdict(verdict, verdict_choices(connection)[model]), read_note(note)
        if latest and latest.reviewer != reviewer:
            raise ConflictError(f"{latest.reviewer} has judged this review. Go on to the next.")
        if not latest or (latest.verdict, latest.note) != (verdict, note):
            add_verdicts(connection, [Verdict(item, verdict, note, reviewer)])


def skip_item(database: Database, desk: str, item_id: str) -> None:
    """Leave it to others: this desk is not offered it again."""
    with database.write() as connection:
        hold_id = holds.occupy_desk(connection, desk, DESK_SECONDS)
        holds.add_skip(connection, hold_id, _lock(connection, item_id)[0])


def undo(database: Database, desk: str, item_id: str, reviewer: str) -> Item:
    """Take back the reviewer's verdict or the desk's skip, and put the item on the desk again."""
    with database.write() as connection:
        hold_id = holds.occupy_desk(connection, desk, DESK_SECONDS)
        item, _, latest = _lock(connection, item_id)
        while latest and latest.reviewer == reviewer and not latest.imported_by:
            withdraw_latest(connection, item)
            latest = _latest_verdict(connection, item)
        holds.take_back(connection, hold_id, item)
        for held in _items_on(connection, hold_id):
            if held.item_id == item_id_of(item):
                return held
        raise ConflictError("Someone else has taken or judged this review. Go on to the next.")


def leave_desks(database: Database, prefix: str) -> None:
    """Give back all that the desks hold whose names start so."""
    with database.write() as connection:
        desks = select(review_holds.c.id).where(review_holds.c.desk.startswith(prefix))
        for hold_id in connection.scalars(desks).all():
            holds.release_hold(connection, hold_id)


def _lock(connection: Connection, item_id: str) -> tuple[int, str, Verdict | None]:
    """The item's key, its model, and the verdict that counts."""
    item = item_with_id(item_id)
    if item is None or not (models := lock_items(connection, [item])):
        raise NotFoundError(unknown_item(item_id))
    return item, models[item], _latest_verdict(connection, item)


def _latest_verdict(connection: Connection, item: int) -> Verdict | None:
    history = histories(connection, [item]).get(item)
    return history[-1] if history else None


def _items_on(connection: Connection, hold_id: int) -> list[Item]:
    rows = holds.held_items(connection, hold_id)
    choices = verdict_choices(connection)
    return [
        Item(
            item_id_of(row.item),
            row.text,
            tuple(choices[row.model]),
            row.label,
            row.confidence,
            None if row.reason == AUDIT else row.reason,
            [tuple(span) for span in row.highlights or ()],
        )
        for row in rows
    ]
