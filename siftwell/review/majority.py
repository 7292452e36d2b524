"""Which of an item's answers counts, and whether it needs another reviewer."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from random import Random

from sqlalchemy import Connection

from siftwell.store.review.verdicts import Verdict, add_verdicts, histories, point_items


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    reviewers: int
    is_tied: bool


def person(reviewer: str) -> str:
    """`Kim` in one sheet and `kim` in the next have one vote."""
    return reviewer.casefold()


def votes(history: Iterable[Verdict]) -> list[Verdict]:
    """Each reviewer's latest answer, in the order in which they came to it.

    A new note does not make an answer newer, or it could break a tie.
    """
    latest: dict[str, tuple[tuple[datetime | None, int], Verdict]] = {}
    for place, answer in enumerate(history):
        since, earlier = latest.get(person(answer.reviewer), (None, None))
        if not (since and earlier and earlier.says == answer.says):
            since = (answer.judged_at, place)
        latest[person(answer.reviewer)] = since, answer
    return [answer for _, answer in sorted(latest.values(), key=lambda pair: pair[0])]


def outcome_of(history: Sequence[Verdict]) -> Outcome | None:
    """The answer with the most votes, and of those that are level, the latest."""
    if not (newest_first := votes(history)[::-1]):
        return None
    backing = Counter(each.verdict for each in newest_first)
    detailed = Counter(each.says for each in newest_first if each.aspects)
    leading = max(newest_first, key=lambda each: backing[each.verdict]).verdict
    winners = [each for each in newest_first if each.verdict == leading]
    is_tied = list(backing.values()).count(len(winners)) > 1
    return Outcome(max(winners, key=lambda each: detailed[each.says]), len(newest_first), is_tied)


def record(connection: Connection, answers: Sequence[Verdict], overlap_share: float) -> None:
    """Store answers and count their items again. Call it under `lock_items`."""
    if answers:
        add_verdicts(connection, answers)
        recount(connection, {each.item for each in answers}, overlap_share)


def recount(connection: Connection, items: Collection[int], overlap_share: float) -> None:
    """Call it under `lock_items`."""
    past = histories(connection, items)
    pointers: list[tuple[int, int | None, bool]] = []
    for item in items:
        if outcome := outcome_of(past.get(item, [])):
            is_drawn = Random(item).random() < overlap_share
            waits = outcome.is_tied or (outcome.reviewers == 1 and is_drawn)
            pointers.append((item, outcome.verdict.id, waits))
        else:
            pointers.append((item, None, True))
    point_items(connection, pointers)
