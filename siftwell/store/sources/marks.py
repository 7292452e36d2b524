"""Erasure marks: hashes that keep an erased review from being stored again.

A mark counts in one scope: a source, the jobs with no source, one token's such jobs, or everywhere.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from enum import IntEnum
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sqlalchemy import BigInteger, Connection, Select, bindparam, exists, literal, select, true

from siftwell.store.clock import now
from siftwell.store.dialects import is_among, listed, upsert
from siftwell.store.jobs.input_rows import Keys, hash_texts, slices
from siftwell.store.jobs.tables import jobs
from siftwell.store.sources.tables import erasure_marks

# A source's name is printable and never empty, so none of these is one.
NO_SOURCE, EVERYWHERE, _OWNER = "", "\n", "\t"

_marks = erasure_marks.c


class Kind(IntEnum):
    """What a row must have in common with the erased one."""

    ID = 1
    ID_AND_TEXT = 2
    TEXT = 3
    TEXT_WITH_NO_ID = 4
    TEXT_AND_KEPT_WITH_NO_ID = 5
    # Matches no row. It shows that a request found its review, so that a repeat succeeds too.
    RECEIPT = 6


class Mark(NamedTuple):
    scope: str
    kind: Kind
    value: int


_MATCHING = [kind for kind in Kind if kind != Kind.RECEIPT]


def scopes_of(source: str | None, owner: str | None) -> list[str]:
    """The scopes whose marks bear on a job, the narrowest first."""
    if source is not None:
        return [source, EVERYWHERE]
    return [*([] if owner is None else [_OWNER + owner]), NO_SOURCE, EVERYWHERE]


def mark_values(kind: Kind, rows: pa.Table) -> pa.Array:
    """The mark of this kind for rows in the shape of `reviews`; null where it cannot apply."""
    ids, hashes = rows["given_id"], np.asarray(rows["text_hash"])
    has_id = np.asarray(ids.is_valid())
    match kind:
        case Kind.ID:
            return pa.array(np.asarray(hash_texts(ids)), mask=~has_id)
        case Kind.ID_AND_TEXT:
            return pa.array(np.asarray(hash_texts(ids)) ^ (hashes >> 1), mask=~has_id)
        case Kind.TEXT_WITH_NO_ID:
            return pa.array(hashes, mask=has_id)
        case Kind.TEXT_AND_KEPT_WITH_NO_ID:
            kept = rows["kept"] if "kept" in rows.column_names else pa.nulls(len(rows), pa.string())
            lacks = has_id | np.asarray(kept.is_null())
            return pa.array(np.asarray(hash_texts(kept)) ^ (hashes >> 1), mask=lacks)
    return pa.array(hashes)


def find_marked(connection: Connection, scopes: Sequence[str], rows: pa.Table) -> NDArray[np.bool_]:
    """Which rows a stored mark matches. It costs by the rows, however many marks there are."""
    places = list(product(scopes, _MATCHING))
    firsts = connection.execute(_FIRST_MARKS[len(scopes)], dict(zip("abc", scopes, strict=False)))
    marked = np.zeros(len(rows), bool)
    for (scope, kind), first in zip(places, firsts.one(), strict=True):
        if first is not None:
            values = mark_values(kind, rows)
            marked |= _is_in(values, stored_marks(connection, scope, kind, values.drop_null()))
    return marked


def covered(marks: Collection[Mark], scopes: Sequence[str], rows: pa.Table) -> NDArray[np.bool_]:
    """Which rows one of these marks matches."""
    marked = np.zeros(len(rows), bool)
    for (scope, kind), values in _grouped(marks).items():
        if scope in scopes and kind in _MATCHING:
            marked |= _is_in(mark_values(kind, rows), values)
    return marked


def stored_marks(connection: Connection, scope: str, kind: Kind, values: Keys) -> list[int]:
    """Those of the values that are marks."""
    query = select(_marks.mark).filter_by(scope=scope, kind=int(kind))
    return [
        value
        for part in slices(np.asarray(values))
        for value in connection.scalars(query.where(is_among(connection, _marks.mark, part)))
    ]


def add_marks(connection: Connection, marks: Collection[Mark]) -> None:
    for (scope, kind), values in _grouped(marks).items():
        value = listed(connection, values, BigInteger()).c.value
        rows = select(literal(scope), literal(int(kind)), value, now()).where(true())
        adding = upsert(connection, erasure_marks).from_select(_marks.keys(), rows)
        connection.execute(adding.on_conflict_do_nothing())


def has_erased_since(connection: Connection, job_number: int) -> bool:
    """Whether anything has been erased since that job was submitted."""
    submitted = select(jobs.c.created_at).filter_by(number=job_number).scalar_subquery()
    return bool(connection.scalar(select(exists().where(_marks.erased_at >= submitted))))


def without_erased(rows: pa.Table, erased: NDArray[np.bool_]) -> pa.Table:
    """Rows in the shape of `reviews`, with only a place, an id and a hash where `erased`."""
    for name in set(rows.column_names) - {"position", "given_id", "text_hash"}:
        blanked = pc.if_else(erased, None, rows[name])
        rows = rows.set_column(rows.schema.get_field_index(name), name, blanked)
    return rows.append_column("is_erased", pa.array(erased, mask=~erased))


def _first_marks(scope_names: str) -> Select[*tuple[int, ...]]:
    """For each scope and kind, any mark. Asking for the lowest keeps the planner to the index."""
    lowest = select(_marks.mark).order_by(_marks.mark).limit(1)
    return select(
        *(
            lowest.filter_by(scope=bindparam(name), kind=int(kind)).scalar_subquery()
            for name, kind in product(scope_names, _MATCHING)
        )
    )


_FIRST_MARKS = {2: _first_marks("ab"), 3: _first_marks("abc")}


def _grouped(marks: Iterable[Mark]) -> dict[tuple[str, Kind], list[int]]:
    groups = defaultdict(list)
    for scope, kind, value in marks:
        groups[scope, kind].append(value)
    return groups


def _is_in(values: pa.Array, marks: Sequence[int]) -> NDArray[np.bool_]:
    return np.asarray(pc.is_in(values, pa.array(marks, pa.int64())))
