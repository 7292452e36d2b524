"""Model bundles by content hash, so that hosts share no disk; their names and promotions."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Connection,
    ForeignKey,
    Insert,
    LargeBinary,
    Table,
    Text,
    bindparam,
    insert,
    select,
    text,
    update,
)

from siftwell.errors import ConflictError
from siftwell.records import result_schema
from siftwell.store.clock import UtcTime, now
from siftwell.store.dialects import built_once, is_postgresql, upsert
from siftwell.store.schema import SERIAL, metadata

bundles = Table(
    "bundles",
    metadata,
    Column("hash", Text, primary_key=True),
    # The model's own result columns as [name, Arrow type] pairs: an export needs no model.
    Column("outputs", JSON, nullable=False),
    Column("created_at", UtcTime, nullable=False),
)

bundle_files = Table(
    "bundle_files",
    metadata,
    Column("hash", ForeignKey(bundles.c.hash), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)


model_names = Table(
    "model_names",
    metadata,
    Column("name", Text, primary_key=True),
    Column("hash", ForeignKey(bundles.c.hash), nullable=False),
    Column("added_at", UtcTime, nullable=False),
)

# The newest promotion that is not rolled back is in force.
promotions = Table(
    "promotions",
    metadata,
    Column("id", SERIAL, primary_key=True),
    Column("hash", ForeignKey(bundles.c.hash), nullable=False),
    Column("forced", Boolean, nullable=False),
    Column("promoted_at", UtcTime, nullable=False),
    Column("rolled_back_at", UtcTime),
    sqlite_autoincrement=True,
)


_OUTPUTS = select(bundles.c.outputs).where(bundles.c.hash == bindparam("model"))


def save_bundle(
    connection: Connection, model: str, files: Mapping[str, bytes], schema: pa.Schema
) -> None:
    """Store a bundle under its hash, unless it is there already."""
    common = result_schema([]).names
    outputs = [(field.name, str(field.type)) for field in schema if field.name not in common]
    if connection.scalar(_adding_bundle(connection), {"hash": model, "outputs": outputs}):
        rows = [{"hash": model, "name": name, "content": data} for name, data in files.items()]
        connection.execute(insert(bundle_files), rows)


@built_once
def _adding_bundle(connection: Connection) -> Insert:
    adding = upsert(connection, bundles).values(created_at=now())
    return adding.on_conflict_do_nothing().returning(bundles.c.hash)


def read_bundle_files(connection: Connection, model: str) -> dict[str, bytes]:
    """Empty when no bundle has that hash."""
    query = select(bundle_files.c.name, bundle_files.c.content).where(bundle_files.c.hash == model)
    return {row.name: row.content for row in connection.execute(query)}


def read_outputs(connection: Connection, model: str) -> pa.Schema:
    """The model's own result columns, which stand between `label` and `confidence`."""
    pairs = connection.execute(_OUTPUTS, {"model": model}).scalar_one()
    return pa.schema((name, pa.type_for_alias(alias)) for name, alias in pairs)


_IN_FORCE = (
    select(promotions)
    .where(promotions.c.rolled_back_at.is_(None))
    .order_by(promotions.c.id.desc())
    .limit(1)
)


@dataclass(frozen=True)
class Registered:
    name: str
    hash: str
    added_at: datetime


def current_model(connection: Connection) -> str | None:
    """The hash of the promoted model, if there is one."""
    model: str | None = connection.scalar(_IN_FORCE.with_only_columns(promotions.c.hash))
    return model


def hash_of_name(connection: Connection, name: str) -> str | None:
    model: str | None = connection.scalar(
        select(model_names.c.hash).where(model_names.c.name == name)
    )
    return model


def registered_models(connection: Connection) -> list[Registered]:
    query = select(model_names).order_by(model_names.c.added_at, model_names.c.name)
    return [Registered(*row) for row in connection.execute(query)]


def add_name(connection: Connection, name: str, model: str) -> None:
    """A name means one bundle for good, so that a script which uses it never changes its model."""
    adding = upsert(connection, model_names).values(name=name, hash=model, added_at=now())
    connection.execute(adding.on_conflict_do_nothing())
    if (named := hash_of_name(connection, name)) != model:
        raise ConflictError(f"The name {name} belongs to the model {named}. Choose another name.")


def promote(connection: Connection, model: str, replaces: str | None, *, forced: bool) -> None:
    _take_turns(connection)
    if current_model(connection) != replaces:
        raise ConflictError("The current model changed during the comparison. Promote again.")
    connection.execute(insert(promotions).values(hash=model, forced=forced, promoted_at=now()))


def roll_back(connection: Connection) -> None:
    _take_turns(connection)
    latest = connection.execute(_IN_FORCE).first()
    if latest is None:
        raise ConflictError("There is no promotion to undo: jobs get the shipped default model.")
    undoing = update(promotions).where(promotions.c.id == latest.id)
    connection.execute(undoing.values(rolled_back_at=now()))


def _take_turns(connection: Connection) -> None:
    if is_postgresql(connection):  # On SQLite, the write transaction is the lock.
        connection.execute(text(f"LOCK TABLE {promotions.name} IN EXCLUSIVE MODE"))
