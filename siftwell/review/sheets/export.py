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
from siftwell.review.items import choices_for
from siftwell.review.sheets import label_studio
from siftwell.review.sheets.handout import DUE_DAYS, SHEET, Handout, hand_out
from siftwell.review.sheets.importing import import_verdicts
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
    notify: Callable[[str], None] = lambda _: None,
) -> int:
    """Write the file whole and hand its items out, or do neither. Returns how many they are."""
    sheet_format = check_sheet_path(path, sheet_format)
    _protect_verdicts(database, path)
    with (
        hand_out(database, selection, again=again, due_days=due_days) as handout,
        whole_file(path) as stream,
    ):
        write_sheet(handout, stream, sheet_format)
        stream.flush()
        if sheet_format == LABEL_STUDIO and path != STANDARD_STREAM:
            config_path = f"{path.removesuffix('.json')}.config.xml"
            with whole_file(config_path) as config:
                config.write(label_studio.config(choices_for(database, handout.models)).encode())
            notify(f"The labelling config for Label Studio is in {config_path}.")
        handout.confirm()
    return handout.rows


def write_sheet(handout: Handout, stream: IO[bytes], sheet_format: str) -> None:
    pages = handout.pages()
    if sheet_format == LABEL_STUDIO:
        label_studio.write_tasks(pages, stream)
    elif sheet_format == "xlsx":
        # The drop-down comes before the rows, so it offers the labels of the first page's models.
        pages = chain(list(islice(pages, 1)), pages)
        choices = choices_for(handout.database, handout.models)
        write_xlsx(pages, SHEET, stream, partial(dress_sheet, choices=choices))
    else:
        if sheet_format == "csv":
            stream.write(codecs.BOM_UTF8)  # Without it, Excel reads the file as cp1252.
        write_stream(pages, SHEET, stream, sheet_format)


def _protect_verdicts(database: Database, path: str) -> None:
    """Yesterday's sheet, filled in where it lay, may be the only copy of a day's work."""
    if not is_file(path):
        return
    with suppress(InputError):  # It is no sheet of ours.
        if unsaved := import_verdicts(database, path, "nobody", dry_run=True).recorded:
            raise ConflictError(
                f"{path} holds {unsaved:,} verdict(s) that were never imported. "
                "Import it first, or write elsewhere."
            )


_WIDTHS = {"item_id": 23, "note": 24, "text": 90, "review_reason": 16}
_USUAL_WIDTH = 14
_WRAPPED = ("note", "text")
_LAST_ROW = 1_048_575
_LONGEST_INLINE_LIST = 255


def dress_sheet(workbook: Any, sheet: Any, choices: Sequence[str]) -> list[Any]:
    """Set the widths and the drop-down, and return each column's cell format."""
    formats = []
    for column, field in enumerate(SHEET):
        look = {"valign": "top", "text_wrap": field.name in _WRAPPED, "quote_prefix": True}
        formats.append(workbook.add_format(look))
        sheet.set_column(column, column, _WIDTHS.get(field.name, _USUAL_WIDTH), formats[-1])
    drop_down = {
        "validate": "list",
        "source": _choice_source(workbook, choices),
        # A warning can be overruled, and a sheet may hold items of a model with other labels.
        "error_type": "warning",
        "error_message": "That is not one of the verdicts.",
    }
    verdict = SHEET.names.index("verdict")
    sheet.data_validation(1, verdict, _LAST_ROW, verdict, drop_down)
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
