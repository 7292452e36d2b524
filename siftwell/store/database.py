"""Transactions, and one-line errors when the database fails."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from siftwell.errors import UnavailableError
from siftwell.settings import Settings
from siftwell.store import migrations
from siftwell.store.dialects import begin_writing, hold_lock, is_postgresql, make_engine

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
Step = Callable[Concatenate[Connection, _Arguments], _Result]

# Every writing transaction shares this lock, so that one of them can have the database alone.
_WRITING = "writing"
_LOCK_TIMED_OUT = "55P03"
# After this, a thread leaves the waiting to SQLite, which gives up in its own time.
_TURN_SECONDS = 5


class Database:
    """Safe to share between threads. Its first transaction brings the schema up to date."""

    def __init__(self, settings: Settings) -> None:
        self._engine = make_engine(settings, autocommit=True)
        self._schema_is_current = False
        self._writer = threading.Lock()
        self._outage_seconds = settings.outage_seconds

    def read(self) -> AbstractContextManager[Connection]:
        self._ensure_schema()
        return self._reading()

    def write(self) -> AbstractContextManager[Connection]:
        """Waits out a busy pool, as `read` does not: new requests are shed, and begun ones end."""
        self._ensure_schema()
        return self._writing(_WRITING)

    def fetch(
        self, step: Step[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> _Result:
        """Run one function of the store in a reading transaction of its own."""
        with self.read() as connection:
            return step(connection, *args, **kwargs)

    def commit(
        self, step: Step[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> _Result:
        """Run one function of the store in a writing transaction of its own."""
        with self.write() as connection:
            return step(connection, *args, **kwargs)

    def commit_alone(
        self, step: Step[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> _Result:
        """As `commit`, while no other transaction writes, which on SQLite is always so."""
        self._ensure_schema()
        while True:
            with self._writing(None) as connection:
                if _shut_writers_out(connection):
                    return step(connection, *args, **kwargs)
            time.sleep(0.5)

    @contextmanager
    def outside_transaction(self) -> Iterator[Connection]:
        """For statements such as VACUUM, which refuse to run inside one."""
        self._ensure_schema()
        with self._reaching(), self._connect() as connection:
            yield connection

    def close(self) -> None:
        self._engine.dispose()

    def _ensure_schema(self) -> None:
        if self._schema_is_current:
            return
        with self._reading() as connection:
            current = migrations.is_current(connection)
        if not current:
            with self._writing(None) as connection:
                migrations.upgrade(connection)
        self._schema_is_current = True

    @contextmanager
    def _reading(self) -> Iterator[Connection]:
        with self._reaching(), self._connect() as connection, connection.begin():
            # On PostgreSQL each statement sees its own moment, in a transaction or not.
            if not is_postgresql(connection):
                connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def _writing(self, shared_lock: str | None) -> Iterator[Connection]:
        with (
            self._turn_to_write(),
            self._reaching(),
            self._connect(self._outage_seconds) as connection,
            connection.begin(),
        ):
            begin_writing(connection, shared_lock)
            yield connection

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        """SQLite's own wait is a series of sleeps, in which a busy thread takes the lock again."""
        is_ours = self._engine.name == "sqlite" and self._writer.acquire(timeout=_TURN_SECONDS)
        try:
            yield
        finally:
            if is_ours:
                self._writer.release()

    def _connect(self, patience: float = 0) -> Connection:
        deadline = time.monotonic() + patience
        while True:
            try:
                return self._engine.connect()
            except PoolTimeoutError:
                if time.monotonic() > deadline:
                    raise UnavailableError(
                        "Every connection to the database is busy. Try again shortly."
                    ) from None

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        driver = self._engine.dialect.loaded_dbapi
        try:
            yield
        except (DBAPIError, driver.Error) as error:  # Bulk transfers call the driver directly.
            cause = error.orig if isinstance(error, DBAPIError) else error
            if isinstance(cause, driver.IntegrityError):
                raise  # The fault is the statement's; waiting would not cure it.
            raise self._unavailable(cause) from None

    def _unavailable(self, cause: BaseException | None) -> UnavailableError:
        url = self._engine.url
        # Later lines of a server's message can quote a row, and the query can hold a password.
        reason = str(cause).partition("\n")[0].rstrip(". ")
        place = url.set(drivername=url.get_backend_name(), query={}).render_as_string()
        return UnavailableError(
            f"Cannot use the database {place}: {reason}. Check that it is running and "
            "writable, and check SIFTWELL_DATABASE_URL or SIFTWELL_HOME."
        )


def _shut_writers_out(connection: Connection) -> bool:
    """Gives up soon on a long transaction, since every new writer waits behind this one."""
    if not is_postgresql(connection):
        return True
    try:
        with connection.begin_nested():
            connection.exec_driver_sql("SET LOCAL lock_timeout = '2s'")
            hold_lock(connection, _WRITING)
            connection.exec_driver_sql("SET LOCAL lock_timeout = DEFAULT")
    except DBAPIError as error:
        if getattr(error.orig, "sqlstate", None) != _LOCK_TIMED_OUT:
            raise
        return False
    return True
