"""A returned file as each reviewer's answer to each item. Its text is never read."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from siftwell.errors import InputError
from siftwell.files import Column, ReadOptions, read_columns
from siftwell.files.columns.choice import ROW_COLUMN
from siftwell.review.items import item_with_id, read_note, read_reviewer, unknown_item
from siftwell.review.majority import person
from siftwell.review.questions import spelling_of
from siftwell.review.sheets.label_studio import annotator_name, read_annotations, read_time
from siftwell.review.sheets.layout import TASK_ID_COLUMN
from siftwell.store.review.models import ASPECT_PREFIX

_COLUMNS = (
    Column("item_id", ("item_id",)),
    # Only the file of `review verdicts` has `judged_at`. In a sheet, `label` is the model's.
    Column("verdict", ("verdict",), last_resort=("annotations", "judged_at")),
    Column("note", ("note",), required=False, last_resort=("notes",)),
    Column("id", ("id",), required=False, preferred=(TASK_ID_COLUMN,)),
    *(
        Column(name, (name,), required=False)
        for name in (
            *("reviewer", "source", "asks_for"),
            *("label", "judged_at", "aspect", "polarity"),
            # Label Studio's CSV and JSON-MIN exports have a row for each annotation.
            *("annotator", "updated_at"),
        )
    ),
)


@dataclass(frozen=True, slots=True)
class Answer:
    row: int
    item: int
    verdict: str  # As written: only the item's model says which are known.
    note: str | None
    reviewer: str | None
    aspects: dict[str, str]
    judged_at: datetime | None = None  # When it was given, where the file says.
    based_on: datetime | None = None  # In a file of verdicts, when the row's own was given.
    source: str | None = None
    id: str | None = None
    # A sheet that does not say what it asks for offered neutral and mixed for every model.
    knows_question: bool = False


@dataclass(frozen=True, order=True)
class RowProblem:
    row: int
    message: str


@dataclass
class Returned:
    answers: list[Answer] = field(default_factory=list)  # In order of item, then of time or row.
    blank: int = 0
    problems: list[RowProblem] = field(default_factory=list)


def read_answers(path: str, options: ReadOptions, aspect_columns: Collection[str]) -> Returned:
    returned, rivals = Returned(), defaultdict(list)
    columns = [*_COLUMNS, *(Column(name, (name,), required=False) for name in aspect_columns)]
    # The answers stand in the first columns, so a row that lacks its last cells loses nothing.
    options = replace(options, pad_short_rows=True)
    for table in read_columns([path], columns, options, notify=lambda _: None):
        for row in table.select([*(each.name for each in columns), ROW_COLUMN]).to_pylist():
            try:
                answers = list(_answers_in(row, aspect_columns))
            except InputError as error:
                returned.problems.append(RowProblem(row[ROW_COLUMN], str(error)))
                continue
            returned.blank += not answers
            for answer in answers:
                rivals[answer.item, person(answer.reviewer or "")].append(answer)
    for same_reviewer in rivals.values():
        _settle(same_reviewer, returned)
    returned.answers.sort(key=lambda each: (each.item, _timestamp(each), each.row))
    return returned


def _answers_in(row: dict[str, Any], aspect_columns: Collection[str]) -> Iterator[Answer]:
    written = (row["verdict"] or "").strip()
    if written.startswith(("[{", "[]")):
        said = [vars(annotation) for annotation in read_annotations(written)]
    elif written and row["verdict"] == row["judged_at"]:
        said = [_said_in_verdicts(row)]
    else:
        said = [_said_in_sheet(row, written, aspect_columns)]
    for each in said:
        if not (each["verdict"] or each["aspects"]):
            continue
        if not row["item_id"]:
            raise InputError("the verdict has no item_id; copy it from the exported sheet")
        if (item := item_with_id(row["item_id"])) is None:
            raise InputError(unknown_item(row["item_id"]))
        each["note"], each["reviewer"] = read_note(each["note"]), read_reviewer(each["reviewer"])
        source, given_id = _unguarded(row["source"]), _unguarded(row["id"])
        yield Answer(row[ROW_COLUMN], item, source=source, id=given_id, **each)


def _said_in_sheet(
    row: dict[str, Any], verdict: str, aspect_columns: Collection[str]
) -> dict[str, Any]:
    filled = (name for name in aspect_columns if (row[name] or "").strip())
    return {
        "verdict": verdict,
        "note": row["note"],
        "reviewer": row["reviewer"] or annotator_name(row["annotator"]),
        "aspects": {name.removeprefix(ASPECT_PREFIX): row[name] for name in filled},
        "judged_at": read_time(row["updated_at"]) if row["annotator"] else None,
        "knows_question": bool(row["asks_for"]),
    }


def _said_in_verdicts(row: dict[str, Any]) -> dict[str, Any]:
    return {
        "verdict": (row["label"] or "").strip(),
        "note": _unguarded(row["note"]),
        "reviewer": _unguarded(row["reviewer"]),
        "aspects": {row["aspect"]: row["polarity"]} if row["aspect"] and row["polarity"] else {},
        "based_on": read_time(row["judged_at"]),
    }


def _unguarded(cell: str | None) -> str | None:
    """A cell that we wrote, without the apostrophe that kept a spreadsheet from running it."""
    return cell and re.sub(r"^'(?=\s*[-=+@＝＋－＠])", "", cell)


def _settle(rivals: list[Answer], returned: Returned) -> None:
    """One reviewer's latest annotation counts. Rows are in no order, so they must agree."""
    if all(each.judged_at or each.row == rivals[0].row for each in rivals):
        returned.answers.append(max(reversed(rivals), key=_timestamp))
        return
    aspects = {name: said for each in rivals for name, said in each.aspects.items()}
    verdicts = {spelling_of(each.verdict) for each in rivals}
    if len(verdicts) == 1 and all(each.aspects.items() <= aspects.items() for each in rivals):
        noted = max(rivals, key=lambda each: each.note or "")
        returned.answers.append(replace(noted, aspects=aspects))
    else:
        rows = sorted({each.row for each in rivals})
        listed = ", ".join(map(str, rows[:10]))
        message = (
            f"rows {listed} give one item different verdicts; keep one of them, or name each "
            "one's reviewer"
        )
        returned.problems += [RowProblem(row, message) for row in rows]


def _timestamp(answer: Answer) -> float:
    return answer.judged_at.timestamp() if answer.judged_at else 0
