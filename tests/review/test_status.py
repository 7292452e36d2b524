"""The order of the queue, and the ways out of it."""

import json

import pytest

from siftwell.review.status import expire_items
from siftwell.store.review.selection import FILTERS
from tests.support.review_queue import confidence, label
from tests.support.rig import reviews


def test_a_text_is_worth_its_chance_of_the_opposite_label_times_its_copies(queue):
    copies = {text: 1 + number % 4 for number, text in enumerate(reviews(24))}
    texts = [text for round in range(4) for text in copies if copies[text] > round]
    ids = list(map(str, range(len(texts))))

    def by_worth():
        return sorted(copies, key=lambda text: -(1 - confidence(text)) * copies[text])

    for night in ("monday", "tuesday"):
        queue.score(texts, ids, source="web", kept={"night": [night] * len(texts)})
        rows = queue.export(again=True)
        assert [(row["text"], row["same_text"]) for row in rows] == [
            (text, copies[text]) for text in by_worth()
        ]
    queue.score(texts[:24], ids[:24], source="web", snapshot=True)
    copies = dict.fromkeys(copies, 1)
    assert queue.texts(again=True) == by_worth()


def test_doubt_between_neighbouring_labels_comes_after_doubt_between_opposites(queue):
    queue.dictate(
        ("negative", "neutral", "positive"),
        {"lukewarm": [0.02, 0.48, 0.5], "torn": [0.3, 0.05, 0.65], "flat": [0.3, 0.4, 0.3]},
    )
    queue.dictate(tuple("12345"), {"4 or 5": [0, 0, 0, 0.6, 0.4], "1 or 5": [0.7, 0, 0, 0, 0.3]})
    assert queue.texts(question="sentiment") == ["torn", "lukewarm", "flat"]
    assert queue.texts(question="stars") == ["1 or 5", "4 or 5"]


def test_dismissed_reviews_stay_out_and_other_sources_lose_nothing(queue, siftwell):
    texts, ids = ["shared", "web only", "edited"], ["1", "2", "3"]
    job = queue.score(texts, ids, source="web")
    queue.score(["shared"], source="app")
    rows = queue.export(source="web")
    assert "Dismissed 3" in siftwell("review", "dismiss", "--source", "web").stdout
    assert (queue.counts(source="web"), queue.status(source="web").dismissed) == ((0, 0, 0), 3)
    assert queue.rig.status(job).flagged == 3
    assert [(row["text"], row["source"]) for row in queue.export(again=True)] == [("shared", "app")]

    queue.score([*texts[:2], "anew"], ids, source="web", kept={"votes": ["1", "1", "1"]})
    assert queue.texts(source="web", again=True) == ["anew"]
    late = [row for row in rows if row["text"] == "web only"]
    assert queue.answer(late, "mixed").recorded == 1
    assert "Put back 1" in siftwell("review", "dismiss", "--undo").stdout
    assert set(queue.texts(source="web", again=True)) == {"shared", "anew"}


def test_items_that_waited_too_long_leave_and_are_counted(each_database, make_queue, siftwell):
    queue = make_queue(queue_days=10)
    job = queue.score(reviews(4), list("abcd"), source="web")
    queue.answer(queue.export(limit=1), label)
    queue.export(limit=1)
    assert expire_items(queue.rig.service) == 0
    queue.rig.sql("UPDATE review_items SET queued_at = '2020-01-01 00:00:00.000000'")
    assert "0 open, 1 exported, 1 reviewed, 2 expired" in siftwell("review", "status").stdout
    queue.let_holds_run_out()
    assert expire_items(queue.rig.service) == 1
    assert all(queue.rig.results(job)["needs_review"].to_pylist())

    queue.score(reviews(4), list("abcd"), source="web")
    assert queue.export() == []
    queue.score(reviews(4), list("efgh"), source="web")
    assert (expire_items(queue.rig.service), queue.counts()) == (0, (3, 0, 1))


def test_a_confident_label_against_its_own_stars_is_queued(queue, siftwell):
    praise = [text for text in reviews(60) if label(text) == "positive" and confidence(text) > 0.6]
    blame = next(
        text for text in reviews(60) if label(text) == "negative" and confidence(text) > 0.6
    )
    texts, stars = [*praise[:6], blame], [1, 2, 3, 4, 5, None, 5]
    job = queue.score(texts, source="web", threshold=0.55, stars=stars)
    rows = queue.export(reason="rating_conflict")
    assert {row["text"]: row["stars"] for row in rows} == {texts[0]: 1, texts[1]: 2, blame: 5}
    assert queue.export() == [] and queue.rig.status(job).flagged == 0
    [found] = json.loads(siftwell("review", "status", "--json").stdout)["stars"]
    assert found == {"source": "web", "rated": 5, "agreed": 2, "opposite": 3, "agreement": 0.4}
    flagged = [*praise[6:9], "torn"]
    queue.score(flagged, source="app", stars=[5, 1, 5, None])
    assert queue.texts()[0] == flagged[1]
    assert "agrees with the stars in 40.0% of 5" in siftwell("review", "status").stdout


@pytest.mark.parametrize("command", ["export", "status", "dismiss", "verdicts"])
def test_every_command_takes_every_filter_and_names_a_mistyped_source(
    local_queue, siftwell, command
):
    local_queue.score(["text"], source="app-store")
    described = siftwell("review", command, "--help").stdout
    assert all(f"--{each.name.replace('_', '-')} " in described for each in FILTERS)
    output = ["-o", local_queue.folder / "out.csv"] * (command in ("export", "verdicts"))
    said = siftwell("review", command, *output, "--source", "app-stoer", status=1).stderr
    assert "No source is called 'app-stoer'. Try 'app-store'." in said
