"""Choosing among the queue's items. The commands, routes and pages take their filters from here."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Date,
    Text,
    cast,
    exists,
    func,
    literal,
    select,
)

from siftwell.errors import InputError, unknown_name
from siftwell.records import ReviewReason, storable
from siftwell.store.access.reach import EVERYWHERE, Reach
from siftwell.store.dialects import json_text
from siftwell.store.jobs.input_rows import in_job
from siftwell.store.jobs.jobs import find_job
from siftwell.store.jobs.tables import origins, reviews, scores
from siftwell.store.review.models import KINDS, queue_models
from siftwell.store.review.tables import (
    AUDIT,
    CORRECTION,
    IS_ASKING,
    RATING_CONFLICT,
    has_entry,
    of_entry,
    review_entries,
    review_items,
    verdicts,
)
from siftwell.store.sources.names import check_source
from siftwell.store.sources.tables import source_reviews

REASONS = (*(reason.value for reason in ReviewReason), RATING_CONFLICT, AUDIT, CORRECTION)

_items, _entries = review_items.c, review_entries.c

# Null only for a judged item, once its text has been pruned or erased.
ITEM_TEXT = (
    select(of_entry(reviews.c.text))
    .select_from(review_entries)
    .where(_entries.item == _items.item, of_entry(reviews.c.text).is_not(None))
    .limit(1)
    .correlate(review_items)
    .label("text")
)
# A review with no date of its own goes by the day when it was first seen.
ENTRY_DATE = func.coalesce(
    of_entry(reviews.c.date),
    select(source_reviews.c.date)
    .where(source_reviews.c.review_key == _entries.review_key)
    .correlate(review_entries)
    .scalar_subquery(),
    select(func.date(_items.queued_at))
    .where(_items.item == _entries.item)
    .correlate(review_entries)
    .scalar_subquery(),
    type_=Date,
)


@dataclass(frozen=True)
class Filter:
    name: str
    title: str
    help: str
    metavar: str = "NAME"
    choices: Sequence[str] = ()

    @property
    def repeats(self) -> bool:
        return "=" in self.metavar

    @property
    def is_day(self) -> bool:
        return self.metavar == "DATE"

    def read(self, written: Sequence[str]) -> Any:
        """The value for `Selection`, from one or more as they were typed."""
        last = written[-1]
        if any(storable(each) != each for each in written):
            raise InputError(f"The filter {self.name} has a character that no review can hold.")
        if self.choices and last not in self.choices:
            raise InputError(f"The {self.name} cannot be {last!r}. Use {', '.join(self.choices)}.")
        if not self.is_day:
            return tuple(written) if self.repeats else last
        try:
            return date.fromisoformat(last)
        except ValueError:
            raise InputError(f"{last!r} is not a day. Write it as 2027-03-31.") from None


FILTERS = (
    Filter("source", "Source", "Only reviews from this source."),
    Filter("job", "Job", "Only reviews of this job, by id or key.", "JOB"),
    Filter("reason", "Reason", "Only those queued for this reason.", choices=REASONS),
    Filter("question", "Question", "Only those that a model asks this about.", choices=KINDS),
    Filter("id", "Id", "Only the reviews with this id.", "ID"),
    Filter("language", "Language", "Only reviews in this language, such as de.", "CODE"),
    Filter("written_since", "Written from", "Dated on or after this day.", "DATE"),
    Filter("written_until", "Written to", "Dated on or before this day.", "DATE"),
    Filter("since", "Queued from", "Queued on or after this day (UTC).", "DATE"),
    Filter("until", "Queued to", "Queued on or before this day.", "DATE"),
    Filter("where", "Kept column", "Only with this in a kept column.", "COLUMN=VALUE"),
)


@dataclass(frozen=True)
class Selection:
    """Part of the queue: the values of `FILTERS`, and what its caller may see."""

    source: str | None = None
    job: str | None = None
    reason: str | None = None
    question: str | None = None
    id: str | None = None
    language: str | None = None
    written_since: date | None = None
    written_until: date | None = None
    since: date | None = None
    until: date | None = None
    where: tuple[str, ...] = ()
    limit: int | None = None
    reach: Reach = EVERYWHERE

    def __post_init__(self) -> None:
        for first, last in ((self.since, self.until), (self.written_since, self.written_until)):
            if first and last and first > last:
                raise InputError(f"{first} is after {last}. Swap the two dates.")
        for pair in self.where:
            if "=" not in pair:
                raise InputError(f"{pair!r} names no value. Write it as COLUMN=VALUE.")
        if self.limit is not None and self.limit < 1:
            raise InputError(f"The limit is {self.limit}. Give 1 or more, or leave it out.")


EVERYTHING = Selection()


def read_selection(written: Mapping[str, Sequence[str]], **rest: Any) -> Selection:
    """From what was typed for each of `FILTERS`."""
    given = {each.name: each.read(written[each.name]) for each in FILTERS if written.get(each.name)}
    return Selection(**given | rest)


def item_conditions(
    connection: Connection, selection: Selection, *, asking: bool = False
) -> list[ColumnElement[bool]]:
    """With `asking`, reviews that have left the queue select nothing."""
    conditions = queueing_conditions(selection)
    if on_entries := entry_conditions(connection, selection):
        conditions.append(has_entry(*on_entries, *([IS_ASKING] if asking else [])))
    return conditions


def not_answered_by(reviewer: str | None) -> list[ColumnElement[bool]]:
    if reviewer is None:
        return []
    is_theirs = func.lower(verdicts.c.reviewer) == func.lower(reviewer)
    return [
        _items.verdict_id.is_(None) | ~exists().where(verdicts.c.item == _items.item, is_theirs)
    ]


def entry_conditions(connection: Connection, selection: Selection) -> list[ColumnElement[bool]]:
    reach = selection.reach
    if selection.source is not None:
        reach.require_source(selection.source)
        check_source(connection, selection.source, reach)
    wanted = [
        (_entries.source, selection.source),
        (_entries.reason, selection.reason),
        (_entries.given_id, selection.id),
        (of_entry(scores.c.language, scores), selection.language and selection.language.lower()),
        *(_kept_value(connection, pair, selection) for pair in selection.where),
    ]
    found = [column == value for column, value in wanted if value is not None]
    if not reach.is_everything:
        found.append(reach.over_rows(_entries.source, _entries.job_number))
    if selection.job is not None:
        job_number = find_job(connection, selection.job, reach).number
        found.append(in_job(connection, review_entries, job_number))
    if selection.question is not None:
        models = [
            each.model for each in queue_models(connection) if each.kind == selection.question
        ]
        found.append(_entries.model.in_(models))
    if selection.written_since or selection.written_until:
        days = selection.written_since or date.min, selection.written_until or date.max
        found.append(ENTRY_DATE.between(*days))
    return found


def queueing_conditions(selection: Selection) -> list[ColumnElement[bool]]:
    conditions = []
    if selection.since:
        conditions.append(_items.queued_at >= datetime.combine(selection.since, time.min, UTC))
    if selection.until:
        conditions.append(_items.queued_at <= datetime.combine(selection.until, time.max, UTC))
    return conditions


def _kept_value(
    connection: Connection, pair: str, selection: Selection
) -> tuple[ColumnElement[Any], str]:
    listings = (
        select(cast(origins.c.kept_columns, Text))
        .where(selection.reach.over_rows(origins.c.source, origins.c.number))
        .distinct()
    )
    names = {name for listing in connection.scalars(listings) for name in json.loads(listing)}
    name, _, value = pair.partition("=")
    if (name := name if name in names else name.strip()) not in names:
        raise unknown_name("kept column", name, names)
    return of_entry(json_text(connection, reviews.c.kept, literal(name))), value
