"""Reviews as they were given, and the stored rows that make up a job.

A stored row is a row of `reviews` with its row of `scores`. Its key is one number, made of the
job that stored it and its position there. A later job of the same source may refer to it.
"""

import json
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    FromClause,
    Select,
    Table,
    Text,
    bindparam,
    cast,
    literal_column,
    select,
    tuple_,
)

from siftwell.records import DATE_COLUMN, STARS_COLUMN, without_nul
from siftwell.store.dialects import built_once, is_among, listed
from siftwell.store.jobs.kept import pack_kept
from siftwell.store.jobs.tables import job_references, reviews, scores
from siftwell.store.transfer import insert_table, select_table, select_texts, texts_end_to_end

Keys = NDArray[np.int64]

POSITIONS = 2**32
_POSITIONS: ColumnElement[int] = literal_column(str(POSITIONS), BigInteger)
_OWN_COLUMNS = {DATE_COLUMN: "date", STARS_COLUMN: "stars"}
_SLICE_ROWS = 50_000
_HASHED_ROWS = 1_000


def row_key(table: FromClause) -> ColumnElement[int]:
    """The key of the stored row that a table with `job_number` and `position` names."""
    return table.c.job_number * _POSITIONS + table.c.position


def is_row(table: FromClause, key: ColumnElement[int]) -> ColumnElement[bool]:
    """The same the other way round, as the table's primary key can look it up."""
    return (table.c.job_number == key // _POSITIONS) & (table.c.position == key % _POSITIONS)


def among_rows(connection: Connection, table: FromClause, keys: list[int]) -> ColumnElement[bool]:
    key = listed(connection, keys, BigInteger()).c.value
    halves = select(key // _POSITIONS, key % _POSITIONS)
    return tuple_(table.c.job_number, table.c.position).in_(halves)


def in_range(
    table: Table,
    job_number: int | ColumnElement[int],
    first: int | ColumnElement[int],
    last: int | ColumnElement[int],
) -> ColumnElement[bool]:
    """Reviews and scores are read by range and lined up in Arrow, never joined in SQL.

    The planner has no statistics on a job that was just loaded, and takes it for one row.
    """
    return (table.c.job_number == job_number) & table.c.position.between(first, last)


def in_job(connection: Connection, table: FromClause, job_number: int) -> ColumnElement[bool]:
    """Whether the stored row that the table names is the job's own, or one that it refers to."""
    is_own = table.c.job_number == job_number
    referred = [
        keys for _, keys in references(connection, job_references.c.job_number == job_number)
    ]
    if not referred:
        return is_own
    # Only those that the table has, which is a small share where it is the queue's.
    named = select(row_key(table).label("key")).where(table.c.job_number != job_number)
    keys = np.intersect1d(select_table(connection, named)["key"], np.concatenate(referred))
    return is_own | is_among(connection, row_key(table), keys.tolist())


def hash_texts(texts: pa.Array) -> pa.Array:
    """The first eight bytes of each text's SHA-256, as int64. Null counts as empty."""
    encoded = texts.fill_null("").cast(pa.large_binary())
    parts = (encoded[at : at + _HASHED_ROWS] for at in range(0, len(encoded), _HASHED_ROWS))
    digests = b"".join([sha256(text).digest() for part in parts for text in part.to_pylist()])
    return pa.array(np.frombuffer(digests, "<i8")[::4])


def kept_part(given: pa.Table) -> pa.Table:
    """A reader's table without the columns that every review may have."""
    return given.drop_columns(list({"id", "text", *_OWN_COLUMNS}.intersection(given.column_names)))


def review_rows(given: pa.Table, first_position: int) -> pa.Table:
    """A reader's table in the shape of the `reviews` table."""
    texts = without_nul(given["text"])
    columns = {
        "position": np.arange(first_position, first_position + len(given)),
        "given_id": without_nul(given["id"]),
        "text_hash": hash_texts(texts),
        "text": texts,
    }
    if (kept := kept_part(given)).num_columns:
        columns["kept"] = pack_kept(kept)
    own = {to: given[name] for name, to in _OWN_COLUMNS.items() if name in given.column_names}
    return pa.table(columns | own)


def add_rows(connection: Connection, table: Table, job_number: int, rows: pa.Table) -> None:
    if len(rows):
        numbered = rows.append_column("job_number", pa.repeat(job_number, len(rows)))
        insert_table(connection, table, numbered)


def references(connection: Connection, which: ColumnElement[bool]) -> Iterator[tuple[int, Keys]]:
    """The first position and the keys of each such row of `job_references`, one at a time."""
    listing = job_references.c
    for job_number, first in connection.execute(
        select(listing.job_number, listing.first_position).where(which)
    ).all():
        query = select(cast(listing.stored_rows, Text))
        keys = connection.scalar(query.filter_by(job_number=job_number, first_position=first))
        yield first, np.array(json.loads(keys or "[]"), np.int64)


def rows_of_job(connection: Connection, job_number: int, first: int, last: int) -> Keys:
    """The key of the stored row at each position in a range."""
    rows = job_number * POSITIONS + np.arange(first, last + 1)
    listing = job_references.c
    overlaps = (listing.first_position <= last) & (listing.last_position >= first)
    for start, keys in references(connection, (listing.job_number == job_number) & overlaps):
        places = np.arange(len(keys)) + (start - first)
        wanted = (keys != 0) & (places >= 0) & (places < len(rows))
        rows[places[wanted]] = keys[wanted]
    return rows


def read_rows(
    connection: Connection, table: Table, columns: Iterable[ColumnElement[Any]], rows: Keys
) -> pa.Table:
    """Columns of those stored rows that the table has, in order, with their `place` in `rows`."""
    parts, columns = [], list(columns)
    for start in range(0, max(len(rows), 1), _SLICE_ROWS):
        keys = rows[start : start + _SLICE_ROWS]
        if len(keys) and (np.diff(keys) == 1).all():
            job_number, first = divmod(int(keys[0]), POSITIONS)
            place = table.c.position + (start - first)
            query = select(place.label("place"), *columns).where(
                in_range(table, job_number, first, first + len(keys) - 1)
            )
        else:
            asked = listed(connection, keys.tolist(), BigInteger())
            place = cast(asked.c.place + start, BigInteger)
            query = select(place.label("place"), *columns).join_from(
                asked, table, is_row(table, asked.c.value)
            )
        parts.append(select_table(connection, query))
    return _in_order(pa.concat_tables(parts), "place")


def slices(keys: Keys) -> Iterator[list[int]]:
    """Keys in lists that one statement can carry."""
    return (keys[at : at + _SLICE_ROWS].tolist() for at in range(0, len(keys), _SLICE_ROWS))


_SPAN = [bindparam(name, type_=BigInteger) for name in ("job", "first", "last")]
_SETTLED_IN_SPAN = select(scores.c.position).where(in_range(scores, *_SPAN))


def unscored_reviews(connection: Connection, job_number: int, first: int, last: int) -> pa.Table:
    """`position` and `text` of the reviews in a range that have no outcome. No text is null."""
    span, query = {"job": job_number, "first": first, "last": last}, _texts_in_span(connection)
    if settled := connection.scalars(_SETTLED_IN_SPAN, span).all():
        # After reuse, a range can hold many times a batch's text, so only the rest is fetched.
        query = query.where(~is_among(connection, reviews.c.position, settled))
    found = select_texts(connection, query, span).rename_columns(["position", "text"])
    return _in_order(found, "position")


@built_once
def _texts_in_span(connection: Connection) -> Select[*tuple[Any, ...]]:
    query = texts_end_to_end(connection, reviews.c.position, reviews.c.text)
    return query.where(in_range(reviews, *_SPAN))


def _in_order(rows: pa.Table, by: str) -> pa.Table:
    """They nearly always are, and the server would sort a large batch on its disk."""
    return rows if (np.diff(np.asarray(rows[by])) > 0).all() else rows.sort_by(by)
