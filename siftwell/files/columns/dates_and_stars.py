"""A review's own date and stars, from the text of their cells."""

import pickle
import re
from collections.abc import Iterable, Iterator
from datetime import date
from tempfile import SpooledTemporaryFile

import pyarrow as pa
import pyarrow.compute as pc

from siftwell.errors import InputError
from siftwell.files.columns import dates
from siftwell.files.limits import MB
from siftwell.files.options import ReadOptions
from siftwell.records import DATE_COLUMN, STARS_COLUMN

_Readings = dict[str, date] | None

_AMBIGUOUS = (
    "may have the day or the month first, and no other date tells which; give --date-order dmy "
    "or mdy"
)
_MISSING = {"", "-", "n/a", "na", "nan", "nat", "none", "null", "\\n", "0", "0.0"}
_MISSING |= {"#n/a", "0000-00-00"}
_LONGEST_CELL = 200
_SCORE = re.compile(r"[^\d-]*?(\d+(?:[.,]\d+)?)(?:\D+(\d+)(?:[.,]0)?)?\D*")
_NUMBER_WORDS = {"one": 1.0, "two": 2.0, "three": 3.0, "four": 4.0, "five": 5.0}


def with_dates_and_stars(tables: Iterable[pa.Table], options: ReadOptions) -> Iterator[pa.Table]:
    """The same tables, with `_date` as dates and `_stars` as numbers where they were asked for."""
    if options.stars_column:
        tables = _with_stars(tables)
    return _with_dates(tables, options.date_order) if options.date_column else iter(tables)


class _Cells:
    """One column of a table as its distinct cells; a placeholder such as `n/a` is null."""

    def __init__(self, cells: pa.ChunkedArray, rows_before: int) -> None:
        self._coded = pc.utf8_slice_codeunits(cells, 0, _LONGEST_CELL).combine_chunks()
        self._coded = self._coded.dictionary_encode()
        self._rows_before = rows_before
        spelled = (cell.strip() for cell in self._coded.dictionary.to_pylist())
        self.distinct = [None if cell.casefold() in _MISSING else cell for cell in spelled]

    def spread(self, values: list[object], kind: pa.DataType) -> pa.Array:
        return pa.array(values, kind).take(self._coded.indices)

    def fault(self, at: int, what: str, complaint: str) -> InputError:
        row = self._rows_before + 1 + pc.index(self._coded.indices, at).as_py()
        start = f"the {what} of review {row:,}"
        return InputError(
            f"{start} {complaint}", quoting=f"{start}, {self.distinct[at]!r:.60}, {complaint}"
        )


def _with_stars(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    rows = 0
    for table in tables:
        cells = _Cells(table[STARS_COLUMN], rows)
        values: list[object] = []
        for at, cell in enumerate(cells.distinct):
            values.append(stars := cell and _stars(cell))
            if cell and not (stars and 1 <= stars <= 5):
                raise cells.fault(
                    at, "rating", "is not 1 to 5 stars; mend it, or drop --stars-column"
                )
        rows += len(table)
        yield _replaced(table, STARS_COLUMN, cells.spread(values, pa.float64()))


def _stars(cell: str) -> float | None:
    """From `4`, `4,5`, `4.0 out of 5 stars`, `8/10`, `FOUR` or `★★★★☆`."""
    if score := _SCORE.fullmatch(cell):
        stars, scale = float(score[1].replace(",", ".")), int(score[2] or 5)
        return max(1.0, 5 * stars / scale) if 1 <= stars <= scale else None
    word = cell.casefold().split()[0]
    return _NUMBER_WORDS.get(word, float(cell.count("★") + cell.count("⭐")))


def _with_dates(tables: Iterable[pa.Table], given_order: str | None) -> Iterator[pa.Table]:
    """The whole column decides what 03/04/2026 means, so tables wait on disk until it has."""
    orders = [given_order] if given_order else [dates.DAY_FIRST, dates.MONTH_FIRST]
    rows = 0
    doubt: InputError | None = None
    with SpooledTemporaryFile(50 * MB) as waiting:
        for table in tables:
            cells = _Cells(dates.without_times(table[DATE_COLUMN]), rows)
            rows += len(table)
            days = [dates.readings(cell) if cell else None for cell in cells.distinct]
            orders = _fitting(orders, cells, days)
            doubtful = [
                at for at, each in enumerate(days) if each and len({each[o] for o in orders}) > 1
            ]
            if doubtful and all(dates.is_dotted(cells.distinct[at] or "") for at in doubtful):
                orders, doubtful = [dates.DAY_FIRST], []
            if doubtful and doubt is None:
                doubt = cells.fault(doubtful[0], "date", _AMBIGUOUS)
            if doubt is None:
                yield _dated(table, cells, days, orders[0])
                continue
            pickle.dump((table, cells, days), waiting)
            if len(orders) == 1:
                end, doubt = waiting.tell(), None
                waiting.seek(0)
                while waiting.tell() < end:
                    held, cells, days = pickle.load(waiting)
                    yield _dated(held, cells, days, orders[0])
    if doubt is not None:
        raise doubt


def _fitting(orders: list[str], cells: _Cells, days: list[_Readings]) -> list[str]:
    """Those of the orders in which every cell is a date."""
    for at, readings in enumerate(days):
        if readings is not None and not (orders := [each for each in orders if each in readings]):
            complaint = (
                "has its day, month and year in another order than the other dates or --date-order"
                if readings
                else "is not a date that Siftwell can read"
            )
            raise cells.fault(at, "date", f"{complaint}; write it as 2026-03-31")
    return orders


def _dated(table: pa.Table, cells: _Cells, days: list[_Readings], order: str) -> pa.Table:
    values: list[object] = [each and each[order] for each in days]
    return _replaced(table, DATE_COLUMN, cells.spread(values, pa.date32()))


def _replaced(table: pa.Table, name: str, column: pa.Array) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), name, column)
