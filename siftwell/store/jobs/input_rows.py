"""Reviews as they were given."""

from hashlib import sha256

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, Table, select

from siftwell.records import without_nul
from siftwell.store.dialects import is_among
from siftwell.store.jobs.tables import reviews, scores
from siftwell.store.transfer import insert_table, pack_json, select_table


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


def hash_texts(texts: pa.Array) -> pa.Array:
    """The first eight bytes of each text's SHA-256, as int64. Null counts as empty."""
    encoded = texts.fill_null("").cast(pa.large_binary()).to_pylist()
    return pa.array(
        np.frombuffer(b"".join([sha256(text).digest() for text in encoded]), "<i8")[::4]
    )


def review_rows(given: pa.Table, first_position: int) -> pa.Table:
    """String columns `id`, `text` and any kept ones, in the shape of the `reviews` table."""
    clean = pa.table([without_nul(column) for column in given.columns], given.column_names)
    kept = clean.drop_columns(["id", "text"])
    columns = {
        "position": np.arange(first_position, first_position + len(clean)),
        "given_id": clean["id"],
        "text_hash": hash_texts(clean["text"]),
        "text": clean["text"],
    }
    return pa.table(columns | ({"kept": pack_json(kept)} if kept.num_columns else {}))


def add_rows(connection: Connection, table: Table, job_number: int, rows: pa.Table) -> None:
    insert_table(
        connection, table, rows.append_column("job_number", pa.repeat(job_number, len(rows)))
    )


def add_reviews(connection: Connection, job_number: int, rows: pa.Table) -> None:
    add_rows(connection, reviews, job_number, rows)


def settled_positions(
    connection: Connection, job_number: int, first: int, last: int
) -> NDArray[np.int64]:
    """The positions in a range that have an outcome."""
    settled = select(scores.c.position).where(in_range(scores, job_number, first, last))
    return np.asarray(select_table(connection, settled)["position"])


def unscored_reviews(connection: Connection, job_number: int, first: int, last: int) -> pa.Table:
    """`position` and `text` of the reviews in a range that have no outcome."""
    wanted = in_range(reviews, job_number, first, last)
    if len(settled := settled_positions(connection, job_number, first, last)):
        # After reuse, a range can hold many times a batch's text, so only the rest is fetched.
        rest = np.setdiff1d(np.arange(first, last + 1), settled)
        wanted &= is_among(connection, reviews.c.position, rest.tolist())
    query = select(reviews.c.position, reviews.c.text).where(wanted)
    # Here, since the server would sort a large batch on its disk.
    return select_table(connection, query).sort_by("position")
