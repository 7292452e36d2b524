"""A query on the user's own database: read-only, streamed, and silent about its password."""

import re
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from siftwell.errors import InputError
from siftwell.store.dialects import for_psycopg, parse_database_url

Rows = Sequence[Sequence[Any]]

_FETCH_ROWS = 5_000
_READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
_STEPS_BETWEEN_CHECKS = 100_000
# Errors that speak of the statement, the session or the server, and never of a value.
_SQLSTATES_WITHOUT_VALUES = ("08", "25", "28", "42501", "53", "55", "57")
_SQLITE_COMPLAINTS = re.compile("no such |near |incomplete input|ambiguous column")


def parse_source_url(text: str) -> URL:
    return parse_database_url(text, "The source's URL")


def place_of(url: URL) -> str:
    """Where the database is, with neither user nor password nor options."""
    place = URL.create(url.drivername, host=url.host, port=url.port, database=url.database)
    return place.render_as_string()


@contextmanager
def run_query(url: URL, query: str, patience: float) -> Iterator[tuple[list[str], Iterator[Rows]]]:
    """The column names, and the rows in parts. The database has `patience` seconds for each."""
    deadline = time.monotonic() + patience

    def parts(result: Any) -> Iterator[Rows]:
        nonlocal deadline
        while rows := result.fetchmany(_FETCH_ROWS):
            yield rows
            deadline = time.monotonic() + patience

    try:
        with _engine(url).connect() as connection:
            if url.drivername == "sqlite":
                driver: Any = connection.connection.driver_connection
                driver.set_authorizer(_only_reading)
                driver.set_progress_handler(
                    lambda: time.monotonic() > deadline, _STEPS_BETWEEN_CHECKS
                )
            else:
                _restrict(connection, patience)
            # PostgreSQL streams through a cursor, which can hold one query and nothing else.
            options = {"stream_results": True, "no_parameters": True}
            with connection.exec_driver_sql(query, execution_options=options) as result:
                if not result.returns_rows:
                    raise InputError("The query gives no rows. Write one SELECT statement.")
                yield list(result.keys()), parts(result)
    except DBAPIError as error:
        remedy = "Check the database, and that the query is one SELECT statement."
        raise failure_of(error.orig, url, "Cannot run the query on", remedy) from None


def _engine(url: URL) -> Engine:
    if url.drivername == "sqlite":
        address = f"{Path(url.database or '').as_uri()}?mode=ro"

        def connect() -> sqlite3.Connection:
            connection = sqlite3.connect(address, uri=True, timeout=60)
            # The driver's own complaint about bad UTF-8 would quote the review.
            connection.text_factory = lambda cell: cell.decode(errors="replace")
            return connection

        return create_engine("sqlite://", creator=connect, poolclass=NullPool)
    return create_engine(
        for_psycopg(url, "siftwell-source"),
        poolclass=NullPool,
        execution_options={"postgresql_readonly": True},
    )


def _restrict(connection: Connection, patience: float) -> None:
    connection.exec_driver_sql(
        "SELECT set_config('statement_timeout', %s, true), "
        "set_config('cursor_tuple_fraction', '1', true)",
        (f"{round(patience * 1000)}ms",),
    )


def _only_reading(action: int, table: str | None, *_details: str | None) -> int:
    """Opening read-only would still let a statement attach, and so create, another file."""
    # Table-valued functions such as json_each announce themselves as a change of the schema.
    declaring = action == sqlite3.SQLITE_UPDATE and table == "sqlite_master"
    return sqlite3.SQLITE_OK if action in _READING or declaring else sqlite3.SQLITE_DENY


def failure_of(error: Any, url: URL, attempt: str, remedy: str) -> InputError:
    """A driver's error, without the password, and without any value where it is stored."""
    cause = str(error).partition("\n")[0].rstrip(". ")
    for secret in (url.password, *url.normalized_query.get("password", ())):
        cause = cause.replace(secret, "***") if secret else cause
    plain = f"a value raised {type(error).__name__}" if _may_quote(error) else cause
    start = f"{attempt} {place_of(url)}"
    return InputError(f"{start}: {plain}. {remedy}", quoting=f"{start}: {cause}. {remedy}")


def _may_quote(error: Any) -> bool:
    """Whether the driver's message may hold a value from the user's tables."""
    if isinstance(error, sqlite3.Error):
        is_general = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_ERROR
        return is_general and not _SQLITE_COMPLAINTS.match(str(error))
    if error.sqlstate is None or error.diag.statement_position:
        return False
    return not error.sqlstate.startswith(_SQLSTATES_WITHOUT_VALUES)
