"""Writing outcomes. A score never changes; only `retry` and `erase` replace an error."""

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection, delete, false, func, literal, select

from siftwell.records import RowError
from siftwell.store.dialects import upsert
from siftwell.store.jobs.input_rows import add_rows, in_range
from siftwell.store.jobs.tables import reviews, scores
from siftwell.store.transfer import pack_json

RETRYABLE_ERRORS = [RowError.SCORING_FAILED.value, RowError.CANCELLED.value]
IS_FINAL = func.coalesce(scores.c.error, "").not_in(RETRYABLE_ERRORS)

# Result columns that are columns of `scores` too. A model's others go into `outputs`.
PLAIN_COLUMNS = (
    "label",
    "p_negative",
    "p_neutral",
    "p_positive",
    "language",
    "confidence",
    "needs_review",
    "review_reason",
    "error",
    "tokens",
)


def score_rows(positions: pa.ChunkedArray, results: pa.Table) -> pa.Table:
    """A scorer's results in the shape of the `scores` table."""
    plain = [name for name in PLAIN_COLUMNS if name in results.column_names]
    others = results.drop_columns(["id", "model", *plain])
    rows = results.select(plain).append_column("position", positions)
    return rows.append_column("outputs", pack_json(others)) if others.num_columns else rows


def count_outcomes(rows: pa.Table) -> dict[str, int]:
    """What the rows add to their batch's counts."""
    scored = rows["error"].null_count
    retryable = pc.is_in(rows["error"], pa.array(RETRYABLE_ERRORS))
    return {
        "scored": scored,
        "flagged": pc.sum(rows["needs_review"], min_count=0).as_py(),
        "errors": len(rows) - scored,
        "retryable": pc.sum(retryable, min_count=0).as_py(),
    }


def add_errors(
    connection: Connection, job_number: int, positions: pa.Array, error: RowError
) -> None:
    """Give the error to reviews that are known to have no outcome."""
    outcome = {"error": error.value, "needs_review": False, "tokens": 0}
    columns = {name: pa.repeat(value, len(positions)) for name, value in outcome.items()}
    add_rows(connection, scores, job_number, pa.table({"position": positions, **columns}))


def fill_with_error(
    connection: Connection, job_number: int, first: int, last: int, error: RowError
) -> int:
    """Give the error to each review in a range that has no outcome, and say how many had none."""
    outcome = select(
        reviews.c.job_number, reviews.c.position, literal(error.value), false(), literal(0)
    ).where(in_range(reviews, job_number, first, last))
    statement = (
        upsert(connection, scores)
        .from_select(["job_number", "position", "error", "needs_review", "tokens"], outcome)
        .on_conflict_do_nothing()
    )
    return connection.execute(statement.execution_options(preserve_rowcount=True)).rowcount


def delete_retryable_errors(connection: Connection, job_number: int, first: int, last: int) -> int:
    retryable = in_range(scores, job_number, first, last) & scores.c.error.in_(RETRYABLE_ERRORS)
    return connection.execute(delete(scores).where(retryable)).rowcount
