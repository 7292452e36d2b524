"""The phrases of a day that has drifted."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column(
        "drift_words", sa.Column("is_phrase", sa.Boolean, nullable=False, server_default=sa.false())
    )
