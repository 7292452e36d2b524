"""Verdicts in, from a sheet, from Label Studio, or from the file of `review verdicts`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Literal

from sqlalchemy import Connection

from siftwell.errors import InputError
from siftwell.files import ReadOptions
from siftwell.review.items import item_id_of, read_reviewer, subjects_to_judge, unknown_item
from siftwell.review.majority import person, record, votes
from siftwell.review.questions import Question, read_questions, summary_of
from siftwell.review.sheets.answers import Answer, Returned, RowProblem, read_answers
from siftwell.review.sheets.layout import aspect_columns
from siftwell.service import Service
from siftwell.store.access.reach import EVERYWHERE, Reach
from siftwell.store.database import Database
from siftwell.store.review.models import EXTRA_VERDICTS
from siftwell.store.review.selection import Selection
from siftwell.store.review.subjects import Review, best_match, reviews_asking, was_erased
from siftwell.store.review.verdicts import Verdict, histories, lock_items

# Short transactions keep workers and reviewers moving. A cut-off import can simply be repeated.
_CHUNK_ANSWERS = 2_000

_Standing = Literal["recorded", "unchanged", "superseded"]


@dataclass
class ImportReport:
    """The first three count answers, and `blank` counts rows."""

    recorded: int = 0
    unchanged: int = 0
    superseded: int = 0  # Its reviewer has answered otherwise since.
    blank: int = 0
    problems: list[RowProblem] = field(default_factory=list)


@dataclass(frozen=True)
class _File:
    digest: str
    importer: str
    reviewer: str | None
    reach: Reach


@dataclass(frozen=True)
class _Read:
    """An answer as written, as it would be stored, and what its item had before."""

    answer: Answer
    verdict: Verdict
    history: list[Verdict]


def import_verdicts(
    service: Service,
    path: str,
    importer: str,
    options: ReadOptions | None = None,
    *,
    reviewer: str | None = None,
    dry_run: bool = False,
    reach: Reach = EVERYWHERE,
) -> ImportReport:
    """Rows that name nobody are the `reviewer`'s, or else the `importer`'s."""
    reviewer = read_reviewer(reviewer)
    returned = _read_file(service.database, path, options or ReadOptions())
    report = ImportReport(blank=returned.blank, problems=returned.problems)
    file = _File(_digest(returned.answers), importer, reviewer, reach)
    for chunk in _chunks(returned.answers):
        with service.database.write() as connection:
            new = []
            for read in _understood(connection, chunk, file, report.problems):
                standing = _standing(read, file)
                setattr(report, standing, getattr(report, standing) + 1)
                if standing == "recorded":
                    new.append(read.verdict)
            if not dry_run:
                record(connection, new, service.settings.overlap_share)
    report.problems.sort()
    return report


def count_unsaved(database: Database, path: str) -> int:
    """The answers in a file that were never imported, under whatever name."""
    unsaved = 0
    for chunk in _chunks(_read_file(database, path, ReadOptions()).answers):
        with database.write() as connection:
            for read in _understood(connection, chunk, _File("", "", None, EVERYWHERE), []):
                given = _own(read) if read.answer.reviewer else read.history
                unsaved += not any(_is_same(each, read.verdict) for each in given)
    return unsaved


def _read_file(database: Database, path: str, options: ReadOptions) -> Returned:
    return read_answers(path, options, aspect_columns(database.fetch(read_questions).values()))


def _chunks(answers: Sequence[Answer]) -> Iterator[Sequence[Answer]]:
    return (answers[at : at + _CHUNK_ANSWERS] for at in range(0, len(answers), _CHUNK_ANSWERS))


def _digest(answers: Sequence[Answer]) -> str:
    digest = sha256()
    for each in answers:
        said = (each.item, each.verdict, each.note, each.reviewer, each.judged_at)
        digest.update(ascii(said).encode())
    return digest.hexdigest()[:32]


def _understood(
    connection: Connection, answers: Sequence[Answer], file: _File, problems: list[RowProblem]
) -> Iterator[_Read]:
    """Locks the items. An answer that cannot be used goes to `problems`."""
    items = lock_items(connection, {answer.item for answer in answers}, file.reach)
    questions, past = read_questions(connection), histories(connection, items)
    reviews = reviews_asking(connection, items, file.reach)
    with_aspects = {answer.item for answer in answers if answer.aspects}
    shown = subjects_to_judge(connection, with_aspects, Selection(reach=file.reach))
    for answer in answers:
        history = past.get(answer.item, [])
        basis = _basis_of(answer, history)
        if file.reviewer and basis and answer.reviewer == basis.reviewer:
            # The name and note came with the file, and a change is that of whoever brings it.
            note = None if answer.note == basis.note else answer.note
            answer = replace(answer, reviewer=None, note=note)
        others = shown[answer.item].aspects if answer.item in shown else {}
        reviewer = answer.reviewer or file.reviewer or file.importer
        try:
            if answer.item not in reviews:
                raise InputError(unknown_item(item_id_of(answer.item)))
            item = items[answer.item]
            chosen, aspects = _meaning(answer, questions[item.model], others, basis)
            own = [each.source for each in history if person(each.reviewer) == person(reviewer)]
            source = answer.source or item.exported_for or (own[-1] if own else None)
            review = _review_of(connection, answer, reviews[answer.item], source)
        except InputError as error:
            problems.append(RowProblem(answer.row, str(error)))
            continue
        # A row that does not say whose review it is may be the erased one's, come again.
        is_suspect = review != (answer.source, answer.id) and any(
            each.is_erased for each in history
        )
        note = None if is_suspect else answer.note
        verdict = Verdict(
            answer.item,
            chosen,
            note,
            reviewer,
            *review,
            aspects=aspects,
            judged_at=answer.judged_at,
            imported_by=file.importer,
            file_digest=file.digest,
        )
        yield _Read(answer, verdict, history)


def _basis_of(answer: Answer, history: Sequence[Verdict]) -> Verdict | None:
    """The stored answer that a row in a file of verdicts was written from."""
    then = [each for each in reversed(history) if _was_at(each, answer.based_on)]
    return max(then, key=lambda each: each.reviewer == answer.reviewer, default=None)


def _review_of(
    connection: Connection, answer: Answer, reviews: Sequence[Review], source: str | None
) -> Review:
    """A spreadsheet may have mangled the id, so one that matches nothing is not yet an error."""
    named, found = (answer.source, answer.id), best_match(reviews, source, answer.id)
    if any(named) and named != found and was_erased(connection, answer.item, *named):
        raise InputError("its review has been erased; delete the row")
    return found


def _meaning(
    answer: Answer, question: Question, models_view: dict[str, str], basis: Verdict | None
) -> tuple[str, dict[str, str] | None]:
    """The verdict and aspects. An aspect that is left blank stays as it was shown."""
    also = () if answer.knows_question else EXTRA_VERDICTS
    if not answer.aspects:
        return question.read_verdict(answer.verdict, also), None
    aspects = question.read_aspects(answer.aspects, (basis and basis.aspects) or models_view)
    verdict = summary_of(aspects)
    written = question.read_verdict(answer.verdict, also) if answer.verdict else verdict
    if written not in (verdict, basis and basis.verdict):
        raise InputError(f"the aspects come to {verdict}, not {written}; change one or the other")
    return verdict, aspects


def _standing(read: _Read, file: _File) -> _Standing:
    """A file that comes again, perhaps with more rows filled in, must not undo a correction."""
    answer, verdict, own = read.answer, read.verdict, _own(read)
    if not answer.reviewer and (earlier := _given_under_a_name(read, file)):
        return "unchanged" if earlier in votes(read.history) else "superseded"
    if not own:
        return "recorded"
    latest = own[-1]
    if _is_same(latest, verdict):
        return "unchanged"
    if answer.judged_at and latest.judged_at:
        return "recorded" if answer.judged_at > latest.judged_at else "superseded"
    if answer.based_on and latest.judged_at and answer.based_on >= latest.judged_at:
        return "recorded"  # Whoever changed the row had the latest answer before them.
    if latest.says == verdict.says:
        if not verdict.note:
            return "unchanged"
        return "superseded" if any(_is_same(each, verdict) for each in own) else "recorded"
    return "superseded" if any(each.says == verdict.says for each in own) else "recorded"


def _given_under_a_name(read: _Read, file: _File) -> Verdict | None:
    """The stored answer that an unsigned row repeats, whoever it was put down to then."""
    standing = {person(each.reviewer): each.says for each in votes(read.history)}
    for each in reversed(read.history):
        if each.says != read.verdict.says:
            continue
        if _was_at(each, read.answer.based_on) and read.verdict.note in (None, each.note):
            return each
        is_other = person(each.reviewer) != person(read.verdict.reviewer)
        if is_other and not file.reviewer and each.imported_by == file.importer:
            was_corrected = standing[person(each.reviewer)] != each.says
            if was_corrected or each.file_digest == file.digest:
                return each
    return None


def _own(read: _Read) -> list[Verdict]:
    return [each for each in read.history if person(each.reviewer) == person(read.verdict.reviewer)]


def _is_same(one: Verdict, other: Verdict) -> bool:
    return (one.says, one.note) == (other.says, other.note)


def _was_at(verdict: Verdict, moment: datetime | None) -> bool:
    """A spreadsheet may have cut the time to whole seconds."""
    if not (moment and verdict.judged_at):
        return False
    slack = timedelta(seconds=0 if moment.microsecond else 1)
    return moment <= verdict.judged_at <= moment + slack
