"""A service under test, with the calls that its tests have in common."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

import pyarrow as pa
from sqlalchemy import text

from siftwell.models.bundle import build_bundle, write_bundle
from siftwell.models.manifest import Manifest
from siftwell.scheduler.control import get_job, job_status
from siftwell.scheduler.submit import JobRequest, submit_job
from siftwell.service import Service
from siftwell.store.jobs.results import stream_results
from siftwell.store.workers import live_workers
from siftwell.worker.local import score_locally
from tests.support.servers import CHECKOUT, wait_until
from tests.support.stand_ins.scorer import probability

ITEM_TEXTS = """(SELECT DISTINCT item, text FROM review_entries
                 JOIN reviews USING (job_number, position)) AS texts"""


def reviews(count):
    return [f"review number {number}" for number in range(count)]


def review_table(texts, ids=None, **kept):
    columns = {"id": ids or [None] * len(texts), "text": texts, **kept}
    return pa.table({name: pa.array(values, pa.string()) for name, values in columns.items()})


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def descendants(pids):
    listing = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True)
    parents = dict(map(int, line.split()) for line in listing.splitlines())
    found, generation = set(), set(pids)
    while generation := {pid for pid, parent in parents.items() if parent in generation}:
        found |= generation
    return found


def send(pid, number):
    with suppress(ProcessLookupError):
        os.kill(pid, number)


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self.service = Service()
        self.database = self.service.database
        self.model = self.make_model({"classes": ["negative", "positive"]})
        self.processes = []

    def close(self):
        self.cue("released")
        children = descendants(process.pid for process in self.processes if process.poll() is None)
        for process in self.processes:
            process.kill()
            process.wait()
        for pid in children:
            send(pid, signal.SIGKILL)
        self.database.close()

    def make_model(self, task, head="classes"):
        """The folder of a bundle with no weights, which is all that the stand-in needs."""
        manifest = Manifest(tokenizer={}, network={"head": head}, task=task)
        bundle = build_bundle(manifest, [], {})
        write_bundle(bundle, self.folder / bundle.hash)
        return str(self.folder / bundle.hash)

    def submit(self, tables, **options):
        request = JobRequest(**{"model": self.model, "local": True} | options)
        return submit_job(self.service, tables, request)

    def add(self, texts, **options):
        return self.submit([review_table(texts)], **options)

    def enqueue(self, texts):
        return self.add(texts, local=False)

    def score(self, job):
        *_, last = score_locally(self.service, job)
        return last

    def job(self, name):
        return get_job(self.service, name)

    def status(self, job):
        return job_status(self.service, job)

    def results(self, job):
        schema, pages = stream_results(self.database, self.job(job.id))
        return pa.concat_tables([schema.empty_table(), *pages])

    def sql(self, statement):
        with self.database.write() as connection:
            result = connection.execute(text(statement))
            return result.all() if result.returns_rows else None

    def assert_promise_kept(self, job, texts, errors=None):
        """Each row ends with its own score, or with the error expected at its index."""
        wait_until(lambda: self.status(job).has_ended, "the job to end")
        errors = errors or {}
        rows = self.results(job).to_pylist()
        assert [(row["error"], row["p_positive"]) for row in rows] == [
            (errors[index], None) if index in errors else (None, probability(review))
            for index, review in enumerate(texts)
        ]
        status = self.status(job)
        assert (status.scored, status.errors) == (len(texts) - len(errors), len(errors))
        assert status.flagged == sum(row["needs_review"] for row in rows)

    def cue(self, name):
        (self.folder / name).touch()

    def reports(self, kind):
        log = self.folder / kind
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [json.loads(line) for line in lines]

    def wait_for_call(self, number=1):
        wait_until(lambda: len(self.reports("calls")) >= number, f"call {number} of the scorer")
        return self.reports("calls")[number - 1]

    def start(self, *arguments, stand_in=True, variables=(), **options):
        """A real `siftwell` process, whose stderr is added to `log`."""
        paths = [CHECKOUT, *([CHECKOUT / "tests/support/stand_ins"] if stand_in else [])]
        variables = {"PYTHONPATH": os.pathsep.join(map(str, paths)), **dict(variables)}
        with (self.folder / "log").open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "siftwell", *map(str, arguments)],
                env=os.environ | variables,
                stderr=log,
                start_new_session=True,
                **options,
            )
        self.processes.append(process)
        return process

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def wait_for_workers(self, count, seconds=180):
        wait_until(lambda: len(self.database.fetch(live_workers)) == count, "the workers", seconds)
