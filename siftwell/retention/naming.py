"""Which stored rows a request for erasure names: by id, row number, queue item or kept column."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from siftwell.errors import ConflictError, InputError, NotFoundError
from siftwell.records import storable
from siftwell.review.items import item_with_id
from siftwell.store.access.reach import EVERYWHERE, Reach
from siftwell.store.dialects import is_among
from siftwell.store.jobs.input_rows import POSITIONS, Keys, hash_texts, rows_of_job
from siftwell.store.jobs.jobs import find_job
from siftwell.store.review.removal import queued_rows
from siftwell.store.review.tables import review_entries
from siftwell.store.sources import erasure
from siftwell.store.sources.names import check_source


@dataclass(frozen=True)
class ErasureRequest:
    """Either `ids`, or `where`: a kept column's name, or `text`, and its value."""

    ids: Collection[str] = ()
    source: str | None = None
    job: str | None = None
    all_sources: bool = False
    same_text: bool = False  # Also every other review, anywhere, that has one of these texts.
    where: tuple[str, str] | None = None
    reach: Reach = EVERYWHERE

    def __post_init__(self) -> None:
        if not self.ids and self.where is None:
            raise InputError("There is nothing to erase. Give an ID, --ids-from or --where.")
        if self.ids and self.where is not None:
            raise InputError("Ids and --where exclude each other. Give one.")
        if self.where is not None and not all(map(str.strip, self.where)):
            raise InputError("--where needs a column and a value, such as customer=1042.")
        if (self.source is not None) + (self.job is not None) + self.all_sources > 1:
            raise InputError("--source, --job and --all-sources exclude each other. Give one.")
        if self.source is not None:
            self.reach.require_source(self.source)
        if self.same_text:
            self.reach.require_source(None)

    @property
    def names(self) -> list[str]:
        """What was asked for, each of which is found or not."""
        given = self.ids if self.where is None else ["=".join(self.where)]
        return sorted(set(map(storable, given)))


@dataclass(frozen=True)
class Named:
    copies: pa.Table
    found: set[str]  # Of the request's names.
    place: str  # Where they were looked for, the same for a repeat of the request.


@dataclass(frozen=True)
class _Place:
    name: str
    source: str | None = None
    job_number: int | None = None
    rows: Keys | None = None  # A job's, in order. Of a pruned job only its own rows are known.

    def holds(self, copies: pa.Table) -> pa.Table:
        if self.rows is not None:
            return copies.filter(np.isin(copies["row"], self.rows))
        if self.job_number is not None:
            return copies.filter(pc.equal(copies["job_number"], self.job_number))
        return copies.filter(pc.equal(copies["source"], self.source)) if self.source else copies

    def row_at(self, position: int) -> int:
        if self.rows is None:
            return (self.job_number or 0) * POSITIONS + position % POSITIONS
        return int(self.rows[position - 1]) if 0 < position <= len(self.rows) else 0


def find_named(connection: Connection, request: ErasureRequest) -> Named:
    place, names = _place_of(connection, request), request.names

    def within(copies: pa.Table) -> pa.Table:
        return place.holds(within_reach(copies, request.reach))

    if request.where is not None:
        copies = within(_matching(connection, *map(storable, request.where)))
        _refuse_ambiguous(request, {names[0]: copies})
        return Named(copies, set(names) if len(copies) else set(), place.name)

    by_id = within(erasure.copies_with(connection, names))
    _refuse_ambiguous_ids(request, by_id)
    parts, found = [by_id], set(by_id["given_id"].to_pylist())
    items = {item: name for name in names if (item := item_with_id(name)) is not None}
    for item, name in items.items():
        rows = queued_rows(connection, is_among(connection, review_entries.c.item, [item]))
        if len(copies := within(erasure.copies_at(connection, rows))):
            _refuse_ambiguous(request, {name: copies})
            parts.append(copies)
            found.add(name)
    if place.job_number is not None:
        numbers = (name for name in names if name.isascii() and name.isdigit() and len(name) < 10)
        at = {place.row_at(int(name)): name for name in numbers}
        copies = erasure.copies_at(connection, np.array(list(at), np.int64))
        parts.append(unnamed := copies.filter(copies["given_id"].is_null()))
        numbered = {at[row] for row in unnamed["row"].to_pylist()}
        if both := sorted(numbered & found):
            raise ConflictError(
                f"{both[0]} is one review's id and the row number of another, so nothing was "
                "erased. Give --source for the first, or --where for the second."
            )
        found |= numbered
    return Named(pa.concat_tables(parts), found, place.name)


def rows_beside(connection: Connection, request: ErasureRequest) -> Keys | None:
    """The rows of the job that the request names, if it names one that is still stored."""
    return _place_of(connection, request).rows


def within_reach(copies: pa.Table, reach: Reach) -> pa.Table:
    if reach.sources is None:
        return copies
    in_source = pc.is_in(copies["source"], pa.array(reach.sources, pa.string()))
    is_own = pc.equal(copies["owner"], pa.scalar(reach.owner, pa.string())).fill_null(False)
    return copies.filter(pc.or_(in_source, pc.and_(is_own, copies["source"].is_null())))


def _place_of(connection: Connection, request: ErasureRequest) -> _Place:
    if request.job is not None:
        try:
            job = find_job(connection, request.job, request.reach)
        except NotFoundError:
            pruned = request.job.isprintable() and erasure.pruned_job(connection, request.job)
            if not (pruned and request.reach.is_everything):
                raise
            return _Place(pruned.id, job_number=pruned.number)
        rows = rows_of_job(connection, job.number, 1, job.total) if job.total else None
        return _Place(job.id, job_number=job.number, rows=rows)
    if request.source is None:
        return _Place(f"\t{request.reach.owner or ''}")
    check_source(connection, request.source, request.reach)
    return _Place(f"\n{request.source}", request.source)


def _matching(connection: Connection, column: str, value: str) -> pa.Table:
    if column == "text":
        return erasure.copies_with(connection, (), hash_texts(pa.array([value])).to_pylist())
    # A kept column that shares a name with one of ours is stored with a prefix.
    spellings = {column.casefold(), f"input_{column}".casefold()}
    names = [name for name in erasure.kept_names(connection) if name.casefold() in spellings]
    return erasure.copies_with_kept(connection, names, value)


def _refuse_ambiguous_ids(request: ErasureRequest, copies: pa.Table) -> None:
    """Erasing cannot be undone, and review 17 of one shop is not review 17 of another."""
    if _is_placed(request):
        return
    owners, texts = defaultdict(set), defaultdict(set)
    for copy in copies.select(["given_id", "source", "job_number", "text_hash"]).to_pylist():
        owners[copy["given_id"]].add(copy["source"] or copy["job_number"])
        texts[copy["given_id"]].add(copy["text_hash"])
    for name, where in owners.items():
        in_sources = sum(isinstance(each, str) for each in where)
        if in_sources > 1 or (len(where) > 1 and len(texts[name]) > 1):
            raise _ambiguity(name)


def _refuse_ambiguous(request: ErasureRequest, copies_by_name: dict[str, pa.Table]) -> None:
    for name, copies in copies_by_name.items():
        if not _is_placed(request) and len(copies["source"].unique()) > 1:
            raise _ambiguity(name)


def _is_placed(request: ErasureRequest) -> bool:
    return request.all_sources or request.source is not None or request.job is not None


def _ambiguity(name: str) -> ConflictError:
    return ConflictError(
        f"{name[:60]!r} names reviews in different sources or jobs, so nothing was erased. "
        "Give --source NAME, --job JOB or --all-sources."
    )
