from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from siftwell.errors import ConflictError, InputError, NotFoundError
from siftwell.review.sheets import export, handout
from siftwell.store.review.highlights import lacking_highlights, save_highlights
from siftwell.store.review.intake import queue_reviews
from siftwell.store.review.selection import EVERYTHING
from tests.support.review_queue import confidence, label, opposite
from tests.support.rig import reviews


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(handout, "_PAGE_ROWS", 7)


def test_flagged_texts_wait_once_each_and_most_doubtful_first(queue):
    texts = reviews(60)
    queue.score([*texts, "", *texts], threshold=0.8)
    queue.score(texts[::-1], threshold=0.8)
    flagged = sorted((text for text in texts if confidence(text) < 0.8), key=confidence)
    assert queue.counts() == (len(flagged), 0, 0)

    first = queue.export(limit=10)
    assert list(first[0])[:5] == ["item_id", "verdict", "note", "reviewer", "text"]
    assert [(row["text"], row["label"], row["confidence"]) for row in first] == [
        (text, label(text), confidence(text)) for text in flagged[:10]
    ]
    assert queue.counts() == (len(flagged) - 10, 10, 0)
    assert queue.texts() == flagged[10:]
    assert queue.texts() == []


def test_items_go_out_again_when_asked_or_overdue(queue):
    queue.score(reviews(20))
    rows = queue.export(limit=15)
    queue.answer(rows[:5], label)
    again = queue.export(again=True)
    assert (len(again), again[:10], queue.counts()) == (15, rows[5:], (0, 15, 5))

    queue.let_holds_run_out()
    assert queue.counts() == (15, 0, 5)
    assert queue.export() == again


def test_filters_find_a_text_under_each_job_that_flagged_it(queue):
    web = queue.score(["shared", "web only"], source="web")
    queue.score(["shared", "app only"], source="app", key="tonight")
    today = datetime.now(UTC).date()

    def found(**selection):
        return set(queue.texts(again=True, **selection))

    assert found(source="web") == found(job=web.id) == {"shared", "web only"}
    assert found(job="tonight", reason="low_confidence") == {"shared", "app only"}
    assert len(found(since=today - timedelta(1), until=today)) == 3
    assert not found(reason="audit") | found(since=today + timedelta(1))
    assert not found(until=today - timedelta(2))
    assert queue.counts(source="app") == (0, 2, 0)
    with pytest.raises(NotFoundError):
        found(job="job_mistyped")


@pytest.mark.parametrize("again", [False, True])
def test_a_failed_export_hands_out_nothing(queue, monkeypatch, again):
    queue.score(reviews(20))
    queue.export(limit=5)
    before = queue.write("out.csv", limit=1).read_bytes()

    def fill_the_disk(tables, *_):
        list(tables)
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(InputError, match="No space"):
        patch.setattr(export, "write_stream", fill_the_disk)
        queue.write("out.csv", again=again)
    assert (queue.folder / "out.csv").read_bytes() == before
    assert queue.counts() == (14, 6, 0)
    assert len(queue.export()) == 14


def test_a_stalled_export_loses_its_items_and_says_so(queue):
    queue.score(reviews(5))
    stalling = handout.hand_out(queue.database, EVERYTHING)
    with pytest.raises(ConflictError, match="stalled"), stalling as stalled:
        list(stalled.pages())
        assert (queue.counts(), queue.export()) == ((5, 0, 0), [])
        queue.let_holds_run_out()
        assert len(queue.export()) == 5
        stalled.confirm()
    assert queue.counts() == (0, 5, 0)


def test_exports_at_the_same_time_share_no_item(queue):
    queue.score(reviews(150))
    with ThreadPoolExecutor(3) as pool:
        files = list(pool.map(queue.write, ["a.jsonl", "b.jsonl", "c.jsonl"]))
    lines = [line for file in files for line in file.read_text().splitlines()]
    assert len(lines) == len(set(lines)) == 150


def test_workers_may_queue_the_same_texts_at_once(queue):
    texts = reviews(200)
    jobs = [queue.score(order) for order in (texts, texts[::-1], texts[1::2] + texts[::2])]
    queue.rig.sql("DELETE FROM review_items")
    queue.rig.sql("DELETE FROM review_entries")

    def enter(job):
        queue.database.commit(queue_reviews, job.number, 1, 200, 0)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(enter, jobs * 2))
    assert queue.counts() == (200, 0, 0)


def test_a_verdict_survives_a_new_model_and_lapses_with_an_edit(queue):
    first = queue.score(["kept", "edited", "waiting", ""], ["1", "2", "3", "4"], source="web")
    scores = queue.rig.results(first).drop_columns(["final_label"])
    judged = [row for row in queue.export() if row["text"] != "waiting"]
    queue.answer(judged, opposite, reviewer="first", note="why")
    assert queue.rig.results(first).drop_columns(["final_label"]) == scores

    model = queue.rig.make_model({"classes": ["negative", "neutral", "positive"]})
    second = queue.score(["kept", "edited!", "waiting"], ["1", "2", "3"], source="web", model=model)
    expected = [
        *(opposite("kept"), opposite("edited"), label("waiting"), None),
        *(opposite("kept"), label("edited!"), label("waiting")),
    ]
    exported = [queue.rig.results(job)["final_label"].to_pylist() for job in (first, second)]
    assert exported[0] + exported[1] == expected
    view = queue.rig.sql("SELECT * FROM final_labels ORDER BY submitted_at, position")
    assert [row.final_label for row in view] == expected
    assert (view[0].label, view[0].reviewer, view[0].note) == (label("kept"), "first", "why")
    assert view[0].judged_at and not view[2].judged_at
    waiting = {(row["text"], row["model"]) for row in queue.export(again=True)}
    assert waiting == {("edited!", second.model), ("waiting", second.model)}


def test_final_labels_follow_corrections_however_many_verdicts_there_are(queue):
    large, small = queue.score(reviews(20)), queue.score(reviews(3))
    rows = [row for row in queue.export() if row["text"] in reviews(8)]
    queue.answer(rows, lambda _: "mixed")
    queue.answer(rows, opposite)
    expected = [*map(opposite, reviews(8)), *map(label, reviews(20)[8:])]
    assert queue.rig.results(large)["final_label"].to_pylist() == expected
    assert queue.rig.results(small)["final_label"].to_pylist() == expected[:3]


def test_a_model_with_other_labels_asks_its_own_question(queue):
    queue.score(["the text"])
    queue.answer(queue.export(), lambda _: "mixed")
    job = queue.score(["the text"], model=queue.rig.make_model({"classes": ["ham", "spam"]}))
    rows = queue.export()
    assert queue.rig.results(job)["final_label"] == queue.rig.results(job)["label"]
    assert "use ham, spam, cannot_judge" in queue.answer(rows, label).problems[0].message
    assert queue.answer(rows, lambda _: "Spam").recorded == 1
    assert queue.rig.results(job)["final_label"].to_pylist() == ["spam"]


def test_highlights_are_wanted_until_they_are_saved(queue):
    queue.score(reviews(5))
    queue.rig.sql("UPDATE review_items SET highlights = NULL")
    first = queue.database.fetch(lacking_highlights, 3)
    assert {each.text for each in first} == set(sorted(reviews(5), key=confidence)[:3])
    queue.database.commit(save_highlights, first, [[(0, 6, 0.5)], [], []])
    assert len(queue.database.fetch(lacking_highlights)) == 2
