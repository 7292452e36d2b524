"""Erasing reviews: find their rows, then mark and clear them while no one else writes."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sqlalchemy import Connection

from siftwell.errors import ConflictError
from siftwell.retention.exports import update_tables
from siftwell.retention.naming import ErasureRequest, Named, find_named, rows_beside, within_reach
from siftwell.scheduler.batching import dispatch
from siftwell.service import Service
from siftwell.store.jobs.input_rows import Keys, hash_texts
from siftwell.store.jobs.jobs import lock_job
from siftwell.store.sources import erasure, marks
from siftwell.store.sources.marks import EVERYWHERE, NO_SOURCE, Kind, Mark, scopes_of

_IDS_SHOWN = 5
_NO_TEXT = hash_texts(pa.array([""]))[0].as_py()
# "Good" or "Very good!": one or two plain words, which say nothing of who wrote them.
_STOCK_PHRASE = re.compile(r"\s*[^\s\d@]*(?:\s+[^\s\d@]+)?\s*")
_STOCK_PHRASE_BYTES = 24


@dataclass(frozen=True)
class Erasure:
    rows: int
    jobs: int
    unknown: list[str]  # The ids, or the condition, that named nothing, now or earlier.
    same_text_left: int  # Rows of other reviews, whose text is identical.
    copies: pa.Table  # The erased rows, those erased before included.
    tables_behind: Sequence[str] = ()  # Why a schedule's table still has them.


@dataclass(frozen=True)
class _Plan:
    request: ErasureRequest
    named: Keys
    ids: list[str]
    hashes: list[int]
    alike: pa.Table  # Every stored row with one of those ids or texts.
    marks: set[Mark]
    unknown: list[str]
    next_job: int  # From this job on, rows may have come since `alike` was read.


def erase_reviews(service: Service, request: ErasureRequest, *, dry_run: bool = False) -> Erasure:
    """Erase them from the tables, and then clean the database's files. Safe to repeat."""
    database = service.database
    # Alone, since a job that is being created has its number before anyone can see it.
    next_job = database.commit_alone(erasure.first_unfinished_load)
    plan = database.fetch(_make_plan, request, next_job)
    if dry_run:
        return _outcome(plan, *_split(plan, plan.alike))
    outcome, interrupted = database.commit_alone(_carry_out, plan)
    for number, batch_ids in interrupted.items():
        if batch_ids and service.settings.broker_url:  # With none here, rescue publishes them.
            dispatch(service, database.commit(lock_job, number).queue, batch_ids)
    outcome = replace(outcome, tables_behind=update_tables(service, outcome.copies))
    if len(plan.unknown) < len(request.names):
        wipe_free_space(service)
    return outcome


def describe_unknown(unknown: list[str], request: ErasureRequest, *, dry_run: bool) -> str:
    if request.where is not None:
        return f"No review has {unknown[0][:80]!r}. Check the value, and that the column was kept."
    shown = ", ".join(repr(each[:40]) for each in unknown[:_IDS_SHOWN])
    message = f"{len(unknown):,} id(s) were not found, such as {shown}. Check them"
    if request.source is None or dry_run:
        return f"{message}; a row number also needs --job."
    return f"{message}. Should they arrive later, they will be stored as erased."


def wipe_free_space(service: Service) -> None:
    with service.database.outside_transaction() as connection:
        if not erasure.wipe_free_space(connection, service.settings.lease_seconds):
            raise ConflictError(
                "The text is out of the tables, but a program with an open transaction keeps it "
                "in the database's files. Close that program, and run the same command again."
            )


def _make_plan(connection: Connection, request: ErasureRequest, next_job: int) -> _Plan:
    named = find_named(connection, request)
    copies = named.copies
    ids = set(copies["given_id"].drop_null().to_pylist())
    if ids and (request.job is not None or not ids <= named.found):
        copies = _with_other_versions(connection, copies, ids)
    hashes = sorted(set(copies["text_hash"].to_pylist()) - {_NO_TEXT})
    new_marks = {Mark(named.place, Kind.RECEIPT, each) for each in _hashes(named.found)}
    if request.source is not None and request.where is None:
        # These hold too for an id that has yet to arrive.
        ids |= set(request.names)
        new_marks |= {Mark(request.source, Kind.ID, each) for each in _hashes(request.names)}
    alike = _union(copies, erasure.copies_with(connection, ids, hashes))
    new_marks.update(_marks_for(connection, request, copies, alike))
    unknown = _never_found(connection, request, named)
    rows = np.asarray(copies["row"])
    return _Plan(request, rows, sorted(ids), hashes, alike, new_marks, unknown, next_job)


def _carry_out(connection: Connection, plan: _Plan) -> tuple[Erasure, dict[int, list[int]]]:
    marks.add_marks(connection, plan.marks)
    # Read again: another erasure, or a prune, may have come between.
    found = erasure.copies_at(connection, np.asarray(plan.alike["row"]))
    late = erasure.copies_with(connection, plan.ids, plan.hashes, from_job=plan.next_job)
    doomed, twins = _split(plan, _union(found, late))
    return _outcome(plan, doomed, twins), erasure.clear_copies(connection, doomed, twins)


