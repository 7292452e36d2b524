"""What is shown beside a text, what is asked about it, and whose it is."""

from datetime import date

import openpyxl
import pytest

from siftwell.cli.labelled_files import read_labelled
from siftwell.errors import InputError, NotFoundError
from siftwell.files import ReadOptions
from siftwell.models.examples import read_examples
from siftwell.models.labels import POLARITIES
from siftwell.models.manifest import Task
from siftwell.review.desk import Desk, skip_item
from siftwell.review.questions import read_questions
from siftwell.review.verdicts import Reply, correct_review, find_judged, labelled_reviews
from siftwell.store.access.reach import Reach
from siftwell.store.review.selection import Selection
from tests.support.review_queue import csv_rows, label, opposite
from tests.support.rig import reviews


def labelled(queue, **selection):
    pages = labelled_reviews(queue.database, Selection(**selection))
    return [row for page in pages for row in page.to_pylist()]


def test_sheets_show_a_reviews_facts_and_filters_go_by_them(queue):
    kept = {
        "product": ["lamp", "chair"],
        "reviewer": ["a customer", "another"],
        'Größe ("cm").x': ["1", "a=b"],
    }
    days = [date(2026, 3, 1), date(2026, 4, 1)]
    queue.score(["one", "two"], ["r1", "r2"], source="web", kept=kept, dates=days, stars=[4, None])
    queue.score(["three"])
    queue.rig.sql("UPDATE scores SET language = 'de' WHERE position = 2")
    rows = {row["text"]: row for row in queue.export()}
    shown = ("source", "id", "date", "language", "stars", "product", "input_reviewer", "reviewer")
    assert [[rows[text][name] for name in shown] for text in ("one", "two")] == [
        ["web", "r1", "2026-03-01", None, 4, "lamp", "a customer", None],
        ["web", "r2", "2026-04-01", "de", None, "chair", "another", None],
    ]
    assert date.fromisoformat(rows["three"]["date"]) > days[1]
    for selection in (
        {"id": "r2"},
        {"language": "DE"},
        {"where": ('Größe ("cm").x=a=b',)},
        {"where": ("product=chair", "reviewer=another")},
        {"written_since": days[1], "written_until": days[1]},
    ):
        assert queue.texts(again=True, **selection) == ["two"]
    with pytest.raises(NotFoundError, match="Try 'product'"):
        queue.export(where=("prodcut=lamp",))


def test_an_audit_hides_its_stars_and_kept_columns(make_queue):
    queue = make_queue(audit_share=1)
    against = 1 if label("text") == "positive" else 5
    queue.score(["text"], ["7"], source="web", threshold=0, stars=[against], kept={"liked": ["no"]})
    [item] = queue.take("a")
    assert (item.review.id, item.review.stars, item.review.kept, item.label) == (
        "7",
        None,
        {},
        None,
    )
    queue.let_holds_run_out()
    [row] = queue.export(reason="audit")
    filled = {name for name in row if row[name] is not None}
    assert filled == {"item_id", "text", "asks_for", "source", "id", "date", "same_text"}


def test_each_model_asks_its_own_question_and_no_key_has_two_meanings(local_queue):
    queue = local_queue
    for classes in (["negative", "neutral", "positive"], list("12345"), ["ham", "spam"]):
        queue.score(["text"], model=queue.rig.make_model({"classes": classes}))
    queue.score(["text"])
    queue.score_aspects(["text"])
    questions = queue.database.fetch(read_questions).values()
    meanings = {(key, verdict) for question in questions for verdict, key in question.keys}
    assert len(meanings) == len(dict(meanings)) == 14

    rows = {row["asks_for"]: row for row in queue.export()}
    assert set(rows) == {"sentiment", "stars", "aspects", "label"}
    [refused] = queue.answer([rows["stars"]], "mixed").problems
    assert refused.message.endswith("use 1, 2, 3, 4, 5, cannot_judge")
    assert queue.answer([rows["stars"]], "4 Stars").recorded == 1
    assert [row["label"] for row in labelled(queue, question="stars")] == ["4"]


def test_corrected_aspects_reach_the_exports_and_training(queue, siftwell):
    job = queue.score_aspects(["first", "second"], source="inn")
    path = queue.write("queue.xlsx")
    assert len(openpyxl.load_workbook(path).active.data_validations.dataValidation) == 3
    row = next(row for row in queue.export(again=True) if row["text"] == "first")
    assert row["model_aspects"] == "food: positive"
    [problem] = queue.answer([row], "negative", aspect_service="negative").problems
    assert "come to mixed" in problem.message
    assert queue.answer([row], "", aspect_service="Negative").recorded == 1

    out = queue.folder / "out.csv"
    for asked in ([job.id], ["--source", "inn"]):
        siftwell("export", *asked, "-o", out)
        columns = ("aspect_service", "final_aspect_food", "final_aspect_service")
        assert [[row[name] for name in columns] for row in csv_rows(out)] == [
            ["not_mentioned", "positive", "negative"],
            ["not_mentioned", "positive", "not_mentioned"],
        ]
        assert csv_rows(out)[0]["final_label"] == "mixed"

    siftwell("review", "verdicts", "-o", out)
    food, service = csv_rows(out)
    assert [(row["aspect"], row["polarity"]) for row in (food, service)] == [
        ("food", "positive"),
        ("service", "negative"),
    ]
    task = Task(classes=POLARITIES, aspects=("food", "service"))
    examples, _ = read_examples(read_labelled([str(out)], ReadOptions(), None), task)
    assert [POLARITIES[answer] for answer in examples.answers[0]] == ["positive", "negative"]
    assert queue.load(out).unchanged == 1
    assert queue.load(queue.save([food | {"polarity": "neutral"}, service])).recorded == 1
    assert queue.verdicts() == {"first": "negative"}


