"""CSV and TSV. Arrow parses the pieces that are provably clean, and `csv` parses the rest.

Arrow is several times quicker, but after an unclosed quote it merges rows without a word.
"""

import csv
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

import pyarrow as pa
import pyarrow.csv

from siftwell.errors import InputError
from siftwell.files.columns.choice import ColumnChoice
from siftwell.files.delimited.dialect import Dialect, Layout
from siftwell.files.delimited.row_cutter import Piece, RowCutter
from siftwell.files.grid import Grid
from siftwell.files.header import filled, missing_header, report_titles
from siftwell.files.limits import MAX_ROW_BYTES, MB
from siftwell.files.text import lines_of, size_of_lines
from siftwell.prefetching import map_ahead

_RETURN = ord("\r")
_STEP_BYTES = 1 << 18
_QUOTE_REMEDY = (
    'close or double it, or pass --quoting none if quotes are just text, or backslash for \\"'
)


def read_delimited(
    head: bytes, rest: Iterator[bytes], layout: Layout, lines_above: int, choice: ColumnChoice
) -> Iterator[pa.Table]:
    """`head` and `rest` are blocks of whole lines; `layout` was found in `head`."""
    header, dialect = layout.header, layout.dialect
    if header is None:
        raise missing_header(layout.rows, choice)
    row = header.first_data_row
    line = layout.lines_through_row[row - 1] if row else 0
    if line > row:
        _check_quotes(head, dialect, row, 1 + lines_above)
    report_titles(layout.rows, header, choice)
    names = _names_of_data(layout, list(header.names), choice)
    width, unnamed = len(names), max(len(names) - len(header.names), 0)
    grid = Grid(names, choice)

    blocks = chain([head[size_of_lines(head, line) :]], rest)
    row, line = row + 1, line + 1 + lines_above

    def read_strictly(part: Iterable[bytes]) -> Iterator[pa.Table]:
        def numbered_rows() -> Iterator[tuple[int, list[str]]]:
            nonlocal row
            for cells in _even_rows(_strict_rows(part, dialect, line), width, unnamed, choice):
                yield row, cells
                row += 1

        return grid.from_rows(numbered_rows())

    cutter = RowCutter(blocks, dialect)
    parse = partial(_parse_if_even, dialect=dialect, width=width, unnamed=unnamed)
    for piece, table in map_ahead(lambda piece: (piece, parse(piece)), cutter.pieces()):
        if table is None:
            yield from read_strictly([bytes(piece.data)])
        else:
            yield grid.from_table(table, row)
            row += len(table)
        line += piece.lines
    yield from read_strictly(cutter.uncut())
    grid.report_skipped()


def _names_of_data(layout: Layout, names: list[str], choice: ColumnChoice) -> list[str]:
    """Some programs end only the header, or only the rows, with a delimiter."""
    width, _ = layout.usual_width
    if choice.options.no_header:
        return names if choice.options.pad_short_rows else names[:width]
    if 0 < width < len(names) and not filled(names[width:]):
        return names[:width]
    spilling = sum(1 for row in layout.data_rows if filled(row[len(names) :]))
    if width > len(names) and 2 * spilling < len(layout.data_rows):
        return names + [""] * (width - len(names))
    return names


def _parse_if_even(piece: Piece, dialect: Dialect, width: int, unnamed: int) -> pa.Table | None:
    # Arrow makes a whole row of nulls from each empty line, which could fill the memory.
    if piece.lines * width > 2 * len(piece.data):
        return None
    names = [str(at) for at in range(width)]
    # Arrow's threads may hold their input past Python's exit, so it has to be Arrow's own memory.
    copy = pa.allocate_buffer(len(piece.data))
    pa.FixedSizeBufferWriter(copy).write(piece.data)
    try:
        table = pyarrow.csv.open_csv(
            pa.BufferReader(copy),
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=_step(piece.data), use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char='"' if dialect.quoting == "standard" else False,
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        ).read_all()
    except pa.ArrowInvalid:
        return None
    if any(column.null_count < len(table) for column in table.columns[width - unnamed :]):
        return None
    return table


def _step(block: memoryview) -> int:
    """Arrow is quickest in small steps, but mishandles one that ends inside a CR LF."""
    steps = range(_STEP_BYTES, _STEP_BYTES + 100)
    return next((step for step in steps if _RETURN not in block[step - 1 :: step]), len(block) + 1)


def _check_quotes(head: bytes, dialect: Dialect, rows: int, first_line: int) -> None:
    """The header was found leniently, and an open quote in it would have swallowed reviews."""
    for _ in zip(range(rows), _strict_rows([head], dialect, first_line), strict=False):
        pass


def _strict_rows(
    blocks: Iterable[bytes], dialect: Dialect, first_line: int
) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line that it starts on."""
    start = next_line = first_line
    characters = 0

    def counted_lines() -> Iterator[str]:
        nonlocal next_line, characters
        for line in lines_of(blocks, first_line):
            next_line, characters = next_line + 1, characters + len(line)
            if characters > MAX_ROW_BYTES:
                raise InputError(
                    f"the row on line {start:,} runs past {MAX_ROW_BYTES // MB} MB, "
                    f"most likely from an open quote; {_QUOTE_REMEDY}"
                )
            yield line

    try:
        for cells in dialect.rows(counted_lines(), strict=True):
            yield start, cells
            start, characters = next_line, 0
    except csv.Error as error:
        fault = "is never closed" if "end of data" in str(error) else "does not close with its cell"
        raise InputError(f"an open quote on line {start:,} {fault}; {_QUOTE_REMEDY}") from None


def _even_rows(
    rows: Iterable[tuple[int, list[str]]], width: int, unnamed: int, choice: ColumnChoice
) -> Iterator[list[str]]:
    """A row of another width has usually been split at a line break or delimiter in its text."""
    named = width - unnamed
    for line, cells in rows:
        short = len(cells) < named and not choice.options.pad_short_rows
        if (short and filled(cells)) or (len(cells) > named and _spills(cells, named, width)):
            remedy = "quote the cell that holds a delimiter, or check --delimiter"
            if short:
                remedy = "mend it, or pass --pad-short-rows if it only lacks its last cells"
            raise InputError(f"line {line:,} has {len(cells):,} cell(s), not {named}; {remedy}")
        yield cells


def _spills(cells: list[str], named: int, width: int) -> bool:
    # A spare cell counts even when empty: a row that ends in an empty cell may have shifted.
    return bool(filled(cells[named:]) or (len(cells) > width and filled(cells)))
