from contextlib import ExitStack

import httpx
import pytest

from siftwell.store.access.tokens import Role, create_token
from tests.support.rig import ITEM_TEXTS
from tests.support.serving import serving


class Site:
    def __init__(self, rig, stack):
        self.rig, self.stack = rig, stack
        self.url = stack.enter_context(serving(rig.service))

    def token(self, name="desk-one", role=Role.REVIEWER):
        return self.rig.database.commit(create_token, name, role)

    def visitor(self):
        """A client with cookies of its own, whose requests come from our pages."""
        options = {"follow_redirects": True, "trust_env": False, "verify": False}
        client = httpx.Client(base_url=self.url, headers={"Origin": self.url}, **options)
        self.stack.callback(client.close)
        return client

    def signed_in(self, name="desk-one"):
        visitor = self.visitor()
        assert visitor.post("/sign-in", data={"token": self.token(name)}).url.path == "/review"
        visitor.headers["Siftwell-Reviewer"] = name
        return visitor

    def flag(self, texts, **options):
        self.rig.score(self.rig.add(texts, **{"threshold": 1} | options))

    def verdicts(self):
        query = f"SELECT text, verdict, note, reviewer FROM verdicts JOIN {ITEM_TEXTS} USING (item)"
        return sorted(map(tuple, self.rig.sql(query)))


@pytest.fixture
def site(make_rig):
    with ExitStack() as stack:
        yield Site(make_rig(), stack)
