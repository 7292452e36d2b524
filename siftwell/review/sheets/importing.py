"""Verdicts in, from any file that an export wrote and a person or Label Studio filled in."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256

from sqlalchemy import Connection

from siftwell.errors import InputError
from siftwell.files import ReadOptions
from siftwell.review.items import item_id_of, read_reviewer, read_verdict, unknown_item
from siftwell.review.sheets.answers import Answer, RowProblem, read_answers
from siftwell.store.database import Database
from siftwell.store.review.selection import verdict_choices
from siftwell.store.review.verdicts import Verdict, add_verdicts, histories, lock_items

# Short transactions keep workers and reviewers moving. A cut-off import can simply be repeated.
_CHUNK_ANSWERS = 2_000


@dataclass
class ImportReport:
    """The first three count items, and `blank` counts rows."""

    recorded: int = 0
    unchanged: int = 0
    superseded: int = 0  # The item has been given another verdict since.
    blank: int = 0
    problems: list[RowProblem] = field(default_factory=list)


def import_verdicts(
    database: Database,
    path: str,
    importer: str,
    options: ReadOptions | None = None,
    *,
    reviewer: str | None = None,
    dry_run: bool = False,
) -> ImportReport:
    """Rows that name nobody are the `reviewer`'s, or else the `importer`'s."""
    reviewer = read_reviewer(reviewer)
    returned = read_answers(path, options or ReadOptions())
    report = ImportReport(blank=returned.blank, problems=returned.problems)
    file = _File(_digest(returned.answers), importer, reviewer)
    for start in range(0, len(returned.answers), _CHUNK_ANSWERS):
        with database.write() as connection:
            new = _sift(connection, returned.answers[start : start + _CHUNK_ANSWERS], file, report)
            if not dry_run:
                add_verdicts(connection, new)
        report.recorded += len(new)
    report.problems.sort()
    return report


@dataclass(frozen=True)
class _File:
    digest: str
    importer: str
    reviewer: str | None


def _digest(answers: Sequence[Answer]) -> str:
    digest = sha256()
    for each in answers:
        said = (each.item, each.verdict, each.note, each.reviewer, each.judged_at)
        digest.update(ascii(said).encode())
    return digest.hexdigest()[:32]


def _sift(
    connection: Connection, answers: Sequence[Answer], file: _File, report: ImportReport
) -> list[Verdict]:
    """The verdicts that are news. The other answers are counted in the report."""
    models = lock_items(connection, [answer.item for answer in answers])
    choices, past = verdict_choices(connection), histories(connection, models)
    new = []
    for answer in answers:
        try:
            if answer.item not in models:
                raise InputError(unknown_item(item_id_of(answer.item)))
            chosen = read_verdict(answer.verdict, choices[models[answer.item]])
        except InputError as error:
            report.problems.append(RowProblem(answer.row, str(error)))
            continue
        reviewer = answer.reviewer or file.reviewer or file.importer
        verdict = Verdict(
            answer.item, chosen, answer.note, reviewer, answer.judged_at, file.importer, file.digest
        )
        history = past.get(answer.item, [])
        if history and _says_the_same(history[-1], verdict):
            report.unchanged += 1
        elif history and _is_old_news(verdict, history):
            report.superseded += 1
        else:
            new.append(verdict)
    return new


def _says_the_same(one: Verdict, other: Verdict) -> bool:
    return (one.verdict, one.note) == (other.verdict, other.note)


def _is_old_news(verdict: Verdict, history: Sequence[Verdict]) -> bool:
    """A file that comes again, perhaps with more rows filled in, must not undo a correction."""
    if verdict.judged_at and (latest := history[-1].judged_at):
        return verdict.judged_at <= latest
    own = [each for each in history if each.reviewer == verdict.reviewer]
    has_come_before = any(each.file_digest == verdict.file_digest for each in history)
    return has_come_before or (bool(own) and _says_the_same(own[-1], verdict))
