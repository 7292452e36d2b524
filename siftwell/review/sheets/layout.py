"""A sheet's columns: the answers to fill in, the model's view, and the review's own facts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa
from sqlalchemy import Connection

from siftwell.files.columns.names import spelling
from siftwell.models.manifest import NOT_MENTIONED
from siftwell.review.items import Remark, item_id_of, remarks_on, subjects_to_judge
from siftwell.review.questions import Question, read_questions
from siftwell.store.review.models import ASPECT_PREFIX
from siftwell.store.review.selection import Selection
from siftwell.store.review.subjects import Subject, asking_jobs

# A task's `id` is Label Studio's own.
TASK_ID_COLUMN = "id_in_source"

_COLUMNS = (
    *("item_id", "verdict", "note", "reviewer", "text"),
    *("label", "confidence", "review_reason", "model"),
    *("asks_for", "source", "id", "date", "language", "same_text", "skip_notes"),
)
_TYPES = {"confidence": pa.float64(), "stars": pa.float64(), "same_text": pa.int64()}
# An import would take a kept column of such a name for an answer.
_READ_BACK = ("annotations", "annotator", "judged_at", "model_aspects", TASK_ID_COLUMN)


@dataclass(frozen=True)
class Layout:
    kept: dict[str, str]  # Each kept column's name in the sheet.
    polarities: dict[str, Sequence[str]]  # What each aspect's column may hold.

    @cached_property
    def schema(self) -> pa.Schema:
        aspects = ["model_aspects", *self.polarities] if self.polarities else []
        own = [*_COLUMNS, *([] if "stars" in self.kept.values() else ["stars"])]
        fields = [(name, _TYPES.get(name, pa.string())) for name in own]
        return pa.schema(fields + [(name, pa.string()) for name in (*self.kept.values(), *aspects)])

    def rows(self, connection: Connection, taken: pa.Table, selection: Selection) -> pa.Table:
        """A row for each item that was taken, but for those erased meanwhile."""
        subjects = subjects_to_judge(connection, taken["item"].to_pylist(), selection)
        remarks = remarks_on(connection, subjects.values(), selection)
        questions = read_questions(connection)
        rows = [
            self._row(item, subject, questions[item["model"]], remarks.get(subject.item, []))
            for item in taken.to_pylist()
            if (subject := subjects.get(item["item"]))
        ]
        return pa.Table.from_pylist(rows, self.schema)

    def _row(
        self, item: dict[str, Any], subject: Subject, question: Question, remarks: list[Remark]
    ) -> dict[str, Any]:
        said = (f"{name}: {how}" for name, how in subject.aspects.items() if how != NOT_MENTIONED)
        return {
            "item_id": item_id_of(subject.item),
            "text": subject.text,
            "label": item["label"],
            "confidence": item["confidence"],
            "review_reason": None if subject.is_audit else item["reason"],
            "model": None if subject.is_audit else item["model"],
            "asks_for": question.kind,
            "source": subject.facts.source,
            "id": subject.facts.id,
            "date": subject.facts.date,
            "language": subject.facts.language,
            "same_text": subject.facts.copies,
            "skip_notes": "\n".join(f"{each.reviewer}: {each.note}" for each in remarks) or None,
            "model_aspects": "; ".join(said) or None,
            "stars": subject.facts.stars,
            **{title: subject.facts.kept.get(name) for name, title in self.kept.items()},
        }


def layout_for(connection: Connection, selection: Selection) -> Layout:
    jobs, questions = asking_jobs(connection, selection), read_questions(connection)
    polarities = aspect_columns(questions[model] for model, _ in jobs)
    taken = {*map(spelling, (*_COLUMNS, *_READ_BACK, *aspect_columns(questions.values())))}
    kept = {}
    for name in dict.fromkeys(name for _, names in jobs for name in names):
        title = name
        while spelling(title) in taken:
            title = f"input_{title}"
        kept[name] = title
    return Layout(kept, polarities)


def aspect_columns(questions: Iterable[Question]) -> dict[str, Sequence[str]]:
    return {ASPECT_PREFIX + name: each.polarities for each in questions for name in each.aspects}
