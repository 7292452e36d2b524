import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from siftwell.insight.trends import watch
from siftwell.insight.trends.watch import watch_trends
from siftwell.scheduler.webhooks import add_webhook, deliver_webhooks
from siftwell.store.webhooks import Event
from tests.support.serving import receiving
from tests.support.shop import MONDAY, Shop


@pytest.fixture
def shop(each_database, make_rig, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(watch, "_REST", 0)
    shop = Shop(make_rig(batch_bytes=100_000))
    shop.add_weeks(4, 4, 16, buyer="Ingeborg")
    shop.add_weeks(4, 40, 160, buyer="others")
    return shop


@pytest.fixture
def received(shop):
    with receiving() as receiver:
        add_webhook(shop.rig.service, receiver.url, [Event.TREND_WARNING])

        def deliver():
            deliver_webhooks(shop.rig.service)
            return [json.loads(request.body)["data"] for request in receiver.requests]

        yield deliver


def test_a_rise_is_announced_once_with_its_phrases(shop, received):
    shop.score()
    watch_trends(shop.rig.database)
    assert received() == []
    shop.add(60, "negative", words="Charged twice!", buyer="others")
    shop.add(60, "positive", buyer="others")
    shop.score()
    with ThreadPoolExecutor() as pool:
        list(pool.map(watch_trends, [shop.rig.database] * 3))
    shop.add(5, "negative", buyer="others")
    shop.score()
    watch_trends(shop.rig.database)
    (warning,) = received()
    assert warning.pop("phrases")[0] == {"phrase": "charged twice", "reviews": 60}
    assert warning == {
        **{"id": 1, "source": "shop", "period": MONDAY.isoformat(), "by": None, "group": None},
        **{"reviews": 120, "negative": 60, "reviews_before": 880, "negative_before": 176},
    }


@pytest.mark.parametrize("is_erased", [False, True])
def test_a_groups_warning_stores_no_words_and_loses_them_with_its_reviews(
    shop, received, siftwell, caplog, is_erased
):
    shop.add(18, "negative", words="The zipper broke.", buyer="Ingeborg")
    shop.add(40, "negative", buyer="others")
    shop.add(160, "positive", buyer="others")
    shop.score()
    watch_trends(shop.rig.database)
    stored = f"{shop.rig.sql('SELECT * FROM trend_warnings, outbox')}{caplog.text}"
    assert "buyer" in stored and "zipper" not in stored and "Ingeborg" not in stored
    if is_erased:
        siftwell("erase", "--source", "shop", "--where", "buyer=Ingeborg")
    (warning,) = received()
    named = [each["phrase"] for each in warning["phrases"][:1]]
    expected = (None, []) if is_erased else ("Ingeborg", ["zipper broke"])
    assert (warning["by"], warning["group"], named) == ("buyer", *expected)
