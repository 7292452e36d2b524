"""Each source's current reviews; text in `reviews` alone; erasure marks that are only hashes.

Scores and queued texts whose jobs were pruned become stored rows again. It all happens in SQL,
in the upgrade's one transaction, so an interruption leaves the database as it was.
"""

import re
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

from siftwell.errors import ConflictError
from siftwell.store.migrations.sql_0011.filling import (
    find_current_reviews,
    hash_the_marks,
    restore_pruned_rows,
    tidy_the_queue,
)
from siftwell.store.migrations.sql_0011.spelling import prepare_spelling
from siftwell.store.migrations.sql_0011.views import views

revision = "0011"
down_revision = "0010"

_TIME = sa.DateTime(timezone=True)
_PARSED_JSON = sa.JSON().with_variant(JSONB, "postgresql")

_NEW_COLUMNS: dict[str, dict[str, Any]] = {
    "jobs": {"kept_types": sa.Text, "is_snapshot": sa.Boolean},
    "reviews": {
        "date": sa.Date,
        "stars": sa.Double,
        **dict.fromkeys(("review_key", "digest", "details"), sa.BigInteger),
        "is_erased": sa.Boolean,
    },
    "scores": {"p_neutral": sa.Double, "language": sa.Text},
    "review_entries": {"review_key": sa.BigInteger},
    "verdicts": {"source": sa.Text, "given_id": sa.Text, "aspects": sa.JSON},
}


def upgrade() -> None:
    connection = op.get_bind()
    spelling = prepare_spelling(connection)
    if is_postgresql := connection.dialect.name == "postgresql":
        op.execute("SET LOCAL work_mem = '128MB'")
        # The tables are filled as it goes, and the planner knows none of their sizes.
        op.execute("SET LOCAL enable_nestloop = off")
    _add_tables()
    if is_postgresql:
        # The planner's statistics would hold samples, out of the reach of `erase`.
        op.execute("ALTER TABLE source_reviews ALTER COLUMN kept SET STATISTICS 0")
        # Samples that were taken already would then stay, so there `erase` goes on renewing them.
        sampled = "SELECT 1 FROM pg_stats WHERE tablename = 'verdicts' AND attname = 'note'"
        if not connection.scalar(sa.text(sampled)):
            op.execute("ALTER TABLE verdicts ALTER COLUMN note SET STATISTICS 0")
    steps = (restore_pruned_rows, tidy_the_queue, find_current_reviews, hash_the_marks)
    for step in steps:
        for statement in step(spelling):
            connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
    for table, name, columns, present in (
        ("reviews", "identity", ["review_key", "digest", "details"], "digest"),
        ("review_entries", "review", ["review_key"], "review_key"),
    ):
        where = sa.text(f"{present} IS NOT NULL")
        op.create_index(
            f"{table}_{name}_idx", table, columns, postgresql_where=where, sqlite_where=where
        )
    for column in ("stored_row", "date"):
        op.create_index(f"source_reviews_source_{column}_idx", "source_reviews", ["source", column])
    for table in ("review_texts", "source_scores", "erasures"):
        _drop_table(table, is_postgresql)
    for name, query in views(spelling).items():
        # Replaced in place on PostgreSQL, where users' own views may stand on them.
        if not is_postgresql:
            op.execute(f"DROP VIEW IF EXISTS {name}")
        op.execute(f"CREATE {'OR REPLACE' if is_postgresql else ''} VIEW {name} AS {query}")
    if is_postgresql:
        op.execute("DROP FUNCTION pg_temp.hash_text")
        op.execute("SET LOCAL enable_nestloop = DEFAULT")
        if connection.scalar(sa.text("SELECT 1 FROM source_reviews LIMIT 1")):
            op.execute("ANALYZE source_reviews")


def _add_tables() -> None:
    for table, columns in _NEW_COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind))
    op.create_table(
        "pruned_jobs",
        sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("id", sa.Text),
        sa.Column("source", sa.Text, index=True),
        sa.Column("owner", sa.Text),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("kept_columns", sa.JSON, nullable=False),
        sa.Column("kept_types", sa.Text),
        sa.Column("created_at", _TIME, nullable=False),
    )
    op.create_table(
        "job_references",
        sa.Column("job_number", sa.BigInteger, primary_key=True),
        sa.Column("first_position", sa.BigInteger, primary_key=True),
        sa.Column("last_position", sa.BigInteger, nullable=False),
        sa.Column("stored_rows", sa.JSON, nullable=False),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("scored", "flagged", "errors")),
    )
    op.create_table(
        "sources",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("snapshot_job", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("changed_at", _TIME, nullable=False),
    )
    serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "source_reviews",
        sa.Column("review_key", serial, primary_key=True, autoincrement=False),
        sa.Column("stored_row", sa.BigInteger, nullable=False),
        sa.Column("text_hash", sa.BigInteger, nullable=False),
        sa.Column("item", sa.BigInteger),
        sa.Column("stars", sa.Double),
        sa.Column("date", sa.Date, nullable=False),
        sa.Column("needs_review", sa.Boolean, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("label", sa.Text),
        sa.Column("language", sa.Text),
        sa.Column("kept", _PARSED_JSON),
        sa.Column("outputs", _PARSED_JSON),
    )
    op.create_table(
        "erasure_marks",
        sa.Column("scope", sa.Text, primary_key=True),
        sa.Column("kind", sa.Integer, primary_key=True),
        sa.Column("mark", sa.BigInteger, primary_key=True),
        sa.Column("erased_at", _TIME, nullable=False),
        sqlite_with_rowid=False,
    )


def _drop_table(table: str, is_postgresql: bool) -> None:
    """PostgreSQL refuses while a view reads it; SQLite would leave that view broken."""
    connection = op.get_bind()
    if is_postgresql:
        readers = (
            "SELECT view_name FROM information_schema.view_table_usage WHERE table_name = :name"
        )
        found = connection.scalars(
            sa.text(f"{readers} AND table_schema = current_schema()"), {"name": table}
        ).all()
    else:
        defined = connection.execute(
            sa.text("SELECT name, sql FROM sqlite_master WHERE type = 'view'")
        )
        found = [
            name for name, query in defined if re.search(rf"\b{table}\b", query, re.IGNORECASE)
        ]
    if found:
        raise ConflictError(
            f"The upgrade drops the table {table}, which the view {found[0]} reads. Drop that "
            "view, try again, and then create it anew on current_reviews or final_labels."
        )
    op.drop_table(table)
