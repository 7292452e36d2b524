"""A table in the user's PostgreSQL that follows a source's current reviews."""

import io
import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.csv
from psycopg import sql
from sqlalchemy import URL, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from siftwell.errors import InputError
from siftwell.store.dialects import for_psycopg, parse_database_url
from siftwell.store.user_database import failure_of

KEY = "review_key"

Rows = Callable[[], tuple[pa.Schema, Iterable[pa.Table]]]

_TABLE_NAME = re.compile(r"(?:[a-z_][a-z0-9_]{0,62}\.)?[a-z_][a-z0-9_]{0,62}")
# The comment on each column that is ours. The user's own columns and tables are never written.
_MARK = "Written by Siftwell."
_LONGEST_NAME_BYTES = 63
_STAGE = sql.Identifier("pg_temp", "siftwell_stage")
_COLUMNS = """
    SELECT attname, format_type(atttypid, NULL), col_description(attrelid, attnum)
    FROM pg_attribute WHERE attrelid = to_regclass(%s) AND attnum > 0 AND NOT attisdropped
"""
_SQL_TYPES = (
    (pa.types.is_boolean, "boolean"),
    (lambda kind: pa.types.is_decimal(kind) or kind == pa.uint64(), "numeric"),
    (pa.types.is_integer, "bigint"),
    (pa.types.is_floating, "double precision"),
    (pa.types.is_date, "date"),
    (lambda kind: pa.types.is_timestamp(kind) and kind.tz, "timestamp with time zone"),
    (pa.types.is_timestamp, "timestamp without time zone"),
    (pa.types.is_nested, "jsonb"),
)


def parse_table_url(text: str) -> URL:
    url = parse_database_url(text, "The export's URL")
    if url.drivername != "postgresql":
        raise InputError("A schedule writes a table only to PostgreSQL. Give a postgresql:// URL.")
    return url


def check_table_name(name: str) -> None:
    if not _TABLE_NAME.fullmatch(name):
        raise InputError(
            f"{name[:200]!r} cannot name a table. Give NAME or SCHEMA.NAME, in small letters, "
            "digits and underscores."
        )


def check_table(url: URL, name: str, patience: float) -> None:
    """Raises what would stop `follow_source` from starting."""
    _in_transaction(url, name, patience, lambda table: table.own_columns())


def follow_source(url: URL, name: str, source: str, rows: Rows, patience: float) -> None:
    """Make the table's rows of a source equal `rows()`, in one transaction.

    Only rows that differ are written. The database has `patience` seconds for each step.
    """
    _in_transaction(url, name, patience, lambda table: table.follow(source, rows))


def _in_transaction(
    url: URL, name: str, patience: float, work: Callable[["_Table"], object]
) -> None:
    engine = create_engine(for_psycopg(url, "siftwell-export"), poolclass=NullPool)
    try:
        with engine.begin() as connection:
            driver: Any = connection.connection.driver_connection
            for setting in ("statement_timeout", "idle_in_transaction_session_timeout"):
                driver.execute(
                    "SELECT set_config(%s, %s, true)", (setting, f"{round(patience * 1000)}ms")
                )
            work(_Table(driver, name))
    except (DBAPIError, psycopg.Error) as error:
        cause = error.orig if isinstance(error, DBAPIError) else error
        remedy = "Check the database, and that the role may create and own that table."
        raise failure_of(cause, url, f"Cannot write {name} on", remedy) from None


