"""`released/` holds sheets that 0.2.0 wrote, and the rows of the database that they came from."""

import json
from datetime import UTC, datetime
from pathlib import Path

import openpyxl
import pytest
from sqlalchemy import DateTime, MetaData, insert, text
from sqlalchemy.types import JSON, Boolean

from siftwell.review.status import expire_items
from siftwell.settings import read_settings
from siftwell.store import migrations
from siftwell.store.dialects import is_postgresql, make_engine
from tests.support.review_queue import csv_rows

RELEASED = Path(__file__).with_name("released")
STORED = {"Great!": "positive", "It arrived on Tuesday.": "neutral"}
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)
READERS = {
    JSON: json.loads,
    Boolean: bool,
    DateTime: lambda written: datetime.fromisoformat(written).replace(tzinfo=UTC),
}


def typed(column, value):
    read = next((READERS[kind] for kind in READERS if isinstance(column.type, kind)), None)
    return (
        LONG_AGO if column.name in ("queued_at", "held_until") else read(value) if read else value
    )


@pytest.fixture
def upgraded(each_database, make_queue):
    engine, tables = make_engine(read_settings()), MetaData()
    with engine.begin() as connection:
        migrations.upgrade(connection, "0007")
        tables.reflect(connection)
        for name, rows in json.loads((RELEASED / "tables.json").read_text()).items():
            table = tables.tables[name]
            for row in rows:
                values = {key: typed(table.c[key], row[key]) for key in row if row[key] is not None}
                connection.execute(insert(table).values(values))
        for name in ("verdicts", "review_holds") if is_postgresql(connection) else ():
            connection.execute(text(f"SELECT setval('{name}_id_seq', 100)"))
    engine.dispose()
    return make_queue()


def test_stored_verdicts_count_and_what_waited_gets_its_full_time(upgraded):
    assert upgraded.verdicts() == STORED
    assert (expire_items(upgraded.rig.service), upgraded.counts()) == (0, (8, 0, 2))
    assert upgraded.status().agreement.items == 1
    assert upgraded.load(RELEASED / "verdicts.csv").unchanged == 2
    waiting = [row for row in csv_rows(RELEASED / "sheet.csv") if row["model"]]
    assert (
        len({row["item_id"] for row in upgraded.export()} & {row["item_id"] for row in waiting})
        == 8
    )

    [row] = [row for row in waiting if "Tuesday" in row["text"]]
    assert upgraded.answer([row], "negative", reviewer="first").unchanged == 1
    assert upgraded.answer([row], "negative", reviewer="third").recorded == 1
    assert upgraded.verdicts()[row["text"]] == "negative"


def test_its_sheets_come_back_with_every_answer_that_they_offered(upgraded):
    assert upgraded.answer(csv_rows(RELEASED / "sheet.csv"), "mixed", reviewer="a").recorded == 10

    workbook = openpyxl.load_workbook(RELEASED / "sheet.xlsx")
    for cell in workbook.active["B"][1:]:
        cell.value = "Mixed"
    workbook.save(upgraded.folder / "back.xlsx")
    assert upgraded.load(upgraded.folder / "back.xlsx", reviewer="b").recorded == 10

    result = [{"from_name": "verdict", "value": {"choices": ["neutral"]}}]
    tasks = json.loads((RELEASED / "tasks.json").read_text())
    answered = [task | {"annotations": [{"completed_by": 1, "result": result}]} for task in tasks]
    (upgraded.folder / "back.json").write_text(json.dumps(answered))
    assert upgraded.load(upgraded.folder / "back.json").recorded == 10
    final = upgraded.rig.sql("SELECT final_label FROM final_labels WHERE text NOT LIKE '%Tuesday%'")
    assert final == [("mixed",)] * 10
