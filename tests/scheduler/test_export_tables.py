import datetime
import decimal

import psycopg
import pyarrow as pa
import pytest

from siftwell.store.user_table import follow_source, parse_table_url
from tests.scheduler.conftest import drop


@pytest.fixture
def warehouse(postgres_server, monkeypatch):
    """Runs a statement in the user's database."""
    url = postgres_server.create_database()
    monkeypatch.setenv("SIFTWELL_EXPORT_URL", url)

    def run(statement):
        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    run.url = url
    yield run
    postgres_server.drop_database(url)


def test_a_table_follows_edits_deletions_and_erasures(warehouse, make_shop, write_csv):
    shop = make_shop()

    def table(source="shop"):
        query = f"SELECT id, text, p_positive FROM bi.said WHERE source = '{source}'"
        return sorted(warehouse(query))

    warehouse("CREATE SCHEMA bi")
    write_csv("in/a.csv", drop("a", (1, 2, 3, 4)))
    for name in ("shop", "other"):
        shop.add("--model", shop.rig.model, "--snapshot", "--export-table", "bi.said", name=name)
        shop.run(name)
    assert table() == shop.current() and len(table()) == 4
    warehouse("ALTER TABLE bi.said ADD mine text; UPDATE bi.said SET mine = id")
    untouched = "SELECT xmin::text FROM bi.said WHERE id = 'a3' ORDER BY source"
    before = warehouse(untouched)

    write_csv("in/a.csv", [("a1", 'edited, "twice"\n\\.\n'), *drop("a", (3, 4, 5))])
    shop.run()
    assert table() == shop.current() and [row[0] for row in table()] == ["a1", "a3", "a4", "a5"]
    assert warehouse(untouched) == before
    assert warehouse("SELECT DISTINCT mine FROM bi.said WHERE id = 'a1'") == [("a1",)]
    shop.siftwell("erase", "a4", "--source", "shop")
    assert [row[0] for row in table()] == ["a1", "a3", "a5"]
    assert table("other") == shop.current("other") and len(table("other")) == 4

    warehouse("ALTER SCHEMA bi RENAME TO away")
    assert "is behind" in shop.siftwell("erase", "a5", status=1).stderr
    warehouse("ALTER SCHEMA away RENAME TO bi")
    shop.siftwell("erase", "a5")
    assert [row[0] for row in table()] == ["a1", "a3"]
    listed = shop.siftwell("schedule", "list", "--json").stdout
    assert "bi.said" in listed and parse_table_url(warehouse.url).password not in listed


def test_a_table_of_the_users_own_is_never_written(warehouse, make_shop, write_csv):
    shop = make_shop()
    warehouse("CREATE TABLE reviews (review_key bigint PRIMARY KEY, source text)")
    warehouse("INSERT INTO reviews VALUES (1, 'shop')")
    write_csv("in/a.csv", drop("a"))
    adding = ("schedule", "add", "shop", "--cron", "0 0 1 1 *", "--files", "in", "--export-table")
    assert "cannot name" in shop.siftwell(*adding, "a; DROP TABLE reviews", status=1).stderr
    lite = ("a", "--export-database", "sqlite:///a.db")
    assert "only to PostgreSQL" in shop.siftwell(*adding, *lite, status=1).stderr
    assert "did not create" in shop.siftwell(*adding, "reviews", "--model", shop.rig.model).stderr
    shop.run(status=1)
    assert warehouse("SELECT * FROM reviews") == [(1, "shop")]


def test_columns_keep_their_types_and_follow_the_source(warehouse):
    def write(**columns):
        rows = pa.table({"review_key": [1], "source": ["shop"], **columns})
        url = parse_table_url(warehouse.url)
        follow_source(url, "said", "shop", lambda: (rows.schema, [rows]), 30)

    moment = datetime.datetime(2026, 3, 1, 12, tzinfo=datetime.UTC)
    values = {
        'odd "%s{}" ' + "é" * 40: "",
        "count": 2,
        "flag": True,
        "day": moment.date(),
        "moment": moment,
        "price": decimal.Decimal("1.10"),
        "tags": ["a"],
    }
    write(**{name: [value] for name, value in values.items()})
    assert warehouse("SELECT * FROM said") == [(1, "shop", *values.values())]
    write(count=[2.5], flag=["maybe"], new=[7])
    assert warehouse("SELECT * FROM said") == [(1, "shop", None, 2.5, "maybe", *[None] * 4, 7)]
    write(flag=[False])
    assert warehouse("SELECT flag, count FROM said") == [("false", None)]
