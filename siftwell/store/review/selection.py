"""Choosing among the queue's items, and reading them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import ColumnElement, Connection, exists, select

from siftwell.errors import InputError
from siftwell.records import ReviewReason
from siftwell.store.dialects import is_among
from siftwell.store.jobs.input_rows import in_job
from siftwell.store.jobs.jobs import find_job
from siftwell.store.jobs.tables import reviews
from siftwell.store.review.intake import EXTRA_VERDICTS
from siftwell.store.review.tables import (
    AUDIT,
    review_entries,
    review_items,
    review_models,
)
from siftwell.store.transfer import select_table

REASONS = (*(reason.value for reason in ReviewReason), AUDIT)

QUEUE_ORDER = (review_items.c.rank, review_items.c.item)
IS_FREE = review_items.c.hold_id.is_(None) & review_items.c.verdict_id.is_(None)
_asking = review_entries.alias("asking")
_ENTRY_TEXT = (
    select(reviews.c.text)
    .where(reviews.c.job_number == _asking.c.job_number, reviews.c.position == _asking.c.position)
    .correlate(_asking)
    .scalar_subquery()
)
# Null only for a judged item, once its text has been pruned or erased.
ITEM_TEXT = (
    select(_ENTRY_TEXT)
    .select_from(_asking)
    .where(_asking.c.item == review_items.c.item, _ENTRY_TEXT.is_not(None))
    .limit(1)
    .correlate(review_items)
    .label("text")
)


@dataclass(frozen=True)
class Selection:
    """Part of the queue. The dates are those of first queueing, in UTC, and both count."""

    source: str | None = None
    job: str | None = None
    reason: str | None = None
    since: date | None = None
    until: date | None = None
    limit: int | None = None

    def __post_init__(self) -> None:
        if self.reason is not None and self.reason not in REASONS:
            raise InputError(f"The reason cannot be {self.reason!r}. Use {', '.join(REASONS)}.")
        if self.source is not None and not self.source.isprintable():
            raise InputError(f"No source can be called {self.source!r}. Check its name.")
        if self.since and self.until and self.since > self.until:
            raise InputError(f"{self.since} is after {self.until}. Swap the two dates.")
        if self.limit is not None and self.limit < 1:
            raise InputError(f"The limit is {self.limit}. Give 1 or more, or leave it out.")


EVERYTHING = Selection()


def item_conditions(connection: Connection, selection: Selection) -> list[ColumnElement[bool]]:
    conditions = date_conditions(selection)
    if on_entries := entry_conditions(connection, selection):
        conditions.append(exists().where(review_entries.c.item == review_items.c.item, *on_entries))
    return conditions


def entry_conditions(connection: Connection, selection: Selection) -> list[ColumnElement[bool]]:
    wanted = {"source": selection.source, "reason": selection.reason}
    found = [review_entries.c[name] == value for name, value in wanted.items() if value is not None]
    if selection.job is not None:
        job_number = find_job(connection, selection.job).number
        found.append(in_job(connection, review_entries, job_number))
    return found


def date_conditions(selection: Selection) -> list[ColumnElement[bool]]:
    queued_at, conditions = review_items.c.queued_at, []
    if selection.since:
        conditions.append(queued_at >= datetime.combine(selection.since, time.min, UTC))
    if selection.until:
        conditions.append(queued_at <= datetime.combine(selection.until, time.max, UTC))
    return conditions


def with_texts(connection: Connection, items: pa.Table) -> pa.Table:
    """Adds `text` to a table with `item`, and drops the items that were erased meanwhile."""
    wanted = is_among(connection, review_items.c.item, items["item"].to_pylist())
    found = select_table(connection, select(review_items.c.item, ITEM_TEXT).where(wanted))
    texts = found["text"].take(pc.index_in(items["item"], found["item"]))
    return items.append_column("text", texts).filter(texts.is_valid())


def verdict_choices(connection: Connection) -> dict[str, Sequence[str]]:
    """What a person may answer for an item of each model."""
    query = select(*review_models.c["model", "labels"]).order_by(review_models.c.first_used_at)
    return {
        model: tuple(dict.fromkeys([*labels, *EXTRA_VERDICTS]))
        for model, labels in connection.execute(query)
    }
