"""A token reaches the jobs that it made and the sources that it is given, and nothing else."""

import json

import httpx
import pytest
from sqlalchemy import text

from siftwell.service import Service
from siftwell.store import migrations
from siftwell.store.access.tokens import caller_with_token, hash_secret
from siftwell.store.dialects import make_engine
from tests.api.conftest import refusal


@pytest.fixture
def caller(api, siftwell):
    def make(name, *reach):
        token = siftwell("token", "create", name, "--role", "service", *reach).stdout.strip()
        return httpx.Client(base_url=api.url, headers={"Authorization": f"Bearer {token}"})

    return make


def submit(client, review="good", **options):
    return client.post("/v1/jobs", json={"reviews": [{"text": review}], **options})


def listed(client):
    return {job["id"] for job in client.get("/v1/jobs").json()["jobs"]}


def test_a_service_reaches_its_own_jobs_and_its_sources(each_database, api, caller, siftwell):
    plain, shop = caller("plain"), caller("of two", "--source", "shop", "--source", "app")
    plains, shops = submit(plain).json()["id"], submit(shop).json()["id"]
    in_shop, elsewhere = (submit(api, source=name).json()["id"] for name in ("shop", "hotel"))
    assert listed(plain) == {plains}
    assert listed(shop) == {shops, in_shop}
    assert listed(caller("all", "--all-sources")) == {plains, shops, in_shop, elsewhere}
    assert refusal(shop.post(f"/v1/jobs/{plains}/cancel")) == (404, "id")
    assert shop.post(f"/v1/jobs/{in_shop}/cancel").json()["state"] == "cancelled"

    assert submit(shop, source="app").status_code == 202
    for client in (plain, shop):
        assert refusal(submit(client, source="hotel")) == (403, "source")
        assert refusal(client.post("/v1/jobs/upload?source=hotel", content="a")) == (403, "source")
    tokens = json.loads(siftwell("token", "list", "--json").stdout)
    assert [token["sources"] for token in tokens] == [None, [], ["app", "shop"], None]


def test_each_narrowed_token_has_keys_of_its_own(each_database, api, caller, siftwell):
    first, second = caller("first"), caller("second")
    job = submit(first, key="order").json()
    assert refusal(second.get("/v1/jobs/order")) == (404, "id")
    assert second.get("/v1/jobs?key=order").json() == {"jobs": []}
    assert job["key"] == "order" and job["id"] in siftwell("status", "order").stdout

    twin = submit(second, key="order").json()
    assert twin["id"] != job["id"]
    assert submit(first, key="order").json() == first.get("/v1/jobs/order").json() == job
    assert refusal(submit(second, "bad", key="order")) == (409, "key")
    assert "Give the job's id" in siftwell("cancel", "order", status=1).stderr
    shared = submit(api, "other", key="order").json()
    assert api.get("/v1/jobs/order").json() == shared


def test_a_new_token_of_an_old_name_inherits_nothing(api, caller, siftwell):
    submit(caller("night"), key="order")
    siftwell("token", "revoke", "night")
    assert listed(caller("night")) == set()


def test_a_token_stored_before_tokens_had_a_reach_keeps_everything(each_database):
    with Service() as service:
        engine = make_engine(service.settings)
        with engine.begin() as connection:
            migrations.upgrade(connection, "0007")
            adding = "INSERT INTO tokens (name, role, hash, created_at) VALUES ('a', :r, :h, :t)"
            values = {"r": "service", "h": hash_secret("old"), "t": "2027-01-01 00:00:00"}
            connection.execute(text(adding), values)
        engine.dispose()
        assert service.database.fetch(caller_with_token, "old").reach.is_everything


def test_a_source_that_does_not_exist_gives_no_other_ones_name_away(api, caller):
    submit(api, source="shops")
    narrow = caller("narrow", "--source", "shop")
    for answer in (
        narrow.get("/v1/trends?source=shop"),
        narrow.post("/v1/erasures", json={"ids": ["1"], "source": "shop"}),
    ):
        assert "No source is called 'shop'" in answer.text and "shops" not in answer.text
