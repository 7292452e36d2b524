"""Warnings that a negative share has risen."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

_TIME = sa.DateTime(timezone=True)
_COUNTS = ("reviews", "negative", "reviews_before", "negative_before")


def upgrade() -> None:
    op.create_table(
        "trend_looks",
        sa.Column("source", sa.Text, primary_key=True),
        sa.Column("seen", _TIME),
        sa.Column("busy_until", _TIME, nullable=False),
    )
    op.create_table(
        "trend_warnings",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("period", sa.Date, nullable=False),
        sa.Column("split_by", sa.Text),
        sa.Column("own_group", sa.Text),
        sa.Column("kept_column", sa.Text),
        sa.Column("group_rows", sa.JSON, nullable=False),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in _COUNTS),
        sa.Column("phrases", sa.JSON, nullable=False),
        sa.Column("raised_at", _TIME, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("trend_warnings_source_period_idx", "trend_warnings", ["source", "period"])
