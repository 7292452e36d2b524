"""Erasing reviews: mark them first, so that nothing stores them again, then clear every copy."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa

from siftwell.errors import ConflictError, InputError, NotFoundError
from siftwell.records import string_array, without_nul
from siftwell.scheduler.batching import dispatch
from siftwell.scheduler.control import get_job
from siftwell.service import Service
from siftwell.store.jobs.input_rows import hash_texts
from siftwell.store.jobs.jobs import lock_job
from siftwell.store.sources import erasure
from siftwell.store.sources.erasure import Copy
from siftwell.store.sources.reuse import forget_scores
from siftwell.store.sources.tombstones import NO_SOURCE, Mark, SourceMarks, add_marks

_NO_TEXT = hash_texts(pa.array([""]))[0].as_py()


@dataclass(frozen=True)
class ErasureRequest:
    ids: Collection[str]
    source: str | None = None
    job: str | None = None
    all_sources: bool = False
    same_text: bool = False  # Also every other review, anywhere, that has one of these texts.

    def __post_init__(self) -> None:
        if not self.ids:
            raise InputError("There is nothing to erase. Give an ID, or --ids-from FILE.")
        if (self.source is not None) + (self.job is not None) + self.all_sources > 1:
            raise InputError("--source, --job and --all-sources exclude each other. Give one.")


@dataclass(frozen=True)
class Erasure:
    rows: int
    jobs: int
    found_any: bool  # Also where its text was gone already.
    unknown_ids: list[str]
    same_text_left: int  # Rows of other reviews, whose text is identical.


def erase_reviews(service: Service, request: ErasureRequest, *, dry_run: bool = False) -> Erasure:
    """Safe to repeat, and a repeat completes one that was interrupted."""
    database = service.database
    ids = set(without_nul(string_array(request.ids)).to_pylist())
    named, source = _named_copies(service, request, ids)
    marks = set(_marks(named, request.same_text))
    if source is not None:  # These hold too for an id that has yet to arrive.
        marks |= {Mark(source, given_id, None) for given_id in ids}
    if not dry_run:
        database.commit(add_marks, marks)
        database.commit(erasure.wait_for_loads)

    hashes = {copy.text_hash for copy in named} - {_NO_TEXT}
    alike = set(database.fetch(erasure.find_copies, ids, hashes))
    doomed = {*named, *_marked(alike, marks)}
    if not dry_run:
        _clear(service, doomed)
        # Looked for last, since a batch that ended meanwhile has left its score with the source.
        remembered = _marked(database.fetch(erasure.remembered_copies, ids, hashes), marks)
        database.commit(forget_scores, [c.digest for c in remembered if c.digest is not None])
    rows = _rows_with_text(doomed)
    found = {str(copy.position) if copy.given_id is None else copy.given_id for copy in named}
    return Erasure(
        rows=len(rows),
        jobs=len({job for job, _ in rows}),
        found_any=bool(doomed),
        unknown_ids=sorted(ids - found),
        same_text_left=len(_rows_with_text(c for c in alike - doomed if c.text_hash in hashes)),
    )


def wipe_free_space(service: Service) -> None:
    with service.database.outside_transaction() as connection:
        if not erasure.wipe_free_space(connection, service.settings.lease_seconds):
            raise ConflictError(
                "The text is out of the tables, but a program with an open transaction keeps it "
                "in the database's files. Close that program, and run the same command again."
            )


def _named_copies(
    service: Service, request: ErasureRequest, ids: set[str]
) -> tuple[list[Copy], str | None]:
    """The copies that the request names, and the source in which its ids are to be marked."""
    database = service.database
    copies = database.fetch(erasure.find_copies, ids)
    if request.job is not None:
        job = get_job(service, request.job)
        own = {copy.given_id for copy in copies if copy.job_number == job.number}
        named = [
            copy
            for copy in copies
            if copy.job_number == job.number
            or (job.source is not None and copy.source == job.source and copy.given_id in own)
        ]
        return named + database.fetch(erasure.numbered_copies, job.number, ids), None
    if (source := request.source) is not None:
        if not (source.isprintable() and database.fetch(erasure.source_is_known, source)):
            raise NotFoundError(f"No job has the source {source!r}. Check its spelling.")
        return [copy for copy in copies if copy.source == source], source
    if not request.all_sources:
        _refuse_ambiguous(copies)
    return copies, None


def _refuse_ambiguous(copies: Iterable[Copy]) -> None:
    """Erasing cannot be undone, and review 17 of one shop is not review 17 of another."""
    owners, texts = defaultdict(set), defaultdict(set)
    for copy in copies:
        owners[copy.given_id].add(copy.source or copy.job_number)
        texts[copy.given_id].add(copy.text_hash)
    for given_id in owners:
        if len(owners[given_id]) > 1 and len(texts[given_id]) > 1:
            raise ConflictError(
                f"The id {given_id!r} names different reviews in different sources or jobs, so "
                "nothing was erased. Give --source NAME, --job JOB or --all-sources."
            )


def _marks(copies: Iterable[Copy], same_text: bool) -> Iterator[Mark]:
    for copy in copies:
        if copy.source is not None and copy.given_id is not None:
            yield Mark(copy.source, copy.given_id, None)  # However it is edited later.
        if copy.text_hash == _NO_TEXT:
            continue
        if same_text:
            yield Mark(None, None, copy.text_hash)
        elif copy.given_id is not None:
            yield Mark(None, copy.given_id, copy.text_hash)
        else:
            yield Mark(copy.source or NO_SOURCE, None, copy.text_hash)


def _marked(copies: Iterable[Copy], marks: Collection[Mark]) -> Iterator[Copy]:
    by_source: dict[str | None, SourceMarks] = {}
    for copy in copies:
        if copy.source not in by_source:
            by_source[copy.source] = SourceMarks(copy.source, marks)
        if by_source[copy.source].covers(copy.given_id, copy.text_hash):
            yield copy


def _clear(service: Service, copies: Collection[Copy]) -> None:
    positions = defaultdict(set)
    for copy in copies:
        if copy.position is not None:
            positions[copy.job_number].add(copy.position)
    for number in sorted(positions):
        interrupted = service.database.commit(erasure.erase_rows, number, positions[number])
        if interrupted and service.settings.broker_url:  # With none here, rescue publishes them.
            dispatch(service, service.database.commit(lock_job, number).queue, interrupted)


def _rows_with_text(copies: Iterable[Copy]) -> set[tuple[int, int | None]]:
    return {(copy.job_number, copy.position) for copy in copies if copy.has_text}