class _Table:
    def __init__(self, connection: psycopg.Connection[Any], name: str) -> None:
        self._connection, self._name = connection, name
        self._table = sql.Identifier(*name.split("."))

    def own_columns(self) -> dict[str, str]:
        """The type of each. Empty if there is no such table yet."""
        found = self._connection.execute(_COLUMNS, [self._table.as_string()]).fetchall()
        own = {name: kind for name, kind, comment in found if (comment or "").startswith(_MARK)}
        if found and KEY not in own:
            raise InputError(
                f"{self._name} exists, and Siftwell did not create it. Name a new table."
            )
        return own

    def follow(self, source: str, rows: Rows) -> None:
        # Taken before the rows are read, so that a slow run cannot undo a later erasure.
        table = self._name.rpartition(".")[2]
        self._connection.execute(
            "SELECT pg_advisory_xact_lock(hashtext(%s))", [f"siftwell {table}"]
        )
        schema, pages = rows()
        wanted = {_fitted(field.name): _sql_type(field.type) for field in schema}
        if len(wanted) < len(schema):
            raise InputError("Two kept columns start with the same 63 bytes. Rename one of them.")
        kinds = self._fit(wanted)
        self._stage(wanted, pages)

        # A column that the source no longer has is emptied, so that no old value stays.
        names = [sql.Identifier(name) for name in kinds]
        values: list[sql.Composable] = [
            sql.SQL("CAST({} AS {})").format(
                sql.Identifier(name) if name in wanted else sql.NULL, sql.SQL(kind)
            )
            for name, kind in kinds.items()
        ]
        old, new = ([sql.Identifier(side, name) for name in kinds] for side in ("t", "excluded"))
        self._run(
            "DELETE FROM {table} AS t WHERE source = {} "
            "AND NOT EXISTS (SELECT FROM {stage} AS s WHERE s.review_key = t.review_key)",
            sql.Literal(source),
        )
        # Unchanged rows are left out, since even a conflict that changes nothing locks its row.
        self._run(
            "INSERT INTO {table} ({}) SELECT * FROM (SELECT {} FROM {stage}) AS s ({}) "
            "WHERE NOT EXISTS (SELECT FROM {table} AS t WHERE t.review_key = s.review_key "
            "AND ROW({}) IS NOT DISTINCT FROM ROW(s.*)) "
            "ON CONFLICT (review_key) DO UPDATE SET ({}) = ROW({})",
            *(_listed(names), _listed(values), _listed(names)),
            *(_listed(old), _listed(names), _listed(new)),
        )

    def _fit(self, wanted: Mapping[str, str]) -> dict[str, str]:
        """Create the table, or add and widen columns. Returns the types of all that are ours."""
        kinds = self.own_columns()
        if not kinds:
            self._run("CREATE TABLE {table} ()")
        for name, kind in wanted.items():
            column, had = sql.Identifier(name), kinds.get(name)
            if had is None:
                constraint = sql.SQL("PRIMARY KEY" if name == KEY else "")
                self._run("ALTER TABLE {table} ADD {} {} {}", column, sql.SQL(kind), constraint)
                self._run("COMMENT ON COLUMN {table}.{} IS {}", column, sql.Literal(_MARK))
            elif (kind := _holding_both(had, kind)) != had:
                self._run("ALTER TABLE {table} ALTER {} TYPE {}", column, sql.SQL(kind))
            kinds[name] = kind
        return kinds

    def _stage(self, wanted: Mapping[str, str], pages: Iterable[pa.Table]) -> None:
        columns = (sql.Identifier(name) + sql.SQL(f" {kind}") for name, kind in wanted.items())
        self._run("CREATE TEMPORARY TABLE {stage} ({}) ON COMMIT DROP", _listed(columns))
        copying = sql.SQL("COPY {} FROM STDIN (FORMAT csv)").format(_STAGE)
        for page in pages:
            with self._connection.cursor() as cursor, cursor.copy(copying) as copy:
                copy.write(_as_csv(page))
        self._run("ANALYZE {stage}")

    def _run(self, statement: str, *parts: sql.Composable) -> None:
        self._connection.execute(sql.SQL(statement).format(*parts, table=self._table, stage=_STAGE))


def _listed(parts: Iterable[sql.Composable]) -> sql.Composable:
    return sql.SQL(", ").join(list(parts))


def _fitted(name: str) -> str:
    """As PostgreSQL cuts a name that is too long."""
    return name.encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore")


def _sql_type(kind: pa.DataType) -> str:
    return next((name for applies, name in _SQL_TYPES if applies(kind)), "text")


def _holding_both(first: str, second: str) -> str:
    if first == second:
        return first
    return "double precision" if {first, second} == {"bigint", "double precision"} else "text"


def _as_csv(page: pa.Table) -> bytes:
    columns = [
        _as_json(column) if pa.types.is_nested(column.type) else column for column in page.columns
    ]
    content = io.BytesIO()
    options = pyarrow.csv.WriteOptions(include_header=False)
    pyarrow.csv.write_csv(pa.table(columns, page.column_names), content, options)
    return content.getvalue()


def _as_json(column: pa.ChunkedArray) -> pa.Array:
    values = column.to_pylist()
    return pa.array(
        [None if v is None else json.dumps(v, default=str) for v in values], pa.string()
    )
