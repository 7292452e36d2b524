"""Giving a verdict, finding it again, and the judged reviews as training data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from sqlalchemy import Connection

from siftwell.review.items import gone_error, item_id_of, item_with_id, read_note
from siftwell.review.majority import outcome_of, person, record, votes
from siftwell.review.questions import BY_ASPECTS, Question, read_questions, summary_of
from siftwell.service import Service
from siftwell.store.access.reach import EVERYWHERE, Reach
from siftwell.store.database import Database
from siftwell.store.review.intake import queue_correction
from siftwell.store.review.selection import EVERYTHING, Selection
from siftwell.store.review.subjects import Facts, Review, Subject, review_meant, subjects_of
from siftwell.store.review.verdicts import Verdict, histories, judged_items, lock_items

LABELLED = pa.schema(
    (name, pa.string())
    for name in (
        *("item_id", "text", "label", "note", "reviewer", "judged_at"),
        *("asks_for", "reason", "source", "id", "language", "aspect", "polarity"),
    )
)

_PAGE_ROWS = 2_000


@dataclass(frozen=True)
class Reply:
    """What a page sends. `source` and `id` name the review that it showed for the item."""

    item_id: str
    verdict: str = ""
    note: str | None = None
    aspects: Mapping[str, str] | None = None
    source: str | None = None
    id: str | None = None


@dataclass(frozen=True)
class Vote:
    """One that was given for another source has neither name nor note."""

    verdict: str
    aspects: Mapping[str, str] | None
    reviewer: str | None
    note: str | None


@dataclass(frozen=True)
class Judged:
    item_id: str
    text: str
    review: Facts
    question: Question
    verdict: str
    aspects: Mapping[str, str]  # As they were corrected, or else as the model has them.
    answers: list[Vote]


@dataclass(frozen=True)
class JudgedPage:
    items: list[Judged]
    before: int | None  # Where the next page starts, if there may be one.


def give_verdict(service: Service, reply: Reply, reviewer: str, reach: Reach = EVERYWHERE) -> str:
    """Store or change the reviewer's answer. Returns the verdict that counts now."""
    with service.database.write() as connection:
        return _answer(connection, reply, reviewer, reach, service.settings.overlap_share)


def correct_review(
    service: Service,
    review_key: int,
    verdict: str,
    reviewer: str,
    reach: Reach = EVERYWHERE,
    aspects: dict[str, str] | None = None,
) -> str:
    """As `give_verdict`, for any current review, also one that was never queued."""
    with service.database.write() as connection:
        if not (queued := queue_correction(connection, review_key, reach)):
            raise gone_error()
        item, source, given_id = queued
        reply = Reply(item_id_of(item), verdict, source=source, id=given_id, aspects=aspects)
        return _answer(connection, reply, reviewer, reach, service.settings.overlap_share)


def lock_item(connection: Connection, item_id: str, reach: Reach) -> tuple[int, str]:
    """The item's key and model."""
    item = item_with_id(item_id)
    if item is None or not (locked := lock_items(connection, [item], reach)):
        raise gone_error()
    return item, locked[item].model


def review_of(connection: Connection, item: int, reply: Reply, reach: Reach) -> Review:
    """The review that a reply is about. If it was erased, a twin must not inherit the note."""
    if not (review := review_meant(connection, item, reply.source, reply.id, reach)):
        raise gone_error()
    return review


def find_judged(
    database: Database,
    reviewer: str,
    selection: Selection = EVERYTHING,
    search: str = "",
    before: int | None = None,
    count: int = 20,
) -> JudgedPage:
    """Newest first. An item that waits for another reviewer shows only to those who answered."""
    words, found = search.casefold().split(), []
    size = _PAGE_ROWS if words else 2 * count
    while page := database.fetch(judged_items, selection, size, before=before):
        for standing, judged in database.fetch(_described, page, selection):
            if standing.is_hidden_from(reviewer) or not _has_words(judged, words):
                continue
            found.append(judged)
            if len(found) == count:
                return JudgedPage(found, standing.verdict.id)
        before = page[-1].verdict_id
    return JudgedPage(found, None)


def judged_item(database: Database, reply: Reply, reach: Reach) -> Judged:
    """The item as the list shows it, for the review that the reply was about."""
    selection = Selection(source=reply.source, id=reply.id, reach=reach)
    with database.read() as connection:
        page = judged_items(connection, selection, 1, item=item_with_id(reply.item_id))
        for _, judged in _described(connection, page, selection):
            return judged
    raise gone_error()


