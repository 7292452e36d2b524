"""Typed values as the text that a person saw, and Python rows as Arrow tables."""

import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, time

import pyarrow as pa

from siftwell.files.columns.choice import numbered
from siftwell.files.limits import BLOCK_BYTES, TABLE_ROWS
from siftwell.records import string_array

NumberedRow = tuple[int, Sequence[str | None]]


def cell_text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    match value:
        case float() if value != value:
            return None
        # Excel, and pandas once a value is missing, store the id 7 as 7.0.
        case float() if value.is_integer() and abs(value) < 1e21:
            return str(int(value))
        case date() | time():
            return value.isoformat()
        case bool() | list() | dict():
            return json.dumps(value, ensure_ascii=False, default=str)
        case _:
            return str(value)


def tables_of(names: Sequence[str], rows: Iterable[NumberedRow]) -> Iterator[pa.Table]:
    held: list[NumberedRow] = []
    characters = 0
    for row in rows:
        held.append(row)
        characters += sum(map(len, filter(None, row[1])))
        if len(held) >= TABLE_ROWS or characters >= BLOCK_BYTES:
            yield _table(names, held)
            held, characters = [], 0
    if held:
        yield _table(names, held)


def _table(names: Sequence[str], rows: list[NumberedRow]) -> pa.Table:
    columns = {name: _strings([cells[at] for _, cells in rows]) for at, name in enumerate(names)}
    return numbered(columns, [number for number, _ in rows])


def _strings(cells: list[str | None]) -> pa.Array:
    try:
        return pa.array(cells, pa.string())
    except UnicodeEncodeError:
        return string_array(cells)
