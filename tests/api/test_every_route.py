"""Every route and page, walked with narrowed tokens in two worlds: with and without another team.

The answers must be the same in both, so not even a count gives the other team away, and what is
theirs must stay as it was. A new route is walked by itself; give it a body below if it needs one.
"""

import re
from contextlib import ExitStack
from difflib import unified_diff
from itertools import product

import httpx
import pytest
from fastapi.routing import iter_route_contexts

from siftwell.api.app import create_app
from siftwell.insight.drift.watch import watch_drift
from siftwell.scheduler.control import cancel_job
from siftwell.scheduler.intake import refuse
from siftwell.store.access.tokens import Role, create_token
from tests.support.rig import review_table
from tests.support.serving import serving

SHARED_TEXT = "The same words in both."
DESK = "0" * 32
THEIR_KEYS = ("hidden-done", "hidden-open", "hidden-cancelled", "hidden-sourceless")
EMPTYING = ("/v1/review/export", "/v1/review/dismiss", "/v1/erasures")
NO_JOB = "job_" + "0" * 16
# What differs between any two databases, and the load on the workers, which all callers share.
VARYING = re.compile(
    r"job_[0-9a-f]{16}|[0-9a-f]{32}|\d{4}-\d\d-\d\d[T ][\d:.+]+|127\.0\.0\.1:\d+"
    r"|siftwell_(backlog|waiting|running|oldest_waiting)_.*"
)


class World:
    def __init__(self, rig, stack):
        self.rig, self.stack = rig, stack
        self.url = stack.enter_context(serving(rig.service))
        self.operator = self.caller("operator", Role.SERVICE, None)
        self.add("shop", "our-done", ["ours one", "ours two", "ours three", SHARED_TEXT])
        self.rig.add(["ours later"], key="our-open", source="shop", local=False)

    def caller(self, name, role, sources):
        token = self.rig.database.commit(create_token, name, role, sources)
        headers = {
            "Authorization": f"Bearer {token}",
            "Origin": self.url,
            "Siftwell-Reviewer": name,
        }
        client = httpx.Client(base_url=self.url, headers=headers, trust_env=False, verify=False)
        self.stack.callback(client.close)
        client.token = token
        return client

    def add(self, source, key, texts, threshold=1):
        ids = [str(number) for number in range(len(texts))]
        kept = {name: [f"of {source}"] * len(texts) for name in ("customer", f"only in {source}")}
        table = review_table(texts, ids, **kept)
        self.rig.score(self.rig.submit([table], key=key, source=source, threshold=threshold))

    def add_the_other_team(self):
        texts = ["hidden one", "hidden two", "hidden three", SHARED_TEXT, "hidden four"]
        # Accepted there. Flagged in both, it would be one item, and move up the queue.
        self.add("hidden-hotel", "hidden-accepted", texts, threshold=0)
        self.add("hidden-hotel", "hidden-done", texts[:3])
        self.add(None, "hidden-sourceless", ["hidden five"])
        queued = {"source": "hidden-hotel", "local": False}
        self.rig.add(["hidden six"], key="hidden-open", **queued)
        cancel_job(self.rig.service, self.rig.add(["hidden"], key="hidden-cancelled", **queued))
        refuse(self.rig.service, "hidden-refused", None, "A hidden reason.")
        self.judge(self.items("hidden-hotel")["hidden one"], "hidden-hotel")

    def items(self, source):
        """The id of each waiting item, by its text. The desk that held them is left again."""
        reviewer = self.caller(
            f"looking {self.rig.sql('SELECT count(*) FROM tokens')}", Role.REVIEWER, [source]
        )
        reviewer.post("/sign-in", data={"token": reviewer.token})
        found = {}
        for desk in (DESK, "1" * 32):
            found |= {
                each["text"]: each["item_id"]
                for each in reviewer.post(f"/desks/{desk}/items").json()
            }
        for desk in (DESK, "1" * 32):
            reviewer.post(f"/desks/{desk}/leave")
        return found

    def key(self, source, place):
        """What a page knows one of a source's reviews by."""
        query = (
            f"SELECT review_key FROM source_reviews WHERE source = '{source}' ORDER BY stored_row"
        )
        return self.rig.sql(query)[place].review_key

    def judge(self, item, source):
        judge = self.caller(f"hidden judge {item}", Role.REVIEWER, [source])
        judge.post("/sign-in", data={"token": judge.token})
        reply = {"kind": "verdict", "item_id": item, "verdict": "mixed", "note": "A hidden note."}
        judge.post(f"/desks/{DESK}/actions", json=reply).raise_for_status()

    def what_is_theirs(self):
        paths = [f"/v1/jobs/{key}" for key in THEIR_KEYS]
        answers = [self.operator.get(path).json() for path in paths]
        rows = self.rig.sql(
            "SELECT id, text, CAST(kept AS TEXT), error FROM current_reviews "
            "WHERE source = 'hidden-hotel' ORDER BY id"
        )
        theirs = {"source": "hidden-hotel"}
        queue = self.operator.get("/v1/review/status", params=theirs).text
        return answers, rows, queue, self.operator.get("/v1/review/verdicts", params=theirs).text


