"""Excel workbooks: the one visible sheet that holds the reviews."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import IO

import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from siftwell.errors import InputError
from siftwell.files.cells import cell_text
from siftwell.files.columns.choice import ColumnChoice
from siftwell.files.columns.names import listing
from siftwell.files.grid import Grid
from siftwell.files.header import Rows, filled, find_header, missing_header, report_titles
from siftwell.files.limits import HEAD_ROWS

XLS_MAGIC = b"\xd0\xcf\x11\xe0"
# Excel keeps 15 digits of a number.
_FIRST_ROUNDED = 1e15


def read_workbook(stream: IO[bytes], choice: ColumnChoice) -> Iterator[pa.Table]:
    stream.seek(0)
    with CalamineWorkbook.from_filelike(stream) as workbook:
        sheet, head = _find_sheet(workbook, choice)
    header = find_header(head, choice)
    if header is None:
        raise missing_header(head, choice)
    report_titles(head, header, choice)
    grid = Grid(header.names, choice)
    rows = islice(enumerate(_rows(sheet), 1), header.first_data_row, None)
    yield from grid.from_rows(_as_text(rows, grid.positions, choice))
    grid.report_skipped()


def _find_sheet(workbook: CalamineWorkbook, choice: ColumnChoice) -> tuple[CalamineSheet, Rows]:
    names = _candidate_names(workbook, choice.options.sheet)
    most_rows = HEAD_ROWS + (choice.options.header_row or 0)
    best: tuple[CalamineSheet, Rows] | None = None
    with_header = []
    for name in names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        head = [_texts(row) for row in islice(_rows(sheet), most_rows)]
        if not any(map(filled, head)):
            continue
        if find_header(head, choice):
            with_header.append(name)
        if best is None or with_header == [name]:
            best = sheet, head
    if best is None:
        raise InputError("is empty; export it again")
    if len(with_header) > 1:
        raise InputError(
            f"the sheets {listing(with_header)} could all be it; pick one with --sheet"
        )
    if len(workbook.sheet_names) > 1:
        choice.notify(f"read the sheet {best[0].name!r} of {listing(workbook.sheet_names)}")
    return best


def _candidate_names(workbook: CalamineWorkbook, given: str | None) -> list[str]:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if given is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if named := [sheet.name for sheet in sheets if sheet.name.casefold() == given.casefold()]:
        return named
    raise InputError(f"has no sheet {given!r}; give --sheet one of {listing(workbook.sheet_names)}")


def _rows(sheet: CalamineSheet) -> Iterable[Sequence[object]]:
    return sheet.iter_rows() if sheet.start else []


def _texts(row: Sequence[object]) -> list[str]:
    return [value if isinstance(value, str) else cell_text(value) or "" for value in row]


def _as_text(
    rows: Iterable[tuple[int, Sequence[object]]], positions: list[int], choice: ColumnChoice
) -> Iterator[tuple[int, list[str]]]:
    warned = False
    for number, row in rows:
        values = (row[at] for at in positions)
        if not warned and any(type(value) is float and value >= _FIRST_ROUNDED for value in values):
            warned = True
            choice.notify(
                f"row {number:,} has a number of over 15 digits, which a sheet rounds; "
                "if it is an id, export that column as text"
            )
        yield number, _texts(row)
