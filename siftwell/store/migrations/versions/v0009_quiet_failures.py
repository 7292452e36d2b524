"""Failures without the cells that they quoted, and schedules that go on reading one column."""

import json
import re

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_REMEDY = r"(?=; name the right one with |; call exactly one column )"
# Each is greedy, since a cell may itself look like the end of the quotation.
_QUOTATIONS = {
    rf"; its table starts with .*{_REMEDY}": "",
    rf" among .*{_REMEDY}": "",
    r"(?<=is damaged or cut short) \(.*\)(?=; export it again)": "",
    r"(Cannot run the query on .*?): .*(?=\. Check the database)": r"\1",
}


def upgrade() -> None:
    connection = op.get_bind()
    if connection.dialect.name == "sqlite":  # Or the old wording would stay in the free pages.
        connection.exec_driver_sql("PRAGMA secure_delete = ON")
    _clean("jobs", "number")
    _clean("schedule_runs", "id")
    _clean_outbox()
    schedules = sa.table("schedules", sa.column("name"), sa.column("plan", sa.JSON))
    for name, plan in connection.execute(sa.select(schedules)).all():
        plan["options"]["no_join"] = True
        connection.execute(sa.update(schedules).where(schedules.c.name == name).values(plan=plan))


def _clean(name: str, key: str) -> None:
    connection = op.get_bind()
    table = sa.table(name, sa.column(key), sa.column("failure"))
    for number, failure in connection.execute(
        sa.select(table).where(table.c.failure.is_not(None))
    ).all():
        if (clean := _without_cells(failure)) != failure:
            connection.execute(sa.update(table).where(table.c[key] == number).values(failure=clean))


def _clean_outbox() -> None:
    connection = op.get_bind()
    outbox = sa.table("outbox", sa.column("id"), sa.column("body"))
    failed = sa.select(outbox).where(outbox.c.body.contains('"failure": "'))
    for message, body in connection.execute(failed).all():
        event = json.loads(body)
        if failure := event["data"].get("failure"):
            event["data"]["failure"] = _without_cells(failure)
            changing = sa.update(outbox).where(outbox.c.id == message)
            connection.execute(changing.values(body=json.dumps(event)))


def _without_cells(failure: str) -> str:
    for quotation, rest in _QUOTATIONS.items():
        failure = re.sub(quotation, rest, failure, flags=re.DOTALL)
    return failure
