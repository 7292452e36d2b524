"""A source of dated reviews whose labels a test dictates."""

import random
from datetime import date, timedelta
from itertools import count

import pyarrow as pa

from siftwell.records import DATE_COLUMN
from tests.support.stand_ins.scorer import probability

MONDAY = date(2025, 3, 3)

_WORDS = [f"{first}{second}" for first in "bdfgklmp" for second in ("ano", "eri", "ilu", "ova")]
# The stand-in's chance of "positive" that gives each outcome, at the threshold of 0.8.
_CHANCES = {"negative": (0, 0.19), "doubtful": (0.3, 0.49), "positive": (0.81, 1)}


class Shop:
    def __init__(self, rig, name="shop"):
        self.rig, self.name = rig, name
        self._random, self._ids, self._rows = random.Random(0), count(), []

    def add(self, number, outcome, day=MONDAY, words="", **kept):
        """Reviews that start with these words, and their ids. A doubtful one is negative."""
        low, high = _CHANCES[outcome]
        ids = [f"r{next(self._ids)}" for _ in range(number)]
        for name in ids:
            text = ""
            while not (text and low <= probability(text) <= high):
                text = f"{words} {' '.join(self._random.choices(_WORDS, k=4))}".strip()
            self._rows.append({"id": name, "text": text, DATE_COLUMN: day, **kept})
        return ids

    def add_weeks(self, weeks, negative, positive, **kept):
        """The same in each of the weeks before `MONDAY`."""
        for back in range(1, weeks + 1):
            for number, outcome in ((negative, "negative"), (positive, "positive")):
                self.add(number, outcome, MONDAY - timedelta(weeks=back), **kept)

    def score(self, **options):
        table, self._rows = pa.Table.from_pylist(self._rows), []
        self.rig.score(self.rig.submit([table], source=self.name, threshold=0.8, **options))
