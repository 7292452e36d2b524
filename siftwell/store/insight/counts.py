"""How many of a slice's reviews have each label, by period and group."""

from datetime import date
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Date,
    DateTime,
    Select,
    Text,
    cast,
    func,
    null,
    select,
    true,
)

from siftwell.errors import InputError
from siftwell.store.dialects import group_by_hashing, is_postgresql, listed
from siftwell.store.insight.slices import (
    FINAL_LABEL,
    IS_WAITING,
    WITH_VERDICTS,
    Shape,
    Slice,
    conditions,
    current,
    group_of,
    polarity_of,
)
from siftwell.store.review.tables import verdicts

_Query = Select[*tuple[Any, ...]]

MOST_COUNTS = 500_000


class Per(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"


class Count(NamedTuple):
    period: date
    group: str | None
    label: str | None
    reviews: int
    waiting: int


_SQLITE_STARTS = {Per.DAY: (), Per.WEEK: ("-6 days", "weekday 1"), Per.MONTH: ("start of month",)}


def count_reviews(
    connection: Connection, shape: Shape, part: Slice, per: Per, fewest: int = 1
) -> list[Count]:
    """Split by `part.by`, less the groups with under `fewest` reviews in all.

    Split by aspect, a review counts once for each aspect that it mentions.
    """
    count = _count_aspects if shape.is_by_aspect(part.by) else _count_days
    parts = count(connection, shape, part, per).subquery().c
    sums = [cast(func.sum(parts[name]), BigInteger).label(name) for name in ("reviews", "waiting")]
    periods = (
        select(*parts["period", "grouping", "outcome"])
        .add_columns(*sums, func.sum(sums[0]).over(partition_by=parts.grouping).label("in_group"))
        .group_by(parts.period, parts.grouping, parts.outcome)
        .subquery()
    ).c
    query = select(*periods["period", "grouping", "outcome", "reviews", "waiting"])
    group_by_hashing(connection)
    found = connection.execute(query.where(periods.in_group >= fewest).limit(MOST_COUNTS + 1)).all()
    if len(found) > MOST_COUNTS:
        raise InputError(
            f"Splitting by {part.by!r} makes over {MOST_COUNTS:,} counts. Choose a column with "
            "fewer values, longer periods, or fewer dates."
        )
    return [Count(*row) for row in found]


def _count_days(connection: Connection, shape: Shape, part: Slice, per: Per) -> _Query:
    """By day, so that a date is turned into its period once, and not for every review."""
    group = cast(null(), Text) if part.by is None else group_of(connection, shape, part.by)
    period = _period_of(connection, current.date, per).label("period")
    return (
        _counting(connection, shape, part)
        .add_columns(period, group.label("grouping"), FINAL_LABEL.label("outcome"))
        .group_by(current.date, "grouping", "outcome")
    )


def _count_aspects(connection: Connection, shape: Shape, part: Slice, per: Per) -> _Query:
    """Reviews that say the same of every aspect are counted together, and only then taken apart."""
    period = _period_of(connection, current.date, per).label("period")
    alike = (
        _counting(connection, shape, part)
        .add_columns(period, current.outputs, verdicts.c.aspects)
        .group_by("period", current.outputs, verdicts.c.id)
        .subquery()
    )
    aspects = listed(connection, [part.group] if part.group else shape.aspects, Text())
    polarity = polarity_of(connection, aspects.c.value, alike.c.outputs, alike.c.aspects)
    return (
        select(*alike.c["period", "reviews", "waiting"])
        .add_columns(aspects.c.value.label("grouping"), polarity.label("outcome"))
        .join_from(alike, aspects, true())
        .where(polarity.is_not(None))
    )


def _counting(connection: Connection, shape: Shape, part: Slice) -> _Query:
    counts = [func.count().label("reviews"), func.count().filter(IS_WAITING).label("waiting")]
    return select(*counts).select_from(WITH_VERDICTS).where(*conditions(connection, shape, part))


def _period_of(connection: Connection, day: ColumnElement[date], per: Per) -> ColumnElement[date]:
    if is_postgresql(connection):
        return cast(func.date_trunc(per.value, cast(day, DateTime)), Date)
    return func.date(day, *_SQLITE_STARTS[per], type_=Date)
