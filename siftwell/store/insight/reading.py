"""Reading a slice's reviews: a page of them for a person, or a fair sample for finding phrases."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection, func, select, tuple_

from siftwell.store.database import Database
from siftwell.store.insight.slices import (
    FINAL_LABEL,
    IS_WAITING,
    WITH_VERDICTS,
    Shape,
    Slice,
    aspects_of,
    conditions,
    current,
    label_in,
    read_shape,
    stored,
)
from siftwell.store.jobs.input_rows import read_rows
from siftwell.store.jobs.tables import reviews
from siftwell.store.review.tables import verdicts
from siftwell.store.sources.reading import stream_current
from siftwell.store.transfer import select_table

SAMPLED_CHARACTERS = 5_000

_SAMPLED_AT_ONCE = 2_500
_LOTS = 2**31
# The lowest lots are a fair sample, and the same one each time. A key is a hash, but for the
# neighbours that numbered ids have, which the golden ratio of the range scatters.
_LOT = (current.review_key.bitwise_and(_LOTS - 1) * 1_327_217_885).bitwise_and(_LOTS - 1)


@dataclass(frozen=True)
class Review:
    key: int
    date: date
    stars: float | None
    language: str | None
    kept: Mapping[str, str | None] | None
    model: str
    label: str | None
    verdict: str | None
    final_label: str | None
    waiting: bool
    id: str | None
    text: str | None  # None once it is pruned.
    aspects: Mapping[str, str]


@dataclass(frozen=True)
class Sample:
    reviews: pa.Table  # `stored_row` and `text`.
    is_whole: bool


_REVIEWS = select(
    *current["review_key", "date", "stars", "language", "kept", "model", "label"],
    verdicts.c.verdict,
    FINAL_LABEL,
    IS_WAITING,
    stored("given_id"),
    stored("text"),
    current.outputs,
    verdicts.c.aspects,
).select_from(WITH_VERDICTS)
_NEWEST = (current.date.desc(), current.review_key.desc())


def _review(row: Sequence[Any]) -> Review:
    values: list[Any] = [*row[:-2], aspects_of(*row[-2:])]
    return Review(*values)


def page_of_reviews(
    connection: Connection, shape: Shape, part: Slice, after: tuple[date, int] | None, limit: int
) -> list[Review]:
    """The newest first, from after the review with that date and key."""
    query = _REVIEWS.where(*conditions(connection, shape, part))
    if after:
        query = query.where(tuple_(current.date, current.review_key) < after)
    return [_review(row) for row in connection.execute(query.order_by(*_NEWEST).limit(limit))]


def first_page_and_count(
    connection: Connection, shape: Shape, part: Slice, limit: int, most: int
) -> tuple[list[Review], int]:
    """As `page_of_reviews` and `count_up_to` together, so that a search reads each text once."""
    query = select(current.review_key).select_from(WITH_VERDICTS)
    query = query.where(*conditions(connection, shape, part)).order_by(*_NEWEST)
    keys = connection.scalars(query.limit(most)).all()
    page = _REVIEWS.where(current.review_key.in_(keys[:limit])).order_by(*_NEWEST)
    return [_review(row) for row in connection.execute(page)], len(keys)


def count_up_to(connection: Connection, shape: Shape, part: Slice, most: int | None) -> int:
    rows = (
        select(current.date).select_from(WITH_VERDICTS).where(*conditions(connection, shape, part))
    )
    return connection.execute(
        select(func.count()).select_from(rows.limit(most).subquery())
    ).scalar_one()


def stream_slice(database: Database, part: Slice) -> tuple[pa.Schema, Iterator[pa.Table]]:
    """With the columns of the source's export."""
    with database.read() as connection:
        wanted = conditions(connection, read_shape(connection, part.source), part)
    keys = select(current.review_key).select_from(WITH_VERDICTS).where(*wanted).correlate(None)
    return stream_current(database, part.source, current.review_key.in_(keys))


def sample_reviews(
    connection: Connection, shape: Shape, part: Slice, *, negative: bool, rows: int, size: int
) -> Sample:
    """The slice's negative reviews or its others, up to so many rows and about so many bytes."""
    is_negative = label_in(connection, shape, part).in_(shape.negative)
    query = (
        select(current.stored_row)
        .select_from(WITH_VERDICTS)
        .where(*conditions(connection, shape, part), is_negative if negative else ~is_negative)
        .order_by(_LOT)
    )
    # In a large slice the lowest lots are enough, and no other review's verdict is looked up.
    for drawn in (query.where(_LOT < _LOTS // 8), query):
        keys = np.asarray(select_table(connection, drawn.limit(rows + 1))["stored_row"])
        if len(keys) > rows:
            break
    start = func.substr(reviews.c.text, 1, SAMPLED_CHARACTERS).label("text")
    parts: list[pa.Table] = []
    taken = 0
    while not parts or (taken < min(len(keys), rows) and size > 0):
        some = np.sort(keys[taken : min(taken + _SAMPLED_AT_ONCE, rows)])
        found = read_rows(connection, reviews, [start], some)
        parts.append(pa.table({"stored_row": some[found["place"]], "text": found["text"]}))
        taken, size = taken + len(some), size - found["text"].nbytes
    sample = pa.concat_tables(parts)
    return Sample(sample.filter(pc.is_valid(sample["text"])), taken == len(keys))
