import json
from collections import Counter
from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from siftwell.insight.trends.complaints import find_complaints
from siftwell.insight.trends.table import last_day_of, period_of, read_trends
from siftwell.records import STARS_COLUMN
from siftwell.review.verdicts import correct_review
from siftwell.store.insight.counts import Per
from siftwell.store.insight.reading import (
    count_up_to,
    first_page_and_count,
    page_of_reviews,
    sample_reviews,
)
from siftwell.store.insight.slices import Slice, read_shape
from tests.support.rig import review_table
from tests.support.shop import MONDAY, Shop

SUNDAY = MONDAY - timedelta(1)


@pytest.fixture
def shop(each_database, make_rig):
    return Shop(make_rig(batch_bytes=100_000))


@pytest.fixture
def trends(siftwell):
    def run(*options):
        rows = json.loads(siftwell("trends", "--source", "shop", "--json", *options).stdout)
        return [{name: each for name, each in row.items() if name != "shares"} for row in rows]

    return run


def test_reviews_are_counted_by_period_group_and_final_label(shop, trends, siftwell):
    shop.add(2, "negative", SUNDAY, product="lamp")
    shop.add(3, "positive", MONDAY, product="lamp")
    shop.add(1, "positive", MONDAY, product=None)
    doubtful = shop.add(2, "doubtful", MONDAY + timedelta(6), product="desk")
    shop.score()
    shop.rig.score(shop.rig.submit([review_table(["", "elsewhere"])], source="other"))
    ((key,),) = shop.rig.sql(f"SELECT review_key FROM reviews WHERE given_id = '{doubtful[0]}'")
    correct_review(shop.rig.service, key, "mixed", "ann")

    def row(period, negative, positive, mixed, waiting, **group):
        labels = {"negative": negative, "positive": positive, "mixed": mixed}
        return {
            "period": period,
            **group,
            "reviews": sum(labels.values()),
            **labels,
            "waiting": waiting,
        }

    assert trends() == [row("2025-02-24", 2, 0, 0, 0), row("2025-03-03", 1, 4, 1, 1)]
    assert trends("--per", "month") == [row("2025-03-01", 3, 4, 1, 1)]
    assert trends("--by", "product", "--per", "day", "--since", MONDAY) == [
        row("2025-03-03", 0, 1, 0, 0, product=None),
        row("2025-03-03", 0, 3, 0, 0, product="lamp"),
        row("2025-03-09", 1, 0, 1, 1, product="desk"),
    ]
    assert [each["reviews"] for each in trends("--until", MONDAY)] == [2, 4]
    assert "16.7% (3-56)" in siftwell("trends", "--source", "shop").stdout
    (other,) = read_trends(shop.rig.database, Slice("other"), Per.WEEK).as_json()
    assert other["reviews"] == 1


def test_a_mistake_is_named(make_rig, siftwell):
    shop = Shop(make_rig())
    shop.add(1, "negative", reviews="12", **{'the "size"': "L"})
    shop.score()
    for options, message in (
        (["--source", "shpo"], "shpo"),
        (["--source", "shop", "--by", "sku"], "Use one of: input_reviews"),
        (["--source", "shop", "--by", "aspect"], "--model aspects"),
        (["--source", "shop", "--since", MONDAY, "--until", SUNDAY], "Swap"),
    ):
        assert message in siftwell("trends", *options, status=1).stderr
    for by, value in (("input_reviews", "12"), ('the "size"', "L")):
        (row,) = read_trends(shop.rig.database, Slice("shop", by=by), Per.WEEK).as_json()
        assert (row[by], row["reviews"]) == (value, 1)


def test_any_models_aspects_split_the_reviews_that_mention_them(shop, trends):
    classes = ["not_mentioned", "negative", "neutral", "positive"]
    model = shop.rig.make_model({"classes": classes, "aspects": ["fit", "ease_of_use"]}, "aspects")
    shop.add(3, "positive")
    shop.score(model=model)
    said = ("negative", "positive"), ("negative", "not_mentioned"), ("positive", "not_mentioned")
    for (key,), (fit, ease) in zip(
        shop.rig.sql("SELECT review_key FROM source_reviews"), said, strict=True
    ):
        outputs = json.dumps({"aspect_fit": fit, "aspect_ease_of_use": ease}).replace(":", "\\:")
        shop.rig.sql(f"UPDATE source_reviews SET outputs = '{outputs}' WHERE review_key = {key}")
    found = {row["aspect"]: (row["reviews"], row["negative"]) for row in trends("--by", "aspect")}
    assert found == {"fit": (3, 2), "ease_of_use": (1, 0)}
    assert find_complaints(shop.rig.database, Slice("shop", by="aspect", group="fit")).negative == 2


