"""Erasure marks: what keeps an erased review's text from being stored again."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection, func, insert, or_, select

from siftwell.store.clock import now
from siftwell.store.sources.tables import erasures

NO_SOURCE = ""


class Mark(NamedTuple):
    """Matches the reviews that agree with it on each field that is not None."""

    source: str | None
    given_id: str | None
    text_hash: int | None


class SourceMarks:
    """The marks that bear on one source, ready to be matched against many reviews."""

    def __init__(self, source: str | None, marks: Iterable[Mark], version: int = 0) -> None:
        own = [mark for mark in marks if mark.source in (None, source or NO_SOURCE)]
        self._ids = {mark.given_id for mark in own if mark.text_hash is None}
        self._hashes = {mark.text_hash for mark in own if mark.given_id is None}
        self._pairs = {(mark.given_id, mark.text_hash) for mark in own}
        self.version = version

    def match(self, identities: pa.Table) -> pa.Array:
        """For each `given_id` and `text_hash`, whether that review is erased."""
        if not self._pairs:
            return pa.repeat(False, len(identities))
        ids, hashes = (identities[name].to_pylist() for name in ("given_id", "text_hash"))
        return pa.array(list(map(self.covers, ids, hashes)), pa.bool_())

    def covers(self, given_id: str | None, text_hash: int) -> bool:
        return (
            given_id in self._ids
            or text_hash in self._hashes
            or (given_id, text_hash) in self._pairs
        )


def marks_version(connection: Connection) -> int:
    """Marks are only ever added, so their number tells whether there are new ones."""
    return connection.execute(select(func.count()).select_from(erasures)).scalar_one()


def read_marks(connection: Connection, source: str | None) -> SourceMarks:
    version = marks_version(connection)
    bears = or_(erasures.c.source.is_(None), erasures.c.source == (source or NO_SOURCE))
    rows = connection.execute(select(*erasures.c[Mark._fields]).where(bears))
    return SourceMarks(source, (Mark(*row) for row in rows), version)


def add_marks(connection: Connection, marks: Collection[Mark]) -> None:
    stored = {Mark(*row) for row in connection.execute(select(*erasures.c[Mark._fields]))}
    if new := [mark._asdict() for mark in marks if mark not in stored]:
        connection.execute(insert(erasures).values(erased_at=now()), new)


def without_erased(rows: pa.Table, erased: pa.Array) -> pa.Table:
    """Rows in the shape of `reviews`, with no text or kept columns where `erased` is true."""
    for name in {"text", "kept"}.intersection(rows.column_names):
        blanked = pc.if_else(erased, None, rows[name])
        rows = rows.set_column(rows.schema.get_field_index(name), name, blanked)
    return rows
