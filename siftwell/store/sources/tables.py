"""What outlives a job: each source's current reviews, and the marks of erased ones."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Date,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
)
from sqlalchemy.dialects.postgresql import JSONB

from siftwell.store.clock import UtcTime
from siftwell.store.schema import SERIAL, metadata

# JSONB is not parsed again for each row that a query groups.
_PARSED_JSON = JSON().with_variant(JSONB, "postgresql")

sources = Table(
    "sources",
    metadata,
    Column("name", Text, primary_key=True),
    # The number of its latest snapshot. An earlier job that ends after it changes nothing.
    Column("snapshot_job", BigInteger, nullable=False, server_default="0"),
    Column("changed_at", UtcTime, nullable=False),
)

# A current review. It repeats what people group by, so that counting joins no large table.
source_reviews = Table(
    "source_reviews",
    metadata,
    Column("review_key", SERIAL, primary_key=True, autoincrement=False),
    Column("stored_row", BigInteger, nullable=False),
    Column("text_hash", BigInteger, nullable=False),
    # Its key in the review queue, whether it is there or not. Null in a row with an error.
    Column("item", BigInteger),
    Column("stars", Double),
    Column("date", Date, nullable=False),
    Column("needs_review", Boolean, nullable=False),
    Column("source", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("label", Text),
    Column("language", Text),
    Column("kept", _PARSED_JSON),
    # Of the model's other columns, those that hold words, such as each aspect's.
    Column("outputs", _PARSED_JSON),
    Index(None, "source", "stored_row"),
    Index(None, "source", "date"),
)

# A hash of something that an erased review had. `marks.py` says what, and where it counts.
erasure_marks = Table(
    "erasure_marks",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("kind", Integer, primary_key=True),
    Column("mark", BigInteger, primary_key=True),
    Column("erased_at", UtcTime, nullable=False),
    sqlite_with_rowid=False,
)

# The view, which a migration defines.
current_reviews = Table(
    "current_reviews",
    MetaData(),
    *(Column(name, Text) for name in ("source", "id", "text", "label", "language", "model")),
    *(Column(name, Text) for name in ("review_reason", "error", "verdict", "final_label")),
    *(Column(name, Double) for name in ("p_negative", "p_neutral", "p_positive", "confidence")),
    Column("kept", _PARSED_JSON),
    Column("outputs", JSON),
    Column("date", Date),
    Column("stars", Double),
    Column("needs_review", Boolean),
    Column("tokens", Integer),
)
