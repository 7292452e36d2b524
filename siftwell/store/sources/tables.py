"""What outlives a job: the scores computed within a source, and the marks of erased reviews."""

from sqlalchemy import JSON, BigInteger, Column, Double, Integer, Table, Text

from siftwell.store.clock import UtcTime
from siftwell.store.schema import SERIAL, metadata

# No flag for low confidence is kept, since that follows from each job's own threshold.
source_scores = Table(
    "source_scores",
    metadata,
    # A hash of the next four columns, so that a look-up is one probe of one short index.
    Column("digest", SERIAL, primary_key=True, autoincrement=False),
    Column("source", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("given_id", Text),
    Column("text_hash", BigInteger, nullable=False),
    Column("job_number", BigInteger, nullable=False),
    Column("label", Text),
    Column("p_negative", Double),
    Column("p_positive", Double),
    Column("outputs", JSON),
    Column("confidence", Double),
    Column("review_reason", Text),
    Column("error", Text),
    Column("tokens", Integer, nullable=False),
)

# A mark matches the reviews that agree with it on each of the three columns that is not null.
erasures = Table(
    "erasures",
    metadata,
    Column("id", SERIAL, primary_key=True),
    Column("source", Text),  # Empty for the jobs that name no source.
    Column("given_id", Text),
    Column("text_hash", BigInteger),
    Column("erased_at", UtcTime, nullable=False),
    sqlite_autoincrement=True,
)
