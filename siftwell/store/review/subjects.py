"""The review that stands for an item before a person, with its facts and the model's aspects."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from sqlalchemy import ColumnElement, Connection, case, func, select

from siftwell.store.access.reach import Reach
from siftwell.store.dialects import is_among
from siftwell.store.jobs.input_rows import among_rows, row_key
from siftwell.store.jobs.tables import origins, reviews, scores
from siftwell.store.review.models import ASPECT_PREFIX, models_of_aspects
from siftwell.store.review.selection import (
    ENTRY_DATE,
    Selection,
    entry_conditions,
    queueing_conditions,
)
from siftwell.store.review.tables import (
    AUDIT,
    IS_ASKING,
    IS_WAITING,
    of_entry,
    review_entries,
    review_items,
    verdicts,
)
from siftwell.store.sources.marks import find_marked, scopes_of

# A review's source and id.
Review = tuple[str | None, str | None]

_items, _entries = review_items.c, review_entries.c
_SAME_ITEM = _items.item == _entries.item
# Of an item's reviews, the first that still asks, and by the model whose view is shown.
_SHOWN_FIRST = (~IS_ASKING, _entries.model != _items.model, *_entries["job_number", "position"])


@dataclass(frozen=True)
class Facts:
    """What is shown beside a text. `copies` counts the selected reviews that have it."""

    source: str | None
    id: str | None
    date: str
    language: str | None
    stars: float | None
    kept: dict[str, str | None]
    copies: int


@dataclass(frozen=True)
class Subject:
    item: int
    reason: str
    text: str
    facts: Facts
    aspects: dict[str, str]

    @property
    def is_audit(self) -> bool:
        return self.reason == AUDIT


def subjects_of(
    connection: Connection, items: Collection[int], selection: Selection, *, as_judged: bool = False
) -> dict[int, Subject]:
    """One selected review for each item; `as_judged`, by preference that of its verdict."""
    if not items:
        return {}
    order: Sequence[ColumnElement[Any]] = _SHOWN_FIRST
    asking = review_entries.join(review_items, _SAME_ITEM)
    if as_judged:
        asking = asking.join(verdicts, verdicts.c.id == _items.verdict_id)
        others = (
            _entries[name].is_distinct_from(verdicts.c[name]) for name in ("source", "given_id")
        )
        order = (of_entry(reviews.c.text.is_(None)), *others, *order)
    ranked = (
        select(
            row_key(review_entries).label("row"),
            *_items["reason", "copies"],
            func.count().over(partition_by=_entries.item).label("selected"),
            func.row_number().over(partition_by=_entries.item, order_by=order).label("place"),
        )
        .select_from(asking)
        .where(is_among(connection, _entries.item, items), *entry_conditions(connection, selection))
        .subquery()
    ).c
    firsts = select(ranked.row, ranked.reason, ranked.copies, ranked.selected).where(
        ranked.place == 1
    )
    # A review may have several entries, and the item's own count includes other sources.
    chosen = {row: (reason, min(counts)) for row, reason, *counts in connection.execute(firsts)}
    with_aspects = models_of_aspects(connection)
    details = select(
        row_key(review_entries),
        *_entries["item", "source", "given_id"],
        ENTRY_DATE,
        *(of_entry(reviews.c[name]) for name in ("text", "stars", "kept")),
        of_entry(scores.c.language, scores),
        case((_entries.model.in_(with_aspects), of_entry(scores.c.outputs, scores))),
    ).where(among_rows(connection, review_entries, list(chosen)))
    subjects = {}
    for row, item, source, name, day, text, *rest in connection.execute(details):
        if text is not None:
            (reason, copies), (stars, kept, language, outputs) = chosen[row], rest
            facts = Facts(source, name, str(day), language, stars, kept or {}, copies)
            subjects[item] = Subject(item, reason, text, facts, _aspects(outputs))
    return subjects


def reviews_asking(
    connection: Connection, items: Collection[int], reach: Reach
) -> dict[int, list[Review]]:
    """Each item's reviews within reach, in the order in which they would be shown."""
    query = (
        select(*_entries["item", "source", "given_id"])
        .join(review_items, _SAME_ITEM)
        .where(is_among(connection, _entries.item, items))
        .where(reach.over_rows(_entries.source, _entries.job_number))
    )
    found = defaultdict(list)
    for item, source, given_id in connection.execute(query.order_by(*_SHOWN_FIRST)):
        found[item].append((source, given_id))
    return found


def best_match(candidates: Sequence[Review], source: str | None, given_id: str | None) -> Review:
    """The review that a page or sheet names. A sheet may have lost its id, or its source too."""
    return min(
        candidates, key=lambda each: (each[0] != source, each[1] != given_id), default=(None, None)
    )


def review_meant(
    connection: Connection, item: int, source: str | None, given_id: str | None, reach: Reach
) -> Review | None:
    """None if a review was named that no longer asks for the item."""
    found = best_match(reviews_asking(connection, [item], reach)[item], source, given_id)
    return found if (source, given_id) in (found, (None, None)) else None


def was_erased(connection: Connection, item: int, source: str | None, given_id: str | None) -> bool:
    """Whether a review of that name, with the item's text, has been erased."""
    hashed = select(of_entry(reviews.c.text_hash)).select_from(review_entries).filter_by(item=item)
    review = {
        "given_id": pa.array([given_id], pa.string()),
        "text_hash": [connection.scalar(hashed.limit(1))],
    }
    return bool(find_marked(connection, scopes_of(source, None), pa.table(review))[0])


def asking_jobs(connection: Connection, selection: Selection) -> list[tuple[str, list[str]]]:
    """The model and the kept columns of each job that has a selected review waiting."""
    numbers = (
        select(_entries.job_number)
        .join(review_items, _SAME_ITEM)
        .where(IS_WAITING, *queueing_conditions(selection))
        .where(*entry_conditions(connection, selection))
        .distinct()
    )
    query = select(*origins.c["model", "kept_columns"]).order_by(origins.c.number)
    wanted = is_among(connection, origins.c.number, connection.scalars(numbers).all())
    return [(model, kept) for model, kept in connection.execute(query.where(wanted))]


def _aspects(outputs: dict[str, Any] | None) -> dict[str, str]:
    return {
        name.removeprefix(ASPECT_PREFIX): value
        for name, value in (outputs or {}).items()
        if name.startswith(ASPECT_PREFIX)
    }
