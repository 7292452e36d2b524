"""The files that a schedule has read, and the folders that schedules export to."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "schedule_readings",
        sa.Column(
            "schedule",
            sa.Text,
            sa.ForeignKey("schedules.name", ondelete="CASCADE"),
            primary_key=True,
        ),
        sa.Column("job_id", sa.Text, primary_key=True),
        sa.Column("reader", sa.Text, nullable=False),
        sa.Column("files", sa.JSON, nullable=False),
    )
    folders = op.create_table(
        "export_folders",
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("schedule", "source", "folder")),
    )
    schedules = sa.table("schedules", sa.column("name"), sa.column("plan", sa.JSON))
    rows = [
        {"schedule": name, "source": plan["source"], "folder": folder}
        for name, plan in op.get_bind().execute(sa.select(schedules)).all()
        for folder in {plan.get("export_folder"), plan.get("review_folder")} - {None}
    ]
    op.bulk_insert(folders, rows)
