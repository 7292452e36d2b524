"""A seeded walk through everything that stores or removes a review, checking erasure's promise.

Run as a module, it is a second process that walks on the same database.
"""

import csv
import json
import os
import random
import sys
from dataclasses import dataclass, field
from pathlib import Path

from click.testing import CliRunner
from sqlalchemy import inspect, text

from siftwell.cli import main
from siftwell.scheduler.control import cancel_job, retry_job
from tests.support.rig import Rig, review_table

# Every walker's sources have these, under the same ids.
COMMON, SHARED = "Great!", "The parcel came from Timbuktu without its label"


@dataclass(eq=False)
class Review:
    source: str | None
    id: str | None
    secret: str  # In its kept column, and in its text and notes unless it shares those.
    shared_text: str | None
    edits: int = 0
    is_erased: bool = False
    places: list = field(default_factory=list)  # Its job's id, position and text, each time.

    @property
    def text(self):
        return self.shared_text or f"{self.secret} says this for time {self.edits}"


def every_table(rig):
    with rig.database.read() as connection:
        names = [name for name in inspect(connection).get_table_names() if name != "bundle_files"]
        return str([connection.execute(text(f"SELECT * FROM {name}")).all() for name in names])


class Walk:
    def __init__(self, rig, seed):
        self.rig, self.name, self.draw = rig, f"walker{seed}", random.Random(seed)
        self.sources = [f"{self.name}-shop", f"{self.name}-app", None]
        self.reviews, self.jobs, self.notes = [], [], {}

    def run(self, steps):
        moves = [self.submit] * 4 + [self.score, self.erase] * 3
        moves += [self.edit, self.cancel, self.retry, self.prune, self.judge, self.judge]
        self.submit()
        for _ in range(steps):
            self.draw.choice(moves)()
        while self.jobs:
            self.score()
        self.check()
        for review in self.reviews:
            if review.shared_text == SHARED and not review.is_erased:
                self.erase(review)

    def siftwell(self, *arguments):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, (arguments, result.output)

    def submit(self):
        draw, source = self.draw, self.draw.choice(self.sources)
        own = [review for review in self.reviews if review.source == source]
        for number in range(len(own), len(own) + 2):
            shared = draw.choice([None, None, COMMON, SHARED]) if source else None
            name = f"r{number}" if shared == SHARED or draw.random() < 0.6 else None
            secret = f"{self.name}x{len(self.reviews)}x"
            own.append(Review(source, name and (name if source else secret[::-1]), secret, shared))
            self.reviews.append(own[-1])
        sent = [review for review in own if not review.places or draw.random() < 0.8]
        draw.shuffle(sent)
        table = review_table(
            [review.text for review in sent],
            [review.id for review in sent],
            customer=[f"{review.secret}@example.com" for review in sent],
        )
        options = {
            "threshold": draw.choice([1, 1, 0.7]),
            "snapshot": bool(source) and draw.random() < 0.3,
        }
        self.jobs.append(job := self.rig.submit([table], source=source, **options))
        for position, review in enumerate(sent, 1):
            review.places.append((job.id, position, review.text))

    def edit(self):
        for review in self.reviews:
            review.edits += bool(review.id and review.source and self.draw.random() < 0.3)

    def score(self):
        if self.jobs:
            self.rig.score(job := self.jobs.pop(self.draw.randrange(len(self.jobs))))
            # From now on, any walker's prune takes it.
            long_ago = "2001-01-01 00:00:00.000000"
            self.rig.sql(f"UPDATE jobs SET ended_at = '{long_ago}' WHERE number = {job.number}")

    def cancel(self):
        if self.jobs:
            cancel_job(self.rig.service, self.draw.choice(self.jobs))

    def retry(self):
        for job in self.jobs:
            retry_job(self.rig.service, job)

    def prune(self):
        self.siftwell("prune", "--older-than", 1)

    def judge(self):
        out, back = (self.rig.folder / f"{self.name}.{suffix}" for suffix in ("jsonl", "csv"))
        out.unlink(missing_ok=True)
        source = self.draw.choice(self.sources[:2])
        if not self.rig.sql(f"SELECT 1 FROM review_entries WHERE source = '{source}'"):
            return
        self.siftwell("review", "export", "--source", source, "--limit", 3, "-o", out)
        rows = [json.loads(line) for line in out.read_text().splitlines()] if out.exists() else []
        # The other walker may erase a shared item before its answer is in.
        if rows := [row for row in rows if row["text"] not in (COMMON, SHARED)]:
            answers = [(row["item_id"], "mixed", f"Note: {row['text']}") for row in rows]
            with back.open("w", newline="") as file:
                csv.writer(file).writerows([("item_id", "verdict", "note"), *answers])
            self.siftwell("review", "import", back)
            self.notes |= {note: note.split()[1] for _, _, note in answers}

    def erase(self, review=None):
        review = review or self.draw.choice(self.reviews)
        place = ("--source", review.source) if review.source else ()
        ways = [("--where", f"customer={review.secret}@example.com", *place)]
        ways += [(review.id, *place)] * 2 * bool(review.id)
        job_id, position, _ = review.places[-1]
        if not review.id and job_id in (job.id for job in self.jobs):
            ways += [(position, "--job", job_id)] * 2
        result = CliRunner().invoke(
            main, ["erase", *map(str, self.draw.choice(ways))], catch_exceptions=False
        )
        if result.exit_code == 0:
            review.is_erased = True
        else:  # Prune may have left nothing of it.
            assert "not found" in result.output or "No " in result.output, result.output
            assert review.secret not in every_table(self.rig)
            review.is_erased |= bool(review.id and place and "arrive later" in result.output)
        self.check()

    def check(self):
        everything = every_table(self.rig)
        query = "SELECT job_id, position, text, kept ->> 'customer' FROM scored_reviews"
        stored = {(job_id, position): rest for job_id, position, *rest in self.rig.sql(query)}
        for review in self.reviews:
            if review.is_erased:
                assert review.secret not in everything, review
                continue
            for job_id, position, given in review.places:
                whole = [given, f"{review.secret}@example.com"]
                assert stored.get((job_id, position), whole) == whole, review
        erased = {review.secret for review in self.reviews if review.is_erased}
        assert all(
            note in everything for note, secret in self.notes.items() if secret not in erased
        )


if __name__ == "__main__":
    Walk(Rig(Path(os.environ["STAND_IN_FOLDER"])), int(sys.argv[1])).run(int(sys.argv[2]))
