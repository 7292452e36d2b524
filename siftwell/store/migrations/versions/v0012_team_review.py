"""Items that leave the queue or wait for a second reviewer, ranks by worth, and notes on skips."""

import sqlalchemy as sa
from alembic import op

from siftwell.store.clock import UtcTime, now

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    for table, column in (
        ("review_items", sa.Column("chance", sa.Double, nullable=False, server_default="0")),
        ("review_items", sa.Column("copies", sa.BigInteger, nullable=False, server_default="1")),
        ("review_items", sa.Column("closed_as", sa.Text)),
        ("review_items", sa.Column("renewed_at", sa.DateTime(timezone=True))),
        ("review_entries", sa.Column("has_left", sa.Boolean)),
        ("verdicts", sa.Column("is_erased", sa.Boolean)),
        ("review_holds", sa.Column("source", sa.Text)),
    ):
        op.add_column(table, column)
    op.create_table(
        "review_notes",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("item", sa.BigInteger, nullable=False, index=True),
        sa.Column("note", sa.Text),
        sa.Column("reviewer", sa.Text, nullable=False),
        sa.Column("source", sa.Text),
        sa.Column("given_id", sa.Text),
        sqlite_autoincrement=True,
    )
    if op.get_bind().dialect.name == "postgresql":
        # The planner's statistics would hold samples, out of the reach of `erase`.
        op.execute("ALTER TABLE review_notes ALTER COLUMN note SET STATISTICS 0")
    op.drop_index("review_items_free_idx", "review_items")
    _rank_by_worth()
    for name, columns, condition in (
        ("free", ["rank", "item"], "hold_id IS NULL AND closed_as IS NULL"),
        ("judged", ["verdict_id"], "verdict_id IS NOT NULL"),
    ):
        where = sa.text(condition)
        op.create_index(
            f"review_items_{name}_idx",
            "review_items",
            columns,
            postgresql_where=where,
            sqlite_where=where,
        )


def _rank_by_worth() -> None:
    """A rank was a confidence. With two labels, the rest is the chance of the opposite one."""
    moment = op.get_bind().scalar(sa.select(now()))
    ranking = sa.text(
        """UPDATE review_items SET chance = 1 - rank, rank = rank - 1, renewed_at = :moment,
                  closed_as = CASE WHEN verdict_id IS NOT NULL THEN 'judged' END"""
    )
    op.get_bind().execute(ranking.bindparams(sa.bindparam("moment", moment, UtcTime)))
    op.execute(
        """UPDATE review_items SET copies = counted.copies,
                  rank = rank * CASE WHEN reason = 'audit' THEN 1 ELSE counted.copies END
           FROM (SELECT item, COUNT(DISTINCT COALESCE(review_key,
                                               job_number * 4294967296 + position)) AS copies
                 FROM review_entries GROUP BY item) AS counted
           WHERE counted.item = review_items.item AND counted.copies > 1"""
    )
