"""Backing up and restoring, as docs/backup.md describes it."""

import csv
import os
import sqlite3
from contextlib import closing

from siftwell.scheduler.webhooks import deliver_webhooks
from siftwell.service import Service
from siftwell.store.sealing import KEY_FILE
from tests.support.plain_install import run
from tests.support.rig import review_table, reviews
from tests.support.servers import find_program
from tests.support.serving import receiving


def copy_database(request, old_home, new_home, monkeypatch):
    if url := os.environ.get("SIFTWELL_DATABASE_URL"):
        dump, restored = new_home / "dump", request.getfixturevalue("postgres").create_database()
        run(find_program("pg_dump"), "--format=custom", "--file", dump, url)
        run(find_program("pg_restore"), "--no-owner", "--exit-on-error", "--dbname", restored, dump)
        monkeypatch.setenv("SIFTWELL_DATABASE_URL", restored)
    else:
        with closing(sqlite3.connect(old_home / "siftwell.db")) as database:
            database.execute("VACUUM INTO ?", [str(new_home / "siftwell.db")])
    monkeypatch.setenv("SIFTWELL_HOME", str(new_home))


def test_a_backup_and_its_key_restore_results_verdicts_open_jobs_and_secrets(
    rig, siftwell, request, tmp_path, monkeypatch
):
    monkeypatch.setenv("no_proxy", "*")
    old_home, new_home = rig.service.settings.home, tmp_path / "restored"
    new_home.mkdir()
    done = rig.submit([review_table(reviews(5), list("abcde"))], source="shop", threshold=1)
    rig.score(done)
    siftwell("review", "export", "-o", sheet := tmp_path / "sheet.csv")
    rows = list(csv.DictReader(sheet.read_text("utf-8-sig").splitlines()))
    with sheet.open("w", newline="") as file:
        answers = csv.DictWriter(file, rows[0])
        answers.writeheader()
        answers.writerows(row | {"verdict": "mixed"} for row in rows)
    siftwell("review", "import", sheet)
    results = siftwell("export", done.id, "-o", "-").stdout
    assert results.count("mixed") == 5
    unfinished = rig.add(reviews(30))

    with receiving(lambda _: (200, {}, b"")) as receiver:
        siftwell("webhook", "add", receiver.url)
        copy_database(request, old_home, new_home, monkeypatch)
        assert siftwell("export", done.id, "-o", "-").stdout == results
        resumed = siftwell("score", "--resume", unfinished.id, "-o", "-").stdout
        assert len(resumed.splitlines()) == 31
        with Service() as service:
            deliver_webhooks(service)
        assert not receiver.requests

        monkeypatch.setenv("SIFTWELL_SECRET_KEY", (old_home / KEY_FILE).read_text())
        with Service() as service:
            deliver_webhooks(service)
        assert [unfinished.id.encode() in each.body for each in receiver.requests] == [True]
