import csv
import io
import json
import re
from html import unescape

import pytest

from siftwell.insight.drift.watch import watch_drift
from siftwell.insight.trends.watch import watch_trends
from siftwell.store.access.tokens import Role, create_token
from tests.support.shop import MONDAY, Shop


@pytest.fixture
def shop(site):
    shop = Shop(site.rig)
    for product in ("lamp", "desk & chair", None):
        shop.add_weeks(2, 2, 12, product=product)
    shop.add(30, "negative", words="=The zipper broke.", product="desk & chair")
    shop.add(2, "doubtful", product=None)
    shop.add(9, "positive", product="lamp")
    shop.score()
    return shop


def links(page, start):
    found = re.findall(rf'href="({start}\?[^"]*)"[^>]*>(.*?)</a>', page.text)
    return [(unescape(address), words) for address, words in found]


def total(page):
    return int(re.search(r"<h1>([\d,]+) review", page.text)[1])


def test_every_count_leads_to_that_many_reviews(each_database, site, shop):
    visitor = site.signed_in()
    watch_drift(site.rig.database)
    for path in (
        "/trends",
        "/trends?by=product&group=",
        f"/phrases?source=shop&since={MONDAY}",
        "/overview",
    ):
        counts = {link for link in links(visitor.get(path), "reviews") if link[1].isdigit()}
        assert counts, path
        for address, count in counts:
            assert total(visitor.get(address)) == int(count), address


def test_the_worst_group_leads_and_its_warning_is_on_the_overview(site, shop):
    visitor = site.signed_in()
    groups = visitor.get("/trends").text.partition('id="groups"')[2]
    assert re.findall("<bdi>(.*?)</bdi></a>", groups) == ["desk &amp; chair", "lamp", "(none)"]
    assert groups.count("Beyond chance") == 1
    watch_trends(site.rig.database)
    overview = visitor.get("/overview")
    assert "zipper broke" in overview.text
    assert "Week of 3 Mar 2025" in visitor.get(links(overview, "trends")[0][0]).text


def test_paging_and_export_hold_the_same_reviews(each_database, site, shop):
    visitor = site.signed_in()
    first = visitor.get("/reviews?source=shop&label=negative&search=")
    second = visitor.get(unescape(re.search('rel="next" href="(.*?)"', first.text)[1]))
    shown = re.findall(r"<bdi>(r\d+)</bdi>", first.text + second.text)
    (address,) = (address for address, name in links(first, "export") if name == "CSV")
    rows = list(csv.DictReader(io.StringIO(visitor.get(address).content.decode("utf-8-sig"))))
    assert len(shown) == total(second) == 44 and sorted(shown) == sorted(row["id"] for row in rows)
    assert not any(row["text"].startswith("=") for row in rows)


def test_the_routes_answer_as_the_command_does_and_keep_to_a_tokens_reach(site, shop, siftwell):
    visitor = site.visitor()
    tokens = {
        source: site.rig.database.commit(create_token, source, Role.REVIEWER, [source])
        for source in ("shop", "other")
    }

    def get(path, source="shop"):
        return visitor.get(path, headers={"Authorization": f"Bearer {tokens[source]}"})

    printed = siftwell("trends", "--source", "shop", "--by", "product", "--per", "day", "--json")
    assert get("/v1/trends?source=shop&by=product&per=day").json() == json.loads(printed.stdout)
    assert get(f"/v1/trends/phrases?source=shop&since={MONDAY}").json()["negative"] == 32
    assert get("/v1/trends/reviews?source=shop&waiting=true").text.count("\n") == 2
    for query in ("per=year", "by=sku", "group=lamp", "search=%00", f"phrase={'x' * 201}"):
        assert get(f"/v1/trends?source=shop&{query}").status_code == 422

    (key,), *_ = site.rig.sql("SELECT review_key FROM source_reviews")
    watch_trends(site.rig.database)
    visitor.post("/sign-in", data={"token": tokens["other"]})
    for path in (
        "v1/trends",
        "v1/trends/phrases",
        "v1/trends/reviews",
        "trends",
        "reviews",
        "phrases",
        "export",
    ):
        assert get(f"/{path}?source=shop", "other").status_code == 403
    assert (
        "zipper" not in visitor.get("/overview").text and "lamp" not in visitor.get("/trends").text
    )
    named = {"Siftwell-Reviewer": "other"}
    answer = visitor.post(f"/reviews/{key}/verdict", json={"verdict": "mixed"}, headers=named)
    assert answer.status_code == 404


def test_no_date_breaks_a_page(site, shop):
    visitor = site.signed_in()
    for day in ("0001-01-01", "9999-12-31", MONDAY):
        for name in ("since", "until", "period", "scored"):
            for path in ("trends?per=day", "trends?per=month", "reviews?", "phrases?"):
                assert visitor.get(f"/{path}&source=shop&{name}={day}").status_code == 200


def test_correcting_an_aspect_moves_its_count_and_leaves_the_others(each_database, site):
    classes = ["not_mentioned", "negative", "neutral", "positive"]
    shop = Shop(site.rig)
    shop.add(1, "positive")
    shop.score(
        model=site.rig.make_model({"classes": classes, "aspects": ["fit", "price"]}, "aspects")
    )
    outputs = json.dumps({"aspect_fit": "positive", "aspect_price": "negative"})
    site.rig.sql(f"UPDATE source_reviews SET outputs = '{outputs}'")
    visitor = site.signed_in()
    page = visitor.get("/reviews?source=shop&by=aspect&group=fit").text
    key, said = re.search(r"data-key=\"(.*?)\".*data-aspects='(.*?)'", page).groups()
    body = {"aspects": json.loads(said) | {"fit": "negative"}}
    answer = visitor.post(
        f"/reviews/{key}/verdict", json=body, headers={"Siftwell-Reviewer": "desk-one"}
    )
    assert answer.json() == {"final_label": "negative"}
    for aspect in ("fit", "price"):
        assert (
            total(visitor.get(f"/reviews?source=shop&by=aspect&group={aspect}&label=negative")) == 1
        )
