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
from siftwell.store.dialects import insist_on_indexes, listed, listed_pairs
from siftwell.store.jobs.input_rows import (
    Keys,
    add_rows,
    hash_texts,
    read_rows,
    row_key,
    rows_of_job,
)
from siftwell.store.jobs.jobs import Job, continue_loading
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
_DETAILS = ("kept", "date", "stars")


def review_keys(source: str, rows: pa.Table) -> Keys:
    """Which review each row is: its source and `given_id`, or its `text_hash` where it has none."""
    # A source's name is printable, so no two of these spell the same.
    by_id = pc.binary_join_element_wise(source, rows["given_id"], "\n")
    if by_id.null_count:
        by_text = pc.binary_join_element_wise(source, rows["text_hash"].cast(pa.string()), "\t")
        by_id = pc.coalesce(by_id, by_text)
    return np.asarray(hash_texts(by_id))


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
        for name, hashes in (("review_key", keys), ("digest", digests), ("details", details)):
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


def refer_to_unchanged(connection: Connection, job: Job, rows: pa.Table) -> NDArray[np.bool_]:
    """Let the job refer to those of its consecutive rows that are stored already; say which."""
    insist_on_indexes(connection)
    sides = (rows[name].fill_null(0).to_pylist() for name in ("digest", "details"))
    asked = listed_pairs(connection, *sides)
    newest = select(func.max(row_key(reviews) * _KINDS + _final_outcome())).where(
        reviews.c.digest == asked.c.a, reviews.c.details == asked.c.b, _is_accepted()
    )
    found = _look_up(connection, asked.c.place, newest.scalar_subquery())
    keys, kinds = np.divmod(found, _KINDS)
    _add_references(connection, job, rows["position"][0].as_py(), keys, kinds[keys != 0])
    return np.asarray(keys != 0)


def copy_scores(connection: Connection, job: Job, rows: pa.Table) -> NDArray[np.bool_]:
    """Give rows the outcomes that the model gave their texts before; say which rows have one."""
    asked = listed(connection, rows["digest"].to_pylist(), BigInteger())
    any_row = select(row_key(reviews)).where(
        reviews.c.digest == asked.c.value, _is_accepted(), _final_outcome().is_not(None)
    )
    keys = _look_up(connection, asked.c.place, any_row.limit(1).scalar_subquery())
    if (is_known := keys != 0).any():
        columns = [
            *scores.c[PLAIN_COLUMNS],
            cast(scores.c.outputs, Text).label("outputs"),
            func.coalesce(scores.c.reused_from, scores.c.job_number).label("reused_from"),
        ]
        known = read_rows(connection, scores, columns, keys[is_known]).drop_columns("place")
        copies = _flagged_anew(known, job.threshold)
        positions = rows["position"].filter(is_known)
        add_rows(connection, scores, job.number, copies.append_column("position", positions))
    return np.asarray(is_known)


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
    continue_loading(connection, job)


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


def _look_up(connection: Connection, place: ColumnElement[int], found: ScalarSelect[int]) -> Keys:
    """A subquery's answer at each place of a list, or 0."""
    query = select(cast(place, BigInteger).label("place"), cast(found, BigInteger).label("found"))
    return np.asarray(select_table(connection, query).sort_by("place")["found"].fill_null(0))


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
