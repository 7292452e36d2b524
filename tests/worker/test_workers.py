"""Real launchers, Celery workers and servers. Only the scorer is a stand-in."""

import json
import os
import signal
import subprocess

import pytest

from siftwell.models.bundle import read_bundle
from siftwell.store.registry import promote, save_bundle
from tests.support.rig import is_running, reviews
from tests.support.servers import wait_until
from tests.support.stand_ins.scorer import CRASH, DEVICE_FAULT, HOLD

QUICK = {"lease_seconds": 2, "rescue_seconds": 0.3, "live_bytes": 800}


@pytest.fixture
def rig(postgres, redis, make_rig):
    return make_rig(**QUICK)


def test_two_pinned_workers_share_a_job_on_sqlite(redis, make_rig, siftwell, monkeypatch):
    rig = make_rig(**QUICK)
    assert "0 of 1 workers" in siftwell("worker", "--check", status=1).stderr
    monkeypatch.setenv("STAND_IN_GPUS", "2")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    launcher = rig.start("worker")
    rig.wait_for_workers(2)
    siftwell("worker", "--check")
    loads = rig.reports("loads")
    assert sorted((load["device"], load["card"], load["threads"]) for load in loads) == [
        ("cuda", "0", 1),
        ("cuda", "1", 1),
    ]

    texts = [HOLD, *reviews(200)]
    job = rig.enqueue(texts)
    wait_until(lambda: rig.status(job).scored > 150, "one worker to pass the other")
    rig.cue("released")
    rig.assert_promise_kept(job, texts)

    launcher.kill()
    for pid in [load[process] for load in loads for process in ("pid", "parent")]:
        wait_until(lambda pid=pid: not is_running(pid), "the workers to follow their launcher")


def test_a_gpu_worker_stores_other_batches_while_one_is_in_the_engine(rig, monkeypatch):
    monkeypatch.setenv("STAND_IN_GPUS", "1")
    texts = [HOLD, *reviews(40)]
    job = rig.enqueue(texts)
    rig.start("worker")
    wait_until(lambda: rig.status(job).scored > 0, "a later batch to be stored")
    rig.cue("released")
    rig.assert_promise_kept(job, texts)
    assert sorted(text for call in rig.reports("calls") for text in call["texts"]) == sorted(texts)


def test_a_row_that_crashes_a_gpu_worker_fails_none_that_ran_beside_it(
    postgres, redis, make_rig, monkeypatch
):
    rig = make_rig(lease_seconds=1, rescue_seconds=0.2, max_attempts=2, batch_bytes=64)
    monkeypatch.setenv("STAND_IN_GPUS", "1")
    monkeypatch.setenv("STAND_IN_SECONDS", "0.1")
    texts = ["before", CRASH, "after", "later"]
    job = rig.enqueue(texts)
    rig.start("worker")
    rig.assert_promise_kept(job, texts, errors={1: "scoring_failed"})


def test_live_goes_before_bulk_and_sigterm_lets_the_batch_finish(rig, siftwell):
    bulk = rig.enqueue([HOLD, *reviews(50)])
    rig.enqueue(["urgent"])
    launcher = rig.start("worker", "--cpus", 1)
    assert rig.wait_for_call(1)["texts"] == ["urgent"]
    assert HOLD in rig.wait_for_call(2)["texts"]
    held = rig.sql("SELECT id FROM batches WHERE state = 'running'")

    os.killpg(launcher.pid, signal.SIGTERM)
    wait_until(lambda: "takes no more batches" in rig.log, "the worker to be told")
    rig.cue("released")
    assert launcher.wait(30) == 0
    assert rig.sql(f"SELECT state, attempt FROM batches WHERE id = {held[0].id}") == [("closed", 1)]
    assert rig.status(bulk).errors == 0
    siftwell("worker", "--check", status=1)


def test_open_jobs_take_turns_and_small_is_measured_in_bytes(rig):
    backfill = [f"backfill {number}" for number in range(80)]
    later = [f"later {number}" for number in range(30)]
    long = [f"long {number} " + "x" * 800 for number in range(2)]
    jobs = {rig.enqueue(texts).id: texts for texts in (backfill, later, long, ["short"])}
    rig.start("worker", "--cpus", 1)
    for job, texts in jobs.items():
        rig.assert_promise_kept(rig.job(job), texts)
    order = [call["texts"][0].split()[0] for call in rig.reports("calls")]
    assert order[:9] == ["short", *["backfill", "later", "long"] * 2, "backfill", "later"]
    assert set(order[9:]) == {"backfill"}


def test_a_worker_that_cannot_read_its_queues_is_not_healthy(postgres, redis, make_rig, siftwell):
    rig = make_rig(lease_seconds=1)
    rig.start("worker", "--cpus", 1)
    rig.wait_for_workers(1)
    siftwell("worker", "--check")
    redis.client().execute_command("ACL SETUSER default -brpop")
    rig.wait_for_workers(0)
    assert "0 of 1 workers" in siftwell("worker", "--check", status=1).stderr


def test_a_worker_takes_new_batches_after_finishing_one_while_redis_was_frozen(
    postgres, redis, make_rig
):
    rig = make_rig(**QUICK, broker_timeout_seconds=0.5)
    texts = [HOLD, *reviews(30)]
    job = rig.enqueue(texts)
    rig.start("worker", "--cpus", 1)
    rig.wait_for_call()
    redis.freeze()
    rig.cue("released")
    wait_until(lambda: rig.log.count("Timeout") >= 3, "calls to Redis to time out")
    redis.thaw()
    rig.assert_promise_kept(job, texts)


