import json
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from siftwell.errors import NotFoundError
from siftwell.retention.pruning import prune_jobs, prune_text
from siftwell.review.majority import outcome_of
from siftwell.review.verdicts import Reply, correct_review, find_judged, give_verdict
from siftwell.store.review.closing import dismiss, restore
from siftwell.store.review.selection import Selection
from siftwell.store.review.verdicts import Verdict
from tests.support.review_queue import csv_rows, label, opposite
from tests.support.rig import reviews

ANSWERS = st.tuples(st.sampled_from("abcdD"), st.sampled_from(["negative", "mixed", "positive"]))


def history_of(answers):
    start = datetime(2027, 1, 1, tzinfo=UTC)
    return [
        Verdict(1, verdict, None, reviewer, judged_at=start + timedelta(place))
        for place, (reviewer, verdict) in enumerate(answers)
    ]


@given(st.lists(ANSWERS, min_size=1, max_size=12))
def test_the_majority_of_latest_answers_decides_and_a_repeat_changes_nothing(answers):
    latest = {reviewer.lower(): verdict for reviewer, verdict in answers}
    backing = Counter(latest.values())
    leading = [verdict for verdict in backing if backing[verdict] == max(backing.values())]
    outcome = outcome_of(history_of(answers))
    assert outcome.verdict.verdict in leading
    assert (outcome.reviewers, outcome.is_tied) == (len(latest), len(leading) > 1)
    for repeat in latest.items():
        assert outcome_of(history_of([*answers, repeat])).verdict.says == outcome.verdict.says


def test_two_who_agree_are_not_overturned_by_a_third(queue):
    queue.score(["text"], source="web")
    rows = queue.export()
    for reviewer, verdict in [("a", "negative"), ("b", "negative"), ("c", "positive")]:
        assert queue.answer(rows, verdict, reviewer=reviewer).recorded == 1
    assert queue.verdicts() == {"text": "negative"} and queue.counts() == (0, 0, 1)
    assert queue.rig.sql("SELECT final_label FROM current_reviews") == [("negative",)]


def test_in_a_tie_the_latest_stands_until_another_reviewer_decides(queue):
    queue.score(["text"])
    [row] = queue.export()
    both = [
        row | {"reviewer": "a", "verdict": "negative"},
        row | {"reviewer": "b", "verdict": "mixed"},
    ]
    assert queue.load(queue.save(both)).recorded == 2
    assert queue.answer([row], "negative", reviewer="A", note="a later thought").recorded == 1
    assert queue.verdicts() == {"text": "mixed"} and queue.status().second_opinions == 1
    assert queue.take("a") == queue.take("B") == queue.export(reviewer="a") == []

    [item] = queue.take("c")
    queue.give(item, "negative", "c")
    assert queue.verdicts() == {"text": "negative"} and queue.counts() == (0, 0, 1)


def test_a_tie_brings_back_no_review_that_was_edited_deleted_or_pruned(queue):
    queue.score(["pruned"], ["0"], source="web", dates=[date(2001, 1, 1)])
    queue.score(["edited", "deleted", "stands"], ["1", "2", "3"], source="app")
    rows = queue.export()
    queue.answer(rows, "negative", reviewer="a")
    prune_text(queue.rig.service, timedelta(365))
    queue.score(["new", "stands"], ["1", "3"], threshold=0, source="app", snapshot=True)

    assert queue.answer(rows, "mixed", reviewer="b").recorded == 4
    assert queue.database.commit(restore, Selection()) == 0
    assert queue.counts() == (1, 0, 4) and queue.texts() == ["stands"]


def test_a_page_left_open_cannot_queue_a_review_whose_text_was_pruned(queue):
    queue.score(["pruned"], ["1"], threshold=0, source="web")
    prune_text(queue.rig.service, timedelta(0))
    [(key,)] = queue.rig.sql("SELECT review_key FROM source_reviews")
    with pytest.raises(NotFoundError):
        correct_review(queue.rig.service, key, "mixed", "a")
    assert queue.counts() == (0, 0, 0)


def test_a_dismissed_second_opinion_can_be_put_back(queue):
    queue.score(["tied", "settled"], source="web")
    rows = queue.export()
    queue.answer(rows, "negative", reviewer="a")
    queue.answer(rows, {"tied": "mixed", "settled": "negative"}.get, reviewer="b")
    assert queue.database.commit(dismiss, Selection()) == 1 and queue.counts() == (0, 0, 2)
    assert queue.database.commit(restore, Selection()) == 1 and queue.texts() == ["tied"]


def test_dismissed_reviews_with_no_source_go_with_their_job(queue):
    queue.score(["dismissed", "judged"])
    queue.score(["current"], ["1"], source="web")
    queue.answer([row for row in queue.export() if row["text"] == "judged"], "mixed")
    queue.database.commit(dismiss, Selection())
    queue.score(["waits"])
    queue.score(["later"], ["2"], threshold=0, source="web")

    assert prune_jobs(queue.rig.service, timedelta(0)).jobs == 3
    stored = {text for (text,) in queue.rig.sql("SELECT text FROM reviews")}
    assert stored == {"judged", "current", "waits", "later"}
    assert queue.status().dismissed == 1 and queue.counts() == (1, 0, 1)


