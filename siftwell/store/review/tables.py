"""The review queue and its verdicts.

Nothing here holds a review's text. An entry keeps its stored row from being pruned, so what waits
or was judged outlives its job.
"""

from enum import StrEnum
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Double,
    ForeignKey,
    Table,
    Text,
    case,
    exists,
    literal_column,
    select,
)

from siftwell.store.clock import UtcTime
from siftwell.store.jobs.tables import reviews
from siftwell.store.schema import SERIAL, metadata, partial_index

# Why an accepted row is in the queue. None of them is ever a score's `review_reason`.
AUDIT = "audit"
RATING_CONFLICT = "rating_conflict"
CORRECTION = "correction"


class Closed(StrEnum):
    JUDGED = "judged"
    DISMISSED = "dismissed"
    EXPIRED = "expired"


def rank_of(reason: Any, chance: Any, copies: Any) -> Any:
    """Minus what a verdict is worth. An audit's place must owe nothing to its text."""
    return -chance * case((reason == AUDIT, 1), else_=copies)


def item_key(text_hash: Any, question: Any) -> Any:
    """The item that asks a question about a text, from numbers, arrays or SQL expressions.

    Halved, the hash cannot overflow. The view `final_labels` spells the same.
    """
    if isinstance(text_hash, ColumnElement):
        return text_hash.bitwise_rshift(literal_column("1")) + question
    return (text_hash >> 1) + question


review_models = Table(
    "review_models",
    metadata,
    Column("model", Text, primary_key=True),
    Column("labels", JSON, nullable=False),
    # The same for models that choose among the same labels, which therefore share verdicts.
    Column("question", BigInteger, nullable=False),
    Column("first_used_at", UtcTime, nullable=False),
)

# One question about one text, with the view of the model that queued it last.
review_items = Table(
    "review_items",
    metadata,
    Column("item", BigInteger, primary_key=True, autoincrement=False),
    Column("rank", Double, nullable=False),
    Column("hold_id", BigInteger),
    Column("verdict_id", BigInteger),
    Column("queued_at", UtcTime, nullable=False),
    Column("reason", Text, nullable=False),
    Column("model", Text, nullable=False),
    # Null for an audit, so that no sheet or page can show them.
    Column("label", Text),
    Column("confidence", Double),
    Column("highlights", JSON(none_as_null=True)),
    # Of the opposite label, and the number of entries: what `rank` is made of.
    Column("chance", Double, nullable=False, server_default="0"),
    Column("copies", BigInteger, nullable=False, server_default="1"),
    # Null while it waits, which it also does for a second reviewer.
    Column("closed_as", Text),
    # When its time in the queue began again, if it did.
    Column("renewed_at", UtcTime),
    partial_index("review_items_judged_idx", "verdict_id", where="verdict_id IS NOT NULL"),
    partial_index(
        "review_items_free_idx", "rank", "item", where="hold_id IS NULL AND closed_as IS NULL"
    ),
    partial_index("review_items_held_idx", "hold_id", where="hold_id IS NOT NULL"),
)

# Each stored row that asks for an item.
review_entries = Table(
    "review_entries",
    metadata,
    Column("job_number", BigInteger, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("item", BigInteger, nullable=False, index=True),
    Column("confidence", Double),
    Column("source", Text),
    Column("given_id", Text),
    Column("reason", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("label", Text),
    Column("review_key", BigInteger),
    # True once the review was dismissed or has waited too long, and else null.
    Column("has_left", Boolean),
    partial_index("review_entries_review_idx", "review_key", where="review_key IS NOT NULL"),
    partial_index("review_entries_audit_idx", "item", where=f"reason = '{AUDIT}'"),
    partial_index("review_entries_source_idx", "source", where="source IS NOT NULL"),
    sqlite_with_rowid=False,
)

# A claim on items, by a desk of the review page or by an export.
review_holds = Table(
    "review_holds",
    metadata,
    Column("id", SERIAL, primary_key=True),
    Column("desk", Text, unique=True),
    # Set once an export's file is whole. Until then its items count as open.
    Column("exported", Boolean, nullable=False),
    Column("held_until", UtcTime, nullable=False),
    # The source that an export was narrowed to, to which its notes then belong.
    Column("source", Text),
    sqlite_autoincrement=True,
)

review_skips = Table(
    "review_skips",
    metadata,
    Column("hold_id", ForeignKey(review_holds.c.id, ondelete="CASCADE"), primary_key=True),
    Column("item", BigInteger, primary_key=True),
)

# What a reviewer wrote on skipping. As a verdict's note does, it belongs to the review shown.
review_notes = Table(
    "review_notes",
    metadata,
    Column("id", SERIAL, primary_key=True),
    Column("item", BigInteger, nullable=False, index=True),
    Column("note", Text),
    Column("reviewer", Text, nullable=False),
    Column("source", Text),
    Column("given_id", Text),
    sqlite_autoincrement=True,
)

# Every answer adds a row; the item points at the one that counts.
verdicts = Table(
    "verdicts",
    metadata,
    Column("id", SERIAL, primary_key=True),
    Column("item", BigInteger, nullable=False, index=True),
    Column("verdict", Text, nullable=False),
    Column("note", Text),
    Column("reviewer", Text, nullable=False),
    Column("judged_at", UtcTime, nullable=False),
    # Both null for a verdict from the page.
    Column("imported_by", Text),
    Column("file_digest", Text),
    # The review that was shown. The note and the reviewer's name stay within its source.
    Column("source", Text),
    Column("given_id", Text),
    Column("aspects", JSON(none_as_null=True)),
    # True once that review was erased, so that importing the sheet again brings no note back.
    Column("is_erased", Boolean),
    sqlite_autoincrement=True,
)

_items, _entries = review_items.c, review_entries.c

QUEUE_ORDER = (_items.rank, _items.item)
IS_WAITING = _items.closed_as.is_(None)
IS_FREE = _items.hold_id.is_(None) & IS_WAITING
IS_ASKING = _entries.has_left.is_(None)


def of_entry(value: ColumnElement[Any], table: Any = reviews) -> ColumnElement[Any]:
    """A value from the stored row that an entry names, in `reviews` or `scores`."""
    same_row = (table.c.job_number == _entries.job_number) & (table.c.position == _entries.position)
    return select(value).where(same_row).correlate(review_entries).scalar_subquery()


def has_entry(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(_entries.item == _items.item, *conditions).correlate(review_items)
