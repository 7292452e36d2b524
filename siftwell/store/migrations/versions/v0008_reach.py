"""The sources that a token reaches, and jobs with an owner. Stored tokens reach everything."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("tokens", sa.Column("sources", sa.JSON))
    op.add_column("jobs", sa.Column("owner", sa.Text))
    op.add_column("jobs", sa.Column("own_key", sa.Text))
    op.create_index("jobs_own_key_owner_idx", "jobs", ["own_key", "owner"], unique=True)
    op.create_index("jobs_owner_idx", "jobs", ["owner"])
