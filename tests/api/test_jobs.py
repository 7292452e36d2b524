import io
import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siftwell.api.routes import jobs
from siftwell.errors import UnavailableError
from siftwell.scheduler.control import get_job
from siftwell.scheduler.payload import FieldError, parse_payload
from siftwell.settings import Settings
from tests.api.conftest import refusal
from tests.support.rig import reviews
from tests.support.stand_ins.scorer import probability


def test_a_job_is_submitted_followed_and_read(each_database, api, redis, siftwell):
    given = [
        {"id": "007", "text": "good", "shop": "Köln"},
        {"id": 12, "text": "half \ud83d an emoji\0", "shop": 4.5},
        {"text": None, "other": "ignored"},
    ]
    body = json.dumps({"reviews": given, "keep": ["shop"], "source": "web", "threshold": 1})
    accepted = api.post("/v1/jobs", content=body)
    job = accepted.json()
    assert (accepted.status_code, job["state"], job["total"]) == (202, "queued", 3)
    assert redis.client().llen("live") == 1
    assert refusal(api.get(f"/v1/jobs/{job['id']}/results")) == (409, None)

    rows = api.scored_rows(accepted)
    assert [(row["id"], row["p_positive"], row["error"], row["shop"]) for row in rows] == [
        ("007", probability("good"), None, "Köln"),
        ("12", probability("half \ufffd an emoji "), None, "4.5"),
        ("3", None, "empty_text", None),
    ]
    status = api.get(f"/v1/jobs/{job['id']}").json()
    assert status == json.loads(siftwell("status", job["id"], "--json").stdout)
    assert [status[name] for name in ("scored", "errors", "flagged")] == [2, 1, 2]
    assert api.get("/v1/jobs").json() == {"jobs": [status]}


def test_a_key_gives_one_job_even_in_a_race(each_database, api):
    key = "nuit/été 1"
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: api.submit(reviews(30), key.encode()), range(6)))
    assert {answer.status_code for answer in answers} == {202}
    (job,) = api.get("/v1/jobs").json()["jobs"]
    assert {answer.json()["id"] for answer in answers} == {job["id"]}
    assert api.get("/v1/jobs", params={"key": key}).json() == {"jobs": [job]}
    assert refusal(api.submit(reviews(31), key.encode())) == (409, "key")
    assert refusal(api.submit(reviews(30), key.encode(), threshold=0.1)) == (409, "key")
    assert api.rig.sql("SELECT count(*) FROM reviews") == [(30,)]


def test_a_job_is_accepted_while_redis_is_down(api, redis):
    redis.stop()
    assert api.submit(["good"], "k").status_code == 202
    assert api.get("/v1/jobs/k").json()["total"] == 1


def test_a_bad_request_names_its_field_and_makes_no_job(api):
    good = [{"text": "private words"}]
    for body, field in [
        ([], "body"),
        ({}, "reviews"),
        ({"reviews": "private words"}, "reviews"),
        ({"reviews": [*good, {"id": "a"}]}, "reviews.1.text"),
        ({"reviews": [{"text": 5}]}, "reviews.0.text"),
        ({"reviews": [{"text": "a", "id": 1.5}]}, "reviews.0.id"),
        ({"reviews": [{"text": "a", "id": True}]}, "reviews.0.id"),
        ({"reviews": good, "treshold": 0.5}, "treshold"),
        ({"reviews": good, "threshold": 2}, "threshold"),
        ({"reviews": good, "threshold": float("nan")}, "threshold"),
        ({"reviews": good, "source": "a\0"}, "source"),
        ({"reviews": good, "key": "k" * 201}, "key"),
        ({"reviews": good, "keep": ["\ud83d"]}, "keep"),
        ({"reviews": good, "model": "\ud83d\0"}, "model"),
        ({"reviews": good, "model": api.rig.model}, "model"),  # A real bundle's folder.
    ]:
        answer = api.post("/v1/jobs", content=json.dumps(body))
        assert refusal(answer) == (422, field)
        assert "private" not in answer.text
    for content in (b"", b'{"reviews": [', b"\xff\xfe\xfa", b"[" * 100_000):
        assert refusal(api.post("/v1/jobs", content=content)) == (400, "body")
    two_keys = {"json": {"reviews": good, "key": "a"}, "headers": {"Idempotency-Key": "b"}}
    assert refusal(api.post("/v1/jobs", **two_keys)) == (422, "key")
    assert refusal(api.get("/v1/jobs?limit=0")) == (422, "limit")
    assert refusal(api.get("/v1/jobs/no%00such")) == (404, "id")
    assert refusal(api.get("/v1/nothing")) == (404, None)
    assert refusal(api.delete("/v1/jobs")) == (405, None)
    assert api.get("/v1/jobs").json() == {"jobs": []}


