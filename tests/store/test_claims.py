"""The promise, step by step: every accepted row ends with exactly one outcome."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siftwell.errors import DeviceError
from siftwell.scheduler.control import cancel_job, retry_job
from siftwell.scheduler.rescue import rescue, strike_and_dispatch
from siftwell.store.jobs import claims
from siftwell.store.jobs.input_rows import unscored_reviews
from siftwell.store.jobs.scores import score_rows
from siftwell.worker.batch import score_batch
from siftwell.worker.scorers import scorer_cache
from tests.support.rig import reviews
from tests.support.stand_ins.scorer import DEVICE_FAULT, RAISE


def claim_next(rig, job, lease_seconds=60):
    batch = rig.database.fetch(claims.next_unclaimed, job.number, [])
    return batch and rig.database.commit(claims.claim_batch, batch.id, lease_seconds)


def finish(rig, job, claim):
    span = (job.number, claim.first_position, claim.last_position)
    waiting = rig.database.fetch(unscored_reviews, *span)
    scorer = scorer_cache(rig.database, None, None)(job.model)
    rows = score_rows(waiting["position"], scorer.score(waiting["text"], threshold=job.threshold))
    return rig.database.commit(claims.finish_batch, claim, rows, 0)


def test_a_job_goes_from_queued_through_running_to_done(rig):
    texts = [*reviews(30), " "]
    job = rig.add(texts)
    assert rig.status(job).state == "queued"
    claim = claim_next(rig, job)
    assert rig.status(job).state == "running"
    assert rig.database.commit(claims.claim_batch, claim.batch_id, 60) is None
    assert finish(rig, job, claim)
    assert not finish(rig, job, claim)
    assert rig.score(job).state == "done"
    rig.assert_promise_kept(job, texts, {30: "empty_text"})


def test_an_expired_claim_is_taken_back_and_its_holder_fenced_off(rig):
    job = rig.add(reviews(5))
    stale = claim_next(rig, job, lease_seconds=-1)
    strike_and_dispatch(rig.service, stale, if_expired=True)
    fresh = claim_next(rig, job)
    assert fresh == replace(stale, attempt=2)
    assert not finish(rig, job, stale)
    assert finish(rig, job, fresh)
    rescue(rig.service)  # Nobody has ended the job yet.
    rig.assert_promise_kept(job, reviews(5))


def test_a_lease_renewed_in_time_is_left_alone(rig):
    job = rig.add(reviews(5))
    claim = claim_next(rig, job, lease_seconds=-1)
    assert rig.database.fetch(claims.expired_claims) == [claim]
    rig.database.commit(claims.renew_lease, claim, 60)
    strike_and_dispatch(rig.service, claim, if_expired=True)
    assert finish(rig, job, claim)


@pytest.mark.parametrize("lease_lost", [False, True])
def test_clean_stops_and_outages_never_fail_a_good_row(rig, lease_lost):
    job = rig.add(["good"])
    for _ in range(2 * rig.service.settings.max_attempts):
        claim = claim_next(rig, job, lease_seconds=-1)
        if lease_lost:
            rescue(rig.service)
        rig.database.commit(claims.give_back, claim)
    rig.score(job)
    rig.assert_promise_kept(job, ["good"])


def test_a_failing_batch_is_split_down_to_the_row_and_retry_redoes_only_that(
    each_database, make_rig, caplog
):
    rig = make_rig(batch_bytes=10**6)
    texts = [*reviews(20), f"private {RAISE}", "", *reviews(20)]
    job = rig.add(texts)
    assert rig.score(job).state == "done"
    rig.assert_promise_kept(job, texts, {20: "scoring_failed", 21: "empty_text"})
    assert "ValueError" in caplog.text
    assert "private" not in caplog.text

    rig.cue("cured")
    calls = len(rig.reports("calls"))
    retry_job(rig.service, job)
    rig.score(job)
    assert [call["texts"] for call in rig.reports("calls")[calls:]] == [[texts[20]]]
    rig.assert_promise_kept(job, texts, {21: "empty_text"})


@pytest.mark.parametrize("fault", ["device", "engine"])
def test_a_broken_worker_gives_its_batch_back_unblamed(make_rig, fault):
    rig = make_rig()
    job = rig.add([DEVICE_FAULT if fault == "device" else "good"])
    if fault == "engine":
        rig.cue("broken")
    with pytest.raises(DeviceError):
        rig.score(job)
    assert rig.sql("SELECT state, strikes FROM batches") == [("waiting", 0)]


def test_a_job_whose_stored_model_is_damaged_fails(rig):
    job = rig.add(reviews(2))
    rig.sql("DELETE FROM bundle_files WHERE name = 'vocabulary.json'")
    status = rig.score(job)
    assert status.state == "failed"
    assert "damaged" in status.failure
    rig.assert_promise_kept(job, reviews(2), dict.fromkeys(range(2), "scoring_failed"))


def test_cancel_keeps_finished_rows_and_retry_does_the_rest(rig):
    texts = reviews(40)
    job = rig.add(texts)
    finished = claim_next(rig, job)
    finish(rig, job, finished)
    running = claim_next(rig, job)
    cancel_job(rig.service, job)

    assert not finish(rig, job, running)
    assert rig.status(job).state == "cancelled"
    rest = range(finished.last_position, 40)
    rig.assert_promise_kept(job, texts, dict.fromkeys(rest, "cancelled"))
    retry_job(rig.service, job)
    assert rig.score(job).state == "done"
    rig.assert_promise_kept(job, texts)


def test_workers_that_all_get_every_message_score_each_batch_once(rig):
    job = rig.add(reviews(150))
    batch_ids = [row.id for row in rig.sql("SELECT id FROM batches")]
    scorer_for = scorer_cache(rig.database, None, None)
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(lambda each: score_batch(rig.service, scorer_for, each), sorted(batch_ids * 3))
        )
    assert len(rig.reports("calls")) == len(batch_ids)
    assert rig.status(job).state == "done"
    rig.assert_promise_kept(job, reviews(150))


STEPS = st.sampled_from(["claim", "claim", "finish", "strike", "give back", "cancel", "retry"])


@settings(max_examples=12)
@given(steps=st.lists(st.tuples(STEPS, st.integers(0, 3)), min_size=10, max_size=30))
def test_any_order_of_steps_keeps_the_promise(rig, steps):
    texts = reviews(15)
    job, ever_held = rig.add(texts), []
    on_claims = {
        "finish": lambda claim: finish(rig, job, claim),
        "strike": lambda claim: strike_and_dispatch(rig.service, claim),
        "give back": lambda claim: rig.database.commit(claims.give_back, claim),
    }
    for step, age in steps:
        if step == "claim":
            ever_held += filter(None, [claim_next(rig, job, lease_seconds=-1)])
        elif step in ("cancel", "retry"):
            (cancel_job if step == "cancel" else retry_job)(rig.service, job)
        elif ever_held:
            on_claims[step](ever_held[-1 - age % len(ever_held)])
        status = rig.status(job)
        outcomes = rig.sql(
            f"SELECT count(*), count(error) FROM scores WHERE job_number = {job.number}"
        )
        assert outcomes == [(status.scored + status.errors, status.errors)]
    retry_job(rig.service, job)
    rig.score(job)
    rig.assert_promise_kept(job, texts)