def test_a_long_batch_keeps_its_lease_but_a_frozen_worker_loses_it(rig):
    job = rig.enqueue([HOLD])
    rig.start("worker", "--cpus", 1)
    child = rig.wait_for_call()["pid"]
    [(first_lease,)] = rig.sql("SELECT lease_until FROM batches")
    wait_until(lambda: rig.sql("SELECT now()")[0][0] > first_lease, "the first lease to pass")
    assert rig.sql("SELECT state, attempt FROM batches") == [("running", 1)]

    os.kill(child, signal.SIGSTOP)
    wait_until(lambda: rig.sql("SELECT state FROM batches") == [("waiting",)], "rescue")
    rig.cue("released")
    os.kill(child, signal.SIGCONT)
    rig.assert_promise_kept(job, [HOLD])
    assert "claim on a batch was lost" in rig.log


def test_a_failed_device_gets_a_new_process(rig):
    rig.start("worker", "--cpus", 1)
    rig.assert_promise_kept(rig.enqueue([DEVICE_FAULT]), [DEVICE_FAULT])
    assert rig.wait_for_call(1)["pid"] != rig.wait_for_call(2)["pid"]


def test_restarts_of_both_servers_and_bad_messages_lose_nothing(rig, postgres, redis):
    texts = [HOLD, *reviews(40)]
    job = rig.enqueue(texts)
    rig.start("worker", "--cpus", 1)
    rig.wait_for_call()
    redis.stop()
    postgres.stop()
    rig.cue("released")
    wait_until(lambda: "Trying again" in rig.log, "the worker to meet the outage")
    postgres.start()
    redis.start()
    rig.assert_promise_kept(job, texts)

    rig.service.broker.publish("live", ["1; DROP TABLE jobs", 2**70, 999])
    redis.client().lpush("live", "not JSON")
    rig.assert_promise_kept(rig.enqueue(reviews(3)), reviews(3))
    assert postgres.password not in rig.log
    assert redis.password not in rig.log
    assert "Deprecation" not in rig.log


def test_a_worker_loads_a_promoted_model_by_itself_and_a_running_job_keeps_its_own(rig):
    rig.start("worker", "--cpus", 1)
    running = rig.enqueue([HOLD, *reviews(20)])
    child = rig.wait_for_call()["pid"]
    new = read_bundle(rig.make_model({"classes": ["negative", "neutral", "positive"]}))
    rig.database.commit(save_bundle, new.hash, new.files, new.result_schema)
    rig.database.commit(promote, new.hash, None, forced=True)
    wait_until(lambda: rig.reports("loads")[-1]["model"] == new.hash, "the model to be loaded")

    later = rig.add(reviews(3), model=None, local=False)
    rig.cue("released")
    rig.assert_promise_kept(running, [HOLD, *reviews(20)])
    rig.assert_promise_kept(later, reviews(3))
    assert "p_neutral" in rig.results(later).column_names
    assert "p_neutral" not in rig.results(running).column_names
    assert [load["model"] for load in rig.reports("loads")].count(new.hash) == 1
    assert {call["pid"] for call in rig.reports("calls")} == {child}


def test_highlights_follow_all_scoring_and_logs_name_job_and_batch(postgres, redis, make_rig):
    rig = make_rig(**QUICK, log_format="json")
    texts = [*reviews(15), HOLD, *reviews(30)]
    job = rig.add(texts, local=False, threshold=1)
    launcher = rig.start("worker", "--cpus", 1)
    wait_until(lambda: redis.client().llen("spare"), "highlights to be asked for")
    rig.cue("released")
    wait_until(lambda: rig.reports("explanations"), "the first highlights")
    assert rig.status(job).state == "done"
    unexplained = "SELECT 1 FROM review_items WHERE COALESCE(CAST(highlights AS TEXT), '[]') = '[]'"
    wait_until(lambda: not rig.sql(unexplained), "the rest")
    launcher.terminate()
    launcher.wait(30)

    lines = [json.loads(line) for line in rig.log.splitlines()]
    stored = [(line["job"], line["batch"]) for line in lines if "score_seconds" in line]
    assert stored == [(job.id, row.id) for row in rig.sql("SELECT id FROM batches ORDER BY id")]
    assert "review number" not in rig.log


def test_workers_give_what_score_gives_with_the_real_model(
    postgres, redis, make_rig, siftwell, tmp_path
):
    rig = make_rig(stand_in=False)
    file = tmp_path / "reviews.csv"
    texts = [*reviews(20), "I love it!", "", "Broke in a day.", "x" * 100_001]
    file.write_text("id,text\n" + "".join(f"{row:03},{text}\n" for row, text in enumerate(texts)))

    submit = rig.start("submit", file, "--wait", stand_in=False, stdout=subprocess.PIPE, text=True)
    wait_until(lambda: "No worker is alive" in rig.log, "the warning")
    launcher = rig.start("worker", "--cpus", 1, stand_in=False)
    siftwell("score", file, "-o", tmp_path / "here.jsonl")
    [job_id] = submit.communicate(timeout=120)[0].splitlines()
    assert submit.returncode == 0
    siftwell("export", job_id, "-o", tmp_path / "there.jsonl")
    launcher.terminate()

    assert (tmp_path / "there.jsonl").read_text() == (tmp_path / "here.jsonl").read_text()
    errors = rig.sql(
        f"SELECT id, error FROM scored_reviews WHERE job_id = '{job_id}' AND error > ''"
    )
    assert sorted(errors) == [("021", "empty_text"), ("023", "too_long")]
    assert launcher.wait(30) == 0
