from types import SimpleNamespace

import pytest

import siftwell
from siftwell import client as client_module
from siftwell.client import RefusedError
from siftwell.errors import InputError, UnavailableError
from siftwell.scheduler.repeating import repeating
from tests.support.rig import reviews
from tests.support.serving import receiving
from tests.support.stand_ins.scorer import probability


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr(client_module, "random", SimpleNamespace(uniform=lambda *_: 0))


def test_the_client_submits_waits_and_iterates(api, monkeypatch):
    monkeypatch.setattr(client_module, "_PAGE_ROWS", 7)
    texts = reviews(20)
    with siftwell.Client(f"{api.url}/", f"{api.token}\n") as client:
        job = client.submit([{"id": "first", "text": texts[0]}, *texts[1:]], key="day/1")
        with pytest.raises(TimeoutError, match="still queued"):
            client.wait(job, timeout=0.05)
        assert client.cancel(job)["state"] == "cancelled"
        assert client.retry(job)["state"] == "queued"
        api.work()
        assert client.wait(job) == client.status(job) == client.find("day/1")
        assert client.find("day/2") is None
        rows = list(client.results(job))
        assert [row["p_positive"] for row in rows] == list(map(probability, texts))
        assert rows[0]["id"] == "first"

        with pytest.raises(RefusedError) as refused:
            client.submit([{"body": "good"}])
        assert (refused.value.status, refused.value.field) == (422, "reviews.0.text")
        with pytest.raises(InputError, match="submit_file"):
            client.submit("reviews.csv")


@pytest.mark.parametrize("wait", [20, 0.01])
def test_score_gives_the_rows_however_long_the_job_takes(api, monkeypatch, wait):
    monkeypatch.setattr(client_module, "_LONGEST_WAIT_SECONDS", wait)
    monkeypatch.setattr("siftwell.api.routes.jobs.MAX_PAGE_ROWS", 7)
    texts = reviews(20)
    with siftwell.Client(api.url, api.token) as client, repeating(api.work, 0.1):
        rows = client.score(texts, source="shop")
        assert client.score([]) == []
    assert [row["p_positive"] for row in rows] == list(map(probability, texts))


def test_score_names_a_job_that_is_late_or_was_cancelled(api, monkeypatch):
    monkeypatch.setattr(client_module, "_PAGE_JOBS", 2)
    with siftwell.Client(api.url, api.token) as client:
        with pytest.raises(TimeoutError, match=r"job_\w+ is still queued"):
            client.score(["good"], key="late", timeout=0.05)
        late = client.cancel("late")["id"]
        with pytest.raises(siftwell.SiftwellError, match=f"{late} ended as cancelled"):
            client.score(["good"], key="late")
        queued = [client.submit(["good"], source="shop") for _ in range(3)]
        assert [job["id"] for job in client.jobs()] == [*reversed(queued), late]
        assert [job["id"] for job in client.jobs(state="cancelled")] == [late]


def test_the_client_reads_a_source_and_erases_from_it(api):
    texts = ["one\u2028line", "two\nlines", *reviews(3)]
    rows = [{"id": f"r{n}", "text": text, "by": f"c{n}"} for n, text in enumerate(texts)]
    with siftwell.Client(api.url, api.token) as client:
        client.submit(rows, source="shop", keep=["by"])
        api.work()
        assert [period["reviews"] for period in client.trends("shop", per="month")] == [5]
        assert "typical" in client.phrases("shop")
        for _ in range(2):  # As after an answer that was lost.
            client.erase("r3", source="shop")
        assert client.erase(where={"by": "c4"}, source="shop")["rows"] == 1
        assert {row["text"] for row in client.reviews("shop")} == set(texts[:3])
        with pytest.raises(RefusedError) as refused:
            list(client.reviews("shpo"))
        assert refused.value.status == 404


def test_a_submit_whose_answer_is_lost_makes_one_job(api, no_pauses, tmp_path):
    def lose_two_answers_in_three(request):
        answer = api.post(request.path, content=request.body)
        replies = [(answer.status_code, {}, answer.content), None, (502, {}, b"Bad Gateway")]
        return replies[len(proxy.requests) % 3]

    (file := tmp_path / "reviews.csv").write_text("words,shop\ngood,north\nbad,south\n")
    with receiving(lose_two_answers_in_three) as proxy, siftwell.Client(proxy.url, "t") as client:
        jobs = [
            client.submit(["good"]),
            client.submit_file(file, text_column="words", keep=["shop"]),
        ]
    assert len(proxy.requests) == 6
    stored = api.get("/v1/jobs").json()["jobs"]
    assert [(job["id"], job["total"]) for job in stored] == [(jobs[1], 2), (jobs[0], 1)]


@pytest.mark.parametrize(
    ("reply", "error", "calls"),
    [
        ((503, {}, b""), UnavailableError, 3),
        ((404, {}, b"[]"), RefusedError, 1),
        ((200, {}, b"<html>"), RefusedError, 1),
        ((307, {"Location": "/elsewhere"}, b""), RefusedError, 1),
    ],
)
def test_only_passing_failures_are_repeated(no_pauses, reply, error, calls):
    with (
        receiving(lambda _: reply) as server,
        siftwell.Client(server.url, "t", retries=2) as client,
        pytest.raises(error),
    ):
        client.status("job_1")
    assert len(server.requests) == calls
