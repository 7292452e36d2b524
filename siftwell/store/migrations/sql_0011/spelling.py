"""Keys and hashes in SQL, and what the two engines spell differently."""

from hashlib import sha256
from typing import Any

from sqlalchemy import Connection

# The first eight bytes of a text's SHA-256, as a little-endian number.
_HASH_ON_POSTGRESQL = f"""
CREATE OR REPLACE FUNCTION pg_temp.hash_text(given text)
RETURNS bigint LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE hash bytea := sha256(convert_to(given, 'UTF8'));
BEGIN
  RETURN {" | ".join(f"(CAST(get_byte(hash, {at}) AS bigint) << {8 * at})" for at in range(8))};
END $$
"""
_SPELLINGS = {
    "postgresql": {
        "hash": "pg_temp.hash_text",
        "same": "IS NOT DISTINCT FROM",
        "is_numbered": "~ '[0-9]{3}$'",
        "parsed": "CAST({} AS jsonb)",
        "words": "(SELECT jsonb_object_agg(key, value) FROM json_each(outputs) "
        "WHERE json_typeof(value) = 'string')",
        "day": "CAST(timezone('UTC', {}) AS date)",
        "neutral": "CAST(outputs ->> 'p_neutral' AS double precision)",
        "each": "CROSS JOIN LATERAL json_array_elements_text(job_references.stored_rows) "
        "WITH ORDINALITY AS listed (value, place)",
        "place": "listed.place - 1",
    },
    "sqlite": {
        "hash": "hash_text",
        "same": "IS",
        "is_numbered": "GLOB '*[0-9][0-9][0-9]'",
        "parsed": "{}",
        "words": "NULLIF((SELECT json_group_object(key, value) FROM json_each(outputs) "
        "WHERE type = 'text'), '{}')",
        "day": "date({})",
        "neutral": "json_extract(outputs, '$.p_neutral')",
        "each": "CROSS JOIN json_each(job_references.stored_rows) AS listed",
        "place": "listed.key",
    },
}


def prepare_spelling(connection: Connection) -> dict[str, str]:
    """Give the connection its function `hash`, and say how its engine spells the rest."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(_HASH_ON_POSTGRESQL)
    else:
        driver: Any = connection.connection.driver_connection
        driver.create_function("hash_text", 1, hash_text, deterministic=True)
    return _SPELLINGS[connection.dialect.name]


def hash_text(given: str | None) -> int | None:
    if given is None:
        return None
    return int.from_bytes(sha256(given.encode()).digest()[:8], "little", signed=True)


def xor(a: str, b: str) -> str:
    return f"(({a} | {b}) - ({a} & {b}))"  # SQLite has no operator for it.


def is_row(table: str, key: str) -> str:
    return f"{table}.job_number = ({key} >> 32) AND {table}.position = ({key} & 4294967295)"


def same_row(table: str, other: str) -> str:
    return f"{table}.job_number = {other}.job_number AND {table}.position = {other}.position"


def review_key(sql: dict[str, str], source: str, row: str) -> str:
    by_id, by_text = f"{source} || '\n' || {row}.given_id", f"{source} || '\t' || {row}.text_hash"
    plain = f"{sql['hash']}(COALESCE({by_id}, {by_text}))"
    return f"COALESCE({numbered_key(sql, source, row)}, {plain})"


def numbered_key(sql: dict[str, str], source: str, row: str) -> str:
    """The key of a review whose id ends in three digits, and null for any other."""
    name = f"{row}.given_id"
    stem, digits = f"substr({name}, 1, length({name}) - 3)", f"substr({name}, length({name}) - 2)"
    return f"""CASE WHEN {name} {sql["is_numbered"]}
        THEN ({sql["hash"]}({source} || '\v' || {stem}) & -1024) + CAST({digits} AS integer) END"""
