import json
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import pytest

from siftwell.scheduler import webhooks
from siftwell.scheduler.control import cancel_job
from siftwell.scheduler.webhooks import deliver_webhooks, signature
from siftwell.service import Service
from siftwell.store.jobs import jobs
from siftwell.store.jobs.tables import JobState
from siftwell.store.webhooks import Event, claim_messages, queue_event, webhook_states
from tests.support.rig import reviews
from tests.support.servers import wait_until
from tests.support.serving import receiving


def make_due(rig):
    rig.sql("UPDATE outbox SET due_at = created_at WHERE due_at IS NOT NULL")


def warn(rig, count=1):
    with rig.database.write() as connection:
        for number in range(count):
            queue_event(connection, Event.DRIFT_WARNING, {"number": number})


def test_the_signature_is_that_of_the_standards_own_example():
    assert (
        signature(
            "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw",
            "msg_p5jXN8AQM9LWM0D4loKWxJek",
            1614265330,
            '{"test": 2432232314}',
        )
        == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
    )


def test_rounds_of_delivery_share_one_store_of_certificates(make_rig, monkeypatch):
    """Each store takes about a megabyte, which only a rare collection would free."""
    rig = make_rig()
    with receiving() as receiver:
        webhooks.add_webhook(rig.service, receiver.url, [])
        for _ in range(3):
            warn(rig)
            deliver_webhooks(rig.service)
            monkeypatch.setattr(ssl.SSLContext, "__new__", None)
    assert len(receiver.requests) == 3


def test_an_ended_job_is_sent_signed_to_those_who_want_it(rig, siftwell):
    with receiving() as receiver:
        url = receiver.url.replace("//", "//user:hunter2@") + "/all?key=hunter3"
        (secret,) = siftwell("webhook", "add", url).stdout.split()
        siftwell("webhook", "add", f"{receiver.url}/some", "--event", "job.cancelled")
        done, cancelled = rig.add(reviews(25)), rig.add(reviews(3))
        rig.score(done)
        deliver_webhooks(rig.service)
        cancel_job(rig.service, cancelled)
        deliver_webhooks(rig.service)

    first = receiver.requests[0]
    sent = [(each.path, json.loads(each.body)["type"]) for each in receiver.requests]
    assert sorted(sent) == [
        ("/all?key=hunter3", "job.cancelled"),
        ("/all?key=hunter3", "job.done"),
        ("/some", "job.cancelled"),
    ]
    assert json.loads(first.body)["data"] == asdict(rig.status(done))
    signed = first.headers["webhook-id"], first.headers["webhook-timestamp"], first.body.decode()
    assert first.headers["webhook-signature"] == signature(secret, *signed)
    assert first.headers["authorization"].startswith("Basic ")
    shown = siftwell("webhook", "list").stdout + siftwell("webhook", "list", "--json").stdout
    kept = str(rig.sql("SELECT * FROM webhooks"))
    assert f"{receiver.url}/all" in shown and "hunter" not in shown + kept
    assert secret[6:] not in shown + kept
    assert rig.sql("SELECT * FROM outbox") == []


def test_an_event_commits_with_its_job_and_goes_with_its_webhook(rig, siftwell):
    with receiving() as receiver:
        siftwell("webhook", "add", receiver.url)
        job = rig.add(["good"])
        with pytest.raises(KeyboardInterrupt), rig.database.write() as connection:
            jobs.end_job(connection, job.number, JobState.FAILED)
            assert webhook_states(connection)[0].waiting == 1
            raise KeyboardInterrupt
        assert rig.sql("SELECT * FROM outbox") == []
        rig.score(job)
        siftwell("webhook", "remove", 1)
        deliver_webhooks(rig.service)
    assert receiver.requests == []
    assert "no webhook 1" in siftwell("webhook", "remove", 1, status=1).stderr


def test_many_senders_send_each_message_once(rig, siftwell):
    with receiving() as receiver:
        siftwell("webhook", "add", receiver.url)
        warn(rig, 40)
        # A sender that died with its messages claimed.
        assert len(rig.database.commit(claim_messages, 1, 3, 60)) == 3
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(deliver_webhooks, [rig.service] * 4))
        assert len(receiver.requests) == 37
        make_due(rig)
        deliver_webhooks(rig.service)
    numbers = [json.loads(request.body)["data"]["number"] for request in receiver.requests]
    assert sorted(numbers) == list(range(40))


def test_a_failure_is_repeated_after_a_pause_then_given_up(make_rig, siftwell, monkeypatch):
    monkeypatch.setattr(webhooks, "PAUSES_SECONDS", (600, 600))
    rig, replies = make_rig(), iter([(500, {}, b""), None, (307, {"Location": "/moved"}, b"")])
    with receiving(lambda _: next(replies)) as receiver:
        siftwell("webhook", "add", f"{receiver.url}/hook")
        warn(rig)
        for attempts in (1, 2, 3, 3):
            deliver_webhooks(rig.service)
            deliver_webhooks(rig.service)
            assert len(receiver.requests) == attempts
            make_due(rig)
    assert len({(r.path, r.headers["webhook-id"], r.body) for r in receiver.requests}) == 1
    assert "0 waiting, 1 given up" in (shown := siftwell("webhook", "list").stdout)
    assert "it answered 307" in shown


def test_a_silent_receiver_is_timed_out(make_rig, siftwell, monkeypatch):
    monkeypatch.setattr(webhooks, "TIMEOUT_SECONDS", 0.2)
    rig, released = make_rig(), threading.Event()
    with receiving(lambda _: released.wait(60) and None) as receiver:
        siftwell("webhook", "add", receiver.url)
        warn(rig)
        deliver_webhooks(rig.service)
        released.set()
    (state,) = rig.database.fetch(webhook_states)
    assert state.waiting == 1 and "did not answer" in state.error


def test_a_slow_receiver_does_not_slow_another(make_rig, siftwell):
    rig, released = make_rig(), threading.Event()
    with (
        receiving(lambda _: released.wait(60) and (204, {}, b"")) as slow,
        receiving() as quick,
        ThreadPoolExecutor() as pool,
    ):
        for receiver in (slow, quick):
            siftwell("webhook", "add", receiver.url)
        warn(rig, 12)
        sending = pool.submit(deliver_webhooks, rig.service)
        wait_until(lambda: len(quick.requests) == 12, "the quick receiver's messages")
        assert len(slow.requests) < 12
        released.set()
        sending.result()


def test_a_sender_with_the_wrong_key_leaves_the_message_to_others(make_rig, siftwell):
    rig = make_rig(secret_key="right")
    with receiving() as receiver:
        siftwell("webhook", "add", receiver.url)
        warn(rig)
        with Service(replace(rig.service.settings, secret_key="wrong")) as other:
            deliver_webhooks(other)
        assert rig.sql("SELECT attempts FROM outbox") == [(0,)]
        deliver_webhooks(rig.service)
    assert len(receiver.requests) == 1


def test_an_address_that_is_no_web_url_is_refused(make_rig, siftwell):
    rig = make_rig()
    for url in (
        "",
        "hooks",
        "ftp://127.0.0.1/a",
        "http://",
        "http://127.0.0.1:99999",
        "http://a b",
    ):
        assert "not a URL" in siftwell("webhook", "add", url, status=1).stderr
    assert rig.database.fetch(webhook_states) == []
