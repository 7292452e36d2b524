"""Finds the header among the first rows of a CSV file or a sheet, below any title rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import median_low

from siftwell.errors import InputError
from siftwell.files.columns.choice import ColumnChoice
from siftwell.files.columns.names import listing, spelling

Rows = Sequence[Sequence[str]]

_MOST_TITLE_LINES = 5
_QUALTRICS_ID = ('{"ImportId"', "{'ImportId'")
_SURVEYMONKEY_KINDS = {"Response", "Open-Ended Response"}


@dataclass(frozen=True)
class Header:
    names: Sequence[str]
    first_data_row: int  # counted from 0
    # Compares the readings of one file under different delimiters, and the rows within each.
    evidence: tuple[int, bool, bool]
    further_rows: int = 0  # Of the header itself, below its names.


def filled(row: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


def find_header(rows: Rows, choice: ColumnChoice) -> Header | None:
    options = choice.options
    if options.no_header:
        width = max(map(len, rows), default=0)
        return Header([str(at + 1) for at in range(width)], 0, (0, False, False))
    if options.header_row:
        at = options.header_row - 1
        return _as_header(rows, at, choice) if at < len(rows) else None
    headers = [
        _as_header(rows, at, choice)
        for at, row in enumerate(rows)
        if (recognised := choice.recognised(row))
        and (recognised > 1 or (_only_titles_above(rows, at) and not _is_title(rows, at)))
    ]
    return max(headers, key=lambda header: header.evidence, default=None)


def report_titles(rows: Rows, header: Header, choice: ColumnChoice) -> None:
    above = rows[: max(header.first_data_row - header.further_rows - 1, 0)]
    if titles := sum(1 for row in above if filled(row)):
        choice.notify(f"skipped {titles} title row(s) above the header")
    if header.further_rows:
        choice.notify(f"skipped {header.further_rows} further row(s) of the header")


def missing_header(rows: Rows, choice: ColumnChoice) -> InputError:
    if choice.options.header_row:
        return InputError(
            f"has no row {choice.options.header_row} among its first {len(rows)}; "
            "check --header-row"
        )
    wanted = next((column for column in choice.columns if column.required), choice.columns[0])
    missing = f"a column {wanted.given!r}" if wanted.given else f"a {wanted.name} column"
    first = max(rows[: _MOST_TITLE_LINES + 1], key=lambda row: filled(row) > 1, default=[])
    without = f", or if there is no header pass --no-header {wanted.option} NUMBER"
    cause = f"found no header with {missing}"
    remedy = f"{wanted.remedy}{without if wanted.option else ''}"
    return InputError(
        f"{cause}; {remedy}", quoting=f"{cause}; its table starts with {listing(first)}; {remedy}"
    )


def _as_header(rows: Rows, at: int, choice: ColumnChoice) -> Header:
    row = rows[at]
    below = [cells for cells in rows[at + 1 :] if filled(cells)]
    splits_the_rest = 2 * sum(len(cells) > 1 for cells in below) >= len(below)
    evidence = (
        choice.recognised(row),
        splits_the_rest and filled(row) > 1,
        splits_the_rest and len(row) > 1,
    )
    further = _further_rows(row, rows[at + 1 :])
    return Header(row, at + 1 + further, evidence, further)


def _further_rows(names: Sequence[str], below: Rows) -> int:
    """Survey tools put the questions, or their kinds and ids, below the names."""
    following = list(islice(((n, row) for n, row in enumerate(below, 1) if filled(row)), 2))
    for count, row in following:
        if any(cell.strip().startswith(_QUALTRICS_ID) for cell in row):
            return count
    if not following:
        return 0
    count, row = following[0]
    pairs = list(zip(names, row, strict=False))
    echoes = sum(name != cell and spelling(name) == spelling(cell) for name, cell in pairs)
    # SurveyMonkey names each question's kind, and leaves blank what is below its own columns.
    names_kinds = filled(row) < len(row) and not _SURVEYMONKEY_KINDS.isdisjoint(map(str.strip, row))
    has_id = any(cell.strip().isdigit() for name, cell in pairs if "id" in spelling(name))
    return count if echoes >= 2 or (names_kinds and not has_id) else 0


def _is_title(rows: Rows, at: int) -> bool:
    """A title such as "Reviews" leaves most of the table below it without names."""
    last_named = max(column for column, cell in enumerate(rows[at]) if cell.strip())
    unnamed = [filled(row[last_named + 1 :]) for row in rows[at + 1 :] if filled(row)]
    return median_low(unnamed or [0]) >= min(filled(rows[at]), 2)


def _only_titles_above(rows: Rows, at: int) -> bool:
    """In a file with no header, a cell that says "Review" must not cost the rows above it."""
    above = [count for row in rows[:at] if (count := filled(row))]
    if not above:
        return True
    if any(cell.strip().isdigit() for cell in rows[at]):
        return False
    width = filled(rows[at])
    if width > 1:
        return max(above) < width or (max(above) == 2 and not filled(rows[at - 1]))
    return max(above) <= 2 and len(above) <= _MOST_TITLE_LINES and not filled(rows[at - 1])
