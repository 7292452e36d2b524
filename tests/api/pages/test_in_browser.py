import pytest
from playwright.sync_api import expect

from siftwell.api.pages import first_sign_in_path
from siftwell.insight.drift.watch import watch_drift
from siftwell.store.review.highlights import lacking_highlights, save_highlights
from tests.support.browser import chromium
from tests.support.rig import reviews
from tests.support.servers import wait_until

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


def shown(page):
    expect(page.locator("#text")).not_to_be_empty()
    return page.locator("#text").text_content()


def answers(site):
    return {text: (verdict, note) for text, verdict, note, _ in site.verdicts()}


def test_the_queue_is_worked_by_keyboard_alone(site, visit):
    site.flag(reviews(3))
    page = visit()
    first = shown(page)
    page.keyboard.type("n1 or 2, unsure\n1")
    second = shown(page)
    page.keyboard.type("su")
    assert shown(page) == second
    page.keyboard.press("u")
    assert (shown(page), page.input_value("#note")) == (first, "1 or 2, unsure")
    page.keyboard.type("4s")
    third = shown(page)
    page.keyboard.down("2")
    expect(page.get_by_text("Go back to those you skipped")).to_be_visible()
    expect(page.locator("#left")).to_have_text("1")
    assert answers(site) == {first: ("mixed", "1 or 2, unsure"), third: ("positive", None)}


def test_verdicts_outlast_an_outage_and_two_reviewers_share_no_review(site, visit):
    site.flag(reviews(8))
    page, other = visit(), visit()
    theirs = shown(other)
    shown(page)
    page.context.set_offline(True)
    page.keyboard.down("1")
    page.keyboard.down("1")  # Held down, which judges nothing more.
    page.get_by_role("button", name="Positive").dblclick()
    page.keyboard.type(" 2")
    expect(page.get_by_role("alert")).to_contain_text("Not saved yet: 3")
    assert answers(site) == {}
    page.context.set_offline(False)
    expect(page.locator("#problem")).to_be_hidden()
    assert sorted(answers(site).values()) == [("negative", None), *[("positive", None)] * 2]
    assert theirs not in {shown(page), *answers(site)}


def test_on_a_phone_text_stays_text_and_marks_fall_on_their_words(site, visit):
    text = f"😀👍🏽 {MARKUP} dreadful {'w' * 300}\n" + "and so on " * 300
    site.flag([text])
    start = text.index("dreadful")
    site.rig.sql("UPDATE review_items SET highlights = NULL")
    waiting = site.rig.database.fetch(lacking_highlights)
    site.rig.database.commit(save_highlights, waiting, [[(0, 1, 0.3), (start, start + 8, 0.6)]])
    page = visit(viewport={"width": 360, "height": 640}, is_mobile=True, has_touch=True)
    assert shown(page) == text
    assert page.locator("#text *").all_text_contents() == ["😀", "dreadful"]
    assert page.evaluate("[innerWidth, document.documentElement.scrollWidth]") == [360, 360]
    expect(page.locator("#skip")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Cannot judge").tap()
    assert wait_until(lambda: answers(site), "the verdict") == {text: ("cannot_judge", None)}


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
