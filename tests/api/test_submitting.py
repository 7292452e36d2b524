"""A submit's answer: waited for, given whatever fails after the commit, and made in flat memory."""

import asyncio
import io
import json
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siftwell.broker import Broker
from siftwell.errors import UnavailableError
from siftwell.scheduler import payload
from siftwell.scheduler.intake import take_requests
from siftwell.scheduler.payload import read_payload
from siftwell.settings import Settings
from siftwell.store.database import Database
from tests.api.conftest import refusal
from tests.scheduler.test_intake import request, send
from tests.support.rig import reviews
from tests.support.servers import wait_until
from tests.support.serving import serving
from tests.support.stand_ins.scorer import probability

ONE_REVIEW = {"reviews": [{"text": "good"}]}


def test_a_job_that_does_not_end_in_time_gets_the_usual_answer(api):
    answer = api.post("/v1/jobs?wait=0.05", json=ONE_REVIEW)
    assert (answer.status_code, answer.json()) == (202, api.get(answer.headers["location"]).json())
    for wait in ("-1", "301", "nan", "soon"):
        assert refusal(api.post(f"/v1/jobs?wait={wait}", json=ONE_REVIEW)) == (422, "wait")


def test_more_waiters_than_threads_and_connections_hold_nobody_up(postgres, api):
    texts = reviews(50)

    def meanwhile():
        wait_until(lambda: len(api.get("/v1/jobs?limit=99").json()["jobs"]) == 50, "every job")
        assert api.get("/readyz", timeout=4).status_code == 200
        api.work()

    async def wait_for_all():
        async with httpx.AsyncClient(base_url=api.url, headers=api.headers, timeout=90) as client:
            bodies = [{"reviews": [{"text": text}]} for text in texts]
            waiting = [client.post("/v1/jobs?wait=60", json=body) for body in bodies]
            return await asyncio.gather(*waiting, asyncio.to_thread(meanwhile))

    *answers, _ = asyncio.run(wait_for_all())
    for answer, text in zip(answers, texts, strict=True):
        job = answer.json()
        assert (answer.status_code, job["state"], job["next"]) == (200, "done", None)
        assert [row["p_positive"] for row in job["results"]] == [probability(text)]


def test_a_server_that_stops_answers_its_waiters_first(api):
    with ThreadPoolExecutor() as threads:
        with serving(api.rig.service) as url:
            waiting = threads.submit(api.post, f"{url}/v1/jobs?wait=300", json=ONE_REVIEW)
            wait_until(lambda: api.rig.sql("SELECT 1 FROM batches"), "the job")
        assert (waiting.result().status_code, waiting.result().json()["total"]) == (202, 1)


def test_a_waiter_learns_its_job_though_the_database_goes(postgres, api, monkeypatch):
    monkeypatch.setattr(Broker, "publish", lambda *_: postgres.stop())
    answer = api.post("/v1/jobs?wait=0.1", json=ONE_REVIEW)
    postgres.start()
    assert (answer.status_code, [(answer.json()["id"],)]) == (
        202,
        api.rig.sql("SELECT id FROM jobs"),
    )


def test_a_failure_to_publish_hides_no_job(api, siftwell, write_csv, monkeypatch):
    def fail(*_):
        raise failure

    monkeypatch.setattr(Broker, "publish", fail)
    file, failure = write_csv("reviews.csv", [("1", "good")]), ModuleNotFoundError("packaging")
    told = [api.submit(["good"]).json()["id"], siftwell("submit", file).stdout.strip()]
    send(api.rig, request("night"))
    take_requests(api.rig.service)
    told.append(api.rig.job("night").id)
    failure = KeyboardInterrupt
    told.append(siftwell("submit", file, status=1).stdout.strip())
    assert [job.id for job in api.rig.sql("SELECT id FROM jobs ORDER BY number")] == told
    assert not api.rig.sql("SELECT * FROM refusals")


def test_a_commit_whose_answer_is_lost_names_its_job(api, siftwell, write_csv, monkeypatch):
    write, accepted = Database.write, set()

    @contextmanager
    def write_and_lose_the_answer(database):
        with write(database) as connection:
            yield connection
            now_open = set(
                connection.exec_driver_sql("SELECT id FROM jobs WHERE total > 0").scalars()
            )
        if now_open - accepted:
            accepted.update(now_open)
            raise UnavailableError("The connection is lost.")

    monkeypatch.setattr(Database, "write", write_and_lose_the_answer)
    answer = api.submit(["good"])
    [first] = accepted
    assert answer.status_code == 503 and first in answer.text
    assert api.get(answer.headers["location"]).json()["state"] == "queued"
    stderr = siftwell("submit", write_csv("reviews.csv", [("1", "good")]), status=1).stderr
    [second] = accepted - {first}
    assert second in stderr


def test_a_body_takes_memory_by_the_part_and_not_by_its_size(monkeypatch):
    monkeypatch.setattr(payload, "BLOCK_BYTES", 10_000)
    body = json.dumps({"reviews": [{"text": "", "n": []}] * 40_000, "keep": ["n"]}).encode()
    next(iter(read_payload(io.BytesIO(b'{"reviews": [{"text": ""}]}'), Settings(), None)[0]))
    tracemalloc.start()
    try:
        tables, _ = read_payload(io.BytesIO(body), Settings(), None)
        assert sum(table["n"].to_pylist().count("[]") for table in tables) == 40_000
        assert tracemalloc.get_traced_memory()[1] < len(body)
    finally:
        tracemalloc.stop()


@given(
    texts=st.lists(st.text(max_size=8)),
    indent=st.sampled_from([None, 1]),
    block=st.integers(1, 40),
    options_first=st.booleans(),
)
def test_a_body_reads_the_same_wherever_it_is_cut(monkeypatch, texts, indent, block, options_first):
    monkeypatch.setattr(payload, "BLOCK_BYTES", block)
    rows = [{"id": 1000 + row, "text": text} for row, text in enumerate(texts)]
    given = {"reviews": rows, "key": "}é", "threshold": 0.625}
    body = json.dumps(given, indent=indent, sort_keys=options_first, ensure_ascii=False)
    tables, job = read_payload(io.BytesIO(body.encode()), Settings(), None)
    assert (job.key, job.threshold) == ("}é", 0.625)
    read = [(row["id"], row["text"]) for table in tables for row in table.to_pylist()]
    assert read == [(str(row["id"]), row["text"]) for row in rows]


@pytest.mark.parametrize(
    ("body", "refused"),
    [
        (b'{"reviews": [{"text": "a"}', (400, "body")),
        (b'{"reviews": []} {}', (400, "body")),
        (b'{"reviews": [], "reviews": []}', (422, "reviews")),
        (b'{"reviews": [' + b'{"text": "a"}, ' * 30 + b'{"text": 1}]}', (422, "reviews.30.text")),
        (b'{"reviews": [{"text": "' + b"a" * 2000 + b'"}]}', (413, "body")),
    ],
    ids=range(5),
)
def test_a_fault_late_in_a_body_leaves_no_job(api, monkeypatch, body, refused):
    monkeypatch.setattr(payload, "BLOCK_BYTES", 100)
    monkeypatch.setattr(payload, "MAX_ROW_BYTES", 1000)
    assert refusal(api.post("/v1/jobs", content=body)) == refused
    assert not api.rig.sql("SELECT id FROM jobs")
