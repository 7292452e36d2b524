"""Plain text, a review a line."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from siftwell.errors import InputError
from siftwell.files.columns.choice import ColumnChoice
from siftwell.files.delimited.dialect import Layout
from siftwell.files.grid import Grid
from siftwell.files.text import lines_of


def is_prose(layout: Layout) -> bool:
    """Whether text that has no telling suffix is reviews alone, and not a table."""
    if layout.header is None:
        return not layout.is_tabular
    # "Great, text, pictures and all" is no header if the lines below have other widths.
    recognised = layout.header.evidence[0]
    return recognised < 2 and 0 < layout.usual_width[0] < len(layout.header.names)


def read_plain_text(blocks: Iterable[bytes], choice: ColumnChoice) -> Iterator[pa.Table]:
    choice.notify("read as plain text, a review a line")
    if any(column.given for column in choice.columns):
        raise InputError("plain text has no columns to name; if it is a table, pass --delimiter")
    grid = Grid(["text"], choice)
    yield from grid.from_rows(enumerate(([line.strip()] for line in lines_of(blocks)), 1))
    grid.report_skipped()
