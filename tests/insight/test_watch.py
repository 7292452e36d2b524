import json
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import update

from siftwell.insight.drift import watch
from siftwell.insight.drift.report import drift_report
from siftwell.insight.drift.watch import watch_drift
from siftwell.models.bundle import build_bundle, write_bundle
from siftwell.models.manifest import Baseline, Manifest
from siftwell.store.insight.drift import shifted_sources, unmeasured_days
from siftwell.store.jobs.tables import jobs
from siftwell.store.webhooks import Event, save_webhook
from tests.support.rig import review_table
from tests.support.stand_ins.scorer import probability

HOTEL = ["room", "bed", "staff", "pool", "clean", "view", "lobby", "towel"]
FILM = ["plot", "actor", "scene", "script", "camera", "ending", "cast", "sequel"]
SPANISH = ["Habitación", "cama", "limpia", "piscina", "vista", "toalla", "muy", "buena"]


class Source:
    def __init__(self, rig):
        self.rig, self.random = rig, random.Random(0)
        baseline = Baseline(
            rows=1000,
            unknown_rate=0.02,
            flagged_share=0.6,
            label_shares={"negative": 0.5, "positive": 0.5},
            confidence_shares=[0] * 10 + [0.1] * 10,
        )
        task = {"classes": ["negative", "positive"]}
        manifest = Manifest(tokenizer={}, network={}, task=task, baseline=baseline)
        rig.model = str(rig.folder / "model")
        write_bundle(build_bundle(manifest, HOTEL + FILM, {}), rig.model)
        hook = {"address": "", "sealed_url": "", "sealed_secret": ""}
        rig.database.commit(save_webhook, **hook, events=[Event.DRIFT_WARNING])

    def texts(self, words, rows=60):
        return [" ".join(self.random.choices(words, k=30)) for _ in range(rows)]

    def send(self, texts, days_ago=0, **options):
        table = review_table(texts, [f"r{number}" for number in range(len(texts))])
        job = self.rig.submit([table], **{"source": "shop"} | options)
        self.rig.score(job)
        then = datetime.now(UTC) - timedelta(days_ago)
        with self.rig.database.write() as connection:
            connection.execute(update(jobs).filter_by(number=job.number).values(created_at=then))
        return job

    def send_days(self, *days):
        for age, words in reversed(list(enumerate(reversed(days)))):
            self.send(self.texts(words), age)

    def days(self):
        watch_drift(self.rig.database)
        (report,) = drift_report(self.rig.database)
        return report.days[::-1]

    def states(self):
        return [day.state for day in self.days()]

    def warnings(self):
        return [json.loads(body)["data"] for (body,) in self.rig.sql("SELECT body FROM outbox")]


@pytest.fixture
def shop(make_rig):
    return Source(make_rig(batch_bytes=100_000))


@pytest.fixture
def shop_on_each_database(each_database, shop):
    return shop


def test_a_new_language_warns_once_however_many_watch(shop_on_each_database, caplog):
    shop = shop_on_each_database
    shop.send_days(HOTEL, HOTEL, SPANISH)
    with ThreadPoolExecutor() as pool:
        list(pool.map(watch_drift, [shop.rig.database] * 3))
    shop.send(shop.texts(SPANISH))

    assert shop.states() == ["steady", "steady", "shifted"]
    today = shop.days()[-1]
    assert (today.reviews, today.sample.unknown_rate, today.baseline.unknown_rate) == (120, 1, 0.02)
    assert {each.word for each in today.unknown_words} == {word.lower() for word in SPANISH}
    assert shop.rig.database.fetch(shifted_sources) == {"shop": True}
    assert shop.rig.database.fetch(unmeasured_days) == []
    (warning,) = shop.warnings()
    assert (warning["source"], warning["day"]) == ("shop", today.day)
    assert caplog.text.count("Drift in shop") == 1
    assert "piscina" not in f"{warning}{caplog.text}"


def test_a_far_domain_shifts_though_every_word_is_known(shop):
    shop.send_days(HOTEL, FILM, HOTEL)
    assert shop.states() == ["steady", "shifted", "steady"]
    assert [shift.measure for shift in shop.days()[1].shifts] == ["wording"]
    assert shop.rig.database.fetch(shifted_sources) == {"shop": False}


