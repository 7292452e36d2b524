"""Shows when drift warns and when it stays quiet, on public reviews.

    python -m benchmarks.insight.drift DATA [--split test] [--foreign FILE...]

DATA holds the `<set>_<split>.parquet` files. A foreign FILE has a `language` column, and each
language that the default model does not read is tried;
FILE:N is a file with no header and one language, in column N.
Every case is a source that submits one job a day, through the same code as `score` and `report`.
"""

import argparse
import logging
import random
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
from sqlalchemy import update

from recipes.data import read_rows
from siftwell.files import ReadOptions, read_reviews
from siftwell.insight.drift.report import drift_report
from siftwell.insight.drift.shifts import FEWEST_REVIEWS
from siftwell.insight.drift.watch import watch_drift
from siftwell.models.bundle import find_bundle
from siftwell.scheduler.submit import JobRequest, submit_job
from siftwell.service import Service
from siftwell.settings import Settings
from siftwell.store.jobs.tables import jobs
from siftwell.worker.local import score_locally

HOTELS = "tripadvisor_vegas"
FAR_DOMAINS = ("imdb", "apps_appstore", "womens_clothing", "flipkart", "yelp_chain")
OTHER_SETS = ("amazon24", "apps_threads", "sst2", "zomato")
OTHER_LANGUAGES = ("ar_booking", "de_healthapps", "fr_insurance", "ko_nsmc", "zh_shopping")


@dataclass(frozen=True)
class Case:
    name: str
    days: list[list[str]]
    should_warn: bool


def halves(data: Path, name: str, split: str, rows: int) -> list[list[str]]:
    texts = [row.text for row in read_rows(data, name, split)]
    random.Random(0).shuffle(texts)
    size = min(rows, len(texts) // 2)
    return [texts[:size], texts[size : 2 * size]]


def foreign_texts(argument: str) -> dict[str, list[str]]:
    path, _, column = argument.partition(":")
    if column:
        options = ReadOptions(no_header=True, text_column=column)
    else:
        options = ReadOptions(keep=("language",))
    rows = pa.concat_tables(read_reviews([path], options, lambda _: None)).to_pylist()
    languages = defaultdict(list)
    for row in rows:
        languages[row.get("language", Path(path).stem)].append(row["text"])
    return {
        language: texts
        for language, texts in languages.items()
        if language not in find_bundle().manifest.languages and len(texts) >= FEWEST_REVIEWS
    }


def make_cases(data: Path, split: str, rows: int, foreign: list[str]) -> list[Case]:
    names = (HOTELS, *FAR_DOMAINS, *OTHER_SETS, *OTHER_LANGUAGES)
    sets = {name: halves(data, name, split, rows) for name in names}
    hotels, more_hotels = sets[HOTELS]
    cases = [Case(f"{name}, two halves", days, False) for name, days in sets.items()]
    small_days = [more_hotels[at : at + 40] for at in range(0, 400, 40)]
    cases.append(Case("hotels, ten days of 40", small_days, False))
    cases += [Case(f"hotels, then {name}", [hotels, sets[name][1]], True) for name in FAR_DOMAINS]
    for name in OTHER_LANGUAGES:
        texts = sets[name][1]
        mixed = more_hotels[: 4 * len(texts)] + texts[: len(more_hotels) // 4]
        cases.append(Case(f"hotels, then a fifth of {name}", [hotels, mixed], True))
    for path in foreign:
        for language, texts in foreign_texts(path).items():
            cases.append(Case(f"hotels, then {language}", [hotels, texts], True))
            cases.append(Case(f"{language} from the first day", [texts], True))
            mixed = more_hotels[: 4 * len(texts)] + texts[: len(more_hotels) // 4]
            cases.append(Case(f"hotels, then a fifth in {language}", [hotels, mixed], True))
    return cases


def submit_days(service: Service, case: Case, model: str | None) -> None:
    for age, texts in zip(range(len(case.days) - 1, -1, -1), case.days, strict=True):
        table = pa.table({"id": pa.nulls(len(texts), pa.string()), "text": texts})
        job = submit_job(service, [table], JobRequest(model=model, source=case.name, local=True))
        list(score_locally(service, job))
        day = datetime.now(UTC) - timedelta(age)
        with service.database.write() as connection:
            connection.execute(update(jobs).filter_by(number=job.number).values(created_at=day))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test", choices=["train", "test"])
    parser.add_argument("--foreign", nargs="*", default=[], help="in languages it does not read")
    parser.add_argument("--rows", type=int, default=2000, help="reviews a day, at most")
    parser.add_argument("--model")
    options = parser.parse_args()
    logging.getLogger("siftwell").setLevel(logging.ERROR)
    cases = make_cases(options.data, options.split, options.rows, options.foreign)

    with tempfile.TemporaryDirectory() as home, Service(Settings(home=Path(home))) as service:
        for case in cases:
            submit_days(service, case, options.model)
        watch_drift(service.database)
        reports = {report.source: report for report in drift_report(service.database)}

    print(
        "| case | last day's reviews | unknown | flagged | outcome | shifts |\n" + "|---" * 6 + "|"
    )
    wrong = 0
    for case in cases:
        last, *earlier = reports[case.name].days
        right = bool(last.shifts) == case.should_warn and not any(day.shifts for day in earlier)
        wrong += not right
        outcome = ("warns" if last.shifts else "quiet") + ("" if right else " (WRONG)")
        shifts = ", ".join(
            f"{shift.measure} {shift.subject or ''} {shift.difference:.2f}" for shift in last.shifts
        )
        print(
            f"| {case.name} | {last.reviews:,} | {last.sample.unknown_rate:.1%} "
            f"| {last.sample.flagged_share:.1%} | {outcome} | {shifts} |"
        )
    print(f"\n{len(cases) - wrong} of {len(cases)} cases are right, with the model {last.model}.")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
