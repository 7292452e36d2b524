"""Arrow tables into and out of SQL, several times faster than SQLAlchemy's own rows."""

import io
import json
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from numpy.typing import NDArray
from sqlalchemy import (
    BigInteger,
    Boolean,
    ColumnElement,
    Connection,
    Date,
    Float,
    Integer,
    LargeBinary,
    Select,
    Table,
    Text,
    cast,
    func,
    select,
    text,
)

from siftwell.records import utf8_of
from siftwell.store.dialects import BINARY_RESULTS, is_postgresql

_FETCH_ROWS = 100_000
_RUN_ROWS = 64
# As Python's objects, rows take several times the room, which the process would never give back.
_PYTHON_ROWS = 16 * _RUN_ROWS
# Up to here, the driver writes rows sooner than Arrow's kernels are called.
_FEW_ROWS = 64
_encode_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode

_END_STALLED_COPIES = text("""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user
      AND application_name = current_setting('application_name')
      AND state = 'active' AND wait_event = 'ClientRead' AND query LIKE 'COPY %'
      AND query_start < statement_timestamp() - make_interval(secs => :seconds)
""")


def insert_table(connection: Connection, table: Table, rows: pa.Table) -> None:
    """Insert rows whose columns are named as the table's are."""
    target = f"{table.name} ({', '.join(table.c[name].name for name in rows.column_names)})"
    schema = _arrow_schema(table.c[name] for name in rows.column_names)
    cursor: Any = connection.connection.cursor()
    try:
        if not is_postgresql(connection):
            for part in rows.cast(_as_sqlite_has_it(schema)).to_batches(_PYTHON_ROWS):
                _insert_in_runs(cursor, target, part)
        elif len(rows) <= _FEW_ROWS:
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in zip(*(column.to_pylist() for column in rows.columns), strict=True):
                    copy.write_row(row)
        else:
            typed = rows.cast(schema)
            with cursor.copy(f"COPY {target} FROM STDIN (FORMAT binary)") as copy:
                copy.write(HEADER)
                for part in typed.combine_chunks().to_batches():
                    copy.write(binary_rows(part).data)
                copy.write(TRAILER)
    finally:
        cursor.close()


def _insert_in_runs(cursor: Any, target: str, rows: pa.RecordBatch) -> None:
    """Many rows to a statement, since SQLite's driver gives up the GIL and more for each."""
    width, one_row = rows.num_columns, f"({', '.join('?' * rows.num_columns)})"
    cells: list[object] = [None] * (len(rows) * width)
    for at, column in enumerate(rows.columns):
        cells[at::width] = column.to_pylist()
    step, whole = _RUN_ROWS * width, len(rows) // _RUN_ROWS * _RUN_ROWS * width
    runs = (cells[at : at + step] for at in range(0, whole, step))
    cursor.executemany(f"INSERT INTO {target} VALUES {', '.join([one_row] * _RUN_ROWS)}", runs)
    rest = (cells[at : at + width] for at in range(whole, len(cells), width))
    cursor.executemany(f"INSERT INTO {target} VALUES {one_row}", rest)


def end_stalled_inserts(connection: Connection, seconds: float) -> int:
    """Disconnect our own processes that froze inside `insert_table`, and say how many.

    PostgreSQL's timeouts spare a COPY that waits for its client, so its locks would stay for ever.
    """
    if not is_postgresql(connection):
        return 0
    return len(connection.execute(_END_STALLED_COPIES, {"seconds": float(seconds)}).all())


def select_table(connection: Connection, query: Select[*tuple[Any, ...]]) -> pa.Table:
    """Run a query of text, number, date and boolean columns. Cast JSON columns to text."""
    schema = _arrow_schema(query.selected_columns)
    delivered = schema if is_postgresql(connection) else _as_sqlite_has_it(schema)
    row_type = pa.struct(delivered)
    with connection.execute(query, execution_options={BINARY_RESULTS: True}) as result:
        # In parts, since Python's rows are many times the size of Arrow's.
        parts = iter(partial(result.cursor.fetchmany, _FETCH_ROWS), [])
        rows = [pa.RecordBatch.from_struct_array(pa.array(part, row_type)) for part in parts]
    return pa.Table.from_batches(rows, delivered).cast(schema)


