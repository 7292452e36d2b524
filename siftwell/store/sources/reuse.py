"""Within a source, a review is stored once, and scored once by each model.

A later job refers to the stored row where nothing differs. Where only a kept column, the date,
the stars or the threshold does, it stores a row of its own and copies the score.
"""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    ScalarSelect,
    Text,
    case,
    cast,
    exists,
    func,
    select,
)

from siftwell.errors import ConflictError
from siftwell.records import ReviewReason, review_reasons
from siftwell.store.dialects import insist_on_indexes, listed_columns
from siftwell.store.jobs.input_rows import (
    Keys,
    add_rows,
    hash_texts,
    read_rows,
    row_key,
    rows_of_job,
)
from siftwell.store.jobs.jobs import Job
from siftwell.store.jobs.scores import IS_FINAL, PLAIN_COLUMNS
from siftwell.store.jobs.tables import (
    JobState,
    batches,
    job_references,
    jobs,
    origins,
    reviews,
    scores,
)
from siftwell.store.transfer import select_table

COUNTS = ("scored", "flagged", "errors")

# What an outcome adds to a job's counts, small enough to travel in the low bits of a key.
_ACCEPTED, _FLAGGED, _ERROR, _KINDS = 0, 1, 2, 4
_KIND = case(
    (scores.c.error.is_not(None), _ERROR), (scores.c.needs_review, _FLAGGED), else_=_ACCEPTED
)
_IDENTITY = ("review_key", "digest", "details")
_DETAILS = ("kept", "date", "stars")


def review_keys(source: str, rows: pa.Table) -> Keys:
    """Which review each row is: its source and `given_id`, or its `text_hash` where it has none.

    A key is a hash, but an id's last three digits are added to the hash of the rest. Ids that count
    up then share index pages, where each would have a page to itself to read, log and write.
    """
    ids = rows["given_id"].combine_chunks()
    is_numbered = pc.match_substring_regex(ids, "[0-9]{3}$")
    # A source's name is printable, so no two of these spell the same.
    stems = pc.binary_join_element_wise(source, pc.utf8_slice_codeunits(ids, 0, -3), "\v")
    spelled = pc.if_else(is_numbered, stems, pc.binary_join_element_wise(source, ids, "\n"))
    if ids.null_count:
        hashes = rows["text_hash"].combine_chunks().cast(pa.string())
        spelled = pc.coalesce(spelled, pc.binary_join_element_wise(source, hashes, "\t"))
    distinct = spelled.dictionary_encode()
    keys = hash_texts(distinct.dictionary).take(distinct.indices)
    numbers = pc.if_else(is_numbered, pc.utf8_slice_codeunits(ids, -3), None).cast(pa.int64())
    return np.asarray(pc.coalesce(pc.add(pc.bit_wise_and(keys, -1024), numbers), keys))


class Identifier:
    """Gives a job's rows, table by table, the three hashes by which its source knows them."""

    def __init__(self, source: str, model: str, threshold: float) -> None:
        self._source = source
        self._model, self._threshold = np.asarray(hash_texts(pa.array([model, repr(threshold)])))
        self._unnamed = np.empty(0, np.int64)

    def identify(self, rows: pa.Table) -> pa.Table:
        keys = review_keys(self._source, rows)
        digests = keys ^ np.asarray(rows["text_hash"]) ^ self._model
        details = np.full(len(rows), self._threshold)
        if present := [name for name in _DETAILS if name in rows.column_names]:
            cells = (rows[name].cast(pa.string()).fill_null("") for name in present)
            details ^= np.asarray(hash_texts(pc.binary_join_element_wise(*cells, "\n")))
        if (is_unnamed := np.asarray(rows["given_id"].is_null())).any():
            # Twins with no id each keep a stored row, so that one can be erased alone.
            details[is_unnamed] += self._earlier_twins((digests ^ details)[is_unnamed])
        for name, hashes in zip(_IDENTITY, (keys, digests, details), strict=True):
            rows = rows.append_column(name, pa.array(hashes))
        return rows

    def _earlier_twins(self, hashes: Keys) -> Keys:
        """How often each of these has come before in the job."""
        order = np.argsort(hashes, kind="stable")
        ranked, seen = hashes[order], self._unnamed
        starts = seen.searchsorted(ranked)
        in_this_table = np.arange(len(ranked)) - ranked.searchsorted(ranked)
        counts = np.empty_like(hashes)
        counts[order] = seen.searchsorted(ranked, "right") - starts + in_this_table
        self._unnamed = np.insert(seen, starts, ranked)
        return counts


def has_history(connection: Connection, job: Job) -> bool:
    if job.source is None:
        return False
    others = exists().where(origins.c.source == job.source, origins.c.number != job.number)
    return bool(connection.scalar(select(others)))


