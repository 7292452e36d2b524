"""Things that go wrong. Each strikes a busy cluster, and returns without waiting for recovery."""

import json
import os
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from siftwell.scheduler.control import cancel_job, retry_job
from siftwell.scheduler.rescue import rescue
from tests.support.cluster import BATCH_SECONDS
from tests.support.rig import reviews, send
from tests.support.servers import wait_until
from tests.support.stand_ins.scorer import CRASH, RAISE

_QUEUES = ("live", "bulk")


def worker_killed(cluster):
    call = cluster.at_work()
    send(call["parent"], signal.SIGKILL)


def child_killed(cluster):
    call = cluster.at_work()
    send(call["pid"], signal.SIGKILL)


def host_killed(cluster):
    call = cluster.at_work()
    host = cluster.hosts[call["host"]]
    for pid in (host.pid, call["parent"], call["pid"]):
        send(pid, signal.SIGKILL)
    host.wait()
    cluster.start_host(call["host"])


def host_terminated(cluster):
    """As a service manager does it: SIGTERM to the whole process group."""
    call = cluster.at_work()
    host = cluster.hosts[call["host"]]
    os.killpg(host.pid, signal.SIGTERM)
    cluster.start_host(call["host"])
    assert host.wait(60) == 0


def worker_frozen_past_its_lease(cluster):
    call = cluster.at_work()
    frozen = [call["pid"], *cluster.random.choice([[], [call["parent"]]])]
    try:
        for pid in frozen:
            send(pid, signal.SIGSTOP)
        # Whatever it holds, locks included, must be taken from it while it sleeps.
        held = cluster.query("SELECT id, attempt FROM batches WHERE state = 'running'")
        for batch in held:
            _wait_for_end_of_claim(cluster, batch)
    finally:
        for pid in frozen:
            send(pid, signal.SIGCONT)


def redis_killed(cluster):
    cluster.at_work()
    cluster.redis.stop()
    time.sleep(cluster.random.uniform(0, 1))
    cluster.redis.start()


def redis_emptied(cluster):
    cluster.at_work()
    cluster.redis.client().flushdb()


def redis_frozen(cluster):
    cluster.at_work()
    cluster.redis.freeze()
    time.sleep(cluster.rig.service.settings.broker_timeout_seconds * cluster.random.uniform(1, 3))
    cluster.redis.thaw()


