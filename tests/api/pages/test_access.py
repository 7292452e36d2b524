import pytest

from siftwell.api.pages import first_sign_in_path
from siftwell.store.access.tokens import Role, create_token, revoke_token
from tests.support.servers import wait_until

DESK = f"/desks/{'0' * 32}"


def lands_on(visitor, path):
    return visitor.get(path).url.path


def test_nothing_is_shown_or_changed_without_signing_in(site):
    site.flag(["a private remark"])
    stranger = site.visitor()
    assert {lands_on(stranger, path) for path in ("/", "/review", "/overview")} == {"/sign-in"}
    for call in ("items", "left", "actions", "leave"):
        assert stranger.post(f"{DESK}/{call}", json={}).status_code == 401


def test_only_a_reviewers_token_signs_in(site):
    visitor = site.visitor()
    for token in ("", "sift_unknown", "\0", site.token("shop", Role.SERVICE)):
        assert visitor.post("/sign-in", data={"token": token}).status_code == 401
    token = site.token()
    answer = visitor.post("/sign-in", data={"token": f" {token}\n"})
    cookie = answer.history[0].headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and token not in cookie
    [secret] = visitor.cookies.values()
    assert secret not in str(site.rig.sql("SELECT * FROM sessions"))
    assert "script-src 'self';" in answer.headers["content-security-policy"]
    assert visitor.get("/v1/review/status").status_code == 401


def test_the_link_works_once_and_not_for_long(each_database, site):
    path = first_sign_in_path(site.rig.service)
    assert lands_on(site.visitor(), path) == "/review"
    assert site.visitor().get(path).status_code == 401
    path = first_sign_in_path(site.rig.service)
    site.rig.sql("UPDATE sign_in_links SET expires_at = '2020-01-01 00:00:00'")
    assert site.visitor().get(path).status_code == 401
    site.signed_in()
    assert first_sign_in_path(site.rig.service) is None


def test_a_session_ends_by_signing_out_revoking_or_time(site):
    leaving, revoked, expiring = map(site.signed_in, ("leaving", "revoked", "expiring"))
    copy = site.visitor()
    copy.cookies = dict(leaving.cookies)
    assert lands_on(copy, "/overview") == "/overview"
    leaving.post("/sign-out")
    site.rig.database.commit(revoke_token, "revoked")
    assert lands_on(copy, "/overview") == lands_on(revoked, "/overview") == "/sign-in"
    assert lands_on(expiring, "/overview") == "/overview"
    site.rig.sql("UPDATE sessions SET expires_at = '2020-01-01 00:00:00'")
    assert lands_on(expiring, "/overview") == "/sign-in"


def test_requests_from_other_sites_are_refused(site):
    site.flag(["a private remark"])
    visitor = site.signed_in()
    (item,) = visitor.post(f"{DESK}/items").json()
    verdict = {"kind": "verdict", "item_id": item["item_id"], "verdict": "mixed"}
    del visitor.headers["Origin"]
    for headers in (
        {},
        {"Origin": "null"},
        {"Origin": f"{site.url}0"},
        {"Origin": site.url, "Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        for path in (f"{DESK}/actions", f"{DESK}/items", "/sign-in", "/sign-out"):
            assert visitor.post(path, json=verdict, headers=headers).status_code == 403
    assert site.verdicts() == []
    visitor.post(f"{DESK}/actions", json=verdict, headers={"Sec-Fetch-Site": "same-origin"})
    assert site.verdicts() == [("a private remark", "mixed", None, "desk-one")]


@pytest.mark.parametrize("call", ["items", "left"])
def test_filters_narrow_the_queue_or_say_what_is_wrong(site, call):
    site.flag(["from the shop"], source="shop")
    site.flag(["from the app"], source="app")
    visitor = site.signed_in()
    found = visitor.post(f"{DESK}/{call}?source=app&job=&reason=&since=&until=").json()
    assert found == 1 if call == "left" else [item["text"] for item in found] == ["from the app"]
    for query, status in (("since=soon", 422), ("reason=whim", 422), ("job=gone", 404)):
        assert visitor.post(f"{DESK}/{call}?{query}").status_code == status


def test_signing_in_leads_on_to_our_own_pages_only(site):
    token = site.token()
    for asked, reached in [
        ("review?source=a%26b&reason=audit", "review?source=a%26b&reason=audit"),
        *((other, "review") for other in ("//shop.invalid", "https://shop.invalid", "../x", "a\n")),
    ]:
        form = {"token": token, "next": asked}
        answer = site.visitor().post("/sign-in", data=form, follow_redirects=False)
        assert answer.headers["location"] == reached


def test_a_narrowed_reviewer_cannot_see_or_judge_another_sources_item(site):
    site.flag(["of the app"], source="app")
    everywhere, narrowed = site.signed_in("lead"), site.visitor()
    (item,) = everywhere.post(f"{DESK}/items").json()
    answer = {"item_id": item["item_id"], "verdict": "mixed"}
    assert everywhere.post("/judged/verdicts", json=answer).json()["verdict"] == "mixed"
    token = site.rig.database.commit(create_token, "web team", Role.REVIEWER, ["web"])
    narrowed.post("/sign-in", data={"token": token})
    narrowed.headers["Siftwell-Reviewer"] = "web%20team"

    assert narrowed.post("/judged/items", json={}).json()["items"] == []
    assert narrowed.post("/judged/verdicts", json=answer).status_code == 404
    for kind in ("verdict", "skip", "undo", "unskip"):
        assert narrowed.post(f"{DESK}/actions", json=answer | {"kind": kind}).status_code == 404
    assert "lead" not in narrowed.get("/overview").text and len(site.verdicts()) == 1


def test_serve_says_how_to_sign_in_when_it_prints_no_link(site):
    site.signed_in()
    site.rig.start("serve", "--port", "0")
    wait_until(lambda: "/sign-in with a reviewer's token" in site.rig.log, "the advice")
    assert "code=" not in site.rig.log
