import json
from datetime import date

import pyarrow.parquet as pq
import pytest
from sqlalchemy import NullPool, create_engine, make_url

from siftwell.errors import InputError
from siftwell.store.user_database import parse_source_url, run_query


@pytest.fixture(params=["sqlite", "postgres"])
def shop(request, tmp_path):
    """The URL of a user's database with three reviews."""
    url = f"sqlite:///{tmp_path}/the shop #1.db"
    if request.param == "postgres":
        url = request.getfixturevalue("postgres_server").create_database()
    engine = create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=NullPool)
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE said (review_id INTEGER, body TEXT, day DATE)")
        connection.exec_driver_sql(
            "INSERT INTO said VALUES (7, 'good', '2026-03-01'), (8, NULL, NULL), (9, 'a:b', NULL)"
        )
    return url


def rows_of(url, query, patience=30):
    with run_query(parse_source_url(url), query, patience) as (_, parts):
        return [tuple(row) for rows in parts for row in rows]


def test_a_query_is_scored_with_its_ids_and_kept_columns(shop, make_rig, siftwell, monkeypatch):
    rig = make_rig()
    monkeypatch.setenv("SIFTWELL_SOURCE_URL", shop)
    query = "SELECT * FROM said WHERE COALESCE(body, '') NOT LIKE '%:x' ORDER BY review_id;"
    options = ("--query", query, "--keep", "day", "--model", rig.model)
    siftwell("schedule", "add", "shop", "--cron", "0 2 * * *", *options)
    siftwell("schedule", "run", "shop")
    assert rig.sql("SELECT id, text, kept ->> 'day', error FROM scored_reviews") == [
        ("7", "good", "2026-03-01", None),
        ("8", None, None, "empty_text"),
        ("9", "a:b", None, None),
    ]


def test_a_query_can_change_nothing(shop, tmp_path):
    for query in (
        "DELETE FROM said",
        "DELETE FROM said RETURNING body",
        "SELECT 1; COMMIT; DROP TABLE said",
        "WITH gone AS (DELETE FROM said RETURNING *) SELECT * FROM gone",
        f"VACUUM INTO '{tmp_path}/copy.db'",
        f"ATTACH '{tmp_path}/copy.db' AS copy",
    ):
        with pytest.raises(InputError):
            rows_of(shop, query)
    assert rows_of(shop, "SELECT count(*) FROM said, json_each('{\"a\": 1}')") == [(3,)]
    assert not (tmp_path / "copy.db").exists()


def test_rows_are_streamed_and_a_silent_query_is_stopped(shop):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"
    with run_query(parse_source_url(shop), endless.format("i"), 30) as (_, parts):
        assert next(parts)[0][0] == 1
    with pytest.raises(InputError, match=r"interrupted|timeout"):
        rows_of(shop, endless.format("max(i)"), patience=0.05)


def test_a_password_is_neither_stored_in_clear_nor_shown(postgres_server, make_rig, siftwell):
    rig = make_rig()
    url = make_url(postgres_server.url("absent")).set(password="s3cret@/word")
    options = ("--query", "SELECT 1", "--database", url.render_as_string(hide_password=False))
    results = [
        siftwell("schedule", "add", "shop", "--cron", "0 2 * * *", *options),
        siftwell("schedule", "run", "shop", status=1),
        siftwell("schedule", "list"),
        siftwell("schedule", "list", "--json"),
    ]
    assert "Cannot run the query" in json.loads(results[-1].stdout)[0]["runs"][0]["failure"]
    assert not any("s3cret" in result.output for result in results)
    assert not any(b"s3cret" in path.read_bytes() for path in rig.service.settings.home.iterdir())


def test_a_failing_query_quotes_a_review_only_to_whoever_gave_it(shop):
    failing = ["CAST(body AS INTEGER)", "CAST(body AS regclass)", "current_setting(body)"]
    for expression in ["json_extract('{}', body)"] if "sqlite" in shop else failing:
        with pytest.raises(InputError) as caught:
            rows_of(shop, f"SELECT {expression} FROM said")
        assert "good" not in str(caught.value) and "good" in caught.value.in_full
    with pytest.raises(InputError, match="bodies"):
        rows_of(shop, "SELECT bodies FROM said")


def test_a_query_gives_dates_and_typed_kept_columns(shop, make_rig, siftwell, tmp_path):
    rig = make_rig()
    query = """SELECT review_id, body, day, review_id * 2 AS twice, CAST(review_id AS REAL) AS share
               FROM said WHERE review_id < 9"""
    own = ("--date-column", "day", "--keep", "twice,share,day", "--snapshot", "--model", rig.model)
    siftwell(
        "schedule", "add", "shop", "--cron", "0 2 * * *", "--query", query, "--database", shop, *own
    )
    siftwell("schedule", "run", "shop")
    siftwell("export", "--source", "shop", "-o", tmp_path / "shop.parquet")
    first, _ = pq.read_table(tmp_path / "shop.parquet").to_pylist()
    day = date(2026, 3, 1)
    assert first["date"] == day and first["day"] == (str(day) if "sqlite:" in shop else day)
    assert (repr(first["twice"]), repr(first["share"])) == ("14", "7.0")
