import gzip
import io
import json
import re
import socket
import tempfile
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from siftwell.api import limits
from siftwell.errors import SiftwellError
from siftwell.files import object_stores
from siftwell.scheduler.payload import parse_payload
from siftwell.scheduler.submit import submit_job
from tests.api.conftest import refusal
from tests.support.rig import reviews
from tests.support.servers import wait_until
from tests.support.stand_ins.scorer import probability

UPLOAD = "/v1/jobs/upload"
CSV = b"ref;words;shop\r\na;good;north\r\nb;bad;south\r\n"
COLUMNS = {"text_column": "words", "id_column": "ref", "keep": "shop"}


@pytest.fixture
def spool(tmp_path, monkeypatch, api):
    (folder := tmp_path / "spool").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_a_file_is_read_as_a_body_or_from_a_form(api, spool):
    parquet = io.BytesIO()
    columns = {"ref": ["a", "b"], "words": ["good", "bad"], "shop": ["north", "south"]}
    pq.write_table(pa.table(columns), parquet)
    for sent in (
        {"content": CSV},
        {"content": gzip.compress(CSV)},
        {"content": parquet.getvalue()},
        {"files": {"file": ("reviews.csv", CSV)}},
    ):
        rows = api.scored_rows(api.post(UPLOAD, params=COLUMNS, **sent))
        assert [(row["id"], row["p_positive"], row["shop"]) for row in rows] == [
            ("a", probability("good"), "north"),
            ("b", probability("bad"), "south"),
        ]
    wait_until(lambda: not any(spool.iterdir()), "the uploads to be removed")


def test_a_files_name_is_never_a_path_on_the_server(api, spool, tmp_path):
    theirs = tmp_path / "theirs.csv"
    theirs.write_text("text\nnot for clients\n")
    for name in (
        str(theirs),
        "../../theirs.csv",
        f"{tmp_path}/*.csv",
        "-",
        "a.\0",
        "a." + "b" * 300,
    ):
        answer = api.post(UPLOAD, params={"filename": name}, content=b"text\ngood\n")
        assert [row["p_positive"] for row in api.scored_rows(answer)] == [probability("good")]
    assert theirs.read_text() == "text\nnot for clients\n"
    answer = api.post(UPLOAD, params={"model": api.rig.model}, content=b"text\ngood\n")
    assert refusal(answer) == (422, "model")


def test_a_bad_upload_is_explained_in_the_clients_terms(api, spool):
    answer = api.post(UPLOAD, files={"file": ("mine.csv", b"ref,stars\na,1\n")})
    assert refusal(answer) == (422, "text_column")
    message = answer.json()["error"]["message"]
    assert message.startswith("mine.csv: ") and "--" not in message and str(spool) not in message
    for sent, field in [
        ({"content": b""}, "file"),
        ({"content": b"PK\x03\x04 cut short"}, "file"),
        ({"content": CSV, "params": {"delimiter": "ab"}}, "delimiter"),
        ({"content": CSV, "params": {"encoding": "a\0"}}, "encoding"),
        ({"content": CSV, "params": {"text-column": "words"}}, "text-column"),
        ({"files": {"upload": ("a.csv", CSV)}}, "upload"),
        ({"files": {"file": ("a.csv", CSV)}, "data": {"threshold": "0.9"}}, "threshold"),
    ]:
        assert refusal(api.post(UPLOAD, **sent)) == (422, field)
    jobs = api.get("/v1/jobs").json()["jobs"]
    assert {(job["state"], job["total"]) for job in jobs} == {("failed", 0)}
    assert not any("/tmp" in job["failure"] for job in jobs)


