import hashlib
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial

import pyarrow.parquet as pq
import pytest

from siftwell.scheduler.control import get_job
from siftwell.scheduler.process import run_scheduler
from siftwell.scheduler.schedules.catalog import run_now, start_due_runs
from siftwell.scheduler.schedules.runs import Runner
from siftwell.store import schedules
from siftwell.store.jobs.batches import waiting_batches
from siftwell.store.webhooks import Event, save_webhook
from siftwell.worker.batch import score_batch
from siftwell.worker.local import score_locally
from siftwell.worker.scorers import scorer_cache
from tests.support.servers import wait_until

ROWS = [(f"r{number}", f"review number {number}") for number in range(25)]
YEARLY = "0 0 1 1 *"


@pytest.fixture
def add(siftwell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def add_schedule(rig, *options, name="shop", status=0):
        usual = ("--cron", YEARLY, "--files", "in/*.csv", "--model", rig.model)
        return siftwell("schedule", "add", name, *usual, *options, status=status)

    return add_schedule


def runs_of(rig):
    return rig.database.fetch(schedules.recent_runs, "shop", 100)


def miss_slots(rig, years):
    due = datetime(datetime.now(UTC).year - years, 1, 1, tzinfo=UTC)
    rig.database.commit(schedules.set_next_slot, "shop", due)


def claim(rig, seconds=60):
    return rig.database.commit(schedules.claim_run, runs_of(rig)[0].id, seconds)


def test_a_run_scores_what_changed_and_exports_everything(rig, add, siftwell, write_csv, tmp_path):
    write_csv("in/a.csv", ROWS)
    add(rig, "--export-dir", "out", "--timezone", "Asia/Tokyo")
    siftwell("schedule", "run", "shop")
    write_csv("in/a.csv", [("r0", "edited"), *ROWS[1:]])
    write_csv("in/b.csv", [("new", "new")])
    assert "24 reused" in siftwell("schedule", "run", "shop").stdout

    [listed] = json.loads(siftwell("schedule", "list", "--json").stdout)
    assert [run["state"] for run in listed["runs"]] == ["done", "done"]
    manifest = json.loads((tmp_path / listed["runs"][0]["manifest"]).read_text())
    export = tmp_path / "out" / manifest["file"]
    assert manifest["sha256"] == hashlib.sha256(export.read_bytes()).hexdigest()
    assert (manifest["rows"], manifest["job"]["reused"]) == (26, 24)
    assert pq.read_table(export) == rig.results(get_job(rig.service, manifest["job"]["id"]))
    assert len(list(export.parent.iterdir())) == 4


def test_a_callers_key_is_never_taken_for_that_of_a_run(
    make_rig, add, siftwell, write_csv, tmp_path
):
    rig = make_rig()
    rig.score(before := rig.add(["a caller's own"], key="schedule:shop:1"))
    write_csv("in/a.csv", ROWS)
    add(rig, "--export-dir", "out")
    for _ in range(2):
        siftwell("schedule", "run", "shop")
    assert [len(pq.read_table(path)) for path in tmp_path.glob("out/*.parquet")] == [25, 25]
    after = rig.add(["another"], key="schedule:shop:2")
    assert not {before.id, after.id} & {run.job_id for run in runs_of(rig)}


def test_a_run_hands_out_a_sheet_of_its_own_source(make_rig, add, siftwell, write_csv, tmp_path):
    rig = make_rig()
    rig.score(rig.add(["from elsewhere"], threshold=1))
    write_csv("in/a.csv", ROWS)
    sheet = ("--review-dir", "sheets", "--review-format", "parquet", "--review-limit", 20)
    add(rig, "--threshold", 1, *sheet)
    for _ in range(2):
        siftwell("schedule", "run", "shop")
    sheets = [pq.read_table(path)["text"].to_pylist() for path in tmp_path.glob("sheets/*")]
    assert sorted(map(len, sheets)) == [5, 20]
    assert {*sheets[0], *sheets[1]} == {text for _, text in ROWS}


def test_failed_and_empty_runs_are_listed_and_announced(make_rig, add, siftwell, write_csv):
    rig = make_rig()
    undelivered = dict.fromkeys(["address", "sealed_url", "sealed_secret"], "")
    events = [Event.SCHEDULE_FAILED, Event.SCHEDULE_EMPTY]
    rig.database.commit(save_webhook, events=events, **undelivered)
    assert "would fail" in add(rig).stderr
    assert "no such file" in siftwell("schedule", "run", "shop", status=1).stderr
    write_csv("in/a.csv", [])
    siftwell("schedule", "run", "shop")
    listed = siftwell("schedule", "list").stdout
    assert "failed. " in listed and "empty. " in listed
    bodies = [json.loads(body) for (body,) in rig.sql("SELECT body FROM outbox")]
    assert {(body["type"], body["data"]["schedule"]) for body in bodies} == {
        ("schedule.failed", "shop"),
        ("schedule.empty", "shop"),
    }


def test_missed_slots_make_one_run_and_the_next_waits_for_it(rig, add, siftwell):
    add(rig)
    miss_slots(rig, years=3)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(start_due_runs, [rig.service] * 4))
    assert [run.slot.year for run in runs_of(rig)] == [datetime.now(UTC).year]

    run = claim(rig)
    assert "never overlap" in siftwell("schedule", "run", "shop", status=1).stderr
    rig.database.commit(schedules.set_next_slot, "shop", run.slot + timedelta(seconds=1))
    start_due_runs(rig.service)
    assert len(runs_of(rig)) == 1
    Runner(rig.service).carry_out(run)
    start_due_runs(rig.service)
    assert [run.state for run in runs_of(rig)] == ["running", "failed"]


