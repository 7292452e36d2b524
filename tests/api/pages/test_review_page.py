"""The review page and the list of judged reviews in Chromium, on PostgreSQL, behind a proxy."""

from contextlib import ExitStack
from dataclasses import replace
from datetime import date

import pytest
from playwright.sync_api import expect

from siftwell.api.pages import first_sign_in_path
from siftwell.service import Service
from siftwell.store.access.tokens import Role, create_token, revoke_token
from siftwell.store.review.highlights import lacking_highlights, save_highlights
from tests.support.browser import chromium
from tests.support.proxy import proxying
from tests.support.review_queue import Queue
from tests.support.rig import reviews
from tests.support.servers import wait_until
from tests.support.serving import serving

MARKUP = "<img src=x onerror=alert(1)><b>"

expect.set_options(timeout=30_000)


class Team(Queue):
    """Reviewers with browsers. No page may throw, break its policy or leave the prefix."""

    def __init__(self, rig, browser, stack):
        super().__init__(rig)
        self.browser, self.stack, self.faults = browser, stack, []
        self.direct = stack.enter_context(serving(rig.service))
        self.proxy = stack.enter_context(proxying(sift=self.direct))
        self.url = f"{self.proxy.url}/sift"

    def tab(self, context):
        page = context.new_page()
        page.on("pageerror", self.faults.append)
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("console", lambda line: "Policy" in line.text and self.faults.append(line.text))
        page.on("request", lambda sent: self.is_ours(sent.url) or self.faults.append(sent.url))
        return page

    def is_ours(self, url):
        return url.startswith(self.url) or url.endswith("/favicon.ico")

    def visit(self, name, path="review", sources=None, context=None, **device):
        page = self.tab(context or self.stack.enter_context(self.browser.new_context(**device)))
        page.goto(f"{self.url}/{path}")
        token = self.database.commit(create_token, name, Role.REVIEWER, sources)
        page.get_by_label("Reviewer's token").fill(token)
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(f"{self.url}/{path}")
        return page

    def answers(self):
        return self.rig.sql("SELECT reviewer, verdict, note FROM verdicts ORDER BY id")

    def wait_for(self, answers):
        wait_until(lambda: self.answers() == answers, f"the answers {answers}")


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def make_team(postgres, make_rig, browser):
    teams = []
    with ExitStack() as stack:

        def make(**settings):
            teams.append(Team(make_rig(**{"audit_share": 0} | settings), browser, stack))
            return teams[-1]

        yield make
    assert [fault for team in teams for fault in team.faults] == []


@pytest.fixture
def team(make_team):
    return make_team()


def shown(page):
    expect(page.locator("#text")).not_to_be_empty()
    return page.locator("#text").text_content()


def press_russian(page, letter, code):
    page.locator("body").dispatch_event("keydown", {"key": letter, "code": code})


def test_the_queue_is_worked_by_keyboard_alone_on_any_layout(team):
    team.score(reviews(3))
    page = team.visit("anna")
    first = shown(page)
    press_russian(page, "т", "KeyN")
    page.keyboard.type("1 or 2, unsure\n1")
    second = shown(page)
    press_russian(page, "ы", "KeyS")
    assert shown(page) != second
    press_russian(page, "г", "KeyU")
    assert shown(page) == second
    page.keyboard.press("u")
    assert (shown(page), page.input_value("#note")) == (first, "1 or 2, unsure")
    page.keyboard.type("4nask Ben\ns")
    third = shown(page)
    page.keyboard.press("2")

    page.get_by_role("button", name="Undo").click()
    page.keyboard.type("   ")
    assert shown(page) == third
    page.keyboard.press("2")
    expect(page.get_by_text("Go back to those you skipped")).to_be_visible()
    expect(page.locator("#left")).to_have_text("1")
    assert team.answers() == [("anna", "mixed", "1 or 2, unsure"), ("anna", "positive", None)]

    other = team.visit("Бен")
    assert shown(other) == second
    expect(other.locator("#remarks")).to_have_text("anna skipped this: ask Ben")


