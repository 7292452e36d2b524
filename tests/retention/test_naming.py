"""Erasure reaches the review that was named, and no other."""

import sqlite3
from contextlib import closing

from tests.support.retention_walk import every_table
from tests.support.review_queue import Queue
from tests.support.rig import review_table
from tests.support.servers import wait_until

SECRET = "Zanzibar told me"


def scored(rig, texts, ids=None, source="a", threshold=1, **kept):
    job = rig.submit([review_table(texts, ids, **kept)], source=source, threshold=threshold)
    rig.score(job)
    return job


def texts_of(rig, job):
    query = f"SELECT text FROM scored_reviews WHERE job_id = '{job.id}' ORDER BY position"
    return [text for (text,) in rig.sql(query)]


def test_another_source_keeps_its_review_with_the_same_id_text_and_verdict(rig, siftwell):
    texts = ["Great!", SECRET]
    scored(rig, texts, ["17", "18"])
    for item in Queue(rig).take("ann", 10):
        Queue(rig).give(item, "mixed", "ann", note="Ann's remark")
    other = scored(rig, texts, ["17", "18"], "b", threshold=0)
    assert "nothing was erased" in siftwell("erase", "17", status=1).stderr
    siftwell("erase", "17", "18", "--source", "a")

    assert (
        texts_of(rig, other) == texts_of(rig, scored(rig, texts, ["17", "18"], "b", 0.1)) == texts
    )
    assert rig.sql("SELECT source, final_label FROM current_reviews") == [("b", "mixed")] * 2
    assert "remark" not in every_table(rig)
    siftwell("erase", "17", "18", "--source", "b")
    assert "Zanzibar" not in every_table(rig) and rig.sql("SELECT * FROM verdicts") == []


def test_twins_with_no_id_keep_their_text_now_and_later(rig, siftwell):
    texts = ["Good", "Good", SECRET, SECRET, "Fine"]
    first, second = scored(rig, texts), scored(rig, texts)
    assert "2 row(s) of other reviews" in siftwell("erase", 2, 4, 5, "--job", second.id).stderr
    assert texts_of(rig, first) == texts_of(rig, second) == ["Good", None, SECRET, None, None]
    assert sorted(rig.sql("SELECT text FROM current_reviews")) == [("Good",), (SECRET,)]
    assert texts_of(rig, scored(rig, ["Good", "Fine"])) == ["Good", "Fine"]


def test_an_unknown_id_fails_every_time_and_is_not_stored(rig, siftwell):
    scored(rig, ["fine"], ["1"])
    for _ in range(2):
        siftwell("erase", "someone@example.com", "--source", "a", status=1)
    assert "someone" not in every_table(rig)
    assert texts_of(rig, scored(rig, ["late"], ["someone@example.com"])) == [None]


def test_a_queued_review_with_no_id_is_erased_after_its_job_is_pruned(rig, siftwell):
    job = scored(rig, [f"{SECRET} {way}" for way in ("row", "item", "text")], source=None)
    siftwell("prune", "--older-than", 0)
    [item] = [each for each in Queue(rig).take("ann", 5) if each.text.endswith("item")]
    for _ in range(2):
        siftwell("erase", 1, "--job", job.id)
        siftwell("erase", item.item_id)
        siftwell("erase", "--where", f"text={SECRET} text")
    assert "Zanzibar" not in every_table(rig)


def test_a_reused_flagged_row_that_is_erased_while_its_job_loads_is_not_queued(rig, siftwell):
    scored(rig, [SECRET], ["1"], threshold=0)

    def tables():
        yield review_table([SECRET], ["1"])
        wait_until(lambda: len(rig.sql("SELECT 1 FROM reviews")) == 2, "the row to be stored")
        siftwell("erase", "1", "--source", "a")

    rig.submit(tables(), source="a", threshold=1)
    assert "Zanzibar" not in every_table(rig)
    assert rig.sql("SELECT * FROM review_items") == rig.sql("SELECT * FROM current_reviews") == []


def test_a_kept_value_names_every_version_of_its_reviews(rig, siftwell):
    scored(rig, [SECRET, "other"], ["1", "2"])
    scored(rig, [f"{SECRET}!", "other", "Good"], ["1", "2", None], customer=["7", "70", "7 "])
    app = scored(rig, ["elsewhere"], ["1"], "b", customer=["7"])
    assert "nothing was erased" in siftwell("erase", "--where", "customer=7", status=1).stderr
    assert "No review has" in siftwell("erase", "--where", "costumer=7", status=1).stderr
    assert "3 stored row(s)" in siftwell("erase", "--where", "customer=7", "--source", "a").stdout
    assert "Zanzibar" not in every_table(rig) and texts_of(rig, app) == ["elsewhere"]
    again = scored(rig, [SECRET, "Good", "Good"], ["1", None, None], customer=["7", "7 ", "8"])
    assert texts_of(rig, again) == [None, None, "Good"]


def test_a_repeat_cleans_the_file_though_nothing_is_left_to_find(make_rig, siftwell):
    rig = make_rig(lease_seconds=0.2)
    scored(rig, [SECRET], ["1"], source=None, customer=["7"])
    siftwell("prune", "--older-than", 0)
    files = list(rig.service.settings.home.glob("*.db*"))
    with closing(sqlite3.connect(rig.service.settings.home / "siftwell.db")) as reader:
        reader.executescript("BEGIN; SELECT * FROM reviews;")
        siftwell("erase", "--where", "customer=7", status=1)
        assert any(b"Zanzibar" in path.read_bytes() for path in files)
        reader.rollback()
        siftwell("prune", "--older-than", 0)
        siftwell("erase", "--where", "customer=7")
        assert not any(b"Zanzibar" in path.read_bytes() for path in files)


def test_a_number_that_is_both_an_id_and_a_row_is_refused(make_rig, siftwell):
    job = scored(rig := make_rig(), ["no id", "named"], [None, "1"])
    assert "row number of another" in siftwell("erase", 1, "--job", job.id, status=1).stderr
    assert texts_of(rig, job) == ["no id", "named"]


def test_a_review_that_was_sent_twice_with_no_id_is_one_review(make_rig, siftwell):
    texts = [SECRET, SECRET, SECRET, "这家店的张经理态度很差"]
    job = scored(rig := make_rig(), texts, customer=["7", "7", "8", None])
    siftwell("erase", 1, 4, "--job", job.id)
    assert texts_of(rig, job) == [None, None, SECRET, None]
    assert texts_of(rig, scored(rig, texts[3:])) == [None]


def test_the_planner_keeps_no_sample(postgres, make_rig, siftwell):
    ids = ["1", "2", "3"]
    scored(rig := make_rig(), [f"{SECRET} {name}" for name in ids], ids, customer=[SECRET] * 3)
    for item in Queue(rig).take("ann", 10):
        Queue(rig).give(item, "mixed", "ann", note=SECRET)
    rig.sql("ANALYZE")
    siftwell("erase", *ids)
    samples = "SELECT CAST(pg_stats AS TEXT) FROM pg_stats WHERE schemaname = 'public'"
    assert rig.sql(samples) and "Zanzibar" not in str(rig.sql(samples))