def test_a_shift_names_its_label_and_phrases_which_erasure_takes_away(
    shop_on_each_database, siftwell
):
    shop = shop_on_each_database
    for days_ago, words, chance in ((1, HOTEL, range(60, 100)), (0, FILM, range(40))):
        texts = (text for text in shop.texts(words, 400) if int(100 * probability(text)) in chance)
        shop.send(list(texts)[:60], days_ago)
    today = shop.days()[-1]
    assert "reviews labelled negative rose from 0% to 100%" in today.summary
    assert today.phrases and all(set(each.word.split()) <= set(FILM) for each in today.phrases)
    assert f"New phrases: {today.phrases[0].word}" in siftwell("report").stdout
    siftwell("erase", "--source", "shop", *(f"r{number}" for number in range(60)))
    assert shop.days()[-1].phrases == []


def test_a_second_model_does_not_clear_the_warning(shop):
    shop.send_days(HOTEL, FILM)
    other = shop.rig.make_model({"classes": ["bad", "good"]})
    shop.send(shop.texts(HOTEL), model=other)
    assert sorted(shop.states()) == ["shifted", "steady", "steady"]
    assert shop.rig.database.fetch(shifted_sources) == {"shop": True}


def test_a_small_day_can_shift_but_is_never_steady(shop):
    for days_ago, words in ((2, HOTEL), (1, HOTEL), (0, FILM)):
        shop.send(shop.texts(words, 30), days_ago)
    assert shop.states() == ["too_few", "too_few", "shifted"]


def test_a_source_unlike_the_baseline_warns_once_and_becomes_usual(shop):
    shop.send_days(*[SPANISH + HOTEL] * 8, FILM)
    assert shop.states() == ["shifted"] * 7 + ["steady", "shifted"]
    references = [warning["shifts"][0]["against"] for warning in shop.warnings()]
    assert sorted(references) == ["baseline", "usual_days"]


def test_on_the_first_day_later_jobs_are_compared_with_the_first(shop_on_each_database):
    shop = shop_on_each_database
    shop.send(shop.texts(HOTEL), source=None)
    assert shop.states() == ["steady"]
    shop.send(shop.texts(FILM), source=None)
    assert [shift.against for shift in shop.days()[0].shifts] == ["first_job"]
    assert [warning["source"] for warning in shop.warnings()] == [None]


def test_a_jobs_own_threshold_is_not_drift(shop):
    shop.send(shop.texts(HOTEL), 1, threshold=0)
    shop.send(shop.texts(HOTEL), 0, threshold=1)
    assert shop.states() == ["steady", "steady"]


def test_only_new_scores_count_and_too_few_are_not_judged(shop):
    known = shop.texts(HOTEL)
    shop.send(known, 2)
    shop.send(known, 1)
    shop.send([*known, "", *shop.texts(SPANISH, 3)])
    assert [(day.state, day.reviews, day.sample.rows) for day in shop.days()] == [
        ("steady", 60, 60),
        ("too_few", 0, 0),
        ("too_few", 3, 3),
    ]


def test_the_sample_is_bounded_and_spread_over_the_day(shop_on_each_database, monkeypatch):
    shop = shop_on_each_database
    monkeypatch.setattr(watch, "SAMPLE_SIZE", 100)
    shop.send(shop.texts(HOTEL, 300) + shop.texts(SPANISH, 150))
    shop.send(shop.texts(SPANISH, 150))
    (day,) = shop.days()
    assert day.reviews == 600 and 95 <= day.sample.rows <= 105
    assert day.sample.unknown_rate == pytest.approx(0.5, abs=0.03)


def test_erasing_a_review_erases_its_words(shop_on_each_database, siftwell):
    shop = shop_on_each_database
    shop.send(["🙂 room Ångström", "Ångström bed", "staff Lonely", "zzyx", "zzyx"])
    assert [each.word for each in shop.days()[0].unknown_words] == ["ångström", "zzyx"]
    assert "ngstr" not in str(shop.rig.sql("SELECT * FROM drift_days, drift_words"))
    siftwell("erase", "--source", "shop", "r0", "r1")
    assert [each.word for each in shop.days()[0].unknown_words] == ["zzyx"]


def test_the_report_prints_for_people_and_for_programs(shop, siftwell):
    assert "No job has ended" in siftwell("report").stdout
    shop.send_days(HOTEL, SPANISH)
    shop.send([""], source="empty")
    printed = siftwell("report").stdout
    assert printed.startswith("shop: WARNING") and "habitación" in printed and "baseline" in printed
    arguments = ("report", "--json", "--source", "shop", "--days", 1)
    (source,) = json.loads(siftwell(*arguments).stdout)["sources"]
    assert source["warning"] and [day["state"] for day in source["days"]] == ["shifted"]


def test_a_report_on_a_mistyped_source_says_so(siftwell):
    assert "No source is called 'shpo'" in siftwell("report", "--source", "shpo", status=1).stderr
