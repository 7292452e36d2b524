"""The one way in: any number of review files as a stream of tables of strings."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from siftwell.errors import InputError
from siftwell.files.columns.choice import ROW_COLUMN, ColumnChoice
from siftwell.files.columns.dates_and_stars import with_dates_and_stars
from siftwell.files.columns.names import Column, id_column, text_column
from siftwell.files.formats import read_file
from siftwell.files.limits import MB, TABLE_ROWS
from siftwell.files.object_stores import is_address
from siftwell.files.options import ReadOptions
from siftwell.files.paths import STANDARD_STREAM, expand, is_file, partitions_of
from siftwell.records import DATE_COLUMN, STARS_COLUMN, gathered, result_schema

FILE_COLUMN = "_file"
_RESERVED = {*result_schema([]).names, "text", "language", "final_label", FILE_COLUMN, ROW_COLUMN}
_RESERVED |= {DATE_COLUMN, STARS_COLUMN}
# Each table is stored in a transaction of its own, whose cost should be small beside its rows'.
_LOAD_BYTES = 4 * MB


def read_reviews(
    paths: Sequence[str], options: ReadOptions, notify: Callable[[str], None]
) -> Iterator[pa.Table]:
    """Tables of `id`, `text`, `kept_names(options)`, and any date and stars. No id is empty."""

    def as_text() -> Iterator[pa.Table]:
        for table in read_columns(paths, review_columns(options), options, notify):
            ids = pc.if_else(pc.equal(table["id"], ""), None, table["id"])
            yield table.drop_columns([FILE_COLUMN, ROW_COLUMN]).set_column(0, "id", ids)

    yield from with_dates_and_stars(as_text(), options)


def review_columns(options: ReadOptions) -> list[Column]:
    kept = [
        Column(name, (), given=given, option="--keep", is_kept=True)
        for name, given in zip(kept_names(options), options.keep, strict=True)
    ]
    own = [
        Column(name, (), given=given, option=f"-{name.replace('_', '-')}-column")
        for name, given in date_and_stars(options).items()
    ]
    return [id_column(options), text_column(options), *kept, *own]


def date_and_stars(options: ReadOptions) -> dict[str, str]:
    """The columns that were given for the date and the stars, by what a job calls them."""
    given = {DATE_COLUMN: options.date_column, STARS_COLUMN: options.stars_column}
    return {name: column for name, column in given.items() if column}


def kept_names(options: ReadOptions) -> list[str]:
    """What the kept columns are called in the results: a file's `label` is `input_label`."""
    taken = set(_RESERVED)
    names = []
    for name in options.keep:
        while name.casefold() in taken or name.casefold().startswith("p_"):
            name = f"input_{name}"
        taken.add(name.casefold())
        names.append(name)
    return names


def read_columns(
    paths: Sequence[str],
    columns: Sequence[Column],
    options: ReadOptions,
    notify: Callable[[str], None],
) -> Iterator[pa.Table]:
    """Tables of the columns as strings without NUL, then two more that `place_of` reads.

    An empty cell is null, as is all of an optional column that a file lacks. No table is empty.
    A fault can surface after some tables, so commit nothing until the last one.
    """
    for path in expand(paths, notify):
        name = "standard input" if path == STANDARD_STREAM else _printable(path)
        try:
            yield from _read_named(path, name, columns, options, notify)
        except InputError as error:
            raise error.reworded(partial("{}: {}".format, name)) from None


def place_of(table: pa.Table, index: int) -> str:
    """Where a row from `read_columns` stood, counted as a spreadsheet does: "a.csv, row 12"."""
    return f"{table[FILE_COLUMN][index].as_py()}, row {table[ROW_COLUMN][index].as_py()}"


def _read_named(
    path: str,
    name: str,
    columns: Sequence[Column],
    options: ReadOptions,
    notify: Callable[[str], None],
) -> Iterator[pa.Table]:
    choice = ColumnChoice(
        columns, options, lambda note: notify(f"{name}: {note}"), partitions_of(path)
    )
    rows = 0
    completed = (_completed(found, name, choice) for found in filter(len, read_file(path, choice)))
    # A pipe may be slow, and a load that stores nothing for long is given up.
    for table in gathered(completed, _LOAD_BYTES if is_address(path) or is_file(path) else 0):
        rows += len(table)
        yield from (table.slice(at, TABLE_ROWS) for at in range(0, len(table), TABLE_ROWS))
    if rows == 0:
        choice.notify("has no rows")


def _completed(found: pa.Table, file: str, choice: ColumnChoice) -> pa.Table:
    files = pa.DictionaryArray.from_arrays(np.zeros(len(found), np.int8), [file])
    return pa.table({**choice.completed(found), FILE_COLUMN: files, ROW_COLUMN: found[ROW_COLUMN]})


def _printable(path: str) -> str:
    return path if path.isprintable() else repr(path)
