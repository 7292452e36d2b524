"""How a delimited file is written: its delimiter, its quoting and where its header is."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from siftwell.files.columns.choice import ColumnChoice
from siftwell.files.header import Header, Rows, filled, find_header
from siftwell.files.limits import HEAD_ROWS, MAX_ROW_BYTES
from siftwell.files.text import lines_of

_DELIMITERS = ",\t;|"
# Found in no review, so that commas in a file of one column are part of the text.
_NO_DELIMITER = "\x1f"
_EXCEL_HINT = re.compile(rb'"?sep=([ -~\t])"?[,;\t]*(?:\r\n|\r|\n)', re.IGNORECASE)

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoting: str
    spaced: bool = False  # a space follows each delimiter

    def rows(self, lines: Iterable[str], *, strict: bool) -> Iterator[list[str]]:
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quoting=csv.QUOTE_NONE if self.quoting == "none" else csv.QUOTE_MINIMAL,
            escapechar="\\" if self.quoting == "backslash" else None,
            skipinitialspace=self.spaced,
            strict=strict,
        )


@dataclass(frozen=True)
class Layout:
    """One way to read the start of a file."""

    dialect: Dialect
    rows: Rows
    lines_through_row: list[int]
    header: Header | None

    @property
    def data_rows(self) -> Rows:
        start = self.header.first_data_row if self.header else 0
        return [row for row in self.rows[start:] if filled(row)]

    @property
    def usual_width(self) -> tuple[int, float]:
        """The commonest number of cells in a row, and the share of the rows that have it."""
        widths = Counter(map(len, self.data_rows))
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        return width, count / max(widths.total(), 1)

    @property
    def is_tabular(self) -> bool:
        """Whether the delimiter parts cells here. In sentences, a space would follow it."""
        width, share = self.usual_width
        later_cells = [cell for row in self.data_rows for cell in row[1:] if cell]
        spaced = sum(cell.startswith(" ") for cell in later_cells)
        in_sentences = self.dialect.delimiter != "\t" and 2 * spaced >= len(later_cells)
        return width > 1 and share >= 0.6 and bool(later_cells) and not in_sentences


def excel_hint(head: bytes) -> tuple[str | None, int]:
    """The delimiter in a first line such as `sep=;`, and that line's length."""
    hint = _EXCEL_HINT.match(head)
    return (hint[1].decode(), hint.end()) if hint else (None, 0)


def find_layout(head: bytes, delimiter: str | None, choice: ColumnChoice) -> Layout:
    """The delimiter is the one that reveals the header; failing that, the steadiest one."""
    quoting = choice.options.quoting or "standard"
    layouts = [_layout(head, Dialect(mark, quoting), choice) for mark in delimiter or _DELIMITERS]
    layout = max(layouts, key=_plausibility)
    if layout.header is None:
        return layout
    if len(layout.header.names) > 1:
        dialect = _refined(layout, layout.header, head, choice)
    elif not delimiter and (tables := [other for other in layouts if other.is_tabular]):
        # What looked like the header of one column is the title of a table.
        return tables[0]
    else:
        dialect = Dialect(delimiter or _NO_DELIMITER, quoting)
    return layout if dialect == layout.dialect else _layout(head, dialect, choice)


def _layout(head: bytes, dialect: Dialect, choice: ColumnChoice) -> Layout:
    consumed = 0

    def counted_lines() -> Iterator[str]:
        nonlocal consumed
        for line in lines_of([head]):
            consumed += 1
            yield line

    rows, ends = [], []
    most_rows = HEAD_ROWS + (choice.options.header_row or 0)
    for row in islice(dialect.rows(counted_lines(), strict=False), most_rows):
        rows.append(row)
        ends.append(consumed)
    return Layout(dialect, rows, ends, find_header(rows, choice))


def _plausibility(layout: Layout) -> tuple[object, ...]:
    width, share = layout.usual_width
    evidence = layout.header.evidence if layout.header else ()
    return evidence, width > 1, share, width


def _refined(layout: Layout, header: Header, head: bytes, choice: ColumnChoice) -> Dialect:
    dialect = layout.dialect
    if all(name.startswith(" ") for name in header.names[1:]):
        return replace(dialect, spaced=True)
    if choice.options.quoting is None and _is_unquoted_tsv(dialect, len(header.names), head):
        choice.notify("its quotes do not pair up, so they are read as text")
        return replace(dialect, quoting="none")
    return dialect


def _is_unquoted_tsv(dialect: Dialect, width: int, head: bytes) -> bool:
    """Many tab-separated exports never quote. When every line is a whole row, none can merge."""
    if dialect.delimiter != "\t":
        return False
    if any(line.count(b"\t") != width - 1 for line in head.splitlines() if line):
        return False
    lines = list(lines_of([head]))
    try:
        return sum(1 for _ in dialect.rows(lines, strict=True)) < len(lines)
    except csv.Error:
        return True
