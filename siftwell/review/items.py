"""An item as people meet it on the page and in sheets: its id, its review, and their remarks."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from siftwell.errors import InputError, NotFoundError
from siftwell.records import storable
from siftwell.review.questions import quoted
from siftwell.store.review.holds import skip_notes
from siftwell.store.review.selection import Selection
from siftwell.store.review.subjects import Subject, subjects_of

MAX_NOTE_CHARACTERS = 10_000
MAX_REVIEWER_CHARACTERS = 200

_ITEM_ID = re.compile("item_([0-9a-f]{16})")


@dataclass(frozen=True)
class Remark:
    reviewer: str
    note: str


def item_id_of(item: int) -> str:
    """Derived from the text, so a sheet from another database cannot land on the wrong items."""
    return f"item_{item % 2**64:016x}"


def item_with_id(item_id: str) -> int | None:
    match = _ITEM_ID.fullmatch(item_id.strip().lower())
    return int.from_bytes(bytes.fromhex(match[1]), signed=True) if match else None


def unknown_item(item_id: str) -> str:
    return (
        f"no item has the id {quoted(item_id)}; it is mistyped, or its review was edited, "
        "deleted or erased"
    )


def gone_error() -> NotFoundError:
    """For the pages, where no id is ever typed."""
    return NotFoundError("That review has been edited, deleted or erased meanwhile.")


def subjects_to_judge(
    connection: Connection, items: Collection[int], selection: Selection
) -> dict[int, Subject]:
    return {
        item: _blinded(subject) if subject.is_audit else subject
        for item, subject in subjects_of(connection, items, selection).items()
    }


def remarks_on(
    connection: Connection, subjects: Iterable[Subject], selection: Selection
) -> dict[int, list[Remark]]:
    """The notes of those who skipped each item, where they were written for the same source."""
    sources = {subject.item: subject.facts.source for subject in subjects}
    remarks: dict[int, list[Remark]] = {}
    for item, source, reviewer, note in skip_notes(connection, sources):
        if source == sources[item] and selection.reach.has_source(source):
            remarks.setdefault(item, []).append(Remark(reviewer, note))
    return remarks


def read_note(written: str | None) -> str | None:
    return _remark("note", written, MAX_NOTE_CHARACTERS)


def read_reviewer(written: str | None) -> str | None:
    """With plain single spaces, or one person could come to have two votes."""
    return _remark("reviewer's name", " ".join((written or "").split()), MAX_REVIEWER_CHARACTERS)


def _blinded(audit: Subject) -> Subject:
    """Without all that might give the answer away. Any kept column could be a rating."""
    return replace(audit, facts=replace(audit.facts, stars=None, kept={}), aspects={})


def _remark(what: str, written: str | None, limit: int) -> str | None:
    if written and len(written) > limit:
        raise InputError(f"the {what} has over {limit:,} characters; shorten it")
    return unicodedata.normalize("NFC", storable(written or "")).strip() or None