def redis_down_at_submit(cluster):
    cluster.at_work(rows=cluster.rows_per_fault // 2)
    cluster.redis.stop()
    cluster.feed(rows=cluster.rows_per_fault - cluster.rows_per_fault // 2)
    cluster.redis.start()


def postgres_restarted(cluster):
    cluster.at_work()
    cluster.postgres.stop()
    time.sleep(cluster.random.uniform(0, 2))
    cluster.postgres.start()


def every_message_doubled(cluster):
    """Those of running batches too, and side by side, so that two workers race for each."""
    cluster.at_work()
    open_batches = cluster.query(
        "SELECT queue, b.id FROM batches b JOIN jobs ON number = job_number "
        "WHERE b.state <> 'closed' ORDER BY b.id"
    )
    cluster.redis.client().delete(*_QUEUES)
    for queue in _QUEUES:
        twice = [batch.id for batch in open_batches if batch.queue == queue for _ in range(2)]
        cluster.rig.service.broker.publish(queue, twice)


def row_that_crashes_the_process(cluster):
    cluster.at_work(CRASH)


def row_that_makes_the_scorer_raise(cluster):
    cluster.at_work(RAISE)


def submit_killed_half_way(cluster):
    rig = cluster.rig
    file = rig.folder / "half.csv"
    file.write_text("\n".join(["text", *reviews(100)]))
    [(latest,)] = cluster.query("SELECT COALESCE(max(number), 0) FROM jobs")
    # Its second input, a pipe, never ends.
    with rig.start("submit", file, "-", "--model", rig.model, stdin=subprocess.PIPE) as submit:
        cluster.wait_for(
            "SELECT 1 FROM reviews WHERE job_number > :latest", "the first rows", latest=latest
        )
        cluster.at_work()
        submit.kill()


def host_killed_with_a_request_in_hand(cluster):
    """The other launchers sleep meanwhile, so that it is this one that takes the request."""
    call, client = cluster.at_work(rows=cluster.rows_per_fault // 2), cluster.redis.client()
    host = cluster.hosts[call["host"]]
    others = [other.pid for other in cluster.hosts.values() if other is not host]
    try:
        for pid in others:
            send(pid, signal.SIGSTOP)
        key = cluster.send_request(cluster.rows_per_fault - cluster.rows_per_fault // 2)
        wait_until(lambda: not client.llen("celery"), "the request to be taken", pause=0.001)
        time.sleep(cluster.random.uniform(0, 0.01))
        for pid in (host.pid, call["parent"], call["pid"]):
            send(pid, signal.SIGKILL)
    finally:
        for pid in others:
            send(pid, signal.SIGCONT)
    host.wait()
    cluster.start_host(call["host"])
    # The next fault may empty Redis, and then a request is rightly lost.
    cluster.wait_for("SELECT 1 FROM jobs WHERE key = :key", "the request's job", key=key)


def cancel_during_rescue(cluster):
    """The cancel comes as the lease of a killed child runs out. Then the job is retried."""
    service = cluster.rig.service
    call = cluster.at_work()
    send(call["pid"], signal.SIGKILL)
    oldest = cluster.query(
        "SELECT jobs.id FROM batches b JOIN jobs ON number = job_number "
        "WHERE b.state = 'running' ORDER BY lease_until LIMIT 1"
    )
    job = cluster.rig.job((oldest or cluster.query("SELECT id FROM jobs WHERE total > 0"))[-1].id)
    time.sleep(service.settings.lease_seconds - BATCH_SECONDS * cluster.random.random())
    with ThreadPoolExecutor() as threads:
        racing = [
            threads.submit(service.patiently, partial(rescue, service)),
            threads.submit(service.patiently, partial(cancel_job, service, job)),
        ]
    for each in racing:
        each.result()
    cluster.check()
    service.patiently(partial(retry_job, service, job))


def long_backlog(cluster):
    """While the workers get nowhere, round after round of rescue adds no messages."""
    cluster.at_work()
    client = cluster.redis.client()

    def messages():
        held = (message for queue in _QUEUES for message in client.lrange(queue, 0, -1))
        return Counter(json.loads(message)["headers"]["batch_id"] for message in held)

    with cluster.paused():
        before = messages()
        for _ in range(5):
            time.sleep(cluster.rig.service.settings.rescue_seconds)
            cluster.rig.service.patiently(lambda: rescue(cluster.rig.service))
        added = messages() - before
    # One each may be owed to an earlier fault, but none to a batch that Redis already held.
    assert max(added.values(), default=0) <= 1, added
    assert len(added.keys() & before.keys()) <= len(cluster.hosts), added


def _wait_for_end_of_claim(cluster, batch):
    cluster.wait_for(
        "SELECT 1 FROM batches WHERE id = :id AND (state <> 'running' OR attempt > :attempt)",
        f"batch {batch.id} to be finished or taken back",
        id=batch.id,
        attempt=batch.attempt,
    )


# With how often each comes up at random. Isolating a row that crashes takes about eight crashes.
FAULTS = {
    worker_killed: 4,
    child_killed: 4,
    host_killed: 2,
    host_terminated: 2,
    worker_frozen_past_its_lease: 6,
    redis_killed: 4,
    redis_emptied: 4,
    redis_frozen: 4,
    redis_down_at_submit: 3,
    postgres_restarted: 4,
    every_message_doubled: 4,
    row_that_crashes_the_process: 1,
    row_that_makes_the_scorer_raise: 3,
    submit_killed_half_way: 2,
    host_killed_with_a_request_in_hand: 3,
    cancel_during_rescue: 3,
    long_backlog: 2,
}
