"""A rig's review queue, worked as people would."""

import csv
import json
from unittest.mock import patch

import numpy as np
import pyarrow as pa

from siftwell.models.columns import model_columns
from siftwell.models.labels import POLARITIES, STARS
from siftwell.records import DATE_COLUMN, STARS_COLUMN
from siftwell.review.desk import Desk, take_items
from siftwell.review.sheets.export import export_queue
from siftwell.review.sheets.importing import import_verdicts
from siftwell.review.status import queue_status
from siftwell.review.verdicts import Reply, give_verdict
from siftwell.store.review.selection import Selection
from tests.support.rig import review_table
from tests.support.stand_ins.scorer import Scorer, probability


def confidence(text):
    return max(probability(text), 1 - probability(text))


def label(text):
    return "positive" if probability(text) > 0.5 else "negative"


def opposite(text):
    return "negative" if probability(text) > 0.5 else "positive"


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


class Queue:
    def __init__(self, rig):
        self.rig, self.database, self.folder = rig, rig.database, rig.folder

    def score(self, texts, ids=None, threshold=1.0, kept=(), dates=None, stars=None, **options):
        """By default, every review is flagged."""
        table = review_table(texts, ids, **dict(kept))
        if dates:
            table = table.append_column(DATE_COLUMN, pa.array(dates, pa.date32()))
        if stars:
            table = table.append_column(STARS_COLUMN, pa.array(stars, pa.float64()))
        job = self.rig.submit([table], threshold=threshold, **options)
        self.rig.score(job)
        return job

    def dictate(self, classes, chances, aspects=(), **options):
        """Flag texts, with these probabilities from a model of those classes."""
        head = "aspects" if aspects else "ordinal" if classes == STARS else "classes"
        model = self.rig.make_model({"classes": classes, "aspects": aspects}, head)

        def row(scorer, text, threshold):
            given = np.reshape(chances[text], (1, -1, len(classes))).astype(float)
            columns = model_columns(given, scorer.bundle.manifest)
            flag = {"needs_review": True, "review_reason": "low_confidence", "tokens": 1}
            return {name: values[0] for name, values in columns.items()} | flag

        with patch.object(Scorer, "row", row):
            return self.score(list(chances), model=model, **options)

    def score_aspects(self, texts, **options):
        """The model finds praise for the food, and nothing on the service."""
        chances = dict.fromkeys(texts, ((0.2, 0.1, 0, 0.7), (0.8, 0.1, 0, 0.1)))
        return self.dictate(POLARITIES, chances, ("food", "service"), **options)

    def take(self, reviewer, count=3, **selection):
        return take_items(self.database, Desk(reviewer, reviewer, Selection(**selection)), count)

    def give(self, item, verdict, reviewer, note=None):
        reply = Reply(item.item_id, verdict, note, source=item.review.source, id=item.review.id)
        return give_verdict(self.rig.service, reply, reviewer)

    def write(self, name, again=False, reviewer=None, **selection):
        path = self.folder / name
        export_queue(
            self.database, str(path), Selection(**selection), again=again, reviewer=reviewer
        )
        return path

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
        return import_verdicts(self.rig.service, str(path), "importer", **options)

    def answer(self, rows, verdict, **cells):
        """`verdict` is one for all rows, or a function of the text."""
        verdict_of = verdict if callable(verdict) else lambda _: verdict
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
