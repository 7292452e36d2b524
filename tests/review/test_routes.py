import io
import json

import httpx
import openpyxl
import pytest

from siftwell.store.access.tokens import Role, create_token
from tests.support.rig import reviews
from tests.support.servers import wait_until
from tests.support.serving import serving


@pytest.fixture
def http(local_queue):
    token = local_queue.database.commit(create_token, "night shift", Role.REVIEWER)
    bearer = {"Authorization": f"Bearer {token}"}
    with (
        serving(local_queue.rig.service) as url,
        httpx.Client(base_url=f"{url}/v1/review", headers=bearer, trust_env=False) as client,
    ):
        client.timeout = 60
        yield client


def test_a_sheet_goes_out_and_comes_back(local_queue, http):
    local_queue.score(reviews(5))
    sent = http.post("/export?format=xlsx&limit=3")
    assert sent.headers["Siftwell-Items"] == "3"
    workbook, filled = openpyxl.load_workbook(io.BytesIO(sent.content)), io.BytesIO()
    workbook.active["B2"], workbook.active["B3"] = "Mixed", "maybe"
    workbook.save(filled)

    report = http.post("/import", files={"file": ("back.xlsx", filled.getvalue())}).json()
    assert (report["recorded"], report["blank"], report["problems"][0]["row"]) == (1, 1, 3)
    assert http.post("/import", content=filled.getvalue()).json()["unchanged"] == 1
    status = http.get("/status").json()
    assert (status["open"], status["exported"], status["reviewed"]) == (2, 2, 1)
    verdict = json.loads(http.get("/verdicts").text)
    assert (verdict["label"], verdict["reviewer"]) == ("mixed", "night shift")
    assert len(http.post("/export?format=label-studio").json()) == 2
    assert '<Choice value="positive"' in http.get("/label-studio-config").text


def test_requests_that_are_refused_hand_out_nothing(local_queue, http):
    local_queue.score(reviews(2))
    for method, path in [("POST", "/export"), ("POST", "/import"), ("GET", "/verdicts")]:
        assert http.request(method, path, headers={"Authorization": ""}).status_code == 401
    for query in ("format=pdf", "limit=0", "reason=why", "source=%00", "due_days=nan"):
        assert http.post(f"/export?{query}").status_code == 422
    assert http.post("/export?job=job_mistyped").status_code == 404
    refused = http.post("/import", content=b"id,text\n1,good\n").json()["error"]
    assert refused["field"] == "file" and "the upload" in refused["message"]
    assert local_queue.counts() == (2, 0, 0)


def test_a_download_that_is_cut_off_hands_out_nothing(local_queue, http):
    local_queue.score(reviews(40))
    # Far more than the sockets' buffers hold.
    local_queue.rig.sql("UPDATE reviews SET text = hex(randomblob(250000))")
    with http.stream("POST", "/export") as download:
        next(download.iter_bytes())
    wait_until(lambda: not local_queue.rig.sql("SELECT * FROM review_holds"), "the hold to go")
    assert local_queue.counts() == (40, 0, 0)


def test_a_narrowed_token_reaches_no_other_source(local_queue, http):
    queue = local_queue
    queue.score(["ours", "shared"], source="web")
    job = queue.score(["theirs", "judged", "shared"], source="app", kept={"secret": list("abc")})
    rows = {row["text"]: row for row in queue.export(source="app")}
    queue.answer([rows["judged"]], "mixed", reviewer="their reviewer")
    token = queue.database.commit(create_token, "web team", Role.REVIEWER, ["web"])
    http.headers["Authorization"] = f"Bearer {token}"

    status = http.get("/status").json()
    assert (status["open"], status["exported"], status["reviewed"]) == (1, 1, 0)
    assert status["agreement"]["reviewers"] == [] and http.get("/verdicts").text == ""
    sheet = http.post("/export?again=true").text
    assert "shared" in sheet and not any(word in sheet for word in ("theirs", "app", "secret"))
    for method, path in [
        ("GET", "/status"),
        ("GET", "/verdicts"),
        ("POST", "/export"),
        ("POST", "/dismiss"),
    ]:
        assert http.request(method, f"{path}?source=app").status_code == 403
        for query in (f"job={job.id}", "where=secret=a"):
            assert http.request(method, f"{path}?{query}").status_code == 404

    answers = [rows[text] | {"verdict": "neutral", "note": "ours"} for text in ("theirs", "shared")]
    report = http.post("/import", content=queue.save(answers).read_bytes()).json()
    assert (report["recorded"], len(report["problems"])) == (1, 1)
    assert queue.rig.sql("SELECT source FROM final_labels WHERE note = 'ours'") == [("web",)]
    assert http.post("/dismiss").json() == {"items": 1}
    assert queue.texts(again=True) == ["theirs"]
