"""`score` scores while it still reads, and writes while it still scores."""

from functools import partial

import pyarrow as pa
import pytest

from siftwell.errors import ConflictError, InputError
from siftwell.scheduler.control import cancel_job, recent_statuses
from siftwell.scheduler.rescue import strike_and_dispatch
from siftwell.scheduler.submit import JobRequest, submit_job
from siftwell.store.jobs.claims import claims_of_job
from siftwell.store.jobs.results import stream_as_scored
from siftwell.worker.local import local_scorers, score_locally, scoring_early
from tests.support.review_queue import csv_rows
from tests.support.rig import review_table, reviews
from tests.support.servers import wait_until
from tests.support.stand_ins.scorer import DEVICE_FAULT, HOLD, Scorer

TEXTS = reviews(120)


@pytest.fixture(autouse=True)
def two_early_batches_at_once(own_home, monkeypatch):
    monkeypatch.setenv("SIFTWELL_BATCHES_AT_ONCE", "4")


def count(rig, rows):
    return rig.sql(f"SELECT count(*) FROM {rows}")[0][0]


def submit(rig, near_the_end, texts=TEXTS, **options):
    """Six tables, with a call before the last."""

    def tables():
        for start in range(0, 120, 20):
            if start == 100:
                near_the_end()
            ids = [f"r{number}" for number in range(start, start + 20)]
            yield review_table(texts[start : start + 20], ids)

    early = partial(scoring_early, rig.service, local_scorers(rig.service, None))
    request = JobRequest(model=rig.model, local=True, threshold=1, **options)
    return submit_job(rig.service, tables(), request, scoring_early=early)


def wait_for_scores(rig):
    wait_until(lambda: count(rig, "batches WHERE scored > reused"), "an early batch")


def test_rows_are_scored_while_later_ones_are_read_and_count_once_accepted(rig):
    def look():
        wait_for_scores(rig)
        [status] = recent_statuses(rig.service, 1)
        assert (status.state, status.scored, count(rig, "review_items")) == ("queued", 0, 0)

    job = submit(rig, look)
    assert rig.score(job).reused == 0
    rig.assert_promise_kept(job, TEXTS)
    assert sorted(text for call in rig.reports("calls") for text in call["texts"]) == sorted(TEXTS)
    assert count(rig, "review_items WHERE copies = 1") == len(TEXTS)


def test_reused_erased_and_early_rows_are_each_counted_once(rig, siftwell):
    rig.score(rig.submit([review_table(TEXTS[:2], ["r0", "r1"])], source="shop"))

    def erase():
        wait_until(lambda: count(rig, "batches WHERE job_number = 2 AND scored > 0"), "a batch")
        rig.wait_for_call(3)
        siftwell("erase", "r15", "--source", "shop")  # Its batch is held.
        rig.cue("released")

    texts = [*TEXTS[:14], HOLD, *TEXTS[15:]]
    job = submit(rig, erase, texts, source="shop")
    assert rig.score(job).reused == 2
    rig.assert_promise_kept(job, texts, {15: "erased"})


@pytest.mark.parametrize("failure", [InputError, ConflictError])
def test_a_late_fault_or_a_cancel_leaves_nothing_of_what_was_scored(rig, failure):
    def fail():
        wait_for_scores(rig)
        wait_until(lambda: HOLD in str(rig.reports("calls")), "the held batch")
        if failure is ConflictError:
            cancel_job(rig.service, rig.job(recent_statuses(rig.service, 1)[0].id))
        rig.cue("released")
        if failure is InputError:
            raise InputError("line 101 has 3 cell(s), not 2")

    with pytest.raises(failure):
        submit(rig, fail, [HOLD, *TEXTS[1:]], source="shop")
    left = ("reviews", "scores", "review_items", "batches WHERE state <> 'closed' OR scored > 0")
    assert [count(rig, rows) for rows in left] == [0, 0, 0, 0]


def test_prune_rescue_and_another_score_leave_early_batches_alone(rig, siftwell):
    def meddle():
        wait_for_scores(rig)
        wait_until(lambda: HOLD in str(rig.reports("calls")), "the held batch")
        try:
            rig.assert_promise_kept(rig.job(rig.score(rig.add(TEXTS[:30])).id), TEXTS[:30])
            siftwell("prune", "--older-than", 0, "--text-older-than", 0)
            # As rescue does once a lease has run out.
            for claim in rig.database.fetch(claims_of_job, 1):
                strike_and_dispatch(rig.service, claim)
        finally:
            rig.cue("released")

    texts = [HOLD, *TEXTS[1:]]
    job = submit(rig, meddle, texts, source="shop")
    rig.score(job)
    rig.assert_promise_kept(job, texts)
    assert count(rig, "review_items") == count(rig, "source_reviews") == len(texts)


def test_a_device_that_fails_early_costs_the_load_nothing(make_rig):
    rig, texts = make_rig(), [DEVICE_FAULT, *TEXTS[1:]]
    job = submit(rig, partial(wait_until, (rig.folder / "faulted").exists, "the fault"), texts)
    rig.score(job)
    rig.assert_promise_kept(job, texts)


def test_pages_come_before_the_job_ends_and_are_those_of_an_export(rig, monkeypatch):
    monkeypatch.setattr("siftwell.store.jobs.results._EARLY_PAGE_ROWS", 5)
    job = rig.submit([review_table([*TEXTS, HOLD], shop=[*TEXTS, None])])
    _, pages = stream_as_scored(rig.database, job, score_locally(rig.service, job))
    first = next(pages)
    assert not rig.status(job).has_ended
    rig.cue("released")
    assert pa.concat_tables([first, *pages]) == rig.results(job)


def test_a_review_erased_meanwhile_is_not_in_the_file(make_rig, siftwell, write_csv, monkeypatch):
    monkeypatch.setattr("siftwell.store.jobs.results._EARLY_PAGE_ROWS", 5)
    rig, rows = make_rig(batches_at_once=1), [(text, text, "secret") for text in TEXTS]
    file = write_csv("in.csv", rows, ("id", "text", "name"))

    def erase(_scorer, texts):
        if TEXTS[-1] in texts:
            assert rig.start("erase", TEXTS[0]).wait(30) == 0

    monkeypatch.setattr(Scorer, "misbehave", erase)
    siftwell("score", file, "--model", rig.model, "--keep", "name", "-o", rig.folder / "out.csv")
    assert [row["name"] for row in csv_rows(rig.folder / "out.csv")][:2] == ["", "secret"]


def test_an_output_that_fails_half_way_stops_no_scoring(make_rig, siftwell, write_csv, monkeypatch):
    def fill_the_disk(tables, *_):
        next(tables)
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("siftwell.store.jobs.results._EARLY_PAGE_ROWS", 5)
    monkeypatch.setattr("siftwell.files.writing.write_stream", fill_the_disk)
    rig, file = make_rig(), write_csv("in.csv", enumerate(TEXTS))
    said = siftwell("score", file, "--model", rig.model, "-o", rig.folder / "out.csv", status=1)
    assert "done: 120 total, 120 scored" in said.stdout and "No space left" in said.stderr
    assert not (rig.folder / "out.csv").exists()