def test_answers_outlast_an_outage_and_a_reload_in_it(team):
    team.score(reviews(8))
    page, other = team.visit("anna"), team.visit("ben")
    theirs = shown(other)
    shown(page)
    team.proxy.is_down = True
    page.keyboard.down("1")
    page.keyboard.down("1")  # Held down, which judges nothing more.
    page.get_by_role("button", name="Positive").dblclick()
    page.keyboard.type("nkept\n3")
    expect(page.get_by_role("alert")).to_contain_text("Not saved yet: 3")
    assert page.reload().status == 502 and team.answers() == []

    team.proxy.is_down = False
    page.reload()
    given = [("negative", None), ("positive", None), ("neutral", "kept")]
    team.wait_for([("anna", *answer) for answer in given])
    assert theirs not in {shown(page), *team.verdicts()}


def test_a_page_belongs_to_whoever_opened_it(team):
    team.score(reviews(4), source="a&b")
    team.score(["of another source"], source="app")
    page = team.visit("anna", "review?source=a%26b")
    expect(page.locator("#left")).to_have_text("4")
    team.database.commit(revoke_token, "anna")
    next_person = team.visit("ben", "review?source=app", context=page.context)
    shown(next_person)

    page.keyboard.press("1")
    expect(page.get_by_role("alert")).to_contain_text("Someone else has signed in")
    expect(page.locator("#item")).to_be_hidden()
    expect(page.get_by_role("button", name="Positive")).to_be_disabled()
    page.get_by_role("link", name="Reload").click()
    expect(page.locator("#left")).to_have_text("4")
    next_person.keyboard.press("2")
    team.wait_for([("ben", "positive", None)])


def test_signing_out_gives_the_held_reviews_back(team):
    team.score(reviews(2))
    page = team.visit("anna")
    first = shown(page)
    page.route("**/leave*", lambda route: route.abort())
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("**/sign-in")
    assert page.context.cookies() == [] and shown(team.visit("ben")) == first


def test_a_second_reviewer_answers_blind_and_the_list_takes_corrections(make_team):
    team = make_team(overlap_share=1)
    team.score(["Очень ХОРОШО", MARKUP], ["r1", "r2"], source="web")
    page = team.visit("anna", "review?id=r1")
    shown(page)
    page.keyboard.type("nmy reasons\n1")
    expect(page.locator("#empty")).to_be_visible()

    other = team.visit("ben", "judged")
    expect(other.get_by_text("No judged review was found")).to_be_visible()
    other.goto(f"{team.url}/review?id=r1")
    assert shown(other) == "Очень ХОРОШО" and "anna" not in other.content()
    other.keyboard.press("2")
    team.wait_for([("anna", "negative", "my reasons"), ("ben", "positive", None)])
    team.answer(team.export(id="r2"), "mixed", reviewer="anna", note=MARKUP)
    assert team.status().second_opinions == 2

    page.get_by_role("link", name="Judged").click()
    expect(page.locator("#judged .text")).to_have_text([MARKUP, "Очень ХОРОШО"])
    page.get_by_role("searchbox").fill("хорошо")
    page.keyboard.press("Enter")
    expect(page.locator("#judged .remarks li")).to_have_text(
        ["anna said negative: my reasons", "ben said positive"]
    )
    page.get_by_text("Change").click()
    page.get_by_role("button", name="Positive").click()
    expect(page.get_by_role("status")).to_have_text("Saved.")
    assert team.answers()[-1] == ("anna", "positive", "my reasons")
    assert team.status().second_opinions == 1

    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_role("row").filter(has_text="ben")).to_contain_text("100.0%")


