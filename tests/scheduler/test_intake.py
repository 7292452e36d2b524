"""Jobs sent as the Celery task `siftwell.submit`."""

import json
from contextlib import suppress

import pytest
from celery import Celery
from hypothesis import given, settings
from hypothesis import strategies as st

from siftwell.errors import NotFoundError, UnavailableError
from siftwell.scheduler.intake import refuse, take_requests
from siftwell.store.jobs import refusals
from siftwell.store.jobs.refusals import count_refusals, refusal_of_key
from tests.support.rig import reviews
from tests.support.servers import wait_until


def request(key, texts=("private words",), **options):
    rows = [{"id": f"{row:03}", "text": text} for row, text in enumerate(texts)]
    return {"key": key, "reviews": rows, **options}


def send(rig, *args, options=(), **kwargs):
    with Celery(broker=rig.service.settings.broker_url, set_as_current=False) as app:
        app.conf.update(options)
        return app.send_task("siftwell.submit", args, kwargs).id


def take(rig, payload):
    task_id = send(rig, payload)
    take_requests(rig.service)
    return task_id


def find(rig, key):
    with suppress(NotFoundError):
        return rig.job(key)


def test_a_plain_celery_app_makes_jobs_and_its_mistakes_harm_nobody(redis, make_rig, siftwell):
    rig = make_rig()
    rig.start("worker", "--cpus", 1)
    with Celery(broker=redis.url, set_as_current=False) as app:
        app.send_task("siftwell.submit", kwargs=request("first", reviews(30)))
        app.send_task("siftwell.submit", kwargs=request("bad", [["private words"]]))
        app.send_task("siftwell.submit", ["private words", 2])
        app.send_task("siftwell.submit", kwargs=request("odd", self="private words"))
        app.send_task("siftwell.submit", kwargs=request("pickled"), serializer="pickle")
        misnamed = app.send_task("siftwell.sumbit", kwargs=request("misnamed"))
        app.send_task("siftwell.submit", [request("first", reviews(30))])
        app.send_task("siftwell.submit", [request("last", source="shop")])

    last = wait_until(lambda: find(rig, "last"), "the last request's job")
    rig.assert_promise_kept(last, ["private words"])
    rig.assert_promise_kept(rig.job("first"), reviews(30))
    assert rig.results(rig.job("first"))["id"][7].as_py() == "007"
    assert len({call["pid"] for call in rig.reports("calls")}) == 1

    listing = siftwell("status", "--json")
    assert [job["key"] for job in json.loads(listing.stdout)] == ["last", "first"]
    assert len(listing.stderr.splitlines()) == 5
    assert misnamed.id in listing.stderr
    assert "reviews.0.text" in siftwell("status", "bad", status=1).stderr
    assert "private" not in listing.stderr + rig.log


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"key": None}, "no `key`"),
        ({"key": "taken"}, "Use a new key"),
        ({"threshold": 80}, "from 0 to 1"),
        ({"treshold": 0.8}, "treshold"),
        ({"model": "FOLDER"}, "no model"),
    ],
)
def test_a_refused_request_leaves_its_reason_and_no_job(redis, make_rig, change, cause):
    rig = make_rig()
    rig.add(["other words"], key="taken")
    if "model" in change:  # A sender may not make a worker read its folders.
        change = {"model": rig.model}
    sent = take(rig, request("mine") | change)
    [(task_id, reason)] = rig.sql("SELECT task_id, reason FROM refusals")
    assert task_id == sent
    assert cause in reason
    assert rig.sql("SELECT key FROM jobs") == [("taken",)]


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters(), max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["id", "text", "\0", "\ud800"]), inner, max_size=2)
    ),
    max_leaves=4,
)


@settings(max_examples=40)
@given(name=st.sampled_from(["key", "reviews", "source", "model", "threshold", "keep"]), value=JSON)
def test_every_request_ends_as_a_job_or_a_refusal(shared_rig, name, value):
    rig, refused = shared_rig, shared_rig.database.fetch(count_refusals)
    payload = request(f"key {rig.sql('SELECT count(*) FROM jobs')}") | {name: value}
    take(rig, payload)
    assert rig.database.fetch(count_refusals) == refused + 1 or find(rig, payload["key"])


@pytest.fixture
def shared_rig(postgres, redis, make_rig):
    return make_rig()


def test_a_refusal_is_no_longer_listed_once_its_key_has_a_job(redis, make_rig, siftwell):
    rig = make_rig()
    take(rig, request("night", threshold=80))
    assert "'night' was refused" in siftwell("status").stderr
    take(rig, request("night"))
    assert siftwell("status").stderr == ""


def test_only_the_latest_refusals_are_kept(rig, monkeypatch):
    monkeypatch.setattr(refusals, "REFUSALS_KEPT", 2)
    for key in "abc":
        refuse(rig.service, key, None, "No.")
    assert [bool(rig.database.fetch(refusal_of_key, key)) for key in "abc"] == [False, True, True]
    assert rig.database.fetch(count_refusals) == 3


def test_a_request_outlasts_any_outage_of_the_database(postgres, redis, make_rig):
    rig = make_rig(max_attempts=1)
    send(rig, request("night"))
    postgres.stop()
    for _ in range(3):
        with pytest.raises(UnavailableError):
            take_requests(rig.service)
    postgres.start()
    take_requests(rig.service)
    assert rig.job("night").total == 1
    assert not redis.client().keys("siftwell*")


def test_a_request_stays_in_redis_until_it_is_settled(redis, make_rig):
    rig = make_rig()
    requests = rig.service.broker.requests
    send(rig, request("night"))
    frozen = requests.take(60)
    take_requests(rig.service)
    assert (requests.count(), find(rig, "night")) == (1, None)

    requests.renew(frozen, 0)
    dead = requests.take(0)
    assert not requests.renew(frozen, 60)
    requests.settle(frozen)
    assert requests.read(dead).args == [request("night")]
    take_requests(rig.service)
    assert (requests.count(), rig.job("night").total) == (0, 1)


def test_a_request_that_kills_whoever_takes_it_is_refused_in_the_end(redis, make_rig):
    rig = make_rig(max_attempts=2)
    task_id = send(rig, request("night"))
    for _ in range(2):
        assert rig.service.broker.requests.take(0)
    take_requests(rig.service)
    assert rig.sql("SELECT task_id FROM refusals WHERE reason LIKE '%died%'") == [(task_id,)]
    assert rig.service.broker.requests.count() == 0


@pytest.mark.parametrize(
    "options", [{"task_protocol": 1}, {"task_compression": "gzip"}, {"task_default_priority": 7}]
)
def test_the_senders_own_celery_settings_do_not_matter(redis, make_rig, options):
    rig = make_rig()
    send(rig, options=options, **request("night", ["très bien"]))
    assert rig.service.broker.requests.count() == 1
    take_requests(rig.service)
    assert rig.sql("SELECT key, total FROM jobs") == [("night", 1)]
