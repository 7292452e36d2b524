from prometheus_client.parser import text_string_to_metric_families

from tests.api.conftest import refusal
from tests.support.rig import reviews
from tests.support.servers import CHECKOUT


def scrape(api):
    answer = api.get("/metrics")
    assert answer.status_code == 200, answer.text
    return {
        (sample.name.removeprefix("siftwell_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(answer.text)
        for sample in family.samples
    }


def test_the_metrics_follow_the_work(each_database, api, redis):
    api.submit([*reviews(29), ""], threshold=1)
    before = scrape(api)
    assert before["backlog_rows", "live"] == 30
    assert before["waiting_batches", "live"] == redis.client().llen("live") > 1
    assert before["oldest_waiting_batch_seconds", "live"] > 0
    assert before["jobs", "open"] == before["broker_up",] == 1

    api.work()
    redis.stop()
    after = scrape(api)
    assert after["backlog_rows", "live"] == after["oldest_waiting_batch_seconds", "live"] == 0
    assert [after["stored_rows", name] for name in ("scored", "flagged", "errors")] == [29, 29, 1]
    assert after["rows_per_second", "scored"] == 29 / 300
    assert after["stage_seconds_per_second", "score"] > 0
    assert after["review_items", "open"] == 29
    assert (after["jobs", "done"], after["broker_up",]) == (1, 0)
    assert api.get("/readyz").status_code == 200


def test_requests_that_no_worker_has_taken_are_counted(api, redis):
    assert scrape(api)["waiting_requests",] == 0
    redis.client().lpush("celery", "one", "two")
    assert api.rig.service.broker.requests.take(60)
    assert scrape(api)["waiting_requests",] == 2


def test_every_metric_is_documented(api):
    manual = (CHECKOUT / "docs/monitoring.md").read_text()
    names = [line.split()[2] for line in api.get("/metrics").text.splitlines() if "# TYPE" in line]
    assert names and [name for name in names if f"`{name}`" not in manual] == []


def test_a_server_without_its_database_is_healthy_but_not_ready(postgres, api):
    postgres.stop()
    assert api.get("/healthz").status_code == 200
    for answer in (api.get("/readyz"), api.submit(["good"])):
        assert refusal(answer) == (503, None)
        assert str(postgres.port) not in answer.text
    postgres.start()
    assert api.get("/readyz").status_code == 200
    assert api.submit(["good"]).status_code == 202
