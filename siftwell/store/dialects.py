"""How to connect to SQLite and PostgreSQL, and the SQL in which they differ."""

import json
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from select import POLLIN, poll
from typing import Any, TypeVar

from sqlalchemy import (
    ARRAY,
    JSON,
    URL,
    BigInteger,
    ColumnElement,
    Connection,
    Engine,
    Subquery,
    Table,
    Text,
    cast,
    create_engine,
    event,
    func,
    literal,
    make_url,
    select,
    type_coerce,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DisconnectionError
from sqlalchemy.types import TypeEngine

from siftwell.errors import InputError
from siftwell.settings import Settings

_Statement = TypeVar("_Statement")

# An execution option: PostgreSQL sends numbers as they are, rather than spelled out.
BINARY_RESULTS = "binary_results"

_PSYCOPG_BINARY = 1
_SQLITE_BUSY_SECONDS = 60
_POSTGRESQL_DEFAULTS = {
    "connect_timeout": "10",
    # Without these, a call to a server that has vanished waits for a quarter of an hour.
    # Keepalives cover a silent wait, and the user timeout covers data that is never acknowledged.
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "25000",
}
_POOL_SECONDS = 5
# For RETURNING and DROP COLUMN.
_OLDEST_SQLITE = (3, 35)


def make_engine(settings: Settings, *, autocommit: bool = False) -> Engine:
    """With `autocommit`, the driver begins no transaction: `begin_writing` does."""
    given = settings.database_url
    url = parse_database_url(given, "SIFTWELL_DATABASE_URL") if given else _home_url(settings)
    if url.drivername == "sqlite":
        return _sqlite_engine(url)
    return _postgresql_engine(url, settings, autocommit)


def parse_database_url(text: str, called: str) -> URL:
    """Read the URL of our database or a user's. Its scheme becomes `sqlite` or `postgresql`."""
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = URL.create("unreadable")
    backend = url.get_backend_name()
    # An "@" after the password means that part of it was taken for an address, which is shown.
    if backend in ("postgres", "postgresql") and "@" not in f"{url.host}{url.database}":
        return url.set(drivername="postgresql")
    if backend == "sqlite" and url.database and url.database != ":memory:" and not url.host:
        # Absolute, since whoever opens it may run in another folder.
        return url.set(drivername="sqlite", database=str(Path(url.database).absolute()))
    raise InputError(
        f"{called} is not a URL that Siftwell can use. Write it as sqlite:///PATH or "
        "postgresql://USER:PASSWORD@HOST:5432/NAME, with the password percent-encoded."
    )


def for_psycopg(url: URL, application_name: str) -> URL:
    """A PostgreSQL URL with our driver and timeouts. Its own options go first."""
    options = {"application_name": application_name, **_POSTGRESQL_DEFAULTS, **url.query}
    return url.set(drivername="postgresql+psycopg", query=options | {"client_encoding": "utf8"})


def is_postgresql(connection: Connection) -> bool:
    return connection.dialect.name == "postgresql"


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that offers `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return postgresql.insert(table) if is_postgresql(connection) else sqlite.insert(table)


def begin_writing(connection: Connection, shared_lock: str | None) -> None:
    """Begin a transaction and take a share of a named lock, in one round trip."""
    if not is_postgresql(connection):
        # SQLite fails a transaction that reads and then writes, unless it locks from the start.
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        return
    # The guarded updates rely on each statement seeing what was committed before it.
    locking = _locking(shared_lock, shared=True) if shared_lock else ""
    connection.exec_driver_sql(f"BEGIN ISOLATION LEVEL READ COMMITTED; {locking}")


def hold_lock(connection: Connection, name: str, *, shared: bool = False) -> None:
    """Take a named lock until the transaction ends. SQLite's only writer needs none."""
    if is_postgresql(connection):
        connection.exec_driver_sql(_locking(name, shared))


def _locking(name: str, shared: bool) -> str:
    function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
    return f"SELECT {function}({zlib.crc32(f'siftwell {name}'.encode())})"


def insist_on_indexes(connection: Connection) -> None:
    """For the rest of the transaction, never scan a table that another writer may be filling."""
    if is_postgresql(connection):
        connection.exec_driver_sql("SET LOCAL enable_seqscan = off")


def group_by_hashing(connection: Connection) -> None:
    """For the rest of a reading transaction, which on PostgreSQL only begins here.

    The planner cannot guess how few groups a JSON value makes. It would sort every row on disk,
    or else think the groups too many to gather from several processes.
    """
    if is_postgresql(connection):
        connection.exec_driver_sql(
            "BEGIN; SET LOCAL enable_sort = off; SET LOCAL work_mem = '64MB'; "
            "SET LOCAL parallel_tuple_cost = 0.005"
        )


def built_once(build: Callable[[Connection], _Statement]) -> Callable[[Connection], _Statement]:
    """For a statement on a hot path that takes longer to build than to run."""
    statements: dict[str, _Statement] = {}

    def statement_for(connection: Connection) -> _Statement:
        if (dialect := connection.dialect.name) not in statements:
            statements[dialect] = build(connection)
        return statements[dialect]

    return statement_for


def _home_url(settings: Settings) -> URL:
    try:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot create {settings.home}: {error.strerror}. "
            "Set SIFTWELL_HOME to a folder that you can write to."
        ) from None
    return URL.create("sqlite", database=str(settings.home / "siftwell.db"))


def _sqlite_engine(url: URL) -> Engine:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise InputError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and Siftwell needs 3.35 or later. "
            "Use a newer Python, or set SIFTWELL_DATABASE_URL to a PostgreSQL database."
        )
    # isolation_level=None stops the driver from beginning transactions; `Database` does that.
    arguments = {"timeout": _SQLITE_BUSY_SECONDS, "isolation_level": None}
    # Writers hold their connections while they wait for the lock, and must not shut readers out.
    engine = create_engine(url, connect_args=arguments, max_overflow=-1, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: Any) -> None:
        # For a new file. A page then holds many reviews, and each write takes fewer system calls.
        connection.execute("PRAGMA page_size = 16384")
        _switch_to_wal(connection)
        connection.execute("PRAGMA foreign_keys = ON")

    return engine


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    """This pragma ignores the busy timeout when several processes open a new file at once."""
    deadline = time.monotonic() + _SQLITE_BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _postgresql_engine(url: URL, settings: Settings, autocommit: bool) -> Engine:
    engine = create_engine(
        for_psycopg(url, "siftwell"),
        isolation_level="AUTOCOMMIT" if autocommit else "READ COMMITTED",
        pool_timeout=_POOL_SECONDS,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: Any) -> None:
        # A worker frozen inside a transaction must lose its row locks along with its lease.
        connection.execute(
            "SELECT set_config('idle_in_transaction_session_timeout', %s, false)",
            [f"{round(settings.lease_seconds * 1000)}ms"],
        )
        # Look-ups by key get cost estimates so high that compiling them outlasts running them.
        connection.execute("SET jit = off")
        # The driver prepares what is run often, but a plan that was made while the tables were
        # small must not be kept as a large job fills them.
        connection.execute("SET plan_cache_mode = force_custom_plan")
        # Long reviews are compressed, which the default method does slowly.
        connection.execute(
            "SELECT set_config(name, 'lz4', false) FROM pg_settings "
            "WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)"
        )
        connection.commit()

    @event.listens_for(engine, "checkout")
    def replace_if_closed(connection: Any, _record: Any, _proxy: Any) -> None:
        """An idle connection has something to read only once it has ended. No ping is needed."""
        (watch := poll()).register(connection.fileno(), POLLIN)
        if watch.poll(0):
            raise DisconnectionError

    @event.listens_for(engine, "do_execute")
    def ask_for_binary(cursor: Any, _statement: str, _parameters: Any, context: Any) -> None:
        if context and context.execution_options.get(BINARY_RESULTS):
            cursor.format = _PSYCOPG_BINARY

    return engine


def listed(
    connection: Connection, values: Iterable[int | str | None], kind: TypeEngine[Any]
) -> Subquery:
    """A table of each `value` and its `place` in the list, from 0."""
    array = literal(json.dumps(list(values), ensure_ascii=False), Text)
    if is_postgresql(connection):
        elements = func.json_array_elements_text(cast(array, JSON))
        rows = elements.table_valued("value", with_ordinality="place").render_derived()
        return select(
            cast(rows.c.value, kind).label("value"), (rows.c.place - 1).label("place")
        ).subquery()
    rows = func.json_each(array).table_valued("value", "key")
    value = type_coerce(rows.c.value, kind).label("value")
    return select(value, rows.c.key.label("place")).subquery()


def listed_columns(connection: Connection, columns: Mapping[str, Sequence[int]]) -> Subquery:
    """A table of lists side by side, each under its name, with their `place` from 0."""
    if is_postgresql(connection):
        spelled = (f"{{{json.dumps(side)[1:-1]}}}" for side in columns.values())
        sides = func.unnest(*(cast(literal(side, Text), ARRAY(BigInteger)) for side in spelled))
        rows = sides.table_valued(*columns, with_ordinality="place").render_derived()
        return select(*rows.c[tuple(columns)], (rows.c.place - 1).label("place")).subquery()
    tuples = literal(json.dumps(list(zip(*columns.values(), strict=True))), Text)
    rows = func.json_each(tuples).table_valued("value", "key")
    cells = (func.json_extract(rows.c.value, f"$[{at}]").label(n) for at, n in enumerate(columns))
    return select(*cells, rows.c.key.label("place")).subquery()


def json_text(
    connection: Connection, column: ColumnElement[Any], key: ColumnElement[str]
) -> ColumnElement[Any]:
    """The text under a key of a JSON object. A path would not do: a key may hold any character."""
    if is_postgresql(connection):
        return column.op("->>", return_type=Text)(key.self_group())
    pairs = func.json_each(column).table_valued("key", "value")
    found = select(cast(pairs.c.value, Text)).where(pairs.c.key == key)
    return found.correlate_except(pairs).scalar_subquery()


def is_among(
    connection: Connection, column: ColumnElement[Any], values: Iterable[int | str]
) -> ColumnElement[bool]:
    return column.in_(select(listed(connection, values, column.type).c.value))
