"""Arrow tables into and out of SQL, several times faster than SQLAlchemy's own rows."""

import io
import json
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.json
from sqlalchemy import (
    BigInteger,
    Boolean,
    ColumnElement,
    Connection,
    Float,
    Integer,
    Select,
    Table,
    text,
)

from siftwell.store.copy_format import HEADER, TRAILER, binary_rows
from siftwell.store.dialects import BINARY_RESULTS, is_postgresql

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
    cursor: Any = connection.connection.cursor()
    try:
        if is_postgresql(connection):
            typed = rows.cast(_arrow_schema(table.c[name] for name in rows.column_names))
            with cursor.copy(f"COPY {target} FROM STDIN (FORMAT binary)") as copy:
                copy.write(HEADER)
                for part in typed.combine_chunks().to_batches():
                    copy.write(binary_rows(part).data)
                copy.write(TRAILER)
        else:
            cursor.executemany(
                f"INSERT INTO {target} VALUES ({', '.join('?' * rows.num_columns)})",
                zip(*(column.to_pylist() for column in rows.columns), strict=True),
            )
    finally:
        cursor.close()


def end_stalled_inserts(connection: Connection, seconds: float) -> int:
    """Disconnect our own processes that froze inside `insert_table`, and say how many.

    PostgreSQL's timeouts spare a COPY that waits for its client, so its locks would stay for ever.
    """
    if not is_postgresql(connection):
        return 0
    return len(connection.execute(_END_STALLED_COPIES, {"seconds": float(seconds)}).all())


def select_table(connection: Connection, query: Select[*tuple[Any, ...]]) -> pa.Table:
    """Run a query of text, number and boolean columns. Cast JSON columns to text."""
    schema = _arrow_schema(query.selected_columns)
    delivered = [
        # SQLite has no booleans.
        field.with_type(pa.int8())
        if field.type == pa.bool_() and not is_postgresql(connection)
        else field
        for field in schema
    ]
    with connection.execute(query, execution_options={BINARY_RESULTS: True}) as result:
        rows = pa.array(result.cursor.fetchall(), pa.struct(delivered))
    return pa.Table.from_struct_array(rows).cast(schema)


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


def _arrow_type(sql_type: object) -> pa.DataType:
    if isinstance(sql_type, Boolean):
        return pa.bool_()
    if isinstance(sql_type, Integer):
        return pa.int64() if isinstance(sql_type, BigInteger) else pa.int32()
    return pa.float64() if isinstance(sql_type, Float) else pa.string()