def test_a_run_that_is_taken_over_keeps_its_job_and_fences_off_its_holder(rig, add, write_csv):
    write_csv("in/a.csv", ROWS)
    add(rig, "--export-dir", "out")
    miss_slots(rig, years=0)
    start_due_runs(rig.service)

    def freeze(job):
        rig.sql("UPDATE schedule_runs SET lease_until = started_at")
        successor = wait_until(partial(claim, rig), "the lease to run out")
        Runner(rig.service, partial(score_locally, rig.service)).carry_out(successor)
        return []

    assert Runner(rig.service, freeze).carry_out(claim(rig)) is None
    assert [run.state for run in runs_of(rig)] == ["done"]
    assert rig.sql("SELECT count(*) FROM jobs") == [(1,)]


def test_an_interrupted_run_goes_on_where_it_stopped(make_rig, add, siftwell, write_csv):
    rig = make_rig(max_attempts=1)
    write_csv("in/a.csv", ROWS)
    add(rig)

    def interrupt(job):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_now(Runner(rig.service, interrupt), "shop")
    siftwell("schedule", "run", "shop")
    assert [run.state for run in runs_of(rig)] == ["done"]
    assert rig.sql("SELECT state FROM jobs") == [("done",)]


def test_a_run_that_keeps_killing_its_process_fails(make_rig, add):
    rig = make_rig(max_attempts=2)
    add(rig)
    miss_slots(rig, years=0)
    start_due_runs(rig.service)
    *_, last = (claim(rig, seconds=-1) for _ in range(3))
    assert "died" in Runner(rig.service).carry_out(last).failure


def test_removing_a_schedule_cancels_its_run(make_rig, add, siftwell, write_csv):
    rig = make_rig()
    write_csv("in/a.csv", ROWS)
    add(rig)
    miss_slots(rig, years=0)
    start_due_runs(rig.service)

    def remove(job):
        siftwell("schedule", "remove", "shop")
        return []

    assert Runner(rig.service, remove).carry_out(claim(rig)) is None
    assert rig.sql("SELECT state FROM jobs") == [("cancelled",)]
    assert "no schedule" in siftwell("schedule", "run", "shop", status=1).stderr


def test_two_schedulers_run_a_slot_once(postgres, redis, make_rig, add, siftwell, write_csv):
    rig = make_rig()
    write_csv("in/a.csv", ROWS)
    add(rig, "--export-dir", "out")
    miss_slots(rig, years=1)
    siftwell("scheduler", "--check", status=1)
    scorer_for = scorer_cache(rig.database, None, None)

    def work():
        for batch_id in rig.database.fetch(waiting_batches, "live"):
            score_batch(rig.service, scorer_for, batch_id)
        return rig.database.fetch(schedules.latest_runs)

    with ThreadPoolExecutor(2) as pool, ExitStack() as stops:
        for runner in (Runner(rig.service), Runner(rig.service)):
            stops.callback(runner.stopping.set)
            pool.submit(run_scheduler, runner)
        wait_until(work, "the run to end")
        siftwell("scheduler", "--check")
    assert rig.database.fetch(schedules.live_schedulers) == [socket.gethostname()]
    assert [(run.state, run.attempt) for run in runs_of(rig)] == [("done", 1)]
    assert rig.sql("SELECT count(*) FROM jobs") == [(1,)]


def test_what_cannot_work_is_refused_when_it_is_added(make_rig, add):
    rig = make_rig()
    add(rig, "--export-dir", "in/out", "--export-format", "csv")
    for options, cause in [
        (("--export-dir", "in", "--export-format", "csv"), "also match the exports"),
        (("--files", "data", "--review-dir", "data/sheets"), "also match the exports"),
        (("--files", "**/*.parquet", "--export-dir", "a/b"), "also match the exports"),
        (("--query", "SELECT 1"), "either --files or --query"),
        (("--files", "-"), "no standard input"),
        (("--threshold", 2), "from 0 to 1"),
        (("--model", "missing"), "no model"),
    ]:
        assert cause in add(rig, *options, name="other", status=1).stderr
    assert "cannot name" in add(rig, name="../up", status=1).stderr
    assert "already" in add(rig, status=1).stderr
