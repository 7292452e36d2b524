"""The queue out to people, as a sheet or as Label Studio's tasks."""

import codecs
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from siftwell.errors import ConflictError, InputError
from siftwell.files import OUTPUT_FORMATS, check_folder, whole_file, write_stream
from siftwell.files.excel.writer import write_xlsx
from siftwell.files.paths import STANDARD_STREAM, is_file
from siftwell.review.questions import choices_of
from siftwell.review.sheets import label_studio
from siftwell.review.sheets.handout import DUE_DAYS, Handout, hand_out
from siftwell.review.sheets.importing import count_unsaved
from siftwell.review.sheets.layout import Layout
from siftwell.store.database import Database
from siftwell.store.review.selection import EVERYTHING, Selection

LABEL_STUDIO = "label-studio"
SHEET_FORMATS = (*OUTPUT_FORMATS, LABEL_STUDIO)

_FORMAT_OF_SUFFIX = {f".{name}": name for name in OUTPUT_FORMATS} | {".json": LABEL_STUDIO}


def check_sheet_path(path: str, sheet_format: str | None = None) -> str:
    """The format to write, or now the error that would otherwise come after the work."""
    if path == STANDARD_STREAM:
        return sheet_format or "csv"
    check_folder(path)
    if found := sheet_format or _FORMAT_OF_SUFFIX.get(Path(path).suffix.lower()):
        return found
    suffixes = ", ".join(_FORMAT_OF_SUFFIX)
    raise InputError(f"cannot tell which format {path} should have; end it in {suffixes}")


def export_queue(
    database: Database,
    path: str,
    selection: Selection = EVERYTHING,
    *,
    sheet_format: str | None = None,
    again: bool = False,
    due_days: float = DUE_DAYS,
    reviewer: str | None = None,
    notify: Callable[[str], None] = lambda _: None,
) -> int:
    """Write the file whole and hand its items out, or do neither. Returns how many they are."""
    sheet_format = check_sheet_path(path, sheet_format)
    _protect_verdicts(database, path)
    with (
        hand_out(database, selection, again=again, due_days=due_days, reviewer=reviewer) as handout,
        whole_file(path) as stream,
    ):
        write_sheet(handout, stream, sheet_format)
        stream.flush()
        if sheet_format == LABEL_STUDIO and path != STANDARD_STREAM:
            config_path = f"{path.removesuffix('.json')}.config.xml"
            with whole_file(config_path) as config:
                config.write(label_studio.config(handout.questions).encode())
            notify(f"The labelling config for Label Studio is in {config_path}.")
        handout.confirm()
    return handout.rows


def write_sheet(handout: Handout, stream: IO[bytes], sheet_format: str) -> None:
    pages, schema = handout.pages(), handout.layout.schema
    if sheet_format == LABEL_STUDIO:
        label_studio.write_tasks(pages, stream)
    elif sheet_format == "xlsx":
        # The drop-down comes before the rows, so it offers the labels of the first page's models.
        pages = chain(list(islice(pages, 1)), pages)
        dress = partial(_dress, layout=handout.layout, choices=choices_of(handout.questions))
        write_xlsx(pages, schema, stream, dress)
    else:
        if sheet_format == "csv":
            stream.write(codecs.BOM_UTF8)  # Without it, Excel reads the file as cp1252.
        write_stream(pages, schema, stream, sheet_format)


def _protect_verdicts(database: Database, path: str) -> None:
    """Yesterday's sheet, filled in where it lay, may be the only copy of a day's work."""
    if not is_file(path):
        return
    with suppress(InputError):  # It is no sheet of ours.
        if unsaved := count_unsaved(database, path):
            raise ConflictError(
                f"{path} holds {unsaved:,} verdict(s) that were never imported. "
                "Import it first, or write elsewhere."
            )


_WIDTHS = {"item_id": 23, "note": 24, "text": 90, "review_reason": 16, "model_aspects": 40}
_USUAL_WIDTH = 14
_WRAPPED = ("note", "text", "model_aspects", "skip_notes")
_LAST_ROW = 1_048_575
_LONGEST_INLINE_LIST = 255


def _dress(workbook: Any, sheet: Any, layout: Layout, choices: Sequence[str]) -> list[Any]:
    """Set the widths and the drop-downs, and return each column's cell format."""
    formats, offered = [], {"verdict": choices, **layout.polarities}
    for column, name in enumerate(layout.schema.names):
        look = {"valign": "top", "text_wrap": name in _WRAPPED, "quote_prefix": True}
        formats.append(workbook.add_format(look))
        sheet.set_column(column, column, _WIDTHS.get(name, _USUAL_WIDTH), formats[-1])
        if name in offered:
            drop_down = {
                "validate": "list",
                "source": _choice_source(workbook, offered[name]),
                # A warning can be overruled, and a sheet may hold items of other models.
                "error_type": "warning",
                "error_message": "That is not one of the answers.",
            }
            sheet.data_validation(1, column, _LAST_ROW, column, drop_down)
    return formats


def _choice_source(workbook: Any, choices: Sequence[str]) -> list[str] | str:
    is_plain = not any(mark in choice for choice in choices for mark in ',"')
    if is_plain and len(",".join(choices)) <= _LONGEST_INLINE_LIST:
        return list(choices)
    hidden = workbook.add_worksheet("Choices")
    hidden.hide()
    for row, choice in enumerate(choices):
        hidden.write_string(row, 0, choice)
    return f"=Choices!$A$1:$A${len(choices)}"