def bodies(path, items, their_job):
    """What to send, each as arguments of `httpx.request`."""
    replies = [{"item_id": item, "verdict": "negative", "note": "Ours."} for item in items]
    places = [{"source": "hidden-hotel"}, {"job": their_job}, {"all_sources": True}]
    match path:
        case "/v1/jobs":
            options = [{"key": "hidden-done"}, {"source": "hidden-hotel"}]
            return [{"json": {"reviews": [{"text": "sent"}], **each}} for each in options]
        case "/v1/jobs/upload":
            return [{"content": "text\nsent\n"}]
        case "/v1/erasures":
            named = [{"ids": ["4"]}, {"where": {"customer": "of hidden-hotel"}}, {"ids": ["3"]}]
            how = [{"dry_run": True}, {"same_text": True}]
            return [{"json": a | b | c} for a, b, c in product(named, places, how)]
        case "/v1/review/import":
            return [{"content": f"item_id,verdict\n{item},negative\n"} for item in items]
        case "/desks/{name}/actions":
            kinds = ("skip", "unskip", "undo", "verdict")
            return [{"json": reply | {"kind": kind}} for kind in kinds for reply in replies]
        case "/reviews/{key}/verdict":
            return [{"json": {"verdict": "negative"}}]
        case "/judged/verdicts":
            return [{"json": reply} for reply in replies]
    return [{}]


def walk(world, items, keys, their_job):
    """A line for each answer, and the routes that no call got through to."""
    routes = [
        (method, route.path)
        for route in iter_route_contexts(create_app(world.rig.service).routes)
        for method in sorted(route.methods or ())
    ]
    # Writes come first, so that there are verdicts to read. What empties the queue comes last.
    reads = [route for route in routes if route[0] == "GET"]
    writes = [route for route in routes if route[0] != "GET" and route[1] not in EMPTYING]
    last = sorted(set(routes) - {*reads, *writes}, key=lambda route: EMPTYING.index(route[1]))
    queries = [
        {},
        {"source": "shop"},
        {"source": "hidden-hotel"},
        {"job": their_job, "before": their_job},
        {"key": "hidden-open", "search": "hidden"},
    ]
    service = world.caller("ours", Role.SERVICE, ["shop"])
    reviewer = world.caller("our reviewer", Role.REVIEWER, ["shop"])
    lines, unreached = [], set(routes)
    for method, path in [*writes, *reads, *last]:
        reviewer.post("/sign-in", data={"token": reviewer.token})
        names = ["our-done", "our-open", their_job, *THEIR_KEYS, "hidden-refused"]
        sent = bodies(path, items, their_job) if method == "POST" else [{}]
        if path == "/sign-in" and method == "POST":
            sent = [{"data": {"token": reviewer.token}}]
        caller = service if path.startswith(("/v1/", "/metrics", "/openapi")) else reviewer
        calls = product(names if "{id}" in path else keys if "{key}" in path else [""], sent)
        for number, (name, body) in enumerate(calls):
            for query in (
                queries if number == 0 and path not in ("/docs", "/openapi.json") else queries[:1]
            ):
                url = path.format(id=name, key=name, name=DESK)
                answer = caller.request(method, url, params=query, **body)
                assert answer.status_code < 500, (url, query, answer.text)
                if answer.status_code < 400:
                    unreached.discard((method, path))
                asked = f"{method} {url} {query} {body.get('json')}"
                said = f"{asked}: {answer.status_code}\n{answer.text}"
                lines += VARYING.sub("…", said).splitlines()
    return lines, unreached


@pytest.fixture
def make_world(make_rig, redis, tmp_path):
    with ExitStack() as stack:
        yield lambda name: World(make_rig(home=tmp_path / name), stack)


def test_no_route_shows_or_changes_what_a_token_does_not_reach(make_world):
    alone, beside = make_world("alone"), make_world("beside")
    their_items = make_world("theirs")
    their_items.add("hidden-hotel", "any", ["hidden one", "hidden two"])
    items = [alone.items("shop")["ours one"], *their_items.items("hidden-hotel").values()]
    beside.add_the_other_team()
    keys = [alone.key("shop", 2), beside.key("hidden-hotel", 0)]
    for world in (alone, beside):
        watch_drift(world.rig.database)
        world.rig.sql("UPDATE drift_days SET state = 'shifted'")  # Too few to be so by themselves.
    assert "hidden-hotel" in beside.operator.get("/metrics").text
    theirs = beside.what_is_theirs()
    assert len(items) == 3 and all(theirs)

    expected, unreached = walk(alone, items, keys, NO_JOB)
    answers, _ = walk(beside, items, keys, beside.rig.job("hidden-done").id)
    assert not unreached
    assert not (changes := list(unified_diff(expected, answers, n=2))), "\n".join(changes)
    assert beside.what_is_theirs() == theirs


def test_no_route_shows_another_teams_note_on_the_same_words(make_world):
    world = make_world("both")
    world.add("hidden-hotel", "theirs", [SHARED_TEXT])
    [item] = world.items("hidden-hotel").values()
    world.judge(item, "hidden-hotel")
    assert "hidden note" in world.operator.get("/v1/review/verdicts").text
    answers, _ = walk(world, [item], [world.key("hidden-hotel", 0)], NO_JOB)
    # Not the value that we asked to erase by, which comes back in the refusal.
    secret = r"hidden (note|judge)|only in hidden|(?<![=\x27])of hidden-hotel"
    assert not [line for line in answers if re.search(secret, line)]
