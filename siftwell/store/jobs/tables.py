"""The tables of jobs: their batches, input rows, scores and timings, and refused requests.

Rows and scores are keyed by job and 1-based position. Neither has a foreign key: PostgreSQL checks
those row by row, on the hottest path there is. A row stays for as long as anything needs it, which
may be longer than the job that stored it.
"""

from enum import StrEnum

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Date,
    Double,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    select,
    union_all,
)

from siftwell.store.clock import UtcTime
from siftwell.store.registry import bundles
from siftwell.store.schema import SERIAL, metadata, partial_index


class JobState(StrEnum):
    LOADING = "loading"
    OPEN = "open"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


class BatchState(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    CLOSED = "closed"


class Queue(StrEnum):
    LIVE = "live"
    BULK = "bulk"
    LOCAL = "local"  # Scored by the process that submitted it, and never published.


jobs = Table(
    "jobs",
    metadata,
    # Users know a job by its id; the number keeps the keys of millions of rows short.
    Column("number", SERIAL, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    # Set on acceptance, so that a submit killed half way does not use the key up.
    Column("key", Text, unique=True),
    Column("fingerprint", Text),
    Column("source", Text, index=True),
    Column("model", ForeignKey(bundles.c.hash), nullable=False),
    Column("threshold", Double, nullable=False),
    Column("kept_columns", JSON, nullable=False),
    Column("state", Text, nullable=False, index=True),
    Column("queue", Text),
    Column("total", BigInteger, nullable=False, server_default="0"),
    Column("failure", Text),
    Column("created_at", UtcTime, nullable=False),
    Column("loaded_at", UtcTime, nullable=False),
    Column("ended_at", UtcTime),
    # A narrowed token, or the scheduler. An owner's keys are its own, and stand in `own_key`.
    Column("owner", Text, index=True),
    Column("own_key", Text),
    # Null where every kept column is text.
    Column("kept_types", Text),
    # The job holds all of its source's reviews, so those that it lacks have been deleted.
    Column("is_snapshot", Boolean),
    Index(None, "own_key", "owner", unique=True),
    sqlite_autoincrement=True,
)

# What is still known of a pruned job, until the last of its rows has gone.
pruned_jobs = Table(
    "pruned_jobs",
    metadata,
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("id", Text),
    Column("source", Text, index=True),
    Column("owner", Text),
    Column("model", Text, nullable=False),
    Column("kept_columns", JSON, nullable=False),
    Column("kept_types", Text),
    Column("created_at", UtcTime, nullable=False),
)

# The job that stored a row, pruned or not.
origins = union_all(select(*jobs.c[tuple(pruned_jobs.c.keys())]), select(pruned_jobs)).subquery(
    "origins"
)

BATCH_COUNTS = ("scored", "flagged", "errors", "retryable")

# A batch's work is the reviews in its range that have no outcome yet. Its counts are of the
# outcomes that it wrote, so they add up over a job even where a split leaves ranges overlapping.
batches = Table(
    "batches",
    metadata,
    Column("id", SERIAL, primary_key=True),
    Column("job_number", ForeignKey(jobs.c.number), nullable=False),
    Column("first_position", BigInteger, nullable=False),
    Column("last_position", BigInteger, nullable=False),
    Column("state", Text, nullable=False, index=True),
    # Rises with every claim and never falls: it fences off the holders of earlier claims.
    Column("attempt", Integer, nullable=False, server_default="0"),
    # Claims that neither finished nor were given back.
    Column("strikes", Integer, nullable=False, server_default="0"),
    Column("lease_until", UtcTime),
    Column("published_at", UtcTime, nullable=False),
    Column("closed_at", UtcTime),
    Column("scored", Integer, nullable=False, server_default="0"),
    Column("flagged", Integer, nullable=False, server_default="0"),
    Column("reused", Integer, nullable=False, server_default="0"),
    Column("errors", Integer, nullable=False, server_default="0"),
    # Of the errors, those that `retry` redoes.
    Column("retryable", Integer, nullable=False, server_default="0"),
    Index(None, "job_number", "state"),
    sqlite_autoincrement=True,
)


Index("batches_closed_at_idx", batches.c.closed_at)


reviews = Table(
    "reviews",
    metadata,
    Column("job_number", BigInteger, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    # Null where the input had no id.
    Column("given_id", Text),
    Column("text_hash", BigInteger, nullable=False),
    Column("text", Text),
    Column("kept", JSON),
    Column("date", Date),
    Column("stars", Double),
    # Three hashes, null in a job with no source and once erased: which review this is; that with
    # its text and model; and the rest of what a later row must repeat to count as unchanged.
    Column("review_key", BigInteger),
    Column("digest", BigInteger),
    Column("details", BigInteger),
    Column("is_erased", Boolean),
    partial_index(
        "reviews_identity_idx", "review_key", "digest", "details", where="digest IS NOT NULL"
    ),
)

# Where a job repeats rows that are stored already, with the counts of their outcomes.
job_references = Table(
    "job_references",
    metadata,
    Column("job_number", BigInteger, primary_key=True),
    Column("first_position", BigInteger, primary_key=True),
    Column("last_position", BigInteger, nullable=False),
    # For each position, the key of a stored row, or 0 where the job has stored its own.
    Column("stored_rows", JSON, nullable=False),
    *(Column(name, Integer, nullable=False) for name in ("scored", "flagged", "errors")),
)

scores = Table(
    "scores",
    metadata,
    Column("job_number", BigInteger, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("label", Text),
    Column("p_negative", Double),
    Column("p_positive", Double),
    # Any further columns of the model, as one object.
    Column("outputs", JSON),
    Column("confidence", Double),
    Column("needs_review", Boolean, nullable=False),
    Column("review_reason", Text),
    Column("error", Text),
    Column("tokens", Integer, nullable=False),
    # The number of the job that computed the score, where that was an earlier one.
    Column("reused_from", BigInteger),
    Column("p_neutral", Double),
    Column("language", Text),
    sqlite_with_rowid=False,
)


STAGES = ("fetch", "score", "write")

batch_timings = Table(
    "batch_timings",
    metadata,
    Column(
        "batch_id",
        BigInteger,
        ForeignKey(batches.c.id, ondelete="CASCADE"),
        primary_key=True,
        autoincrement=False,
    ),
    *(Column(f"{stage}_seconds", Double, nullable=False) for stage in STAGES),
)

refusals = Table(
    "refusals",
    metadata,
    Column("id", SERIAL, primary_key=True),
    # Null where the request had no key that could be read.
    Column("key", Text, index=True),
    Column("task_id", Text),
    Column("reason", Text, nullable=False),
    Column("refused_at", UtcTime, nullable=False),
    sqlite_autoincrement=True,
)