def test_requests_past_the_limits_get_413(make_api):
    api = make_api(max_request_bytes=2_000, max_request_rows=5)
    assert api.submit(reviews(5)).status_code == 202
    assert refusal(api.submit(reviews(6))) == (413, "reviews")
    assert refusal(api.submit(["x" * 2_000])) == (413, "body")
    assert refusal(api.post(UPLOAD, content=b"text\n" + b"good\n" * 6)) == (413, "file")
    assert refusal(api.post(UPLOAD, content=iter([b"x" * 900] * 3))) == (413, "body")
    assert refusal(api.post(UPLOAD, files={"file": ("a.csv", b"x" * 2_000)})) == (413, "body")
    assert api.rig.sql("SELECT count(*) FROM reviews") == [(5,)]


def test_a_body_is_refused_before_it_is_sent(api, monkeypatch):
    def answer_to_headers(path, token, length):
        head = f"POST {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n"
        with socket.create_connection(("127.0.0.1", api.base_url.port), 30) as link:
            link.sendall(f"{head}Connection: close\r\nContent-Length: {length}\r\n\r\n".encode())
            return json.loads(link.makefile().read().partition("\n\n")[2])["error"]["code"]

    for path in ("/v1/jobs", UPLOAD):
        assert answer_to_headers(path, api.token, 10**10) == "too_large"
        assert answer_to_headers(path, "wrong", 1_000) == "unauthorized"
    monkeypatch.setattr(limits, "SILENCE_SECONDS", 0.05)
    assert answer_to_headers(UPLOAD, api.token, 1_000) == "timeout"


def test_an_upload_takes_the_options_of_the_file_reader(api):
    for text_column in (["words", "shop"], "words,shop"):
        answer = api.post(UPLOAD, params={"text_column": text_column, "header_row": 1}, content=CSV)
        assert api.scored_rows(answer)[0]["p_positive"] == probability("good\nnorth")


def test_only_the_uploader_is_shown_the_start_of_a_file_without_a_header(api):
    answer = api.post(UPLOAD, content=b"7,mira@example.com,Broke at once\n")
    assert "mira@example.com" in answer.json()["error"]["message"]


def test_no_request_can_name_an_address(api, s3, monkeypatch):
    address, reached = s3.put("theirs.csv", "text\nnot for clients\n"), []
    monkeypatch.setattr(object_stores, "_file_system", lambda *place: reached.append(place))
    answer = api.post(UPLOAD, params={"filename": address}, content=b"text\ngood\n")
    assert [row["p_positive"] for row in api.scored_rows(answer)] == [probability("good")]
    [row] = api.scored_rows(api.submit([address], source=address))
    assert row["p_positive"] == probability(address)
    for name in ("model", "file", "files", "output"):
        assert refusal(api.post(UPLOAD, params={name: address}, content=CSV)) == (422, name)
        assert refusal(api.submit(["good"], **{name: address})) == (422, name)
        # What a Celery request goes through.
        with pytest.raises(SiftwellError):
            payload = {"key": name, "reviews": [{"text": "good"}], name: address}
            submit_job(api.rig.service, *parse_payload(payload, api.rig.service.settings))
    assert not reached


def test_a_server_killed_during_an_upload_leaves_no_file(api, tmp_path):
    (spool := tmp_path / "its spool").mkdir()
    server = api.rig.start("serve", "--port", 0, variables={"TMPDIR": str(spool)})
    port = wait_until(lambda: re.search(r"Serving on \S+:(\d+)", api.rig.log), "the server")[1]

    def spooled_bytes():
        with suppress(FileNotFoundError):
            files = Path(f"/proc/{server.pid}/fd").iterdir()
            return sum(file.stat().st_size for file in files if spool in file.readlink().parents)

    head = f"Host: here\r\nAuthorization: Bearer {api.token}\r\nContent-Length: 9000000\r\n\r\n"
    with socket.create_connection(("127.0.0.1", int(port))) as link:
        link.sendall(f"POST {UPLOAD} HTTP/1.1\r\n{head}".encode() + b"private\n" * 100_000)
        wait_until(spooled_bytes, "the upload to reach the disk")
        server.kill()
        server.wait()
    assert not any(spool.iterdir())
