"""How much of the queue is where, and what the audits found."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, func, select

from siftwell.store.clock import now
from siftwell.store.review.intake import CANNOT_JUDGE
from siftwell.store.review.selection import (
    EVERYTHING,
    Selection,
    date_conditions,
    entry_conditions,
    item_conditions,
)
from siftwell.store.review.tables import (
    AUDIT,
    review_entries,
    review_holds,
    review_items,
    review_models,
    verdicts,
)


@dataclass(frozen=True)
class Counts:
    open: int
    exported: int
    reviewed: int
    oldest_waiting: datetime | None  # Of the open and the exported.


@dataclass(frozen=True)
class AuditTally:
    """One model's judged audits. A text stands for its copies within a job, its weight."""

    model: str
    judged: int
    wrong: int
    weight: int
    wrong_weight: int
    squared_weight: int


def count_items(connection: Connection, selection: Selection = EVERYTHING) -> Counts:
    items, holds = review_items.c, review_holds.c
    out = select(holds.id).where(holds.exported, holds.held_until >= now())
    query = select(
        func.count(),
        func.count(items.hold_id).filter(items.hold_id.in_(out)),
        func.count(items.verdict_id),
        func.min(items.queued_at).filter(items.verdict_id.is_(None)),
    ).where(*item_conditions(connection, selection))
    total, exported, reviewed, oldest = connection.execute(query).one()
    return Counts(total - exported - reviewed, exported, reviewed, oldest)


def tally_audits(connection: Connection, selection: Selection = EVERYTHING) -> list[AuditTally]:
    """The model used last comes first."""
    entries = review_entries.c
    is_wrong = verdicts.c.verdict != entries.label
    in_each_job = (
        select(
            *entries["model", "item", "job_number"],
            func.count().label("copies"),
            func.count().filter(is_wrong).label("wrong"),
        )
        .select_from(verdicts)
        .join(review_entries, entries.item == verdicts.c.item)
        .join(review_items, review_items.c.item == verdicts.c.item)
        .join(review_models, review_models.c.model == entries.model)
        .where(entries.reason == AUDIT, review_items.c.verdict_id == verdicts.c.id)
        # An older verdict may have trained the model, and would flatter it.
        .where(verdicts.c.judged_at >= review_models.c.first_used_at)
        .where(verdicts.c.verdict != CANNOT_JUDGE)
        .where(*entry_conditions(connection, selection), *date_conditions(selection))
        .group_by(entries.model, entries.item, entries.job_number)
        .subquery()
    ).c
    texts = (
        select(in_each_job.model)
        .add_columns(
            *(func.max(in_each_job[name]).label(name) for name in ("copies", "wrong", "job_number"))
        )
        .group_by(in_each_job.model, in_each_job.item)
        .subquery()
    ).c
    query = (
        select(
            texts.model,
            func.count(),
            func.count().filter(texts.wrong > 0),
            func.sum(texts.copies),
            func.sum(texts.wrong),
            func.sum(texts.copies * texts.copies),
        )
        .group_by(texts.model)
        .order_by(func.max(texts.job_number).desc())
    )
    return [AuditTally(model, *map(int, sums)) for model, *sums in connection.execute(query)]
