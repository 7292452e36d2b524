"""What `score` does around a batch: overlapping, timing and highlights."""

import json
import logging
from concurrent.futures import ThreadPoolExecutor

import pytest

from siftwell.logs import about, formatter
from siftwell.settings import Settings
from siftwell.store.jobs.metrics import stage_seconds
from tests.support.rig import ITEM_TEXTS, reviews
from tests.support.servers import wait_until
from tests.support.stand_ins.scorer import HOLD, UNEXPLAINABLE


def highlights(rig):
    rows = rig.sql(
        f"SELECT text, CAST(highlights AS TEXT) FROM review_items JOIN {ITEM_TEXTS} USING (item)"
    )
    return {text: found and json.loads(found) for text, found in rows}


def test_other_batches_go_on_while_one_is_in_the_engine(make_rig):
    rig, texts = make_rig(), [HOLD, *reviews(40)]
    job = rig.add(texts)
    with ThreadPoolExecutor() as thread:
        thread.submit(rig.score, job)
        try:
            wait_until(lambda: rig.status(job).scored > 25, "the other batches")
        finally:
            rig.cue("released")
    rig.assert_promise_kept(job, texts)


def test_a_batch_that_has_failed_before_is_scored_alone(make_rig, monkeypatch):
    rig = make_rig()
    job = rig.add(reviews(40))
    rig.sql("UPDATE batches SET strikes = 1 WHERE id = 2")
    running = []

    def look(*_):
        running.append([row.id for row in rig.sql("SELECT id FROM batches WHERE state='running'")])

    monkeypatch.setattr("tests.support.stand_ins.scorer.Scorer.misbehave", look)
    rig.score(job)
    assert [ids for ids in running if 2 in ids] == [[2]]


def test_each_batch_keeps_the_time_of_its_stages(rig, monkeypatch):
    monkeypatch.setenv("STAND_IN_SECONDS", "0.02")
    rig.score(rig.add(reviews(25)))
    [(count,)] = rig.sql("SELECT count(*) FROM batches")
    seconds = rig.database.fetch(stage_seconds, 300)
    assert seconds["score"] >= 0.02 * count
    assert min(seconds["fetch"], seconds["write"]) > 0
    rig.sql("UPDATE batches SET closed_at = '2001-01-01 00:00:00'")
    assert rig.database.fetch(stage_seconds, 300) == {"fetch": 0, "score": 0, "write": 0}


def test_score_highlights_the_first_reviews_and_the_command_the_rest(rig, siftwell, monkeypatch):
    monkeypatch.setattr("siftwell.worker.local._LEAST_HIGHLIGHT_SECONDS", 0)
    monkeypatch.setattr("siftwell.worker.local._HIGHLIGHT_SHARE", 0)
    texts = [f"{text} {'and so on ' * 150}" for text in reviews(6)]
    rig.score(rig.add(texts, threshold=1))
    assert list(highlights(rig).values()).count(None) == 4
    assert siftwell("highlight").stdout == "Reviews highlighted: 4\n"
    assert highlights(rig) == {text: [[0, 6, 1.0]] for text in texts}


def test_a_review_that_cannot_be_explained_is_tried_once(make_rig, siftwell, caplog):
    rig = make_rig()
    assert rig.score(rig.add([UNEXPLAINABLE], threshold=1)).state == "done"
    assert siftwell("highlight").stdout == "Reviews highlighted: 0\n"
    assert "ValueError" in caplog.text
    assert UNEXPLAINABLE not in caplog.text


@pytest.mark.parametrize(
    ("log_format", "inside", "outside"),
    [("text", "2 rows. job=job_1 batch=7", "2 rows."), ("json", '"batch": 7}', '"2 rows."}')],
)
def test_a_log_line_has_the_ids_of_its_block(log_format, inside, outside):
    record = logging.makeLogRecord({"msg": "%d rows.", "args": (2,)})
    line = formatter(Settings(log_format=log_format)).format
    with about(job="job_1"), about(batch=7):
        assert line(record).endswith(inside)
    assert line(record).endswith(outside)
