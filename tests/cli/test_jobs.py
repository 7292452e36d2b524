import csv
import io
import json
import os
import signal
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from siftwell.cli import COMMANDS
from siftwell.cli.terminal import printable
from siftwell.scheduler.control import get_job, recent_statuses
from siftwell.settings import read_settings
from tests.support.rig import reviews
from tests.support.servers import CHECKOUT
from tests.support.stand_ins.scorer import HOLD


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "reviews.csv"
    path.write_text("id,text,shop\n007,good \x1b[31mvalue,a\nNA,,b\n007,bad,c\n")
    return path


def only_error(result):
    [line] = [line for line in result.stderr.splitlines() if line.startswith("Error: ")]
    assert result.stderr.endswith(f"{line}\n")
    assert result.stdout == ""
    return line


def test_score_prints_a_summary_and_the_most_doubtful(make_rig, siftwell, file):
    shown = siftwell("score", file, "--model", make_rig().model, "--threshold", 1).stdout
    assert "done: 3 total, 2 scored (2 flagged), 1 with errors" in shown
    assert "good  [31mvalue" in shown


def test_score_to_stdout_prints_only_the_results(make_rig, siftwell, file):
    written = siftwell("score", file, "--model", make_rig().model, "--keep", "shop", "-o", "-")
    rows = csv.DictReader(io.StringIO(written.stdout.lstrip("\ufeff")))
    assert [(row["id"], row["error"], row["shop"]) for row in rows] == [
        ("007", "", "a"),
        ("NA", "empty_text", "b"),
        ("007", "", "c"),
    ]


def test_a_job_is_submitted_cancelled_exported_and_retried(redis, make_rig, siftwell, file):
    submit = ("submit", file, "--model", make_rig().model, "--key", "night", "--source", "web")
    [job_id] = siftwell(*submit).stdout.splitlines()
    status = json.loads(siftwell("status", job_id, "--json").stdout)
    counts = {"total": 3, "scored": 0, "errors": 0, "flagged": 0, "reused": 0}
    assert status.items() >= {"id": job_id, "state": "queued", "source": "web", **counts}.items()
    assert json.loads(siftwell("status", "--json").stdout) == [status]

    output = file.with_name("out.jsonl")
    assert "has not ended" in only_error(siftwell("export", job_id, "-o", output, status=1))
    assert not output.exists()
    assert "cancelled" in siftwell("cancel", "night").stdout
    assert siftwell(*submit, "--wait", status=1).stdout == f"{job_id}\n"
    siftwell("export", job_id, "-o", output)
    assert [json.loads(line)["error"] for line in output.open()] == ["cancelled"] * 3
    assert "queued" in siftwell("retry", job_id).stdout
    assert "not accepted by" in only_error(siftwell("score", "--resume", job_id, status=1))


def test_retry_scores_a_local_job_itself(make_rig, siftwell):
    rig = make_rig()
    job = rig.add(reviews(3))
    siftwell("cancel", job.id)
    assert "done" in siftwell("retry", job.id).stdout
    rig.assert_promise_kept(job, reviews(3))


