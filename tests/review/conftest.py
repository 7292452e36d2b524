import csv
import json

import pytest

from siftwell.review.sheets.export import export_queue
from siftwell.review.sheets.importing import import_verdicts
from siftwell.review.status import queue_status
from siftwell.store.review.selection import Selection
from tests.support.rig import review_table
from tests.support.stand_ins.scorer import probability


def confidence(text):
    return max(probability(text), 1 - probability(text))


def label(text):
    return "positive" if probability(text) > 0.5 else "negative"


def opposite(text):
    return "negative" if probability(text) > 0.5 else "positive"


class Queue:
    """A rig, with what people do to its review queue."""

    def __init__(self, rig):
        self.rig, self.database, self.folder = rig, rig.database, rig.folder

    def score(self, texts, ids=None, threshold=1.0, **options):
        """By default, every review is flagged."""
        job = self.rig.submit([review_table(texts, ids)], threshold=threshold, **options)
        self.rig.score(job)
        return job

    def write(self, name, again=False, **selection):
        export_queue(self.database, str(self.folder / name), Selection(**selection), again=again)
        return self.folder / name

    def export(self, **options):
        lines = self.write("queue.jsonl", **options).read_bytes().splitlines()
        return [json.loads(line) for line in lines]

    def texts(self, **options):
        return [row["text"] for row in self.export(**options)]

    def save(self, rows, name="returned.csv"):
        with (self.folder / name).open("w", newline="", encoding="utf-8") as file:
            sheet = csv.DictWriter(file, list({key: 0 for row in rows for key in row}))
            sheet.writeheader()
            sheet.writerows(rows)
        return self.folder / name

    def load(self, path, **options):
        return import_verdicts(self.database, str(path), "importer", **options)

    def answer(self, rows, verdict_of, **cells):
        answered = [row | cells | {"verdict": verdict_of(row["text"])} for row in rows]
        return self.load(self.save(answered))

    def status(self, **selection):
        return queue_status(self.database, Selection(**selection))

    def counts(self, **selection):
        status = self.status(**selection)
        return status.open, status.exported, status.reviewed

    def verdicts(self):
        return dict(self.rig.sql("SELECT text, verdict FROM final_labels WHERE verdict <> ''"))

    def let_holds_run_out(self):
        self.rig.sql("UPDATE review_holds SET held_until = '2020-01-01 00:00:00.000000'")


@pytest.fixture
def make_queue(make_rig):
    return lambda **settings: Queue(make_rig(**{"audit_share": 0, "batch_bytes": 8000} | settings))


@pytest.fixture
def queue(each_database, make_queue):
    return make_queue()


@pytest.fixture
def local_queue(make_queue):
    """On SQLite alone, for tests of files."""
    return make_queue()