def labelled_reviews(database: Database, selection: Selection = EVERYTHING) -> Iterator[pa.Table]:
    """Each judged text, with the verdict that counts as its `label`, oldest first.

    Where aspects were judged, it has a row for each.
    """

    def from_page(page: list[Any]) -> Iterator[pa.Table]:
        while page:
            standings = database.fetch(_standings, page, selection)
            if rows := [row for each in standings for row in _labelled_rows(each, selection.reach)]:
                yield pa.Table.from_pylist(rows, LABELLED)
            page = database.fetch(judged_items, selection, _PAGE_ROWS, after=page[-1].verdict_id)

    # The first is read at once, so that a wrong filter is refused before a download has begun.
    return from_page(database.fetch(judged_items, selection, _PAGE_ROWS, after=0))


@dataclass(frozen=True)
class _Standing:
    subject: Subject
    question: Question
    verdict: Verdict
    votes: list[Verdict]
    waits: bool

    def is_hidden_from(self, reviewer: str) -> bool:
        return self.waits and person(reviewer) not in {person(each.reviewer) for each in self.votes}

    def is_signed(self, answer: Verdict, reach: Reach) -> bool:
        """Whether its name and note may be shown. They never cross sources."""
        is_ours = reach.has_source(answer.source) or answer.imported_by == reach.owner
        return answer.source == self.subject.facts.source and is_ours


def _answer(
    connection: Connection, reply: Reply, reviewer: str, reach: Reach, overlap_share: float
) -> str:
    item, model = lock_item(connection, reply.item_id, reach)
    question = read_questions(connection)[model]
    aspects = question.read_aspects(reply.aspects or {}) if reply.verdict == BY_ASPECTS else None
    verdict = summary_of(aspects) if aspects else question.read_verdict(reply.verdict)
    review = review_of(connection, item, reply, reach)
    answer = Verdict(item, verdict, read_note(reply.note), reviewer, *review, aspects=aspects)
    history = histories(connection, [item]).get(item, [])
    own = next((each for each in votes(history) if person(each.reviewer) == person(reviewer)), None)
    if own and reply.note is None and own.source == answer.source:
        answer = replace(answer, note=own.note, given_id=own.given_id)
    if not own or (own.says, own.note) != (answer.says, answer.note):
        record(connection, [answer], overlap_share)
    outcome = outcome_of(histories(connection, [item])[item])
    return outcome.verdict.verdict if outcome else verdict


def _standings(connection: Connection, page: list[Any], selection: Selection) -> list[_Standing]:
    items = [row.item for row in page]
    subjects = subjects_of(connection, items, selection, as_judged=True)
    past, questions = histories(connection, items), read_questions(connection)
    return [
        _Standing(
            subjects[row.item], questions[row.model], answer, votes(past[row.item]), row.waits
        )
        for row in page
        for answer in past.get(row.item, [])
        if answer.id == row.verdict_id and row.item in subjects
    ]


def _described(
    connection: Connection, page: list[Any], selection: Selection
) -> list[tuple[_Standing, Judged]]:
    described = []
    for standing in _standings(connection, page, selection):
        answers = [
            Vote(each.verdict, each.aspects, each.reviewer, each.note)
            if standing.is_signed(each, selection.reach)
            else Vote(each.verdict, each.aspects, None, None)
            for each in standing.votes
        ]
        subject, verdict = standing.subject, standing.verdict
        judged = Judged(
            item_id_of(subject.item),
            subject.text,
            subject.facts,
            standing.question,
            verdict.verdict,
            verdict.aspects or subject.aspects,
            answers,
        )
        described.append((standing, judged))
    return described


def _has_words(judged: Judged, words: list[str]) -> bool:
    """In Python, since neither database folds the case of every script."""
    remarks = (part for each in judged.answers for part in (each.reviewer, each.note))
    parts = (judged.text, judged.item_id, judged.review.id, *judged.review.kept.values(), *remarks)
    searched = "\n".join(filter(None, parts)).casefold()
    return all(word in searched for word in words)


def _labelled_rows(standing: _Standing, reach: Reach) -> list[dict[str, str | None]]:
    subject, verdict = standing.subject, standing.verdict
    agreeing = [verdict, *(each for each in standing.votes[::-1] if each.says == verdict.says)]
    signed = next((each for each in agreeing if standing.is_signed(each, reach)), None)
    judged_at = (signed or verdict).judged_at
    row = {
        "item_id": item_id_of(subject.item),
        "text": subject.text,
        "label": verdict.verdict,
        "note": signed.note if signed else None,
        "reviewer": signed.reviewer if signed else None,
        "judged_at": judged_at.isoformat(timespec="microseconds") if judged_at else None,
        "asks_for": standing.question.kind,
        "reason": subject.reason,
        "source": subject.facts.source,
        "id": subject.facts.id,
        "language": subject.facts.language,
    }
    aspects = (verdict.aspects or {}).items()
    return [row | {"aspect": name, "polarity": polarity} for name, polarity in aspects] or [row]
