"""Real workers under a steady load, and the promise as SQL that must hold at any moment."""

import json
import random
import time
from contextlib import contextmanager, suppress

from celery import Celery
from sqlalchemy import text

from siftwell.errors import ConflictError, UnavailableError
from siftwell.models.bundle import read_bundle
from tests.support.rig import review_table
from tests.support.servers import wait_until
from tests.support.stand_ins.scorer import CRASH, RAISE, probability

_SMALL_JOB = 5
# Enough to give the real model a different probability for most reviews.
_WORDS = ("good", "bad", "not", "very", "slow", "fast", "love", "hate", "it", "was", "fine", "poor")
WORDS_IN_A_REVIEW = 5
# Short enough to sit out hundreds of faults.
HASTY_SETTINGS = {
    "lease_seconds": 1.5,
    "rescue_seconds": 0.3,
    "broker_timeout_seconds": 0.5,
    "load_timeout_seconds": 4,
    "live_bytes": 120 * _SMALL_JOB,
}
BATCH_SECONDS = 0.1
# The stand-in's confidence is even between 0.5 and 1, so this flags one review in fifty.
_THRESHOLD = 0.51
_MOST_OPEN_BATCHES = 40
_PATIENCE_SECONDS = 240

_OPEN = "b.job_number = :job AND b.state <> 'closed'"
_ACCEPTED = "(SELECT queue FROM jobs WHERE number = :job) IS NOT NULL"
_ENDED = "(SELECT ended_at FROM jobs WHERE number = :job) IS NOT NULL"

# Each is one statement, so it sees one moment, and selects what breaks it. A review's id is the
# outcome that it should get. Look-ups are subqueries, since new rows have no statistics to join by.
INVARIANTS = {
    "an outcome is its own review's score, or the error that the review deserves": """
        SELECT position, error, p_positive FROM scores s WHERE job_number = :job
        AND COALESCE(error, CAST(CAST(p_positive * 4294967296 AS BIGINT) AS TEXT), 'nothing')
            <> COALESCE((SELECT given_id FROM reviews r
                         WHERE r.job_number = s.job_number AND r.position = s.position), 'no row')
        AND NOT (COALESCE(error, '') = 'cancelled'
                 AND (SELECT state FROM jobs WHERE number = :job) = 'cancelled')""",
    "an accepted review has an outcome or an open batch": f"""
        SELECT position FROM reviews r WHERE job_number = :job AND {_ACCEPTED}
        AND (SELECT count(*) FROM scores s
             WHERE s.job_number = r.job_number AND s.position = r.position)
          + (SELECT count(*) FROM batches b
             WHERE {_OPEN} AND r.position BETWEEN first_position AND last_position) = 0""",
    "the counts are those of the stored outcomes, each counted once": """
        SELECT count(p_positive), count(error), count(review_reason)
        FROM scores WHERE job_number = :job
        EXCEPT
        SELECT COALESCE(sum(scored), 0), COALESCE(sum(errors), 0), COALESCE(sum(flagged), 0)
        FROM batches WHERE job_number = :job""",
    "a job holds the reviews that it accepted, and no others": """
        SELECT total FROM jobs WHERE number = :job AND state <> 'loading'
        AND total <> (SELECT count(*) FROM reviews WHERE job_number = :job)""",
    "an ended job has an outcome for every review, and no open batch": f"""
        SELECT total FROM jobs WHERE number = :job AND {_ENDED}
        AND (total <> (SELECT count(*) FROM scores WHERE job_number = :job)
             OR EXISTS (SELECT 1 FROM batches b WHERE {_OPEN}))""",
    "a batch has a lease exactly while it runs": """
        SELECT id FROM batches WHERE job_number = :job
        AND (state = 'running') <> (lease_until IS NOT NULL)""",
}


def deserved_outcome(review, p_positive=None):
    """An error, or the probability as a whole number: by default the stand-in's."""
    if review in (CRASH, RAISE):
        return "scoring_failed"
    if not review:
        return "empty_text"
    return str(round(2**32 * (probability(review) if p_positive is None else p_positive)))


