from pathlib import Path

import pytest

from siftwell.errors import BundleError, ConflictError, InputError
from siftwell.scheduler.control import cancel_job, get_job, recent_statuses
from siftwell.scheduler.rescue import abandon_stalled_loads
from siftwell.scheduler.submit import JobRequest
from siftwell.store.workers import Worker, record_heartbeat
from tests.support.rig import review_table, reviews


def test_a_job_with_no_reviews_is_done_at_once(rig):
    job = rig.submit([])
    assert (rig.status(job).state, len(rig.results(job))) == ("done", 0)


def test_a_repeated_key_gives_the_same_job_however_the_rows_are_chunked(rig):
    table = review_table(reviews(9), shop=list("abcdefghi"))
    job = rig.submit([table], key="night")
    assert rig.submit([table[:4], table[:0], table[4:]], key="night").id == job.id
    assert get_job(rig.service, "night").id == job.id
    assert rig.sql("SELECT count(*) FROM reviews") == [(9,)]


def test_a_key_is_refused_for_another_request(make_rig):
    rig = make_rig()
    rig.submit([review_table(["a"], shop=["x"])], key="night")
    for table, options in [
        (review_table(["b"], shop=["x"]), {}),
        (review_table(["a"], ["1"], shop=["x"]), {}),
        (review_table(["a"], shop=["y"]), {}),
        (review_table(["a"], shop=["x"]), {"threshold": 0.6}),
        (review_table(["a"], shop=["x"]), {"source": "web"}),
    ]:
        with pytest.raises(ConflictError, match="Use a new key"):
            rig.submit([table], key="night", **options)


def test_the_loser_of_a_race_for_a_key_gets_the_winners_job(rig):
    winners = []

    def overtaken():
        yield review_table(["a"])
        winners.append(rig.add(["a"], key="night"))

    assert rig.submit(overtaken(), key="night").id == winners[0].id
    assert rig.sql("SELECT (SELECT count(*) FROM jobs), count(*) FROM reviews") == [(1, 1)]


def test_input_that_fails_midway_leaves_no_rows_and_frees_its_key(rig):
    def damaged():
        yield review_table(reviews(5))
        raise InputError("Line 7 is damaged.")

    with pytest.raises(InputError):
        rig.submit(damaged(), key="night")
    [status] = recent_statuses(rig.service, 9)
    assert (status.state, status.total, status.failure) == ("failed", 0, "Line 7 is damaged.")
    assert rig.sql("SELECT count(*) FROM reviews") == [(0,)]
    assert rig.add(reviews(5), key="night").id != status.id


@pytest.mark.parametrize("ending", ["cancelled", "failed"])
def test_a_load_that_was_cancelled_or_given_up_cannot_go_on(rig, ending):
    def interrupted():
        yield review_table(reviews(5))
        abandon_stalled_loads(rig.service)
        [status] = recent_statuses(rig.service, 9)
        assert status.state == "queued"
        if ending == "cancelled":
            cancel_job(rig.service, get_job(rig.service, status.id))
        else:
            rig.sql("UPDATE jobs SET loaded_at = '2001-01-01 00:00:00'")
            abandon_stalled_loads(rig.service)
        yield review_table(reviews(5))

    with pytest.raises(ConflictError, match="Submit it again"):
        rig.submit(interrupted())
    assert rig.sql("SELECT state, (SELECT count(*) FROM reviews) FROM jobs") == [(ending, 0)]


def test_a_stored_bundle_is_found_by_its_hash(rig):
    model = Path(rig.model).name
    with pytest.raises(BundleError):
        rig.add(["a"], model=model)
    rig.add(["a"])
    assert rig.add(["a"], model=model).model == model


@pytest.mark.parametrize(
    "options",
    [{"threshold": 1.1}, {"threshold": float("nan")}, {"key": ""}, {"source": "a\0"}],
    ids=str,
)
def test_unusable_options_are_refused(options):
    with pytest.raises(InputError):
        JobRequest(**options)


@pytest.mark.parametrize(("devices", "batches"), [([], 3), (["cuda", "cpu"], 3), (["cuda"], 1)])
def test_batches_are_large_only_when_every_worker_is_a_gpu(redis, make_rig, devices, batches):
    rig = make_rig(batch_bytes="")
    for device in devices:
        rig.database.commit(record_heartbeat, Worker(device, "host", device, 1), 60)
    rig.enqueue([f"{number:1000}" for number in range(4_800)])
    assert rig.sql("SELECT count(*) FROM batches") == [(batches,)]
