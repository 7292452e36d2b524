"""Alembic migrations. Revision `0001` is the file `versions/v0001_<what>.py`."""

from pathlib import Path

from sqlalchemy import Connection, func, inspect, select, text

from siftwell.errors import ConflictError
from siftwell.store.dialects import is_postgresql

FOLDER = Path(__file__).parent
VERSION_TABLE = "siftwell_version"

_LOCK_KEY = int.from_bytes(b"siftwell")


def latest_revision() -> str:
    """Read from the file names, since importing Alembic would slow every command down."""
    return max(path.name[1:5] for path in FOLDER.glob("versions/v[0-9]*.py"))


def is_current(connection: Connection) -> bool:
    if not inspect(connection).has_table(VERSION_TABLE):
        return False
    stored = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}")) or ""
    if stored > latest_revision():
        raise ConflictError(
            f"The database has schema {stored}, from a newer Siftwell. Upgrade Siftwell here."
        )
    return stored == latest_revision()


def upgrade(connection: Connection, revision: str = "head") -> None:
    """Processes that start together take turns: on SQLite, the write transaction is the lock."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    if is_postgresql(connection):
        connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = '60s'"))
        connection.execute(select(func.pg_advisory_xact_lock(_LOCK_KEY)))
    command.upgrade(config, revision)