def texts_end_to_end(
    connection: Connection, number: ColumnElement[int], texts: ColumnElement[str]
) -> Select[*tuple[Any, ...]]:
    """A query for `select_texts`, to be narrowed to under a gigabyte. It gives a single row."""
    joined = func.aggregate_strings(texts, "")
    utf8: ColumnElement[bytes]
    if is_postgresql(connection):
        # As they are sent, which is in UTF-8 whatever the server stores.
        size, utf8 = func.length(func.textsend(texts)), func.textsend(joined)
    else:
        size, utf8 = func.length(cast(texts, LargeBinary)), cast(joined, LargeBinary)
    numbers = (cast(each, Text) for each in (number, func.coalesce(size, 0)))
    return select(*(func.aggregate_strings(each, " ") for each in numbers), utf8)


def select_texts(
    connection: Connection, query: Select[*tuple[Any, ...]], values: Mapping[str, object]
) -> pa.Table:
    """Each `number` and `text`, with no Python object made for any. A null text is empty."""
    *spelled, utf8 = connection.execute(
        query, values, execution_options={BINARY_RESULTS: True}
    ).one()
    numbers, sizes = (np.fromstring(each or "", np.int64, sep=" ") for each in spelled)
    bounds = pa.py_buffer(np.append(0, sizes.cumsum()))
    texts = pa.LargeStringArray.from_buffers(len(sizes), bounds, pa.py_buffer(utf8 or b""))
    return pa.table({"number": numbers, "text": texts})


def pack_json(columns: pa.Table) -> pa.Array:
    """One JSON object per row. Floats are written with every digit, so they come back exact."""
    return pa.array([_encode_json(row) for row in columns.to_pylist()], pa.string())


def unpack_json(objects: pa.ChunkedArray, schema: pa.Schema) -> pa.Table:
    """The inverse of `pack_json`; a null object gives a row of nulls."""
    if not len(objects):
        return schema.empty_table()
    lines = "\n".join(objects.fill_null("{}").to_pylist()).encode()
    return pyarrow.json.read_json(
        io.BytesIO(lines),
        pyarrow.json.ReadOptions(block_size=len(lines) + 1),  # A row must fit in one block.
        pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
    )


def _arrow_schema(columns: Iterable[ColumnElement[Any]]) -> pa.Schema:
    return pa.schema((column.name, _arrow_type(column.type)) for column in columns)


def _as_sqlite_has_it(schema: pa.Schema) -> pa.Schema:
    """SQLite has neither booleans nor dates."""
    stand_ins = {pa.bool_(): pa.int8(), pa.date32(): pa.string()}
    return pa.schema(field.with_type(stand_ins.get(field.type, field.type)) for field in schema)


def _arrow_type(sql_type: object) -> pa.DataType:
    if isinstance(sql_type, Date):
        return pa.date32()
    if isinstance(sql_type, Boolean):
        return pa.bool_()
    if isinstance(sql_type, Integer):
        return pa.int64() if isinstance(sql_type, BigInteger) else pa.int32()
    return pa.float64() if isinstance(sql_type, Float) else pa.string()


# The signature, no flags, and no extension.
HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
TRAILER = b"\xff\xff"

_NULL_LENGTH = -1
_DAYS_FROM_1970_TO_2000 = pa.scalar(10_957, pa.int32())


def binary_rows(rows: pa.RecordBatch) -> NDArray[np.uint8]:
    """Each row is its number of cells, then each cell's length and bytes.

    Numbers must have the very widths of the table's columns.
    """
    parts = [_big_endian(np.full(len(rows), rows.num_columns, np.int16))]
    for column in rows.columns:
        cells = _cells(column)
        lengths = pc.binary_length(cells).fill_null(_NULL_LENGTH)
        parts += [_big_endian(np.asarray(lengths, np.int32)), cells]
    nothing = pa.scalar(b"", pa.large_binary())
    joined = pc.binary_join_element_wise(*parts, nothing, null_handling="replace")
    return utf8_of(joined.view(pa.large_string()))[0]


def _cells(column: pa.Array) -> pa.Array:
    if column.type == pa.string():
        return column.cast(pa.large_binary())
    if column.type == pa.date32():
        column = pc.subtract(column.cast(pa.int32()), _DAYS_FROM_1970_TO_2000)
    values = column.fill_null(pa.scalar(0).cast(column.type)).to_numpy(zero_copy_only=False)
    cells = _big_endian(values)
    return pc.if_else(column.is_valid(), cells, None) if column.null_count else cells


def _big_endian(values: NDArray[np.generic]) -> pa.Array:
    swapped = pa.py_buffer(values.astype(values.dtype.newbyteorder(">")))
    cells = pa.Array.from_buffers(pa.binary(values.itemsize), len(values), [None, swapped])
    return cells.cast(pa.large_binary())