class Cluster:
    """Each host is a `siftwell worker --cpus 1`. The scorer is the stand-in.

    Given a `real_scorer` of the default model, workers run the real one, and must agree with it.
    """

    def __init__(self, rig, redis, postgres, *, rows_per_fault, seed, hosts=2, real_scorer=None):
        self._real_scorer = real_scorer
        self._model = "default" if real_scorer else read_bundle(rig.model).hash
        self.rig, self.redis, self.postgres = rig, redis, postgres
        self.random = random.Random(seed)
        self.rows_per_fault = rows_per_fault
        self.submitted = 0
        # When each fault struck, and whether a batch was running just then.
        self.strikes = []
        self._settled = set()
        self.query("SELECT 1")  # The schema is made before the workers' first heartbeat needs it.
        self.hosts = {}
        for number in range(hosts):
            self.start_host(str(number))
        rig.wait_for_workers(hosts)

    def start_host(self, name):
        variables = {"STAND_IN_HOST": name, "STAND_IN_SECONDS": str(BATCH_SECONDS)}
        if self._real_scorer:
            variables["STAND_IN_REAL"] = "1"
        self.hosts[name] = self.rig.start("worker", "--cpus", 1, variables=variables)

    def query(self, statement, **values):
        def run():
            with self.rig.database.read() as connection:
                return connection.execute(text(statement), values).all()

        return self.rig.service.patiently(run)

    def wait_for(self, statement, what, **values):
        return wait_until(lambda: self.query(statement, **values), what, _PATIENCE_SECONDS, 0.05)

    def feed(self, rows, bad_review=""):
        """Submit a small job, and a large one with a bad review in it."""
        texts = self._new_reviews(rows)
        texts[self.random.randrange(_SMALL_JOB, len(texts))] = bad_review
        self._submit(texts[:_SMALL_JOB])
        self._submit(texts[_SMALL_JOB:])

    def send_request(self, rows):
        """Send a job as another service would, once and never again. Returns its key."""
        key, table = f"from-{self.submitted}", self._table(self._new_reviews(rows))
        request = {"key": key, "model": self._model, "threshold": _THRESHOLD}
        with Celery(broker=self.redis.url, set_as_current=False) as app:
            app.send_task("siftwell.submit", [request | {"reviews": table.to_pylist()}])
        self.submitted += rows
        return key

    def _new_reviews(self, rows):
        words = (" ".join(self.random.choices(_WORDS, k=WORDS_IN_A_REVIEW)) for _ in range(rows))
        return [f"{each} {self.submitted + row}" for row, each in enumerate(words)]

    def _table(self, texts):
        expected = [None] * len(texts)
        if self._real_scorer:
            expected = self._real_scorer.score(texts)["p_positive"].to_pylist()
        return review_table(texts, list(map(deserved_outcome, texts, expected)))

    def _submit(self, texts):
        table = self._table(texts)
        options = {"local": False, "threshold": _THRESHOLD, "key": f"from-{self.submitted}"}
        options["model"] = self._model if self._real_scorer else self.rig.model

        def attempt():
            with suppress(ConflictError, UnavailableError):  # The key makes it safe to repeat.
                return self.rig.submit([table], **options)

        self.submitted += len(texts)
        wait_until(attempt, "a submit to succeed")

    def at_work(self, bad_review="", rows=None):
        """Feed, and return at a random moment of a batch, with who is scoring it.

        Half of the moments fall just after the scorer returns, when the result is being written.
        """
        calls = self.rig.folder / "calls"
        calls.touch()
        self.wait_for(
            "SELECT 1 WHERE (SELECT count(*) FROM batches WHERE state <> 'closed') <= :most",
            "the workers to catch up",
            most=_MOST_OPEN_BATCHES,
        )
        # Without the pause, the workers might be through with the rows before we look.
        with self.paused():
            self.feed(rows or self.rows_per_fault, bad_review)
            start = calls.stat().st_size
        with calls.open("rb") as reports:

            def next_call():
                reports.seek(start)
                return (line := reports.readline()).endswith(b"\n") and json.loads(line)

            call = wait_until(next_call, "a worker to take a batch", _PATIENCE_SECONDS, 0.002)
        scoring = self.random.uniform(0, BATCH_SECONDS)
        writing = BATCH_SECONDS + self.random.uniform(-0.003, 0.012)
        time.sleep(self.random.choice([scoring, writing]))
        is_running = bool(self.query("SELECT 1 FROM batches WHERE state = 'running'"))
        self.strikes.append((time.monotonic(), is_running))
        return call

    @contextmanager
    def paused(self):
        """No batch ends meanwhile."""
        self.rig.cue("paused")
        try:
            yield
        finally:
            (self.rig.folder / "paused").unlink()

    def check(self):
        """Every invariant, on every job but those that had ended at an earlier check."""
        for job in self.query("SELECT number, id, ended_at FROM jobs"):
            if job.number in self._settled:
                continue
            for invariant, statement in INVARIANTS.items():
                broken = self.query(statement, job=job.number)
                assert not broken, f"{job.id} breaks the rule that {invariant}: {broken[:5]}"
            if job.ended_at:
                self._settled.add(job.number)

    def wait_for_jobs(self):
        self.wait_for(
            "SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE ended_at IS NULL)",
            "every job to end",
        )

    def settle(self):
        """Wait for every job to end, and check them all again."""
        self.wait_for_jobs()
        self._settled.clear()
        self.check()
        accepted = "SELECT state, sum(total) FROM jobs WHERE queue IS NOT NULL GROUP BY state"
        assert self.query(accepted) == [("done", self.submitted)]
