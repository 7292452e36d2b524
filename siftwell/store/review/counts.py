"""How much of the queue is where, who has answered, and what the audits and stars say."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, func, select, true

from siftwell.store.clock import now
from siftwell.store.review.models import CANNOT_JUDGE, queue_models, side_of, side_of_stars
from siftwell.store.review.selection import (
    EVERYTHING,
    Selection,
    entry_conditions,
    item_conditions,
    not_answered_by,
    queueing_conditions,
)
from siftwell.store.review.tables import (
    AUDIT,
    IS_ASKING,
    IS_WAITING,
    Closed,
    has_entry,
    review_entries,
    review_holds,
    review_items,
    review_models,
    verdicts,
)
from siftwell.store.sources.tables import source_reviews

_items, _holds = review_items.c, review_holds.c
_IS_OUT = _items.hold_id.is_not(None) & _items.hold_id.in_(
    select(_holds.id).where(_holds.exported, _holds.held_until >= now())
)


@dataclass(frozen=True)
class Counts:
    open: int
    exported: int
    reviewed: int
    second_opinions: int
    dismissed: int
    expired: int
    oldest_waiting: datetime | None  # Of the open and the exported.


@dataclass(frozen=True)
class AuditTally:
    """One model's judged audits. A text stands for its copies within a job, its weight."""

    model: str
    judged: int
    wrong: int
    opposite: int
    weight: int
    wrong_weight: int
    opposite_weight: int
    squared_weight: int


def count_items(connection: Connection, selection: Selection = EVERYTHING) -> Counts:
    on_entries = entry_conditions(connection, selection)
    state = (
        select(
            (IS_WAITING & (has_entry(*on_entries, IS_ASKING) if on_entries else true())).label(
                "waits"
            ),
            _items.verdict_id.is_not(None).label("is_judged"),
            _IS_OUT.label("is_out"),
            *_items["closed_as", "queued_at"],
        )
        .where(*queueing_conditions(selection), *([has_entry(*on_entries)] if on_entries else []))
        .subquery()
    ).c
    has_left = ~state.waits & ~state.is_judged
    is_expired = state.closed_as.is_not_distinct_from(Closed.EXPIRED.value)
    counted = (
        state.waits & ~state.is_out,
        state.waits & state.is_out,
        state.is_judged,
        state.waits & state.is_judged,
        has_left & ~is_expired,
        has_left & is_expired,
    )
    oldest = func.min(state.queued_at).filter(state.waits)
    query = select(*(func.count().filter(each) for each in counted), oldest)
    found: Sequence[Any] = connection.execute(query).one()
    return Counts(*found)


def count_open(connection: Connection, selection: Selection, reviewer: str) -> int:
    """The open items that this reviewer could still be asked about."""
    query = select(func.count()).where(
        IS_WAITING,
        ~_IS_OUT,
        *not_answered_by(reviewer),
        *item_conditions(connection, selection, asking=True),
    )
    return connection.execute(query.select_from(review_items)).scalar_one()


def items_answered_twice(connection: Connection, selection: Selection) -> dict[int, str]:
    """The model of each item that has answers under more than one name."""
    twice = select(verdicts.c.item).group_by(verdicts.c.item)
    twice = twice.having(func.min(verdicts.c.reviewer) != func.max(verdicts.c.reviewer))
    query = select(_items.item, _items.model).where(_items.item.in_(twice))
    found = connection.execute(query.where(*item_conditions(connection, selection)))
    return {row.item: row.model for row in found}


def answers_by_reviewer(connection: Connection, selection: Selection) -> list[tuple[str, int]]:
    """How many items each has answered. A name counts only in the source that it was given for."""
    name = verdicts.c.reviewer
    query = (
        select(func.min(name), func.count(verdicts.c.item.distinct()))
        .join_from(verdicts, review_items, _items.item == verdicts.c.item)
        .where(_in_sources(verdicts.c.source, selection), *item_conditions(connection, selection))
        .group_by(func.lower(name))
        .order_by(func.lower(name))
    )
    return [(reviewer, count) for reviewer, count in connection.execute(query)]


def tally_stars(connection: Connection, selection: Selection) -> list[tuple[str, int, int, int]]:
    """For each source, its rated reviews, and those whose label agrees and is opposite.

    Middling stars count only for a model that has a label between blame and praise.
    """
    current = source_reviews.c
    labels = {each.model: each.labels for each in queue_models(connection) if each.kind != "label"}
    sides = (
        select(*current["source", "model"])
        .add_columns(
            side_of(current.label).label("said"), side_of_stars(current.stars).label("given")
        )
        .where(current.stars.is_not(None), current.label.is_not(None), current.model.in_(labels))
        .where(_in_sources(current.source, selection))
        .subquery()
    )
    rated, agreed, opposite = Counter[str](), Counter[str](), Counter[str]()
    for source, model, said, given, count in connection.execute(
        select(sides, func.count()).group_by(*sides.c)
    ):
        if given or len(labels[model]) > 2:
            rated[source] += count
            agreed[source] += count * (said == given)
            opposite[source] += count * (said * given < 0)
    return [(source, rated[source], agreed[source], opposite[source]) for source in sorted(rated)]


def tally_audits(connection: Connection, selection: Selection = EVERYTHING) -> list[AuditTally]:
    """The model used last comes first."""
    entries = review_entries.c
    is_wrong = verdicts.c.verdict != entries.label
    is_opposite = side_of(verdicts.c.verdict) * side_of(entries.label) < 0
    in_each_job = (
        select(
            *entries["model", "item", "job_number"],
            func.count().label("copies"),
            func.count().filter(is_wrong).label("wrong"),
            func.count().filter(is_opposite).label("opposite"),
        )
        .select_from(verdicts)
        .join(review_entries, entries.item == verdicts.c.item)
        .join(review_items, review_items.c.item == verdicts.c.item)
        .join(review_models, review_models.c.model == entries.model)
        .where(entries.reason == AUDIT, review_items.c.verdict_id == verdicts.c.id)
        # An older verdict may have trained the model, and would flatter it.
        .where(verdicts.c.judged_at >= review_models.c.first_used_at)
        .where(verdicts.c.verdict != CANNOT_JUDGE)
        .where(*entry_conditions(connection, selection), *queueing_conditions(selection))
        .group_by(entries.model, entries.item, entries.job_number)
        .subquery()
    ).c
    texts = (
        select(in_each_job.model)
        .add_columns(
            *(
                func.max(in_each_job[name]).label(name)
                for name in ("copies", "wrong", "opposite", "job_number")
            )
        )
        .group_by(in_each_job.model, in_each_job.item)
        .subquery()
    ).c
    query = (
        select(
            texts.model,
            func.count(),
            func.count().filter(texts.wrong > 0),
            func.count().filter(texts.opposite > 0),
            func.sum(texts.copies),
            func.sum(texts.wrong),
            func.sum(texts.opposite),
            func.sum(texts.copies * texts.copies),
        )
        .group_by(texts.model)
        .order_by(func.max(texts.job_number).desc())
    )
    return [AuditTally(model, *map(int, sums)) for model, *sums in connection.execute(query)]


def _in_sources(source: ColumnElement[str], selection: Selection) -> ColumnElement[bool]:
    named = [] if selection.source is None else [source == selection.source]
    return and_(selection.reach.over_sources(source), *named)
