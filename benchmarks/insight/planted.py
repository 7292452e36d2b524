"""Whether a new complaint in 3% of a week's reviews is among the first five new phrases.

    python -m benchmarks.insight.planted DATA [--model NAME]

A public set is dealt into five weeks of up to 1,000 reviews. Each complaint has four wordings, and
one of them is added to the end of 3% of the last week's reviews. The model then scores them all.
"""

import argparse
import os
import tempfile
import tomllib
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from siftwell.files import ReadOptions, read_reviews
from siftwell.insight.trends.complaints import Phrase, find_complaints
from siftwell.scheduler.submit import JobRequest, submit_job
from siftwell.service import Service
from siftwell.store.insight.slices import Slice
from siftwell.worker.local import score_locally

COMPLAINTS = tomllib.loads(Path(__file__).with_name("planted_complaints.toml").read_text("utf-8"))
WEEKS, MOST_A_WEEK, PLANTED_SHARE, FIRST = 5, 1_000, 0.03, 5
LAST_WEEK = date(2025, 3, 3)
# Which reviews may get the complaint. In a review that praises all else, it may stay positive.
HOSTS = ("reviews rated negative", "any reviews")


class Source:
    def __init__(self, service: Service, name: str, data: Path, model: str | None) -> None:
        self.service, self.name, self.model = service, name, model
        self.random = np.random.default_rng(0)
        parts = [
            pq.read_table(data / f"{name}_{split}.parquet", columns=["text", "label"])
            for split in ("test", "train")
        ]
        # The test rows, and only as many others as it takes.
        rows = [row for part in parts for row in self._shuffled(part)][: WEEKS * MOST_A_WEEK]
        self.random.shuffle(rows)
        self.size = len(rows) // WEEKS
        for back in range(WEEKS):
            self._score([row["text"] for row in rows[back::WEEKS][: self.size]], back)
        self.week = rows[::WEEKS][: self.size]

    def new_phrases(self, wordings: list[str], hosts: str) -> list[Phrase]:
        texts = [row["text"] for row in self.week]
        able = [at for at, row in enumerate(self.week) if hosts == HOSTS[1] or row["label"] == 0]
        chosen = self.random.choice(able, round(PLANTED_SHARE * self.size), replace=False)
        for turn, at in enumerate(chosen if wordings else []):
            texts[at] += f" {wordings[turn % len(wordings)]}"
        self._score(texts, 0)
        found = find_complaints(self.service.database, Slice(self.name, LAST_WEEK), FIRST)
        return found.new.phrases

    def _shuffled(self, table: pa.Table) -> list[dict]:
        return table.take(self.random.permutation(len(table))[: WEEKS * MOST_A_WEEK]).to_pylist()

    def _score(self, texts: list[str], weeks_back: int) -> None:
        path = self.service.settings.home / "week.parquet"
        ids = [f"{weeks_back}-{number}" for number in range(len(texts))]
        days = [LAST_WEEK - timedelta(weeks=weeks_back)] * len(texts)
        pq.write_table(pa.table({"id": ids, "text": texts, "date": days}), path)
        tables = read_reviews([str(path)], ReadOptions(date_column="date"), lambda _note: None)
        request = JobRequest(model=self.model, source=self.name, local=True)
        for _ in score_locally(self.service, submit_job(self.service, tables, request)):
            pass


def _cell(rank: int | None, phrases: list[Phrase]) -> str:
    if rank is None:
        return "missed"
    found = phrases[rank - 1]
    return f"{rank}. {found.phrase}{'' if found.beyond_chance else ' (may be chance)'}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    ranks: dict[tuple[str, str], list[int | None]] = {}
    unplanted = []
    print(f"| set | a week | in {HOSTS[0]} | in {HOSTS[1]} |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as home:
        os.environ.pop("SIFTWELL_DATABASE_URL", None)
        os.environ["SIFTWELL_HOME"] = home
        with Service() as service:
            for name, complaints in COMPLAINTS.items():
                source = Source(service, name, arguments.data, arguments.model)
                unplanted.append(
                    sum(each.beyond_chance for each in source.new_phrases([], HOSTS[1]))
                )
                language = "English" if len(complaints) > 1 else "other languages"
                for wordings in complaints:
                    cells = []
                    for hosts in HOSTS:
                        phrases = source.new_phrases(wordings, hosts)
                        planted = [each.phrase in " ".join(wordings).lower() for each in phrases]
                        rank = planted.index(True) + 1 if any(planted) else None
                        ranks.setdefault((language, hosts), []).append(rank)
                        cells.append(_cell(rank, phrases))
                    print(f"| {name} | {source.size:,} | {' | '.join(cells)} |", flush=True)
    for (language, hosts), found in ranks.items():
        hits = f"{sum(map(bool, found))} of {len(found)}"
        print(f"{language}, in {hosts}: {hits} among the first five, {found.count(1)} first.")
    print(f"With nothing planted: {sum(unplanted)} beyond chance in {len(unplanted)} weeks.")
    if not all(ranks["English", HOSTS[0]]):
        raise SystemExit("A complaint was missed.")


if __name__ == "__main__":
    main()
