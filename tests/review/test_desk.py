from concurrent.futures import ThreadPoolExecutor

import pytest

from siftwell.errors import ConflictError, InputError, NotFoundError
from siftwell.review.desk import give_verdict, leave_desks, skip_item, take_items, undo
from tests.review.conftest import confidence
from tests.support.rig import reviews


def test_reviewers_who_race_never_get_the_same_item(queue):
    queue.score(reviews(24))

    def work(desk):
        judged = []
        while items := take_items(queue.database, desk, 2):
            give_verdict(queue.database, items[0].item_id, "mixed", desk)
            judged.append(items[0].text)
        return judged

    with ThreadPoolExecutor(4) as pool:
        judged = [text for texts in pool.map(work, "abcd") for text in texts]
    assert sorted(judged) == sorted(reviews(24))
    assert queue.counts() == (0, 0, 24)


def test_a_desk_keeps_its_items_until_it_is_left_or_its_lease_ends(queue):
    queue.score(reviews(5))
    mine = take_items(queue.database, "mine", 2)
    assert [item.text for item in mine] == sorted(reviews(5), key=confidence)[:2]
    assert mine[0].verdicts == ("negative", "positive", "neutral", "mixed", "cannot_judge")
    assert take_items(queue.database, "mine", 2) == mine
    assert queue.counts() == (5, 0, 0)
    assert len(queue.export(again=True)) == 3
    assert take_items(queue.database, "other") == []

    leave_desks(queue.database, "mine")
    assert take_items(queue.database, "other") == mine
    queue.let_holds_run_out()
    assert take_items(queue.database, "third", 2) == mine


def test_skips_and_verdicts_can_be_undone_by_their_own_reviewer(queue):
    database = queue.database
    queue.score(reviews(3))
    [first] = take_items(database, "desk", 1)
    skip_item(database, "desk", first.item_id)
    [second] = take_items(database, "desk", 1)
    assert second != first == undo(database, "desk", first.item_id, "me")

    for verdict in ("mixed", "mixed", " Positive"):
        give_verdict(database, first.item_id, verdict, "me", "a note\0")
    assert queue.rig.sql("SELECT verdict, note FROM verdicts ORDER BY id") == [
        ("mixed", "a note"),
        ("positive", "a note"),
    ]
    with pytest.raises(ConflictError, match="me has judged"):
        give_verdict(database, first.item_id, "negative", "other")
    with pytest.raises(ConflictError):
        undo(database, "their desk", first.item_id, "other")
    assert undo(database, "desk", first.item_id, "me") == first
    assert (queue.counts(), queue.verdicts()) == ((3, 0, 0), {})

    skip_item(database, "desk", second.item_id)
    assert take_items(database, "their desk", 1) == [second]
    with pytest.raises(ConflictError):
        undo(database, "desk", second.item_id, "me")


def test_unknown_items_and_verdicts_are_refused(local_queue):
    local_queue.score(["text"])
    [item] = take_items(local_queue.database, "desk")
    with pytest.raises(InputError, match="'maybe' is unknown"):
        give_verdict(local_queue.database, item.item_id, "maybe", "me")
    for item_id in ("item_0000000000000000", "7"):
        with pytest.raises(NotFoundError):
            give_verdict(local_queue.database, item_id, "mixed", "me")
