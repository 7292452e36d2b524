from contextlib import ExitStack

import httpx
import pytest

from siftwell.store.access.tokens import Role, create_token
from siftwell.store.jobs.batches import waiting_batches
from siftwell.store.jobs.tables import Queue
from siftwell.worker.batch import score_batch
from siftwell.worker.scorers import scorer_cache
from tests.support.serving import serving


class Api(httpx.Client):
    """A caller with a service token, and the rig behind the server."""

    def __init__(self, rig, url):
        self.rig, self.url = rig, url
        self.token = rig.database.commit(create_token, "shop", Role.SERVICE)
        bearer = {"Authorization": f"Bearer {self.token}"}
        super().__init__(base_url=url, headers=bearer, timeout=60, verify=False)

    def submit(self, texts, key=None, **options):
        body = {"reviews": [{"text": text} for text in texts], **options}
        return self.post("/v1/jobs", json=body, headers={"Idempotency-Key": key} if key else {})

    def work(self):
        """Do what a worker would."""
        scorer_for = scorer_cache(self.rig.database, None, 1)
        for batch_id in self.rig.database.fetch(waiting_batches, Queue.LIVE):
            score_batch(self.rig.service, scorer_for, batch_id)

    def scored_rows(self, accepted):
        assert accepted.status_code == 202, accepted.text
        self.work()
        return self.get(f"{accepted.headers['location']}/results").json()["results"]


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def make_api(make_rig, redis):
    with ExitStack() as stack:

        def make(**settings):
            behind = make_rig(**settings)
            return stack.enter_context(Api(behind, stack.enter_context(serving(behind.service))))

        yield make


@pytest.fixture
def api(make_api):
    return make_api()


def refusal(answer):
    """The status and the field of an error, which must have the one shape."""
    assert list(answer.json()) == ["error"], answer.text
    error = answer.json()["error"]
    assert list(error) == ["code", "message", "field"]
    assert error["message"] and "\n" not in error["message"]
    return answer.status_code, error["field"]
