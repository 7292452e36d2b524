"""Who is signed in to the pages. Only hashes of the secrets are kept."""

from sqlalchemy import BigInteger, Column, Connection, Table, Text, delete, exists, insert, select

from siftwell.store.access.tokens import Caller, Role, caller_with_id, hash_secret, new_secret
from siftwell.store.clock import UtcTime, now
from siftwell.store.schema import metadata

sessions = Table(
    "sessions",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("reviewer", Text, nullable=False),
    # Null for the local user, who came by a link.
    Column("token_id", BigInteger),
    Column("expires_at", UtcTime, nullable=False),
)

sign_in_links = Table(
    "sign_in_links",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("reviewer", Text, nullable=False),
    Column("expires_at", UtcTime, nullable=False),
)


SESSION_SECONDS = 14 * 24 * 3600
LINK_SECONDS = 10 * 60


def create_link(connection: Connection, reviewer: str) -> str:
    """The code of a link that signs its first visitor in under that name."""
    connection.execute(delete(sign_in_links).where(sign_in_links.c.expires_at <= now()))
    code = new_secret("")
    link = {"hash": hash_secret(code), "reviewer": reviewer, "expires_at": now(LINK_SECONDS)}
    connection.execute(insert(sign_in_links).values(link))
    return code


def use_link(connection: Connection, code: str) -> Caller | None:
    """Deleting the link is what checks it, so two visitors cannot both get in."""
    reviewer = connection.scalar(
        delete(sign_in_links)
        .where(sign_in_links.c.hash == hash_secret(code), sign_in_links.c.expires_at > now())
        .returning(sign_in_links.c.reviewer)
    )
    return None if reviewer is None else Caller(reviewer, Role.REVIEWER, None)


def open_session(connection: Connection, caller: Caller) -> str:
    """The secret for the session's cookie."""
    connection.execute(delete(sessions).where(sessions.c.expires_at <= now()))
    secret = new_secret("")
    connection.execute(
        insert(sessions).values(
            hash=hash_secret(secret),
            reviewer=caller.name,
            token_id=caller.token_id,
            expires_at=now(SESSION_SECONDS),
        )
    )
    return secret


def caller_in_session(connection: Connection, secret: str) -> Caller | None:
    """None once the session has expired, or the token that opened it is revoked."""
    query = select(sessions.c.reviewer, sessions.c.token_id).where(
        sessions.c.hash == hash_secret(secret), sessions.c.expires_at > now()
    )
    session = connection.execute(query).first()
    if session is None:
        return None
    if session.token_id is None:
        return Caller(session.reviewer, Role.REVIEWER, None)
    return caller_with_id(connection, session.token_id)


def close_session(connection: Connection, secret: str) -> None:
    connection.execute(delete(sessions).where(sessions.c.hash == hash_secret(secret)))


def anyone_is_signed_in(connection: Connection) -> bool:
    return bool(connection.scalar(select(exists().where(sessions.c.expires_at > now()))))