def test_each_model_asks_its_own_question_with_keys_of_its_own(team):
    team.dictate(tuple("12345"), {"stars": [0.6, 0, 0, 0, 0.4]})
    team.score_aspects(["aspects"])
    team.dictate(("negative", "neutral", "positive"), {"sentiment": [0.01, 0.19, 0.8]})
    page = team.visit("anna")
    assert shown(page) == "stars"
    expect(page.locator("#verdicts button")).to_have_text(
        ["Q1 star", "W2 stars", "E3 stars", "R4 stars", "T5 stars", "0Cannot judge"]
    )
    page.keyboard.type("25r")
    assert shown(page) == "aspects"
    expect(page.get_by_label("Food")).to_have_value("positive")
    page.get_by_label("Service").select_option("negative")
    page.keyboard.type("a2")
    team.wait_for([("anna", verdict, None) for verdict in ("4", "mixed", "positive")])
    [(aspects,)] = team.rig.sql("SELECT aspects FROM final_labels WHERE text = 'aspects'")
    assert aspects == {"food": "positive", "service": "negative"}


def test_facts_filters_and_what_is_wrong_with_them(team, siftwell):
    facts = {"dates": [date(2026, 3, 1)] * 2, "kept": {"product": [MARKUP, "lamp"]}}
    team.score(["iPhone מכשיר מצוין", "Good (טוב) and cheap"], ["r1", "r2"], source="web", **facts)
    team.score(["private"], source="app")
    page = team.visit("anna", "review?source=web&id=r1", sources=["web"])
    expect(page.locator("#facts dd")).to_have_text(["web", "r1", "2026-03-01", MARKUP])
    expect(page.locator("#text")).to_have_css("direction", "rtl")
    expect(page.locator("#text mark")).to_have_count(0)

    page.get_by_text("Filter", exact=False).first.click()
    page.get_by_label("Id", exact=True).fill("")
    page.get_by_label("Kept column").fill("product=lamp")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#text")).to_have_text("Good (טוב) and cheap")
    expect(page.locator("#text")).to_have_css("direction", "ltr")
    siftwell("erase", "r2", "--source", "web")
    page.keyboard.press("1")
    expect(page.get_by_role("alert")).to_contain_text("has been edited, deleted or erased")

    page.goto(f"{team.url}/review?source=app")
    expect(page.get_by_role("alert")).to_contain_text("does not reach the source 'app'")
    other = team.visit("ben", "review?source=wbe")
    expect(other.get_by_role("alert")).to_have_text(
        "No source is called 'wbe'. Try 'web'.", use_inner_text=True
    )


@pytest.mark.parametrize("width, height", [(320, 568), (568, 320)])
def test_a_small_screen_shows_the_review_and_that_it_goes_on(team, width, height):
    text = f"😀👍🏽 {MARKUP} dreadful {'w' * 300}\n" + "and so on " * 100
    team.score([text])
    start = text.index("dreadful")
    team.rig.sql("UPDATE review_items SET highlights = NULL")
    waiting = team.database.fetch(lacking_highlights)
    team.database.commit(save_highlights, waiting, [[(0, 1, 0.3), (start, start + 8, 0.6)]])
    screen = {"viewport": {"width": width, "height": height}, "is_mobile": True, "has_touch": True}
    page = team.visit("anna", **screen)
    assert shown(page) == text
    assert page.locator("#text *").all_text_contents() == ["😀", "dreadful"]
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.locator("#reading").bounding_box()["height"] > 8 * 24
    for control in [*page.locator("#verdicts button").all(), page.locator("#skip")]:
        expect(control).to_be_in_viewport(ratio=1)
    expect(page.locator("#more")).to_be_visible()
    page.locator("#facts").scroll_into_view_if_needed()
    expect(page.locator("#more")).to_be_hidden()
    page.get_by_role("button", name="Cannot judge").tap()
    team.wait_for([("anna", "cannot_judge", None)])


def test_two_servers_on_one_host_keep_their_sessions_apart(team, browser):
    settings = replace(team.rig.service.settings, database_url="")
    with Service(settings) as second, serving(second) as url, browser.new_context() as context:
        proxy = team.stack.enter_context(proxying(one=team.direct, two=url))
        servers = {team.direct: team.rig.service, url: second}
        servers |= {f"{proxy.url}/one": team.rig.service, f"{proxy.url}/two": second}
        page = context.new_page()
        for address, service in servers.items():
            page.goto(address + first_sign_in_path(service))
        for address in servers:
            page.goto(f"{address}/judged")
            assert page.url == f"{address}/judged"
        assert len(context.cookies()) == 4
