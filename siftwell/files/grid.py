"""The rows below a header, from a CSV file or a sheet, less those that hold no review."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from siftwell.files.cells import NumberedRow, tables_of
from siftwell.files.columns.choice import ColumnChoice, numbered

_BLANK = "blank row(s)"
_REPEAT = "repeat(s) of the header"


class Grid:
    """Takes whole rows, as Python lists or as Arrow tables, and gives the chosen columns."""

    def __init__(self, names: Sequence[str], choice: ColumnChoice) -> None:
        self._names = list(names)
        self._request = choice
        self._chosen = choice.choose(names)
        self.positions = list(self._chosen.values())
        # Joined exports repeat their header. With one column, that could as well be a review.
        self._may_repeat = len(names) > 1 and not choice.options.no_header
        self._skipped: Counter[str] = Counter()

    def from_rows(self, rows: Iterable[tuple[int, list[str]]]) -> Iterator[pa.Table]:
        return tables_of(list(self._chosen), self._chosen_cells(rows))

    def from_table(self, table: pa.Table, first_number: int) -> pa.Table:
        """Empty cells must be null."""
        blank = _blank_rows(table)
        repeats = self._repeats(table) if self._may_repeat else []
        self._skipped.update({_BLANK: len(blank), _REPEAT: len(repeats)})
        chosen = numbered(
            {name: table.column(at) for name, at in self._chosen.items()},
            np.arange(first_number, first_number + len(table)),
        )
        if len(blank) + len(repeats) == 0:
            return chosen
        return chosen.take(np.delete(np.arange(len(table)), np.append(blank, repeats).astype(int)))

    def report_skipped(self) -> None:
        for what, count in (+self._skipped).items():
            self._request.notify(f"skipped {count:,} {what}")

    def _chosen_cells(self, rows: Iterable[tuple[int, list[str]]]) -> Iterator[NumberedRow]:
        positions = self.positions
        for number, cells in rows:
            if not any(map(str.strip, cells)):
                self._skipped[_BLANK] += 1
            elif self._may_repeat and self._is_header(cells):
                self._skipped[_REPEAT] += 1
            else:
                yield number, [cells[at] or None if at < len(cells) else None for at in positions]

    def _repeats(self, table: pa.Table) -> list[int]:
        at = max(range(1, len(self._names)), key=lambda at: len(self._names[at]))
        suspects = pc.indices_nonzero(pc.equal(table.column(at), self._names[at])).to_pylist()
        columns = table.columns
        return [row for row in suspects if self._is_header([c[row].as_py() or "" for c in columns])]

    def _is_header(self, cells: list[str]) -> bool:
        # A joined file brings its byte-order mark along, and that hides the first cell's quotes.
        return cells[1:] == self._names[1:] and cells[0].strip('\ufeff"') == self._names[0]


def _blank_rows(table: pa.Table) -> pa.Array:
    # Small columns first: one id or rating usually clears every row before the text is touched.
    suspects = pa.array(np.arange(len(table)))
    for column in sorted(table.columns, key=lambda column: (column.null_count, column.nbytes)):
        cells = column if len(suspects) == len(table) else column.take(suspects)
        blank = pc.utf8_is_space(cells).fill_null(True)
        suspects = suspects.filter(blank.combine_chunks())
        if len(suspects) == 0:
            break
    return suspects
