"""What an earlier release stored opens whole. `released` has databases that they wrote."""

import gzip
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import psycopg
import pytest
from sqlalchemy import Engine, event

from siftwell.errors import ConflictError
from siftwell.scheduler.control import retry_job
from siftwell.store.migrations.sql_0011.spelling import hash_text
from tests.store.released.record import RELEASES, saved
from tests.support.retention_walk import every_table
from tests.support.rig import ITEM_TEXTS, review_table, reviews
from tests.support.stand_ins.scorer import probability

NIGHT = {name: f"Review {name}: ça va, it's 50% \\ fine" for name in "abcdef"} | {"empty": None}


def run_script(script):
    """Straight on the database, which Siftwell would upgrade first."""
    if url := os.environ.get("SIFTWELL_DATABASE_URL"):
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(script)
    else:
        (home := Path(os.environ["SIFTWELL_HOME"])).mkdir(exist_ok=True)
        with closing(sqlite3.connect(home / "siftwell.db")) as connection:
            connection.executescript(script)


@pytest.fixture(params=RELEASES)
def recorded(request, each_database):
    engine = "postgres" if "SIFTWELL_DATABASE_URL" in os.environ else "sqlite"
    recorded = json.loads(gzip.decompress(saved(request.param, engine).read_bytes()))
    run_script(recorded["dump"])
    return recorded | {"release": request.param}


@pytest.fixture
def written(siftwell, tmp_path):
    def write(*arguments):
        siftwell(*arguments, "-o", tmp_path / "out.jsonl")
        return [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]

    return write


def in_columns_of(earlier, rows):
    """A kept `language` now stands beside the model's own."""
    renamed = [row | {"language": row.get("input_language")} for row in rows]
    return [{name: row[name] for name in earlier[0]} for row in renamed]


def assert_opens_whole(recorded, rig, written):
    for job_id, rows in recorded["exports"].items():
        assert in_columns_of(rows, written("export", job_id)) == rows
    labels = recorded["final_labels"]
    view = [row._asdict() for row in rig.sql(f"SELECT {', '.join(labels[0])} FROM final_labels")]
    assert sorted(view, key=str) == sorted(labels, key=str)
    verdicts = recorded["verdicts"]
    judged = written("review", "verdicts")
    to_the_second = [row | {"judged_at": f"{row['judged_at'][:19]}+00:00"} for row in judged]
    assert verdicts and in_columns_of(verdicts, to_the_second) == verdicts
    waiting = (
        f"SELECT text FROM review_items JOIN {ITEM_TEXTS} USING (item) WHERE verdict_id IS NULL"
    )
    assert sorted(text for (text,) in rig.sql(waiting)) == sorted(recorded["queue"])


def test_jobs_verdicts_and_the_queue_are_as_they_were(recorded, make_rig, written, siftwell):
    assert_opens_whole(recorded, make_rig(), written)
    status = json.loads(siftwell("review", "status", "--json").stdout)
    for name in ("open", "exported", "reviewed"):
        assert status[name] == recorded["status"][name] > 0


def test_sources_get_their_current_reviews_and_go_on(recorded, make_rig, written, siftwell):
    rig = make_rig()

    def texts():
        return {row["id"]: row["text"] or None for row in written("export", "--source", "shop")}

    old = {f"old {n}": f"The drop of last year, number {n}" for n in range(6)}
    now = NIGHT | {"a": "Review a, edited", None: "It has no id"}
    assert texts().keys() == old.keys() | now.keys() and texts().items() >= now.items()
    scores = dict(rig.sql("SELECT id, p_positive FROM current_reviews WHERE id LIKE 'old%'"))
    assert scores == pytest.approx({name: probability(text) for name, text in old.items()})
    assert written("export", "--source", "three")[0]["p_neutral"] == pytest.approx(
        probability("Three ways") / 3
    )

    rig.score(rig.job("open"))
    retry_job(rig.service, rig.job("cancelled"))
    rig.score(rig.job("cancelled"))
    assert texts()["b"].endswith("cancelled") and texts()["c"].endswith("queued")

    model = rig.job("open").model
    again = {**old, "d": NIGHT["d"], "secret": "Zanzibar again", "someone@example.com": "Zanzibar"}
    job = rig.submit([review_table(list(again.values()), list(again))], source="shop", model=model)
    assert (rig.status(job).reused, rig.status(job).errors) == (7, 2)
    rig.score(rig.submit([review_table(["Zanzibar has no id"])], source="app"))
    siftwell("prune", "--older-than", 0)
    assert len(texts()) == len(old) + len(now) and "Zanzibar" not in every_table(rig)


def test_a_key_still_gives_its_job_and_marks_hold_no_id(recorded, make_rig):
    rig, night = make_rig(), NIGHT | {"empty": "", "secret": "Zanzibar told me so"}
    table = review_table(
        list(night.values()), list(night), language=[f"kept by {n}" for n in night]
    )
    model = rig.job("first night").model
    job = rig.submit([table], source="shop", threshold=0.8, key="first night", model=model)
    assert job.id in recorded["exports"]
    assert "someone@example.com" not in every_table(rig)


def test_an_interrupted_upgrade_can_be_repeated(recorded, make_rig, written):
    def interrupt(_connection, _cursor, statement, *_rest):
        if statement.strip() == "DROP TABLE erasures":
            raise KeyboardInterrupt

    rig = make_rig()
    event.listen(Engine, "after_cursor_execute", interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            rig.sql("SELECT 1")
    finally:
        event.remove(Engine, "after_cursor_execute", interrupt)
    run_script("SELECT * FROM source_scores")
    assert_opens_whole(recorded, rig, written)


def test_views_on_ours_stay_and_one_on_a_dropped_table_is_named(recorded, make_rig):
    table = "review_items" if recorded["release"] == "0.1.0" else "review_texts"
    run_script(f"CREATE VIEW mine AS SELECT item, text FROM {table}")
    run_script("CREATE VIEW good AS SELECT id, text, outputs FROM scored_reviews")
    rig = make_rig()
    with pytest.raises(ConflictError, match="the view mine reads"):
        rig.sql("SELECT 1")
    run_script("DROP VIEW mine")
    assert len(rig.sql("SELECT * FROM good")) == len(recorded["final_labels"])


def test_reviews_with_the_keys_of_schema_0014_are_still_known(each_database, make_rig, monkeypatch):
    def all_hashed(source, rows):
        return np.array([hash_text(f"{source}\n{name}") for name in rows["given_id"].to_pylist()])

    ids = ["7", "000", "999", "1000", "größe 123", "123x", "12\u0663", "123\n"]
    rig, texts = make_rig(), reviews(len(ids))
    with monkeypatch.context() as earlier:
        earlier.setattr("siftwell.store.sources.reuse.review_keys", all_hashed)
        rig.score(rig.submit([review_table(texts, ids)], source="shop", threshold=1))
    run_script(
        "UPDATE siftwell_version SET version_num = '0014'; DROP INDEX reviews_identity_idx;"
        "CREATE INDEX reviews_digest_idx ON reviews (digest, details) WHERE digest IS NOT NULL"
    )
    rig, texts[3] = make_rig(), "edited"
    job = rig.submit([review_table(texts, ids)], source="shop", threshold=1)
    assert rig.score(job).reused == len(ids) - 1
    assert dict(rig.sql("SELECT id, text FROM current_reviews")) == dict(
        zip(ids, texts, strict=True)
    )
    assert sorted(rig.sql(f"SELECT text FROM {ITEM_TEXTS}")) == sorted(zip(texts))
    assert rig.sql("SELECT count(*) FROM source_reviews") == [(len(ids),)]