def _split(plan: _Plan, alike: pa.Table) -> tuple[pa.Table, pa.Table]:
    """The rows to erase, and those of other reviews that have the same text."""
    is_doomed = np.isin(alike["row"], plan.named)
    for scopes, places in _by_scopes(alike):
        is_doomed[places] |= marks.covered(plan.marks, scopes, alike.take(places))
    is_twin = np.isin(alike["text_hash"], plan.hashes) & ~np.asarray(alike["is_erased"])
    return alike.filter(is_doomed), alike.filter(is_twin & ~is_doomed)


def _outcome(plan: _Plan, doomed: pa.Table, twins: pa.Table) -> Erasure:
    fresh = doomed.filter(pc.invert(doomed["is_erased"]))
    texts_left = within_reach(twins, plan.request.reach)["opening"].drop_null()
    return Erasure(
        len(fresh), len(fresh["job_number"].unique()), plan.unknown, len(texts_left), doomed
    )


def _marks_for(
    connection: Connection, request: ErasureRequest, copies: pa.Table, alike: pa.Table
) -> Iterator[Mark]:
    """What tells these reviews, in other jobs and later, from the reviews of other people."""
    twins = _twins(connection, request, copies, alike)
    shared = {
        kind: set(marks.mark_values(kind, twins).drop_null().to_pylist())
        for kind in (Kind.TEXT_WITH_NO_ID, Kind.TEXT_AND_KEPT_WITH_NO_ID)
    }
    values = {kind: marks.mark_values(kind, copies).to_pylist() for kind in Kind}
    for at, copy in enumerate(copies.drop_columns("kept").to_pylist()):
        own_scope = scopes_of(
            copy["source"], None if request.reach.is_everything else copy["owner"]
        )[0]
        is_telling = _is_telling(copy)
        wanted = []
        if request.same_text and copy["text_hash"] != _NO_TEXT:
            wanted.append((EVERYWHERE, Kind.TEXT))
        if copy["given_id"] is None:
            by_text, by_both = (values[kind][at] not in shared[kind] for kind in shared)
            if is_telling and by_text:
                wanted.append((own_scope, Kind.TEXT_WITH_NO_ID))
            if is_telling or by_both:
                wanted.append((own_scope, Kind.TEXT_AND_KEPT_WITH_NO_ID))
        elif copy["source"] is None:
            wanted.append((own_scope, Kind.ID_AND_TEXT))
        else:
            wanted.append((own_scope, Kind.ID))  # However it is edited later.
            if is_telling and request.reach.is_everything:  # The same file, scored with no source.
                wanted.append((NO_SOURCE, Kind.ID_AND_TEXT))
        yield from (
            Mark(scope, kind, value)
            for scope, kind in wanted
            if (value := values[kind][at]) is not None
        )


def _is_telling(copy: dict[str, Any]) -> bool:
    """Whether the same text elsewhere is likely to be the same person's."""
    if copy["is_erased"] or copy["text_hash"] == _NO_TEXT:
        return False
    if (opening := copy["opening"]) is None:  # It was pruned.
        return True
    return len(opening.encode()) > _STOCK_PHRASE_BYTES or not _STOCK_PHRASE.fullmatch(opening)


def _twins(
    connection: Connection, request: ErasureRequest, copies: pa.Table, alike: pa.Table
) -> pa.Table:
    """Rows that are other reviews for certain: in the same job, or with another kept value."""
    rest = alike.filter(~np.isin(alike["row"], copies["row"]) & ~np.asarray(alike["is_erased"]))
    is_twin = np.isin(rest["job_number"], copies["job_number"])
    if (beside := rows_beside(connection, request)) is not None:
        is_twin |= np.isin(rest["row"], beside)
    if request.where is not None:
        in_source = pc.is_in(rest["source"], copies["source"].unique())
        is_twin |= np.asarray(pc.and_(in_source, rest["kept"].is_valid()))
    return rest.filter(is_twin)


def _with_other_versions(
    connection: Connection, copies: pa.Table, ids: Collection[str]
) -> pa.Table:
    """Adds the rows in which a source has the same reviews with another text or kept value."""

    def identities(table: pa.Table) -> pa.Array:
        return pc.binary_join_element_wise(table["source"], table["given_id"], "\n")

    others = erasure.copies_with(connection, ids)
    return _union(
        copies, others.filter(pc.is_in(identities(others), identities(copies).drop_null()))
    )


def _never_found(connection: Connection, request: ErasureRequest, named: Named) -> list[str]:
    missing = [name for name in request.names if name not in named.found]
    hashes = _hashes(missing)
    done = set(
        marks.stored_marks(connection, named.place, Kind.RECEIPT, np.array(hashes, np.int64))
    )
    return [name for name, each in zip(missing, hashes, strict=True) if each not in done]


def _by_scopes(copies: pa.Table) -> Iterator[tuple[list[str], NDArray[np.int64]]]:
    numbered = copies.select(["source", "owner"]).append_column("at", [np.arange(len(copies))])
    for group in numbered.group_by(["source", "owner"]).aggregate([("at", "list")]).to_pylist():
        yield scopes_of(group["source"], group["owner"]), np.array(group["at_list"])


def _union(first: pa.Table, second: pa.Table) -> pa.Table:
    both = pa.concat_tables([first, second])
    return both.take(np.unique(np.asarray(both["row"]), return_index=True)[1])


def _hashes(names: Collection[str]) -> list[int]:
    hashes: list[int] = hash_texts(pa.array(list(names), pa.string())).to_pylist()
    return hashes
