import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from sqlalchemy import inspect

from siftwell.scheduler.control import cancel_job, retry_job
from tests.support.review_queue import Queue
from tests.support.rig import review_table, reviews
from tests.support.servers import wait_until
from tests.support.stand_ins.scorer import HOLD

SECRET = "Zanzibar told me"
IDS, TEXTS = ["a", "b", "c"], ["fine", SECRET, "poor"]


def add(rig, texts=TEXTS, ids=IDS, **options):
    table = review_table(texts, ids, author=[f"by {text}" for text in texts])
    return rig.submit([table], **{"source": "shop", "threshold": 1} | options)


def scored(rig, *given, **options):
    rig.score(job := add(rig, *given, **options))
    return job


def holds(rig, word="Zanzibar"):
    """Whether any table has the word."""
    with rig.database.read() as connection:
        tables = inspect(connection).get_table_names()
    return any(word in str(rig.sql(f"SELECT * FROM {table}")) for table in tables)


def files_hold(rig):
    return any(b"Zanzibar" in path.read_bytes() for path in rig.service.settings.home.glob("*.db*"))


def judge_all(rig):
    queue = Queue(rig)
    for item in queue.take("ann", 10):
        queue.give(item, "positive", "ann", note=f"on {item.text}")


def age_jobs(rig):
    rig.sql("UPDATE jobs SET ended_at = '2001-01-01 00:00:00.000000' WHERE ended_at IS NOT NULL")


def test_erased_text_is_gone_from_every_table_and_file_and_stays_gone(rig, siftwell):
    first = scored(rig)
    scored(rig, ["fine", f"{SECRET}, edited", "poor"])
    scored(rig, source=None)
    judge_all(rig)
    assert "3 stored row(s)" in siftwell("erase", "b", "--source", "shop", "--dry-run").stdout
    assert holds(rig, f"on {SECRET}")

    siftwell("erase", "b", "--source", "shop")
    assert not holds(rig) and not files_hold(rig)
    assert holds(rig, "on poor") and holds(rig, "by poor")
    rig.assert_promise_kept(first, TEXTS)

    for texts, source in ((["fine", f"{SECRET} again", "poor"], "shop"), (TEXTS, None)):
        rig.assert_promise_kept(scored(rig, texts, source=source), texts, {1: "erased"})
    assert not holds(rig) and not files_hold(rig)
    others = ["x", "another shop's b", "y"]
    rig.assert_promise_kept(scored(rig, others, source="other"), others)


def test_text_in_free_pages_goes_too_once_no_reader_holds_it(make_rig, siftwell):
    rig = make_rig(lease_seconds=0.2)
    scored(rig)
    with closing(sqlite3.connect(rig.service.settings.home / "siftwell.db")) as other:
        other.executescript(
            "PRAGMA secure_delete = OFF; CREATE TABLE old AS SELECT * FROM reviews; DROP TABLE old;"
            "BEGIN; SELECT * FROM reviews;"
        )
        assert "open transaction" in siftwell("erase", "b", status=1).stderr
        other.rollback()
        siftwell("erase", "b")
        assert not files_hold(rig)


def test_rows_erased_while_waiting_running_or_cancelled_end_as_erased(rig, siftwell, monkeypatch):
    monkeypatch.setattr("siftwell.worker.local._BATCHES_AT_ONCE", 2)
    texts = [HOLD, SECRET, *reviews(15), HOLD, *reviews(24), f"{SECRET} too"]
    ids = list(map(str, range(len(texts))))
    cancel_job(rig.service, cancelled := add(rig, texts, ids))
    job = add(rig, texts, ids)
    with ThreadPoolExecutor(1) as pool:
        scoring = pool.submit(rig.score, job)
        try:
            rig.wait_for_call(2)  # Both batches in hand are held, and the last one waits.
            siftwell("erase", "1", "42")
        finally:
            rig.cue("released")
        scoring.result()
    retry_job(rig.service, cancelled)
    rig.score(cancelled)
    for each in (job, cancelled):
        rig.assert_promise_kept(each, texts, {1: "erased", 42: "erased"})
    assert not holds(rig)


