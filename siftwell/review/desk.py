"""The review page's side of the queue. A desk is one sitting, and holds its items under a lease."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from siftwell.errors import ConflictError
from siftwell.review.items import (
    Remark,
    item_id_of,
    read_note,
    remarks_on,
    subjects_to_judge,
)
from siftwell.review.majority import person, recount
from siftwell.review.questions import Question, read_questions
from siftwell.review.verdicts import Reply, lock_item, review_of
from siftwell.service import Service
from siftwell.store.database import Database
from siftwell.store.review import holds
from siftwell.store.review.selection import EVERYTHING, Selection
from siftwell.store.review.subjects import Facts
from siftwell.store.review.tables import AUDIT
from siftwell.store.review.verdicts import histories, withdraw

DESK_SECONDS = 15 * 60


@dataclass(frozen=True)
class Desk:
    name: str
    reviewer: str
    selection: Selection = EVERYTHING


@dataclass(frozen=True)
class Item:
    """An audit has no label, confidence, reason, aspects or highlights."""

    item_id: str
    text: str
    review: Facts
    question: Question
    label: str | None
    confidence: float | None
    review_reason: str | None
    aspects: dict[str, str]
    highlights: Sequence[tuple[int, int, float]]  # Start and end in code points, and weight.
    notes: list[Remark]


def take_items(database: Database, desk: Desk, count: int = 3) -> list[Item]:
    """All that the desk holds, topped up to `count`, in queue order."""
    with database.write() as connection:
        hold_id = holds.occupy_desk(connection, desk.name, DESK_SECONDS)
        holds.release_overdue(connection)
        if (wanted := count - len(holds.held_items(connection, hold_id))) > 0:
            holds.take_for_desk(connection, hold_id, desk.selection, wanted, desk.reviewer)
        return _items_on(connection, hold_id, desk.selection)


def skip_item(database: Database, desk: Desk, reply: Reply) -> None:
    """Leave it to others, with any note. This desk is not offered it again."""
    with database.write() as connection:
        hold_id = holds.occupy_desk(connection, desk.name, DESK_SECONDS)
        item, _ = lock_item(connection, reply.item_id, desk.selection.reach)
        holds.add_skip(connection, hold_id, item)
        review = review_of(connection, item, reply, desk.selection.reach)
        holds.save_skip_note(connection, item, desk.reviewer, read_note(reply.note), *review)


def undo(service: Service, desk: Desk, item_id: str, *, of_verdict: bool = True) -> None:
    """Take back the reviewer's verdict or the desk's skip, and put the item on the desk again."""
    with service.database.write() as connection:
        hold_id = holds.occupy_desk(connection, desk.name, DESK_SECONDS)
        item, _ = lock_item(connection, item_id, desk.selection.reach)
        own = [
            each.id
            for each in histories(connection, [item]).get(item, [])
            if person(each.reviewer) == person(desk.reviewer) and not each.imported_by
        ]
        if own and of_verdict:
            withdraw(connection, own)
            recount(connection, [item], service.settings.overlap_share)
        is_back = holds.take_back(connection, hold_id, item)
    if not (is_back or (own and of_verdict)):
        raise ConflictError("Someone else has taken or judged this review. Go on to the next.")


def leave_desks(database: Database, prefix: str) -> None:
    """Give back all that the desks hold whose names start so."""
    database.commit(holds.release_desks, prefix)


def _items_on(connection: Connection, hold_id: int, selection: Selection) -> list[Item]:
    rows = {row.item: row for row in holds.held_items(connection, hold_id)}
    subjects = subjects_to_judge(connection, rows, selection)
    for item in rows.keys() - subjects.keys():  # Its review here was edited, but a twin's was not.
        holds.add_skip(connection, hold_id, item)
    questions = read_questions(connection)
    notes = remarks_on(connection, subjects.values(), selection)
    return [
        Item(
            item_id_of(item),
            subject.text,
            subject.facts,
            questions[row.model],
            row.label,
            row.confidence,
            None if row.reason == AUDIT else row.reason,
            subject.aspects,
            [tuple(span) for span in row.highlights or ()],
            notes.get(item, []),
        )
        for item, row in rows.items()
        if (subject := subjects.get(item))
    ]