def reuse_stored(
    connection: Connection, job: Job, rows: pa.Table
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Of consecutive rows, say which the job now refers to, and which have a copied outcome."""
    insist_on_indexes(connection)
    asked = listed_columns(
        connection, {name: rows[name].fill_null(0).to_pylist() for name in _IDENTITY}
    )
    *same_text, same_details = (reviews.c[name] == asked.c[name] for name in _IDENTITY)
    unchanged = select(func.max(row_key(reviews) * _KINDS + _final_outcome())).where(
        *same_text, same_details, _is_accepted()
    )
    scored = select(row_key(reviews)).where(
        *same_text, _is_accepted(), _final_outcome().is_not(None)
    )
    # One statement, so that the second look-up finds the first one's page at hand.
    either = func.coalesce(unchanged.scalar_subquery(), -scored.limit(1).scalar_subquery(), 0)
    query = select(
        cast(asked.c.place, BigInteger).label("place"), cast(either, BigInteger).label("found")
    )
    found = np.asarray(select_table(connection, query).sort_by("place")["found"])
    keys, kinds = np.divmod(found.clip(0), _KINDS)
    _add_references(connection, job, rows["position"][0].as_py(), keys, kinds[keys != 0])
    if (is_copied := found < 0).any():
        _copy_scores(connection, job, rows["position"].filter(is_copied), -found[is_copied])
    return found > 0, is_copied


def is_repeatable(connection: Connection, job: Job) -> bool:
    """Whether every row of the job has an outcome that will stay."""
    unfinished = exists().where(batches.c.job_number == job.number, batches.c.retryable > 0)
    return job.state == JobState.DONE and not connection.scalar(select(unfinished))


def carry_rows(
    connection: Connection, job: Job, position: int, earlier: Job, first: int, last: int
) -> None:
    """Let the job repeat a range of an earlier one, from `position` on."""
    keys = rows_of_job(connection, earlier.number, first, last)
    kinds = read_rows(connection, scores, [case((IS_FINAL, _KIND)).label("kind")], keys)["kind"]
    is_stored = connection.scalar(select(exists().where(jobs.c.number == earlier.number)))
    if not is_stored or len(kinds) - kinds.null_count != len(keys):
        raise ConflictError(f"Job {earlier.id} was pruned or retried meanwhile. Submit again.")
    _add_references(connection, job, position, keys, np.asarray(kinds))


def _add_references(connection: Connection, job: Job, first: int, keys: Keys, kinds: Keys) -> None:
    if not len(kinds):
        return
    errors = int((kinds == _ERROR).sum())
    listing = {
        "first_position": first,
        "last_position": first + len(keys) - 1,
        "stored_rows": json.dumps(keys.tolist(), separators=(",", ":")),
        "scored": len(kinds) - errors,
        "flagged": int((kinds == _FLAGGED).sum()),
        "errors": errors,
    }
    add_rows(connection, job_references, job.number, pa.Table.from_pylist([listing]))


def _copy_scores(connection: Connection, job: Job, positions: pa.ChunkedArray, keys: Keys) -> None:
    columns = [
        *scores.c[PLAIN_COLUMNS],
        cast(scores.c.outputs, Text).label("outputs"),
        func.coalesce(scores.c.reused_from, scores.c.job_number).label("reused_from"),
    ]
    known = read_rows(connection, scores, columns, keys).drop_columns("place")
    copies = _flagged_anew(known, job.threshold)
    add_rows(connection, scores, job.number, copies.append_column("position", positions))


def _final_outcome() -> ScalarSelect[int]:
    """The kind of a review's outcome; null while it has none, or one that `retry` would redo."""
    same_row = (scores.c.job_number == reviews.c.job_number) & (
        scores.c.position == reviews.c.position
    )
    return select(_KIND).where(same_row, IS_FINAL).correlate(reviews).scalar_subquery()


def _is_accepted() -> ColumnElement[bool]:
    """The rows of a job that is still loading may yet be taken back."""
    loading = select(jobs.c.number).where(jobs.c.state == JobState.LOADING)
    return reviews.c.job_number.not_in(loading)


def _flagged_anew(outcomes: pa.Table, threshold: float) -> pa.Table:
    unfamiliar = pc.equal(outcomes["review_reason"], ReviewReason.UNFAMILIAR_TEXT.value)
    confidence = outcomes["confidence"].to_numpy()
    reasons = pa.array(
        review_reasons(confidence, np.asarray(unfamiliar.fill_null(False)), threshold), pa.string()
    )
    unflagged = outcomes.drop_columns(["needs_review", "review_reason"])
    return unflagged.append_column("review_reason", reasons).append_column(
        "needs_review", reasons.is_valid()
    )