def test_search_ignores_case_and_accents_and_takes_every_character_as_itself(shop):
    for words in (
        "Très LENT",
        "tres lentement",
        "ПЛОХО",
        "100% (a+b) \\d",
        "包装破损",
        "it’s\nlate",
    ):
        shop.add(1, "negative", words=words)
    shop.score()

    def matches(**sought):
        with shop.rig.database.read() as connection:
            shape = read_shape(connection, "shop")
            return count_up_to(connection, shape, Slice("shop", **sought), None)

    assert (matches(search="tres lent"), matches(phrase="tres lent")) == (2, 1)
    for words in ("плохо", "0% (a+b) \\d", "装破", "It's late", "%", "\\"):
        assert matches(search=words) == 1, words
    assert (matches(search=".*"), matches(search="[^-]{2"), matches(phrase="破损")) == (0, 0, 1)


def test_phrases_tell_the_new_complaint_from_the_usual_one(shop, siftwell):
    shop.add_weeks(2, 40, 0, words="Slow delivery.")
    shop.add(40, "negative", words="Slow delivery.")
    shop.add(12, "negative", words="The zipper broke.")
    shop.add(60, "positive")
    shop.score()
    options = ("trends", "--source", "shop", "--since", MONDAY, "--phrases")
    found = json.loads(siftwell(*options, "--json").stdout)
    assert (found["negative"], found["sampled"], found["new"]["reviews"]) == (52, False, 80)
    new, typical = (found[name]["phrases"][0] for name in ("new", "typical"))
    assert (new["phrase"], new["reviews"], typical["phrase"]) == (
        "zipper broke",
        12,
        "slow delivery",
    )
    assert Counter(example["before"] + example["words"] for example in new["examples"]) == {
        "The zipper broke": 3
    }
    assert "12  zipper broke" in siftwell(*options).stdout


@given(st.dates(date(1900, 1, 1), date(2200, 1, 1)), st.sampled_from(Per))
def test_periods_follow_one_another_and_weeks_start_on_monday(day, per):
    first = period_of(day, per)
    assert first <= day <= last_day_of(first, per) == period_of(day, per, 1) - timedelta(1)
    assert {Per.DAY: first == day, Per.WEEK: first.weekday() == 0, Per.MONTH: first.day == 1}[per]


def test_half_a_star_counts_with_the_whole_one_below(shop, trends):
    for stars in (3.5, 4.5, 4.0, None):
        shop.add(1, "positive", **{STARS_COLUMN: stars})
    shop.score()
    assert [(row["stars"], row["reviews"]) for row in trends("--by", "stars")] == [
        (None, 1),
        ("3", 1),
        ("4", 2),
    ]


def test_a_review_counts_once_through_edits_pruning_and_erasure(shop, trends, siftwell):
    shop.add(5, "negative", words="The zipper broke.")
    shop.score()
    again = Shop(shop.rig)  # The same ids.
    again.add(2, "positive")
    again.score()
    siftwell("erase", "--source", "shop", "r4")
    shop.rig.sql(
        "UPDATE jobs SET created_at = '2020-01-01 00:00:00', ended_at = '2020-01-01 00:00:00'"
    )
    siftwell("prune", "--older-than", "1d", "--text-older-than", "1d")
    assert [(row["negative"], row["positive"]) for row in trends()] == [(2, 2)]
    assert find_complaints(shop.rig.database, Slice("shop")).negative == 0


def test_a_searchs_first_page_comes_with_its_count(shop):
    texts = [f"review {number} {'Refund' * (number % 2)}" for number in range(20)]
    shop.rig.score(shop.rig.submit([review_table(texts)], source="shop"))
    part = Slice("shop", search="refund")
    with shop.rig.database.read() as connection:
        shape = read_shape(connection, "shop")
        page = page_of_reviews(connection, shape, part, None, 3)
        assert first_page_and_count(connection, shape, part, 3, 100) == (page, 10)
        assert first_page_and_count(connection, shape, part, 3, 5) == (page, 5)


def test_a_sample_of_numbered_ids_comes_from_all_over(make_rig):
    rig, ids = make_rig(batch_bytes=10**6), [str(number) for number in range(1000, 5000)]
    rig.score(rig.submit([review_table(ids, ids)], source="shop"))
    shape = rig.database.fetch(read_shape, "shop")
    for rows in (100, 400):
        sample = rig.database.fetch(
            sample_reviews, shape, Slice("shop"), negative=True, rows=rows, size=10**6
        )
        fifths = Counter(int(text) // 800 for text in sample.reviews["text"].to_pylist())
        assert fifths.total() == rows and max(fifths.values()) < 0.3 * rows
