"""What each source's reviews looked like, day by day. Pruning jobs leaves this history."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from datetime import UTC, date, datetime, time, timedelta
from enum import StrEnum
from typing import Any

import pyarrow as pa
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Date,
    ForeignKey,
    Integer,
    Table,
    Text,
    UniqueConstraint,
    delete,
    false,
    func,
    insert,
    select,
    update,
)

from siftwell.store.clock import UtcTime, database_time
from siftwell.store.dialects import is_among, is_postgresql, upsert
from siftwell.store.jobs.tables import batches, jobs, reviews, scores
from siftwell.store.schema import SERIAL, metadata
from siftwell.store.transfer import select_table

drift_days = Table(
    "drift_days",
    metadata,
    Column("id", SERIAL, primary_key=True),
    # Empty for jobs with no source, since nulls would not be unique.
    Column("source", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("day", Date, nullable=False, index=True),
    # The jobs that were measured. The day is measured again when another one ends.
    Column("jobs", Integer, nullable=False),
    Column("last_ended_at", UtcTime, nullable=False),
    Column("reviews", BigInteger, nullable=False),
    Column("state", Text, nullable=False),
    Column("profile", JSON, nullable=False),
    Column("word_counts", JSON, nullable=False),
    Column("baseline", JSON),
    Column("shifts", JSON, nullable=False),
    Column("warned", Boolean, nullable=False, server_default=false()),
    UniqueConstraint("source", "model", "day"),
)

# A word is kept only as a place in a review, so that erasing the review erases the word.
drift_words = Table(
    "drift_words",
    metadata,
    Column("day_id", ForeignKey(drift_days.c.id, ondelete="CASCADE"), primary_key=True),
    Column("rank", Integer, primary_key=True),
    Column("reviews", Integer, nullable=False),
    Column("job_number", BigInteger, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("start", Integer, nullable=False),
    Column("length", Integer, nullable=False),
    # A phrase that set a shifted day apart, rather than an unknown word.
    Column("is_phrase", Boolean, nullable=False, server_default=false()),
)


# A source that has sent nothing for this long no longer counts as drifting.
_CURRENT_DAYS = 7
_SAMPLED_CHARACTERS = 5_000
# Multiples of these, the fractions of the golden ratio and of root two, spread evenly round 2^32.
_POSITION_STRIDE, _JOB_STRIDE, _CIRCLE = 2_654_435_761, 1_779_033_703, 2**32

_SOURCE = func.coalesce(jobs.c.source, "")
_HAS_RESULTS = jobs.c.ended_at.is_not(None) & (jobs.c.total > 0)


class DayState(StrEnum):
    STEADY = "steady"
    SHIFTED = "shifted"
    TOO_FEW = "too_few"


@dataclass(frozen=True)
class SourceDay:
    """The ended jobs that one source submitted to one model on one day, in UTC."""

    source: str
    model: str
    day: date
    jobs: int
    last_ended_at: datetime


@dataclass(frozen=True)
class Findings:
    reviews: int
    state: str
    profile: Mapping[str, Any]
    word_counts: Sequence[int]
    baseline: Mapping[str, Any] | None
    shifts: Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class WordPlace:
    """How many sampled reviews hold a word, and where one of them does."""

    reviews: int
    job_number: int
    position: int
    start: int
    length: int
    is_phrase: bool


@dataclass(frozen=True)
class PastDay:
    day: SourceDay
    findings: Findings


def unmeasured_days(connection: Connection) -> list[SourceDay]:
    """The days on which a job has ended since they were last measured, oldest first."""
    submitted = jobs.c.created_at
    in_utc = func.timezone("UTC", submitted) if is_postgresql(connection) else submitted
    ended = (
        select(
            _SOURCE.label("source"),
            jobs.c.model,
            func.date(in_utc, type_=Date).label("day"),
            jobs.c.ended_at,
        )
        .where(_HAS_RESULTS)
        .subquery()
    )
    key = (ended.c.source, ended.c.model, ended.c.day)
    days = (
        select(*key, func.count().label("jobs"), func.max(ended.c.ended_at).label("last_ended_at"))
        .group_by(*key)
        .subquery()
    )
    # Not equality: a day that has lost jobs to pruning keeps the figures that it had.
    measured = select(drift_days.c.id).where(
        *(drift_days.c[column.name] == days.c[column.name] for column in key),
        drift_days.c.jobs >= days.c.jobs,
        drift_days.c.last_ended_at >= days.c.last_ended_at,
    )
    query = select(days).where(~measured.exists()).order_by(days.c.day, days.c.last_ended_at)
    return [SourceDay(*row) for row in connection.execute(query)]


def sample_day(
    connection: Connection, day: SourceDay, size: int, *, first_job: bool | None = None
) -> tuple[int, pa.Table]:
    """How many reviews were newly scored, and about `size` of them, spread over jobs and rows.

    `first_job` keeps to the day's first job when True, and to the others when False.
    """
    numbers = select(jobs.c.number).where(_jobs_of(day))
    if first_job is not None:
        is_first = jobs.c.number == connection.scalar(numbers.order_by(jobs.c.number).limit(1))
        numbers = numbers.where(is_first if first_job else ~is_first)
    new = func.coalesce(func.sum(batches.c.scored - batches.c.reused), 0)
    total = int(
        connection.execute(select(new).where(batches.c.job_number.in_(numbers))).scalar_one()
    )

    # A subquery, not a join: the planner cannot tell how few rows are picked.
    text = select(func.substr(reviews.c.text, 1, _SAMPLED_CHARACTERS)).where(
        reviews.c.job_number == scores.c.job_number, reviews.c.position == scores.c.position
    )
    angle = (scores.c.position * _POSITION_STRIDE + scores.c.job_number * _JOB_STRIDE) % _CIRCLE
    query = select(
        *scores.c["job_number", "position", "label", "confidence", "review_reason"],
        text.scalar_subquery().label("text"),
    ).where(
        scores.c.job_number.in_(numbers),
        scores.c.error.is_(None),
        scores.c.reused_from.is_(None),
        angle < _CIRCLE * size // max(total, size),
    )
    sample = select_table(connection, query)
    in_order = sample.sort_by([("job_number", "ascending"), ("position", "ascending")])
    return total, in_order.filter(in_order["text"].is_valid())


def earlier_days(connection: Connection, day: SourceDay, fewest: int, limit: int) -> list[PastDay]:
    """The latest days before this one that had at least so many reviews, oldest first."""
    names = [field.name for kind in (SourceDay, Findings) for field in fields(kind)]
    query = (
        select(*(drift_days.c[name] for name in names))
        .filter_by(source=day.source, model=day.model)
        .where(drift_days.c.day < day.day, drift_days.c.profile["rows"].as_integer() >= fewest)
        .order_by(drift_days.c.day.desc())
        .limit(limit)
    )
    split, rows = len(fields(SourceDay)), reversed(connection.execute(query).all())
    return [PastDay(SourceDay(*row[:split]), Findings(*row[split:])) for row in rows]


def save_day(
    connection: Connection, day: SourceDay, findings: Findings, words: Sequence[WordPlace]
) -> int:
    """Replace what is known of the day, and give its id. The row stays locked till the commit."""
    values = asdict(day) | asdict(findings)
    day_id: int = connection.execute(
        upsert(connection, drift_days)
        .values(values)
        .on_conflict_do_update(index_elements=["source", "model", "day"], set_=values)
        .returning(drift_days.c.id)
    ).scalar_one()
    connection.execute(delete(drift_words).where(drift_words.c.day_id == day_id))
    if words:
        rows = [asdict(word) | {"day_id": day_id, "rank": rank} for rank, word in enumerate(words)]
        connection.execute(insert(drift_words), rows)
    return day_id


def mark_warned(connection: Connection, day_id: int) -> bool:
    """True for the one caller that is to raise the day's warning."""
    unwarned = update(drift_days).where(drift_days.c.id == day_id, ~drift_days.c.warned)
    return connection.execute(unwarned.values(warned=True)).rowcount == 1


