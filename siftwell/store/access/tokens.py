"""Who may call the HTTP API. Only the hashes of tokens are stored."""

import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from enum import StrEnum
from hashlib import sha256

from sqlalchemy import (
    JSON,
    Column,
    Connection,
    Executable,
    Index,
    Table,
    Text,
    bindparam,
    select,
    text,
    update,
)

from siftwell.errors import ConflictError, InputError, NotFoundError
from siftwell.store.access.reach import EVERYWHERE, Reach
from siftwell.store.clock import UtcTime, now
from siftwell.store.dialects import upsert
from siftwell.store.schema import SERIAL, metadata

_LIVE_ONLY = text("revoked_at IS NULL")

tokens = Table(
    "tokens",
    metadata,
    Column("id", SERIAL, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("hash", Text, nullable=False, unique=True),
    Column("created_at", UtcTime, nullable=False),
    Column("revoked_at", UtcTime),
    # Null for a token that reaches everything.
    Column("sources", JSON(none_as_null=True)),
    # Revoking a token frees its name.
    Index(
        "tokens_name_idx", "name", unique=True, sqlite_where=_LIVE_ONLY, postgresql_where=_LIVE_ONLY
    ),
    sqlite_autoincrement=True,
)


MAX_NAME_CHARACTERS = 100

_IS_LIVE = tokens.c.revoked_at.is_(None)


class Role(StrEnum):
    SERVICE = "service"
    REVIEWER = "reviewer"


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role
    token_id: int | None  # None for the local user, who signed in by link.
    reach: Reach = EVERYWHERE


@dataclass(frozen=True)
class Token:
    name: str
    role: str
    sources: Sequence[str] | None
    created_at: datetime
    revoked_at: datetime | None


def new_secret(prefix: str) -> str:
    return prefix + secrets.token_urlsafe(32)


def hash_secret(secret: str) -> str:
    """256 random bits cannot be guessed, so they need no salt and no slow hash."""
    return sha256(secret.encode(errors="replace")).hexdigest()


def create_token(
    connection: Connection, name: str, role: Role, sources: Collection[str] | None = None
) -> str:
    """The new token, which nothing can show again. With None for sources, it reaches everything."""
    _check_name(name)
    if not all(source and source.isprintable() for source in sources or ()):
        raise InputError("A source's name cannot be used. Give printable characters.")
    secret = new_secret("sift_")
    statement = upsert(connection, tokens).values(
        name=name,
        role=role,
        sources=None if sources is None else sorted(set(sources)),
        hash=hash_secret(secret),
        created_at=now(),
    )
    if not connection.scalar(statement.on_conflict_do_nothing().returning(tokens.c.id)):
        raise ConflictError(f"A token is already named {name!r}. Revoke it, or pick another name.")
    return secret


def revoke_token(connection: Connection, name: str) -> None:
    _check_name(name)
    statement = update(tokens).where(tokens.c.name == name, _IS_LIVE).values(revoked_at=now())
    if not connection.execute(statement).rowcount:
        raise NotFoundError(f"No token in use is named {name!r}. `siftwell token list` shows them.")


def list_tokens(connection: Connection) -> list[Token]:
    query = select(*(tokens.c[field.name] for field in fields(Token))).order_by(tokens.c.id)
    return [Token(*row) for row in connection.execute(query)]


_CALLERS = select(*tokens.c["name", "role", "id", "sources"]).where(_IS_LIVE)
_WITH_HASH, _WITH_ID = (
    _CALLERS.where(each == bindparam("value")) for each in tokens.c["hash", "id"]
)


def caller_with_token(connection: Connection, secret: str) -> Caller | None:
    return _caller_of(connection, _WITH_HASH, hash_secret(secret))


def caller_with_id(connection: Connection, token_id: int) -> Caller | None:
    return _caller_of(connection, _WITH_ID, token_id)


def _caller_of(connection: Connection, query: Executable, value: object) -> Caller | None:
    if not (row := connection.execute(query, {"value": value}).first()):
        return None
    reach = EVERYWHERE if row.sources is None else Reach(tuple(row.sources), f"token {row.id}")
    return Caller(row.name, Role(row.role), row.id, reach)


def _check_name(name: str) -> None:
    if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME_CHARACTERS):
        raise InputError(
            f"The token's name cannot be used. Give 1 to {MAX_NAME_CHARACTERS} printable "
            "characters."
        )