@pytest.mark.parametrize("again", [{"reviewer": "first"}, {"reviewer": "first", "note": "!"}, {}])
@pytest.mark.parametrize("corrector", ["first", "second"])
def test_an_old_sheet_does_not_undo_a_correction(local_queue, corrector, again):
    queue = local_queue
    queue.score(reviews(2))
    rows = queue.export()
    first, second = (row["text"] for row in rows)
    queue.answer(rows[:1], label, reviewer="first" if again or corrector == "first" else "")
    assert queue.answer(rows[:1], opposite, reviewer=corrector).recorded == 1
    queue.answer(rows, label, **again)
    assert queue.verdicts() == {first: opposite(first), second: label(second)}


def test_no_sheet_that_came_before_changes_a_verdict_when_it_comes_again(local_queue):
    queue, random, sheets = local_queue, Random(0), []
    queue.score(reviews(6))
    rows = queue.export()
    for round in range(12):
        reviewer, choices = random.choice("abc"), ["negative", "mixed", "positive"]
        filled = [row | {"verdict": random.choice(choices)} for row in random.sample(rows, 3)]
        sheets.append((queue.save(filled, f"{round}.csv"), reviewer))
        queue.load(sheets[-1][0], reviewer=reviewer)
        on_page = Reply(random.choice(rows)["item_id"], random.choice(choices))
        give_verdict(queue.rig.service, on_page, random.choice("abc"))
        before = queue.verdicts()
        for path, reviewer in random.choices(sheets, k=2):
            assert queue.load(path, reviewer=reviewer).recorded == 0
        assert queue.verdicts() == before


def test_an_unsigned_file_is_not_counted_twice_for_one_importer(local_queue):
    local_queue.score(["text"])
    path = local_queue.save([row | {"verdict": "mixed"} for row in local_queue.export()])
    assert [local_queue.load(path, reviewer=name).recorded for name in ("a", "b", None)] == [
        1,
        1,
        0,
    ]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl", "parquet"])
def test_the_file_of_verdicts_comes_back_unchanged(local_queue, siftwell, suffix):
    local_queue.score(reviews(3))
    local_queue.answer(local_queue.export(), label, reviewer="a", note="=why")
    path = local_queue.folder / f"verdicts.{suffix}"
    siftwell("review", "verdicts", "-o", path)
    assert "0 recorded, 3 unchanged" in siftwell("review", "import", path).stdout


def test_a_fresh_file_of_verdicts_can_change_any_and_an_old_one_none(queue, siftwell):
    def written(name):
        siftwell("review", "verdicts", "-o", queue.folder / name)
        return csv_rows(queue.folder / name)

    queue.score(["text"])
    queue.answer(queue.export(), "negative", reviewer="a")
    [old] = written("old.csv")
    edited = queue.save([old | {"label": "Positive"}], "edited.csv")
    assert queue.load(edited).recorded == 1
    assert queue.load(queue.folder / "old.csv").superseded == 1
    assert queue.load(queue.save([old | {"reviewer": ""}])).superseded == 1

    [fresh] = written("fresh.csv")
    assert queue.load(queue.save([fresh | {"label": "negative"}])).recorded == 1
    assert queue.load(edited).superseded == 1
    assert queue.verdicts() == {"text": "negative"}

    [row] = written("last.csv")
    assert queue.load(queue.folder / "last.csv", reviewer="the lead").unchanged == 1
    assert queue.load(queue.save([row | {"label": "mixed"}]), reviewer="the\xa0lead").recorded == 1
    assert queue.rig.sql("SELECT verdict, reviewer FROM final_labels") == [("mixed", "the lead")]


def test_a_share_goes_blind_to_a_second_reviewer_and_agreement_is_measured(
    each_database, make_queue, siftwell
):
    queue = make_queue(overlap_share=0.5)
    queue.score(reviews(60))
    queue.answer(queue.export(), label, reviewer="a", note="a's reason")
    waiting = queue.status().second_opinions
    assert 20 < waiting < 40 and queue.counts() == (waiting, 0, 60) and queue.take("a") == []
    assert len(find_judged(queue.database, "b", count=99).items) == 60 - waiting

    rows = queue.export(reviewer="b")
    assert len(rows) == waiting and not any(
        row[name] for row in rows for name in ("verdict", "note")
    )
    queue.answer(rows[:4], opposite, reviewer="b")
    queue.answer(rows[4:], label, reviewer="b")
    assert queue.counts() == (4, 0, 60)

    given = Counter([*(label(row["text"]) for row in rows + rows[4:])])
    given.update(opposite(row["text"]) for row in rows[:4])
    alpha = 1 - (2 * waiting - 1) * 4 / (given["negative"] * given["positive"])
    found = json.loads(siftwell("review", "status", "--json").stdout)["agreement"]
    assert (found["alpha"], found["items"]) == (pytest.approx(alpha), waiting)
    share = pytest.approx(1 - 4 / waiting)
    assert [tuple(each.values()) for each in found["reviewers"]] == [
        ("a", 60, waiting, share),
        ("b", waiting, waiting, share),
    ]
    assert f"alpha): {alpha:.2f}" in siftwell("review", "status").stdout


def test_reviewers_who_only_ever_said_one_thing_agree(local_queue):
    local_queue.score(["text"])
    rows = local_queue.export()
    for reviewer in "ab":
        local_queue.answer(rows, "mixed", reviewer=reviewer)
    assert local_queue.status().agreement.alpha == 1
