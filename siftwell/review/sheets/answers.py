"""A returned file as one answer to an item. Its text and the model's view are never read."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from siftwell.errors import InputError
from siftwell.files import Column, ReadOptions, read_columns
from siftwell.files.column_choice import ROW_COLUMN
from siftwell.review.items import (
    item_with_id,
    read_note,
    read_reviewer,
    spelling_of,
    unknown_item,
)
from siftwell.review.sheets.label_studio import annotator_name, read_annotations, read_time

_COLUMNS = (
    Column("item_id", ("item_id",)),
    Column("verdict", ("verdict",), last_resort=("annotations",)),
    Column("note", ("note",), required=False, last_resort=("notes",)),
    Column("reviewer", ("reviewer",), required=False),
    # Label Studio's CSV and JSON-MIN exports have a row for each annotation.
    *(Column(name, (name,), required=False) for name in ("annotator", "updated_at")),
)


@dataclass(frozen=True, slots=True)
class Answer:
    row: int
    item: int
    verdict: str  # As written: only the item's model says which are known.
    note: str | None
    reviewer: str | None
    judged_at: datetime | None


@dataclass(frozen=True, order=True)
class RowProblem:
    row: int
    message: str


@dataclass
class Returned:
    answers: list[Answer] = field(default_factory=list)  # In order of item.
    blank: int = 0
    problems: list[RowProblem] = field(default_factory=list)


def read_answers(path: str, options: ReadOptions) -> Returned:
    returned, by_item = Returned(), defaultdict(list)
    # The answers stand in the first columns, so a row that lacks its last cells loses nothing.
    options = replace(options, pad_short_rows=True)
    for table in read_columns([path], _COLUMNS, options, notify=lambda _: None):
        for row in table.select([*(each.name for each in _COLUMNS), ROW_COLUMN]).to_pylist():
            try:
                answers = list(_answers_in(row))
            except InputError as error:
                returned.problems.append(RowProblem(row[ROW_COLUMN], str(error)))
                continue
            returned.blank += not answers
            for answer in answers:
                by_item[answer.item].append(answer)
    for item in sorted(by_item):
        _settle(by_item.pop(item), returned)
    return returned


def _answers_in(row: dict[str, Any]) -> Iterator[Answer]:
    written = (row["verdict"] or "").strip()
    if written.startswith(("[{", "[]")):
        said = [vars(annotation) for annotation in read_annotations(written)]
    else:
        said = [_said_in_cells(row, written)] if written else []
    for each in said:
        if not row["item_id"]:
            raise InputError("the verdict has no item_id; copy it from the exported sheet")
        if (item := item_with_id(row["item_id"])) is None:
            raise InputError(unknown_item(row["item_id"]))
        note, reviewer = read_note(each["note"]), read_reviewer(each["reviewer"])
        yield Answer(row[ROW_COLUMN], item, each["verdict"], note, reviewer, each["judged_at"])


def _said_in_cells(row: dict[str, Any], verdict: str) -> dict[str, Any]:
    return {
        "verdict": verdict,
        "note": row["note"],
        "reviewer": row["reviewer"] or annotator_name(row["annotator"]),
        "judged_at": read_time(row["updated_at"]) if row["annotator"] else None,
    }


def _settle(rivals: list[Answer], returned: Returned) -> None:
    """The latest annotation counts. A sheet's rows are in no order, so they must agree."""
    if len(rivals) == 1:
        returned.answers += rivals
    elif all(each.judged_at or each.row == rivals[0].row for each in rivals):
        returned.answers.append(max(reversed(rivals), key=_timestamp))
    elif len({spelling_of(each.verdict) for each in rivals}) == 1:
        returned.answers.append(
            max(rivals, key=lambda each: (each.note or "", each.reviewer or ""))
        )
    else:
        rows = sorted({each.row for each in rivals})
        listed = ", ".join(map(str, rows[:10]))
        message = f"rows {listed} give one item different verdicts; keep one of them"
        returned.problems += [RowProblem(row, message) for row in rows]


def _timestamp(answer: Answer) -> float:
    return answer.judged_at.timestamp() if answer.judged_at else 0
