import pytest
from playwright.sync_api import expect

from siftwell.api.pages import first_sign_in_path
from siftwell.insight.drift.watch import watch_drift
from tests.support.browser import chromium
from tests.support.rig import reviews
from tests.support.shop import Shop

MARKUP = "<img src=x onerror=alert(1)><b>"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, site):
    """Signs a new browser in. No page may throw, break its policy or call another host."""
    faults, contexts = [], []

    def open_page(**device):
        contexts.append(browser.new_context(**device))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(site.url) or faults.append(sent.url))
        page.goto(site.url + first_sign_in_path(site.rig.service))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


def test_the_overview_follows_jobs_the_queue_and_drift(site, visit):
    site.flag(reviews(20), source=MARKUP)
    watch_drift(site.rig.database)
    backfill = site.rig.add(reviews(30))
    for _ in range(10):
        site.rig.add([])
    page = visit()
    page.clock.install()
    page.get_by_role("link", name="Overview").click()
    job = page.get_by_role("row").filter(has_text=backfill.id)
    expect(job).to_contain_text("0 of 30")
    expect(page.locator("#to-review")).to_have_text("20")
    expect(page.locator(".source summary bdi")).to_have_text(MARKUP)
    expect(page.locator(".words")).to_have_text("review, number")

    page.locator(".source summary").click()
    site.flag(["one more"])
    page.clock.run_for(5000)
    expect(page.locator("#to-review")).to_have_text("21")
    expect(page.locator(".words")).to_be_hidden()


def test_the_overview_says_when_it_stands_still(site, visit):
    site.flag(reviews(2))
    page = visit(viewport={"width": 360, "height": 400})
    page.clock.install()
    page.goto(f"{site.url}/overview")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.locator(".jobs code").select_text()
    site.flag(["one more"])
    page.clock.run_for(5000)
    expect(page.get_by_text("Updates are paused")).to_be_in_viewport()
    expect(page.locator("#to-review")).to_have_text("2")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#to-review")).to_have_text("3")

    page.locator("#to-docs").scroll_into_view_if_needed()
    page.context.set_offline(True)
    page.clock.run_for(5000)
    expect(page.get_by_text("Siftwell does not answer")).to_be_in_viewport(ratio=1)


def test_a_point_of_the_chart_leads_to_reviews_whose_label_can_be_corrected(site, visit):
    shop = Shop(site.rig, MARKUP)
    shop.add_weeks(1, 30, 5, product=MARKUP)
    shop.add(9, "negative", words=f"{MARKUP} The zipper broke.", product="'lamp'")
    shop.add(11, "positive", product=MARKUP)
    shop.score()
    page = visit(viewport={"width": 360, "height": 640})
    page.get_by_role("link", name="Trends").click()
    expect(page.locator("#negative")).to_have_text("45.0%")
    expect(page.locator("#new blockquote").first).to_contain_text(MARKUP)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    point = "(({x, y}) => ({x, y}))(Chart.getChart('chart').getDatasetMeta(0).data[1])"
    page.locator("#chart").click(position=page.evaluate(point))
    expect(page.get_by_role("heading", level=1)).to_have_text("9 reviews")

    page.get_by_label("Search").fill("ZIPPER")
    page.keyboard.press("Enter")
    expect(page.locator(".text mark")).to_have_text(["zipper"] * 9)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.locator(".verdict select").first.select_option("positive")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".verdict small").first).to_have_text("Saved")
    page.get_by_role("link", name="Trends of").click()
    expect(page.locator("#negative")).to_have_text("40.0%")
    page.get_by_label("Per", exact=False).first.select_option("month")
    expect(page.get_by_role("heading", level=1)).to_have_text("March 2025")
