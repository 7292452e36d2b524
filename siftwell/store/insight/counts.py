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
    FromClause,
    Text,
    cast,
    func,
    null,
    select,
    true,
)

from siftwell.errors import InputError
from siftwell.store.dialects import is_postgresql, listed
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
    wanted = conditions(connection, shape, part)
    rows: FromClause = WITH_VERDICTS
    label: ColumnElement[Any] = FINAL_LABEL
    group: ColumnElement[Any] = cast(null(), Text)
    if shape.is_by_aspect(part.by):
        aspects = listed(connection, [part.group] if part.group else shape.aspects, Text())
        rows, group = rows.join(aspects, true()), aspects.c.value
        label = polarity_of(connection, group)
    elif part.by is not None:
        group = group_of(connection, shape, part.by)

    # By day first, so that a date is turned into its period once, and not for every review.
    keys = [current.date, group.label("grouping"), label.label("outcome")]
    days = (
        select(
            *keys, func.count().label("reviews"), func.count().filter(IS_WAITING).label("waiting")
        )
        .select_from(rows)
        .where(*wanted)
        .group_by(current.date, "grouping", "outcome")
        .subquery()
    ).c
    sums = [cast(func.sum(days[name]), BigInteger).label(name) for name in ("reviews", "waiting")]
    periods = (
        select(_period_of(connection, days.date, per).label("period"), *days["grouping", "outcome"])
        .add_columns(*sums, func.sum(sums[0]).over(partition_by=days.grouping).label("in_group"))
        .where(days.outcome.is_not(None) if shape.is_by_aspect(part.by) else true())
        .group_by("period", days.grouping, days.outcome)
        .subquery()
    ).c
    query = select(*periods["period", "grouping", "outcome", "reviews", "waiting"])
    if is_postgresql(connection):
        # It cannot guess how few groups a JSON value makes, and would sort every row on disk.
        connection.exec_driver_sql("SET LOCAL enable_sort = off; SET LOCAL work_mem = '64MB'")
    found = connection.execute(query.where(periods.in_group >= fewest).limit(MOST_COUNTS + 1)).all()
    if len(found) > MOST_COUNTS:
        raise InputError(
            f"Splitting by {part.by!r} makes over {MOST_COUNTS:,} counts. Choose a column with "
            "fewer values, longer periods, or fewer dates."
        )
    return [Count(*row) for row in found]


def _period_of(connection: Connection, day: ColumnElement[date], per: Per) -> ColumnElement[date]:
    if is_postgresql(connection):
        return cast(func.date_trunc(per.value, cast(day, DateTime)), Date)
    return func.date(day, *_SQLITE_STARTS[per], type_=Date)