_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)
_REVIEW = st.fixed_dictionaries({"text": st.text() | _JSON}, optional={"id": _JSON, "x": _JSON})
_OPTIONS = {"key": _JSON, "threshold": _JSON, "keep": st.just(["x", "id", "label"]) | _JSON}


@given(st.fixed_dictionaries({"reviews": st.lists(_REVIEW, max_size=3)}, optional=_OPTIONS))
def test_any_json_gives_a_row_of_strings_per_review_or_names_a_field(payload):
    try:
        tables, request = parse_payload(payload, Settings())
    except FieldError as error:
        assert error.field.split(".")[0] in payload
        return
    tables = list(tables)
    assert sum(map(len, tables)) == len(payload["reviews"])
    assert all(set(table.schema.types) == {pa.string()} for table in tables)
    assert not request.allow_folder


def test_pages_and_every_format_hold_the_same_rows(each_database, api):
    texts = reviews(23)
    ids = ["=1+1", *map(str, range(22))]
    body = {"reviews": [{"id": id, "text": text} for id, text in zip(ids, texts, strict=True)]}
    accepted = api.post("/v1/jobs", json=body)
    rows = api.scored_rows(accepted)
    assert [row["p_positive"] for row in rows] == list(map(probability, texts))
    path = f"{accepted.headers['location']}/results"

    pages = [api.get(path, params={"limit": 10, "after": after}).json() for after in (0, 10, 20)]
    assert [page["next"] for page in pages] == [10, 20, None]
    assert [row for page in pages for row in page["results"]] == rows
    assert api.get(path, params={"after": 10**30}).json()["results"] == []

    def download(output_format):
        return io.BytesIO(api.get(path, params={"format": output_format}).content)

    assert pq.read_table(download("parquet")).to_pylist() == rows
    assert list(map(json.loads, download("jsonl"))) == rows
    assert pyarrow.csv.read_csv(download("csv"))["id"].to_pylist() == ["'=1+1", *ids[1:]]
    assert refusal(api.get(path, params={"format": "pdf"})) == (422, "format")


def test_a_download_that_fails_never_looks_whole(api, monkeypatch):
    job = api.rig.add(["good"])
    table = pa.table({"id": [f"review {number}" for number in range(50_000)]})

    def failing(*_):
        yield table
        raise UnavailableError("The database went away.")

    monkeypatch.setattr(jobs, "stream_results", lambda *_: (table.schema, failing()))
    # Parquet has sent nothing yet, and CSV has.
    assert refusal(api.get(f"/v1/jobs/{job.id}/results?format=parquet")) == (503, None)
    with pytest.raises(httpx.RemoteProtocolError):
        api.get(f"/v1/jobs/{job.id}/results?format=csv")


def test_cancel_ends_a_job_and_retry_finishes_it(api):
    texts = reviews(25)
    job_id = api.submit(texts).json()["id"]
    cancelled = api.post(f"/v1/jobs/{job_id}/cancel").json()
    assert (cancelled["state"], cancelled["errors"]) == ("cancelled", 25)
    assert api.post(f"/v1/jobs/{job_id}/cancel").json() == cancelled
    retried = api.post(f"/v1/jobs/{job_id}/retry")
    assert (retried.status_code, retried.json()["errors"]) == (202, 0)
    api.work()
    api.rig.assert_promise_kept(get_job(api.rig.service, job_id), texts)
    # No worker would ever take a job that `score` made.
    assert refusal(api.post(f"/v1/jobs/{api.rig.add(texts).id}/retry")) == (409, None)