def recent_sources(connection: Connection, days: int) -> Sequence[str]:
    query = select(drift_days.c.source).where(_within(connection, days)).distinct()
    return connection.scalars(query).all()


def recent_days(connection: Connection, days: int, sources: list[str]) -> list[dict[str, Any]]:
    """Findings, newest first, each with its `unknown_words` and `phrases` as they now read."""
    wanted = _within(connection, days) & is_among(connection, drift_days.c.source, sources)
    shown = ("id", "source", "model", "day", "reviews", "state", "profile", "baseline", "shifts")
    query = (
        select(*drift_days.c[shown])
        .where(wanted)
        .order_by(drift_days.c.day.desc(), drift_days.c.last_ended_at.desc())
    )
    found = {
        row.id: {**row._asdict(), "unknown_words": [], "phrases": []}
        for row in connection.execute(query)
    }

    spelling = select(
        func.substr(reviews.c.text, drift_words.c.start + 1, drift_words.c.length)
    ).where(
        reviews.c.job_number == drift_words.c.job_number,
        reviews.c.position == drift_words.c.position,
    )
    words = (
        select(*[*drift_words.c["day_id", "is_phrase", "reviews"], spelling.scalar_subquery()])
        .join(drift_days)
        .where(wanted)
        .order_by(drift_words.c.rank)
    )
    for day_id, is_phrase, count, word in connection.execute(words):
        if word and day_id in found:
            found[day_id]["phrases" if is_phrase else "unknown_words"].append((word, count))
    return list(found.values())


def shifted_sources(connection: Connection) -> dict[str, bool]:
    """For each source that is sending reviews, whether any model's latest judged day is shifted.

    A model's first day has little to be compared with, so it cannot clear another's warning.
    """
    query = (
        select(*drift_days.c["source", "model", "state"])
        .where(_within(connection, _CURRENT_DAYS), drift_days.c.state != DayState.TOO_FEW)
        .order_by(drift_days.c.day)
    )
    latest = {(source, model): state for source, model, state in connection.execute(query)}
    shifted = {source for (source, _), state in latest.items() if state == DayState.SHIFTED}
    return {source: source in shifted for source, _ in latest}


def _jobs_of(day: SourceDay) -> ColumnElement[bool]:
    midnight = datetime.combine(day.day, time(), UTC)
    return (
        _HAS_RESULTS
        & jobs.c.source.is_not_distinct_from(day.source or None)
        & (jobs.c.model == day.model)
        & (jobs.c.created_at >= midnight)
        & (jobs.c.created_at < midnight + timedelta(days=1))
    )


def _within(connection: Connection, days: int) -> ColumnElement[bool]:
    today = database_time(connection).date()
    return drift_days.c.day > today - timedelta(days)
