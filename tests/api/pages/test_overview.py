import re
from html import unescape

import pytest

from siftwell.scheduler.control import cancel_job
from siftwell.store.access.tokens import Role, create_token
from siftwell.store.jobs.batches import waiting_batches
from siftwell.store.jobs.refusals import record_refusal
from siftwell.store.jobs.tables import Queue
from siftwell.worker.batch import score_batch
from siftwell.worker.scorers import scorer_cache
from tests.support.rig import reviews

AS_A_BROWSER = {"Accept": "text/html,application/xhtml+xml"}


def words(answer):
    return " ".join(unescape(re.sub("<[^>]*>", " ", answer.text)).split())


def listed(answer):
    return re.findall(r"<code>(job_\w+)</code>", answer.text)


def test_a_cancelled_job_shows_how_far_it_got(site):
    rig = site.rig
    job = rig.add(reviews(40))
    first, *_ = rig.database.fetch(waiting_batches, Queue.LOCAL)
    score_batch(rig.service, scorer_cache(rig.database, None, 1), first)
    cancel_job(rig.service, job)
    scored = rig.status(job).scored
    page = site.signed_in().get("/overview")
    assert 0 < scored < 40 and f"Cancelled {scored} of 40" in words(page)
    assert f'class="cancelled" aria-label="Scored" value="{scored}" max="40"' in page.text


def test_a_long_job_stays_in_sight_as_it_ends(site):
    backfill = site.rig.add(reviews(3))
    for _ in range(11):
        site.rig.add([])
    site.rig.score(backfill)
    assert listed(site.signed_in().get("/overview"))[0] == backfill.id


def test_every_job_is_found_by_paging_or_by_a_filter(each_database, site, monkeypatch):
    monkeypatch.setattr("siftwell.api.pages.jobs._JOBS_A_PAGE", 2)
    ids = [site.rig.add([], key=f"order_{number}", source="shop").id for number in range(3)]
    waiting = site.rig.add(["fine"], key="order-0").id
    visitor = site.signed_in()
    first = visitor.get("/jobs?source=shop&state=")
    older = unescape(re.search(r'rel="next" href="(.*?)"', first.text)[1])
    last = visitor.get(older)
    assert listed(first) + listed(last) == ids[::-1] and 'rel="next"' not in last.text
    assert "Key order_2" in words(first)
    for query, expected in (
        ("search=ORDER_0", ids[:1]),
        ("state=queued", [waiting]),
        ("state=running", []),
        ("day=2020-01-01", []),
        ("source=%00", []),
    ):
        assert listed(visitor.get(f"/jobs?{query}")) == expected
    token = {"Authorization": f"Bearer {site.token('shop', Role.SERVICE)}"}
    found = visitor.get(f"/v1/jobs?state=done&before={ids[2]}&limit=1", headers=token).json()
    assert [job["id"] for job in found["jobs"]] == [ids[1]]


@pytest.fixture
def troubled(redis, site, siftwell, tmp_path):
    """A failed run, a refused request and a queued job, with no process alive."""
    missing = tmp_path / "gone.csv"
    siftwell("schedule", "add", "nightly", "--cron", "0 2 * * *", "--files", missing)
    siftwell("schedule", "run", "nightly", status=1)
    site.rig.database.commit(record_refusal, "order-9", None, "It has no reviews.")
    site.rig.add(["waits"], local=False, source="nightly")
    return site


def test_failures_and_dead_processes_are_said_at_the_top(troubled):
    shown = words(troubled.signed_in().get("/overview"))
    top, _, rest = shown.partition("Waiting for review")
    assert "No worker is alive , so" in top and "No scheduler is alive , so" in top
    assert "The last run of nightly failed" in top and "gone.csv" in rest
    assert "order-9 was refused" in top


def test_a_token_sees_only_its_own_sources(troubled):
    troubled.flag(reviews(3), source="shop")
    visitor = troubled.visitor()
    token = troubled.rig.database.commit(create_token, "narrow", Role.REVIEWER, ["shop"])
    visitor.post("/sign-in", data={"token": token})
    for path in ("/overview", "/jobs"):
        page = visitor.get(path)
        assert len(listed(page)) == 1 and not re.search("nightly|order-9", page.text)


def test_a_failure_is_a_page_for_a_person_and_json_for_a_program(postgres, site):
    visitor = site.signed_in()
    wrong = visitor.get("/jobs?day=soon", headers=AS_A_BROWSER)
    assert wrong.status_code == 422 and "That address cannot be used" in words(wrong)
    postgres.stop()
    down = visitor.get("/overview", headers=AS_A_BROWSER)
    assert down.status_code == 503 and 'http-equiv="refresh"' in down.text
    assert visitor.get("/readyz").json()["error"]["code"] == "unavailable"
    assert visitor.get("/docs").status_code == 200


def test_the_documentation_has_every_route_and_field(site):
    visitor = site.visitor()
    token = {"Authorization": f"Bearer {site.token()}"}
    page = visitor.get("/docs")
    for path, methods in visitor.get("/openapi.json", headers=token).json()["paths"].items():
        for method, operation in methods.items():
            section = page.text.split(f'id="{operation["operationId"]}"')[1].split("</section>")[0]
            assert f"{method.upper()}</span> <code>{path}</code>" in section
            for parameter in operation.get("parameters", []):
                assert f"<code>{parameter['name']}</code>" in section
    assert "<code>reviews</code>" in page.text and "<script" not in page.text


def test_a_submit_of_a_small_broken_file_is_a_failed_job(redis, site, siftwell, write_csv):
    path = write_csv("orders.csv", [("1", "fine")])
    siftwell("submit", path, "--text-column", "body", "--source", "shop", status=1)
    shown = words(site.signed_in().get("/overview"))
    assert "1 job failed" in shown and "orders.csv" in shown and "Nothing accepted" in shown
