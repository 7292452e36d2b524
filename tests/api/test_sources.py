from siftwell.store.access.tokens import Role, create_token
from tests.api.conftest import refusal


def send(api, reviews, **options):
    return api.post("/v1/jobs", json={"reviews": reviews, "source": "shop", **options})


def test_dates_stars_and_snapshots_over_http(api):
    api.scored_rows(send(api, [{"id": 1, "text": "gone"}]))
    reviews = [{"id": 2, "text": "stays", "day": "03/04/2026", "rating": 4}]
    own = {"date_column": "day", "stars_column": "rating", "snapshot": True}
    ambiguous = send(api, reviews, **own)
    assert refusal(ambiguous) == (422, "reviews") and "date_order" in ambiguous.text
    assert refusal(send(api, reviews, date_column="dya")) == (422, "date_column")
    assert refusal(send(api, reviews, snapshot=True, source=None)) == (422, "source")
    api.scored_rows(send(api, reviews, **own, date_order="dmy"))
    query = "SELECT id, date, stars FROM current_reviews"
    assert api.rig.sql(query) == [("2", "2026-04-03", 4)]

    options = {"source": "shop", **own}
    body = b"id,text,day,rating\n3,uploaded,2026-05-06,1\n"
    api.scored_rows(api.post("/v1/jobs/upload", params=options, content=body))
    assert api.rig.sql(query) == [("3", "2026-05-06", 1)]


def test_erasure_over_http_stays_within_the_tokens_reach(api):
    reviews = [{"id": n, "text": f"the words of number {n}", "customer": n % 2} for n in range(4)]
    for source in ("shop", "app", None):
        api.scored_rows(send(api, reviews, source=source, keep=["customer"]))
    narrow = api.rig.database.commit(create_token, "narrow", Role.SERVICE, ["shop"])
    reviewer = api.rig.database.commit(create_token, "ann", Role.REVIEWER)

    def erase(token=narrow, **body):
        return api.post("/v1/erasures", json=body, headers={"Authorization": f"Bearer {token}"})

    assert erase(reviewer, ids=[0], source="shop").status_code == 403
    assert erase(ids=[0], source="app").status_code == 403
    assert erase(ids=[0], same_text=True).status_code == 403
    assert erase(api.token, ids=[0]).status_code == 409
    assert refusal(erase(ids=["nobody"], source="shop")) == (404, "ids")
    erased = erase(ids=[0], all_sources=True).json()
    assert erased == {"rows": 1, "jobs": 1, "same_text_left": 0, "exports": None}
    exports = erase(api.token, ids=[0], source="shop").json()["exports"]
    assert exports == {"holding": [], "unchecked": []}
    assert erase(where={"customer": 1}, source="shop").json()["rows"] == 2
    assert erase(where={"customer": 1}, source="shop").json()["rows"] == 0
    left = api.rig.sql("SELECT source, count(text) FROM scored_reviews GROUP BY 1 ORDER BY 1")
    assert left == [(None, 4), ("app", 4), ("shop", 1)]


def test_a_page_of_wide_rows_is_shorter_than_its_limit(api, monkeypatch):
    monkeypatch.setattr("siftwell.store.jobs.results._PAGE_CHARACTERS", 2_000)
    accepted = send(api, [{"text": "fine", "notes": "x" * 1_000}] * 5, keep=["notes"])
    api.work()
    sizes, after = [], 0
    while after is not None:
        page = api.get(f"{accepted.headers['location']}/results", params={"after": after}).json()
        sizes.append(len(page["results"]))
        after = page["next"]
    assert sizes == [2, 2, 1]
