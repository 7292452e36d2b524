"""The queue's texts in a table of their own, and reviews stored uncompressed."""

import re

import sqlalchemy as sa
from alembic import op

from siftwell.errors import ConflictError

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    is_postgresql = op.get_bind().dialect.name == "postgresql"
    op.create_table(
        "review_texts",
        sa.Column("item", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("text", sa.Text, nullable=False),
    )
    if is_postgresql:
        # Whatever fits a page stays as it is. Compressing the long ones took a fifth of a submit.
        for table in ("reviews", "review_texts"):
            op.execute(f"ALTER TABLE {table} SET (toast_tuple_target = 8160)")
        # An item that came between the copy and the drop would lose its text.
        op.execute("LOCK TABLE review_items")
    op.execute("INSERT INTO review_texts (item, text) SELECT item, text FROM review_items")
    try:
        op.drop_column("review_items", "text")
    except sa.exc.DBAPIError as error:
        if not (view := re.search(r"\bview (\S+)", str(error.orig))):
            raise
        raise ConflictError(
            f"The upgrade moves review_items.text, which the view {view[1]} reads. Drop that "
            "view, try again, and then create it anew on final_labels."
        ) from None
    if is_postgresql:
        # A dropped column stays on disk until its table is rewritten.
        op.execute("CLUSTER review_items USING review_items_pkey")
        op.execute("ALTER TABLE review_items SET WITHOUT CLUSTER")