def test_a_job_that_is_loading_loses_the_text_before_and_after(rig, siftwell):
    def tables():
        yield review_table(TEXTS, IDS)
        wait_until(lambda: rig.sql("SELECT 1 FROM reviews"), "the first table to be stored")
        siftwell("erase", "b")
        yield review_table(TEXTS, IDS)

    rig.score(job := rig.submit(tables(), source="shop"))
    rig.assert_promise_kept(job, TEXTS * 2, {1: "erased", 4: "erased"})
    assert not holds(rig)


def test_a_review_with_no_id_is_erased_by_job_and_row_and_known_by_its_text(make_rig, siftwell):
    rig = make_rig()
    job = scored(rig, ids=None)
    assert "needs --job" in siftwell("erase", "2", status=1).stderr
    siftwell("erase", "2", "--job", job.id)
    shifted = ["new", *TEXTS]
    rig.assert_promise_kept(scored(rig, shifted, None), shifted, {2: "erased"})
    assert not holds(rig)


def test_other_reviews_are_erased_only_when_asked(make_rig, siftwell, tmp_path):
    rig = make_rig()
    scored(rig)
    scored(rig, [SECRET, "unrelated", "z"], source="other")
    assert "nothing was erased" in siftwell("erase", "b", status=1).stderr
    assert "Try 'shop'" in siftwell("erase", "b", "--source", "shpo", status=1).stderr
    (tmp_path / "ids").write_bytes(b"\xef\xbb\xbfb\r\n\r\nlater\r\n")
    listed = ("--ids-from", tmp_path / "ids", "--source", "shop")
    assert "1 row(s) of other reviews" in siftwell("erase", *listed, status=1).stderr
    assert holds(rig)
    (tmp_path / "ids.csv").write_text("asked on;review_id\n2026-03-01;b\n")
    siftwell("erase", "--ids-from", tmp_path / "ids.csv", "--source", "shop", "--same-text")
    assert not holds(rig) and holds(rig, "unrelated")
    rig.assert_promise_kept(scored(rig, ["new"], ["later"]), ["new"], {0: "erased"})


def test_pruning_keeps_scores_by_source_the_queue_and_the_marks(rig, siftwell):
    old = scored(rig)
    judge_all(rig)
    scored(rig, ["waits"], ["w"], source=None)
    latest = scored(rig, ["only today's"], ["d"])
    siftwell("erase", "c")
    unfinished = add(rig, ["open"], ["o"], source=None)
    age_jobs(rig)
    recent = scored(rig, ["recent"], ["r"], source=None)
    queue = siftwell("review", "status", "--json").stdout

    assert "2 job(s) with 4 row(s)" in siftwell("prune", "--older-than", 30, "--dry-run").stdout
    assert len(rig.results(old)) == 3
    assert "2 job(s)" in siftwell("prune", "--older-than", "30d", "--compact").stdout
    staying = {(job.number,) for job in (latest, unfinished, recent)}
    assert set(rig.sql("SELECT number FROM jobs")) == staying
    assert sorted(rig.sql("SELECT id FROM current_reviews")) == [("a",), ("b",), ("d",)]
    assert siftwell("review", "status", "--json").stdout == queue

    again = add(rig)
    assert rig.status(again).reused == 2
    rig.assert_promise_kept(again, TEXTS, {2: "erased"})


def test_erasing_reaches_what_the_queue_keeps_of_a_pruned_job(make_rig, siftwell):
    rig = make_rig()
    scored(rig, source=None)
    age_jobs(rig)
    siftwell("prune", "--older-than", 1)
    assert holds(rig)
    siftwell("erase", "b")
    assert not holds(rig)
    rig.assert_promise_kept(scored(rig, source=None), TEXTS, {1: "erased"})


def test_pruning_drops_scores_that_a_later_model_has_replaced(each_database, make_rig, siftwell):
    rig = make_rig(audit_share=0)
    scored(rig, threshold=0)
    later = scored(rig, TEXTS[:2], IDS[:2], model=rig.make_model({"classes": ["bad", "good"]}))
    age_jobs(rig)
    siftwell("prune", "--older-than", 1)
    kept = rig.sql(f"SELECT given_id, job_number = {later.number} FROM reviews")
    assert sorted(kept) == [("a", True), ("b", True), ("c", False)]