def test_a_model_of_other_aspects_takes_the_place_of_the_old_one_in_the_queue(queue):
    def score(aspect, texts):
        chances = dict.fromkeys(texts, ((0.2, 0.1, 0, 0.7),))
        return queue.dictate(POLARITIES, chances, (aspect,), source="inn").model

    def asked():
        return sorted((row["text"], row["model"]) for row in queue.export(again=True))

    both = ["first", "second"]
    plain, old = queue.score(["first"], source="inn").model, score("food", both)
    new = score("rooms", ["first"])
    assert asked() == sorted([("first", plain), ("first", new), ("second", old)])
    score("food", both)
    assert asked() == sorted([("first", plain), ("first", old), ("second", old)])


def test_notes_and_names_never_cross_sources(queue):
    for source in ("web", "app"):
        queue.score(["Great!"], ["1"], source=source)
    [item] = queue.take("skipper", source="web")
    reply = Reply(item.item_id, note="for web only", source="web", id="1")
    skip_item(queue.database, Desk("skipper", "skipper"), reply)
    [row] = queue.export(source="app")
    assert row["skip_notes"] is None
    queue.answer([{"item_id": row["item_id"], "text": ""}], "positive", reviewer="b", note="app's")

    def signed():
        return set(queue.rig.sql("SELECT source, final_label, reviewer, note FROM final_labels"))

    assert signed() == {("web", "positive", None, None), ("app", "positive", "b", "app's")}
    web = Selection(reach=Reach(["web"]))
    seen = [labelled(queue, source="web"), find_judged(queue.database, "a", web).items]
    assert all(seen) and "app" not in str(seen) and "'b'" not in str(seen)
    assert not queue.status(source="web").agreement.reviewers
    assert not find_judged(queue.database, "a", web, "app's").items

    queue.give(item, "positive", "a", note="web's")
    assert signed() == {("web", "positive", "a", "web's"), ("app", "positive", "b", "app's")}
    assert [row["note"] for row in labelled(queue, source="app")] == ["app's"]


def test_erasing_a_review_takes_its_notes_and_leaves_its_twin_the_verdict(queue, siftwell):
    queue.score(["Great!"], ["me@example.com"], source="web")
    queue.score(["Great!"], ["2"], source="app")
    [item] = queue.take("a", source="web")
    reply = Reply(item.item_id, note="secret", source="web", id="me@example.com")
    skip_item(queue.database, Desk("a", "a"), reply)
    [row] = queue.export(source="web")
    assert row["skip_notes"] == "a: secret"
    queue.give(item, "mixed", "a", note="secret")

    siftwell("erase", "me@example.com", "--source", "web")
    with pytest.raises(NotFoundError, match="edited, deleted or erased"):
        queue.give(item, "mixed", "b", note="secret")
    assert len(queue.answer([row], "mixed", reviewer="b", note="secret").problems) == 1
    stored = str([queue.rig.sql(f"SELECT * FROM {name}") for name in ("verdicts", "review_notes")])
    assert "secret" not in stored and "example.com" not in stored
    assert queue.rig.sql("SELECT source, verdict FROM current_reviews") == [("app", "mixed")]


def test_an_edited_review_waits_for_no_second_reviewer(each_database, make_queue):
    queue = make_queue(overlap_share=1)
    queue.score(["before"], ["1"], source="web")
    queue.answer(queue.export(), "mixed")
    queue.score(["after"], ["1"], source="web")
    assert (queue.texts(), queue.counts()) == (["after"], (0, 1, 1))


def test_any_current_review_can_be_corrected(queue):
    job = queue.score(reviews(2), ["1", "2"], source="web", threshold=0)
    [(key,), _] = queue.rig.sql("SELECT review_key FROM source_reviews ORDER BY stored_row")
    text, service = reviews(2)[0], queue.rig.service
    with pytest.raises(InputError):
        correct_review(service, key, "maybe", "a")
    with pytest.raises(NotFoundError):
        correct_review(service, key, "mixed", "a", Reach(["app"]))
    assert queue.counts() == (0, 0, 0)

    assert correct_review(service, key, opposite(text), "a") == opposite(text)
    assert queue.rig.results(job)["final_label"][0].as_py() == opposite(text)
    assert [(row["text"], row["reason"]) for row in labelled(queue)] == [(text, "correction")]
    assert queue.counts() == (0, 0, 1) and queue.status().audits == []
