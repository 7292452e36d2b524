"""Warnings that a negative share has risen, and when each source was last looked at.

A warning holds no words and no kept value, only their places in stored reviews. They are read
from there whenever it is shown or sent, so erasing a review erases them too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Date,
    Index,
    Table,
    Text,
    exists,
    insert,
    select,
    update,
)

from siftwell.store.access.reach import Reach
from siftwell.store.clock import UtcTime, now
from siftwell.store.dialects import upsert
from siftwell.store.insight.slices import WITH_VERDICTS, Shape, Slice, conditions, current
from siftwell.store.jobs.input_rows import among_rows, row_key
from siftwell.store.jobs.tables import reviews
from siftwell.store.schema import SERIAL, metadata
from siftwell.store.sources.tables import sources

trend_looks = Table(
    "trend_looks",
    metadata,
    Column("source", Text, primary_key=True),
    # The source's `changed_at` when it was last looked at to the end.
    Column("seen", UtcTime),
    Column("busy_until", UtcTime, nullable=False),
)

trend_warnings = Table(
    "trend_warnings",
    metadata,
    Column("id", SERIAL, primary_key=True),
    Column("source", Text, nullable=False),
    Column("period", Date, nullable=False),
    # Null for the whole source.
    Column("split_by", Text),
    # A language or an aspect; or else a kept column, and stored rows that have the group's value.
    Column("own_group", Text),
    Column("kept_column", Text),
    Column("group_rows", JSON, nullable=False),
    *(Column(name, BigInteger, nullable=False) for name in ("reviews", "negative")),
    *(Column(name, BigInteger, nullable=False) for name in ("reviews_before", "negative_before")),
    # For each phrase, its count of `reviews` and some `places`: a stored row, a start and an end.
    Column("phrases", JSON, nullable=False),
    Column("raised_at", UtcTime, nullable=False),
    Index(None, "source", "period"),
    sqlite_autoincrement=True,
)

_GROUP_ROWS = 5


@dataclass(frozen=True)
class TrendWarning:
    """A week, and the weeks before it. Only reviews that have a label are counted."""

    id: int
    source: str
    period: date
    by: str | None
    group: str | None  # None also where the reviews that named it have been erased.
    reviews: int
    negative: int
    reviews_before: int
    negative_before: int
    phrases: list[tuple[str, int]]


def changed_sources(connection: Connection) -> list[tuple[str, datetime]]:
    looks = trend_looks.c
    settled = (looks.seen >= sources.c.changed_at) | (looks.busy_until > now())
    query = select(sources.c.name, sources.c.changed_at)
    query = query.where(~exists().where(looks.source == sources.c.name, settled))
    return [(name, moment) for name, moment in connection.execute(query)]


def begin_look(connection: Connection, source: str, lease_seconds: float) -> bool:
    """True for the one process that is to look now."""
    busy = {"busy_until": now(lease_seconds)}
    taking = upsert(connection, trend_looks).values(source=source, **busy)
    taking = taking.on_conflict_do_update(
        index_elements=["source"], set_=busy, where=trend_looks.c.busy_until <= now()
    )
    return connection.scalar(taking.returning(trend_looks.c.source)) is not None


def end_look(connection: Connection, source: str, seen: datetime, rest_seconds: float) -> None:
    ending = update(trend_looks).filter_by(source=source)
    connection.execute(ending.values(seen=seen, busy_until=now(rest_seconds)))


def save_warning(
    connection: Connection,
    shape: Shape,
    week: Slice,
    counts: Mapping[str, int],
    phrases: Sequence[Mapping[str, Any]],
) -> int:
    kept_column = shape.columns[week.by] if week.by else None
    members = select(current.stored_row).select_from(WITH_VERDICTS)
    members = members.where(*conditions(connection, shape, week)).limit(_GROUP_ROWS)
    adding = insert(trend_warnings).values(
        source=week.source,
        period=week.since,
        split_by=week.by,
        own_group=None if kept_column else week.group,
        kept_column=kept_column,
        group_rows=connection.scalars(members).all() if kept_column else [],
        phrases=phrases,
        raised_at=now(),
        **counts,
    )
    number: int = connection.execute(adding.returning(trend_warnings.c.id)).scalar_one()
    return number


def read_warnings(connection: Connection, *wanted: ColumnElement[bool]) -> list[TrendWarning]:
    """The newest week first, with their groups and phrases as the reviews now read."""
    query = select(trend_warnings).where(*wanted)
    rows = connection.execute(query.order_by(trend_warnings.c.period.desc(), "id")).all()
    keys = [place[0] for row in rows for phrase in row.phrases for place in phrase["places"]]
    keys += [key for row in rows for key in row.group_rows]
    stored = select(row_key(reviews), reviews.c.text, reviews.c.kept)
    found = connection.execute(stored.where(among_rows(connection, reviews, keys))).all()
    texts = {key: text for key, text, _ in found if text}
    kept = {key: values for key, _, values in found if values}

    def group_of(row: Any) -> str | None:
        values = (kept[key].get(row.kept_column) for key in row.group_rows if key in kept)
        return row.own_group or next(filter(None, values), None)

    def phrases_of(row: Any) -> list[tuple[str, int]]:
        spelt = []
        for phrase in row.phrases:
            left = [texts[key][start:end] for key, start, end in phrase["places"] if key in texts]
            spelt += [(words, phrase["reviews"]) for words in left[:1]]
        return spelt

    return [
        TrendWarning(
            *(row.id, row.source, row.period, row.split_by, group_of(row)),
            *(row.reviews, row.negative, row.reviews_before, row.negative_before),
            phrases_of(row),
        )
        for row in rows
    ]


def warnings_of_week(connection: Connection, source: str, week: date) -> list[TrendWarning]:
    own = trend_warnings.c
    return read_warnings(connection, own.source == source, own.period == week)


def warning_with_id(connection: Connection, number: int) -> TrendWarning:
    return read_warnings(connection, trend_warnings.c.id == number)[0]


def recent_warnings(connection: Connection, seconds: float, reach: Reach) -> list[TrendWarning]:
    own = trend_warnings.c
    return read_warnings(connection, own.raised_at > now(-seconds), reach.over_sources(own.source))