@pytest.mark.parametrize("interruption", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_score_resumes_where_it_stopped(make_rig, siftwell, file, interruption):
    rig, output = make_rig(lease_seconds=1, batches_at_once=2), file.with_name("out.parquet")
    texts = [*reviews(15), HOLD, *reviews(10), HOLD, *reviews(25)]
    file.write_text("\n".join(["text", *texts]))
    process = rig.start("score", file, "--model", rig.model, "-o", output)
    rig.wait_for_call(3)  # One batch is stored, and two are held.
    process.send_signal(interruption)
    rig.cue("released")
    assert process.wait(30) != 0
    assert not output.exists()
    calls = len(rig.reports("calls"))
    [status] = recent_statuses(rig.service, 9)
    assert (f"--resume {status.id}" in rig.log) == (interruption == signal.SIGTERM)

    assert 0 < status.scored < len(texts)
    siftwell("score", "--resume", status.id, "-o", output)
    assert output.exists()
    rig.assert_promise_kept(get_job(rig.service, status.id), texts)
    redone = sum(len(call["texts"]) for call in rig.reports("calls")[calls:])
    assert redone == len(texts) - status.scored


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("score missing.csv -o out.csv", "missing.csv"),
        ("score reviews.csv --text-column body -o out.csv", "body"),
        ("score reviews.csv --model nonesuch -o out.csv", "nonesuch"),
        ("score reviews.csv --threshold 80", "from 0 to 1"),
        ("score reviews.csv -o ./reviews.csv", "also an input"),
        ("score reviews.csv --resume job_1", "keeps its reviews"),
        ("score", "Give a FILE"),
        ("submit reviews.csv", "SIFTWELL_BROKER_URL"),
        ("worker --cpus 1", "SIFTWELL_BROKER_URL"),
        ("status nonesuch", "No job"),
        ("export \udcff -o out.csv", "No job"),
    ],
)
def test_bad_input_gives_one_line_and_leaves_nothing(siftwell, file, monkeypatch, arguments, cause):
    monkeypatch.chdir(file.parent)
    assert cause in only_error(siftwell(*arguments.split(), status=1))
    assert not file.with_name("out.csv").exists()
    assert siftwell("status", "--json").stdout == "[]\n"


@pytest.mark.parametrize(
    ("variable", "url"),
    [
        ("DATABASE", "postgresql://siftwell:hunter2@127.0.0.1:{postgres}/postgres"),
        ("DATABASE", "postgresql://siftwell@127.0.0.1:{postgres}/postgres?password=hunter2"),
        ("DATABASE", "postgresql://siftwell:x@hunter2@127.0.0.1:{postgres}/postgres"),
        ("DATABASE", "postgresql://siftwell:hunter2/postgres"),
        ("DATABASE", "mysql://siftwell:hunter2@127.0.0.1:{postgres}/postgres"),
        ("DATABASE", "sqlite:///{file}"),
        ("DATABASE", "sqlite:///{file}/below.db"),
        ("BROKER", "redis://:hunter2@127.0.0.1:{redis}/0"),
        ("BROKER", "redis://:hunter2/x@127.0.0.1:{redis}/0"),
        ("BROKER", "amqp://:hunter2@127.0.0.1:{redis}/0"),
    ],
)
def test_an_unusable_url_gives_one_line_and_no_password(
    postgres_server, redis, siftwell, file, monkeypatch, variable, url
):
    url = url.format(postgres=postgres_server.port, redis=redis.port, file=file)
    monkeypatch.setenv(f"SIFTWELL_{variable}_URL", url)
    line = only_error(siftwell("worker", "--cpus", 1, status=1))
    assert f"SIFTWELL_{variable}_URL" in line
    assert "hunter2" not in line + repr(read_settings())


@pytest.mark.parametrize("value", ["soon", "0", "-1", "nan", "inf"])
def test_a_setting_must_be_a_positive_number(siftwell, monkeypatch, value):
    monkeypatch.setenv("SIFTWELL_LEASE_SECONDS", value)
    assert "SIFTWELL_LEASE_SECONDS" in only_error(siftwell("status", status=1))


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        ("--help", {"torch", "pyarrow", "sqlalchemy", "siftwell.cli.train"}),
        ("status", {"torch", "celery"}),
        ("submit {file}", {"torch"}),
    ],
)
def test_commands_import_only_what_they_need(redis, file, arguments, unwanted):
    probe = "import sys, siftwell.cli as c; c.main(standalone_mode=False); print(*sys.modules)"
    command = [sys.executable, "-c", probe, *arguments.format(file=file).split()]
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT)}
    imported = subprocess.check_output(command, env=environment, text=True).split()
    assert "siftwell.cli" in imported
    assert not unwanted.intersection(imported)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_listed_command_has_help(siftwell, command):
    assert siftwell(command, "--help").stdout.startswith("Usage:")


@given(st.text(st.characters()), st.integers(1, 40))
def test_printable_text_is_one_safe_line_within_its_width(text, width):
    line = printable(f"\x1b]0;{text}\x9b\u202e\n", width)
    assert len(line.encode().decode().splitlines()[0]) == len(line) <= width
    assert not set(line) & {*map(chr, range(32)), "\x9b", "\u202e"}
