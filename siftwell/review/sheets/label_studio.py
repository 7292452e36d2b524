"""Label Studio's tasks, labelling config and annotations."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import IO, Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import pyarrow as pa

from siftwell.errors import InputError
from siftwell.files.cells import cell_text
from siftwell.review.questions import Question, choices_of
from siftwell.review.sheets.layout import TASK_ID_COLUMN, aspect_columns
from siftwell.store.review.models import ASPECT_PREFIX

# Named as the sheet's columns are, so that Label Studio's flat exports read as sheets.
_TEXT, _VERDICT, _NOTE = "text", "verdict", "note"
_NOT_DATA = (_VERDICT, _NOTE, "reviewer", "model")


@dataclass(frozen=True)
class Annotation:
    verdict: str
    note: str | None
    reviewer: str | None
    judged_at: datetime | None
    aspects: dict[str, str]


def config(questions: Sequence[Question]) -> str:
    view = Element("View")
    # <Text> shows markup as it is; <HyperText> would render it.
    SubElement(view, "Text", name=_TEXT, value=f"${_TEXT}")
    aspects = aspect_columns(questions)
    for name, choices in {_VERDICT: choices_of(questions), **aspects}.items():
        if name in aspects:
            SubElement(view, "Header", value=name.removeprefix(ASPECT_PREFIX), size="5")
        required = "false" if aspects else "true"  # A verdict also follows from aspects.
        single = {"choice": "single-radio", "required": required, "showInline": "true"}
        listed = SubElement(view, "Choices", single, name=name, toName=_TEXT)
        for choice in choices:
            SubElement(listed, "Choice", value=choice)
    one_note = {"maxSubmissions": "1", "editable": "true", "placeholder": "Note (optional)"}
    SubElement(view, "TextArea", one_note, name=_NOTE, toName=_TEXT)
    indent(view)
    return tostring(view, encoding="unicode") + "\n"


def write_tasks(pages: Iterable[pa.Table], stream: IO[bytes]) -> None:
    """One JSON array, with a task to a line."""
    encode, separator = json.JSONEncoder(ensure_ascii=False).encode, "\n"
    stream.write(b"[")
    for page in pages:
        tasks = ",\n".join(encode(_task(row)) for row in page.to_pylist())
        stream.write(f"{separator}{tasks}".encode())
        separator = ",\n"
    stream.write(b"\n]\n")


def read_annotations(listed: str) -> list[Annotation]:
    """Those with a verdict, from a task's `annotations` as JSON. A skip is left out."""
    try:
        submitted = [each for each in json.loads(listed) if not each.get("was_cancelled")]
        return [found for each in submitted if (found := _annotation(each))]
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise InputError("these are not Label Studio's annotations; export as JSON again") from None


def read_time(written: object) -> datetime | None:
    try:
        moment = datetime.fromisoformat(str(written))
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (OverflowError, ValueError):
        return None


def _task(row: dict[str, Any]) -> dict[str, Any]:
    predictions = []
    if row["label"] is not None:
        choice = {"type": "choices", "value": {"choices": [row["label"]]}}
        result = [{"from_name": _VERDICT, "to_name": _TEXT, **choice}]
        predictions = [
            {"model_version": row["model"], "score": row["confidence"], "result": result}
        ]
    data = {
        TASK_ID_COLUMN if name == "id" else name: cell
        for name, cell in row.items()
        if name not in _NOT_DATA and not name.startswith(ASPECT_PREFIX)
    }
    return {"data": data, "predictions": predictions, "annotations": []}


def _annotation(annotation: dict[str, Any]) -> Annotation | None:
    # Someone may have renamed the controls, or added more.
    values = {result.get("from_name"): result["value"] for result in annotation.get("result") or ()}
    aspects = {
        name.removeprefix(ASPECT_PREFIX): str(values.pop(name)["choices"][0])
        for name in list(values)
        if str(name).startswith(ASPECT_PREFIX)
    }
    chosen = [values[_VERDICT]] if _VERDICT in values else values.values()
    choices = [str(choice) for value in chosen for choice in value.get("choices", ())]
    if not (choices or aspects):
        return None
    note = values.get(_NOTE, {}).get("text", ())
    return Annotation(
        ", ".join(choices),
        note if isinstance(note, str) else "\n".join(note),
        annotator_name(annotation.get("completed_by")),
        read_time(annotation.get("updated_at") or annotation.get("created_at")),
        aspects,
    )


def annotator_name(annotator: object) -> str | None:
    """Exports name a person by number, by address, or by an object with both."""
    if isinstance(annotator, dict):
        annotator = annotator.get("email") or annotator.get("id")
    name = cell_text(annotator)
    return f"Label Studio user {name}" if name and name.isdigit() else name
