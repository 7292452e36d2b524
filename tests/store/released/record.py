"""Has each released commit write a database on both engines, and saves it with what it showed.

    python -m tests.store.released.record

It needs the repository's history. The tests need only the files that it leaves in this folder.
"""

import gzip
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from tests.support.servers import CHECKOUT, PostgresServer, find_program

HERE = Path(__file__).parent
RELEASES = {"0.1.0": "1578a9a", "0.2.0": "2fcb919"}
WAITING_TEXTS = {
    "0.1.0": "SELECT text FROM review_items WHERE verdict_id IS NULL",
    "0.2.0": "SELECT text FROM review_items NATURAL JOIN review_texts WHERE verdict_id IS NULL",
}


def saved(release, engine):
    return HERE / f"{release}-{engine}.json.gz"


@contextmanager
def checked_out(release):
    """A folder with that release's files, and the variables that run it with its stand-in."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASES[release]], cwd=CHECKOUT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield folder, {"PYTHONPATH": f"{folder}{os.pathsep}{folder}/tests/service/stand_ins"}


def record(release, url):
    with checked_out(release) as (checkout, variables), tempfile.TemporaryDirectory() as home:
        variables |= {"SIFTWELL_HOME": home, "STAND_IN_FOLDER": home, "PATH": os.environ["PATH"]}
        variables |= {"SIFTWELL_AUDIT_SHARE": "0.3"} | (
            {"SIFTWELL_DATABASE_URL": url} if url else {}
        )
        command = [sys.executable, HERE / "scenario.py", home, WAITING_TEXTS[release]]
        subprocess.run(command, cwd=checkout, env=variables, check=True)
        if url:
            options = ["--inserts", "--no-owner", "--no-comments"]
            dump = subprocess.check_output([find_program("pg_dump"), *options, url], text=True)
            lines = [line for line in dump.splitlines() if not line.startswith(("--", "\\"))]
        else:
            with closing(sqlite3.connect(f"{home}/siftwell.db")) as database:
                lines = list(database.iterdump())
        return json.loads(Path(home, "recorded.json").read_text()) | {"dump": "\n".join(lines)}


if __name__ == "__main__":
    with PostgresServer() as server:
        for release in RELEASES:
            for engine, url in (("sqlite", None), ("postgres", server.create_database())):
                content = json.dumps(record(release, url), ensure_ascii=False).encode()
                saved(release, engine).write_bytes(gzip.compress(content, mtime=0))
