from concurrent.futures import ThreadPoolExecutor

import pytest

from siftwell.errors import ConflictError, InputError, NotFoundError
from siftwell.review.desk import Desk, leave_desks, skip_item, undo
from siftwell.review.verdicts import Reply, give_verdict
from tests.support.review_queue import confidence
from tests.support.rig import reviews


def test_reviewers_who_race_never_get_the_same_item(queue):
    queue.score(reviews(24))

    def work(reviewer):
        judged = []
        while items := queue.take(reviewer, 2):
            queue.give(items[0], "mixed", reviewer)
            judged.append(items[0].text)
        return judged

    with ThreadPoolExecutor(4) as pool:
        judged = [text for texts in pool.map(work, "abcd") for text in texts]
    assert sorted(judged) == sorted(reviews(24))
    assert queue.counts() == (0, 0, 24)


def test_answers_that_come_at_once_are_all_counted(queue):
    queue.score(["text"])
    [item] = queue.take("a")
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(queue.give, [item] * 5, ["mixed"] * 3 + ["positive"] * 2, "abcde"))
    assert (queue.verdicts(), queue.counts()) == ({"text": "mixed"}, (0, 0, 1))


def test_a_desk_keeps_its_items_until_it_is_left_or_its_lease_ends(queue):
    queue.score(reviews(5))
    mine = queue.take("mine", 2)
    assert [item.text for item in mine] == sorted(reviews(5), key=confidence)[:2]
    assert queue.take("mine", 2) == mine
    assert queue.counts() == (5, 0, 0)
    assert len(queue.export(again=True)) == 3
    assert queue.take("other") == []

    leave_desks(queue.database, "mine")
    assert queue.take("other") == mine
    queue.let_holds_run_out()
    assert queue.take("third", 2) == mine


def test_skips_and_verdicts_can_be_undone_by_their_own_reviewer(queue):
    service, mine = queue.rig.service, Desk("me", "me")
    queue.score(reviews(3))
    [first] = queue.take("me", 1)
    skip_item(queue.database, mine, Reply(first.item_id))
    [second] = queue.take("me", 1)
    undo(service, mine, first.item_id, of_verdict=False)
    assert queue.take("me", 1) == [first, second]

    for verdict in ("mixed", "mixed", " Positive"):
        queue.give(first, verdict, "me", "a note\0")
    assert queue.rig.sql("SELECT verdict, note FROM verdicts ORDER BY id") == [
        ("mixed", "a note"),
        ("positive", "a note"),
    ]
    with pytest.raises(ConflictError):
        undo(service, Desk("other", "other"), first.item_id)
    undo(service, mine, first.item_id)
    assert (queue.counts(), queue.verdicts()) == ((3, 0, 0), {})

    queue.give(first, "negative", "other")
    assert queue.give(first, "positive", "me") == "positive"
    undo(service, mine, first.item_id)
    assert (queue.counts(), queue.verdicts()) == ((2, 0, 1), {first.text: "negative"})

    skip_item(queue.database, mine, Reply(second.item_id))
    assert queue.take("other", 1) == [second]
    with pytest.raises(ConflictError):
        undo(service, mine, second.item_id, of_verdict=False)


def test_unknown_items_and_verdicts_are_refused(local_queue):
    local_queue.score(["text"])
    [item] = local_queue.take("me")
    with pytest.raises(InputError, match="'maybe' is unknown"):
        local_queue.give(item, "maybe", "me")
    for item_id in ("item_0000000000000000", "7"):
        with pytest.raises(NotFoundError):
            give_verdict(local_queue.rig.service, Reply(item_id, "mixed"), "me")
