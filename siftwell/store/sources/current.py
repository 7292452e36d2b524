"""Keeping a source's current reviews: what a job changes, all at once, when it ends.

Of two jobs the later submitted wins, whichever ends first. Within a job, the later row does.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Date,
    Row,
    Text,
    case,
    cast,
    delete,
    exists,
    func,
    literal,
    literal_column,
    null,
    select,
    true,
    update,
)
from sqlalchemy.dialects.postgresql import JSONB

from siftwell.store.clock import now
from siftwell.store.dialects import is_among, is_postgresql, listed, upsert
from siftwell.store.jobs.input_rows import (
    POSITIONS,
    Keys,
    is_row,
    read_rows,
    references,
    rows_of_job,
    slices,
)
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
from siftwell.store.registry import read_outputs
from siftwell.store.review.intake import queue_again, read_asker
from siftwell.store.review.models import NOT_MENTIONED, models_of_aspects
from siftwell.store.review.removal import drop_outdated
from siftwell.store.review.tables import item_key, review_models
from siftwell.store.sources.tables import source_reviews, sources
from siftwell.store.transfer import select_table

_JobRow = Row[*tuple[Any, ...]]
_current = source_reviews.c
_ROWS_WORTH_ANALYSING = 50_000
_SHARE_WORTH_ANALYSING = 0.1


def update_source(connection: Connection, job: _JobRow) -> None:
    """Apply a row of `jobs` that has just ended. Applying it again, after a retry, is safe."""
    latest_snapshot = _lock_source(connection, job.source)
    question = read_asker(connection, job.number).question
    rows = rows_of_job(connection, job.number, 1, job.total)
    offered = _offered(connection, job, rows)
    keys = np.asarray(offered["review_key"])
    standing = _standing(connection, keys)
    is_standing = np.asarray(standing["stored_row"].is_valid())

    wins = _is_last_of_its_review(offered, standing, rows) & (latest_snapshot <= job.number)
    wins &= ~_is_from_later_job(connection, job, np.asarray(standing["stored_row"].fill_null(0)))
    winners = rows[np.asarray(offered["place"])[wins]]
    make_current(connection, winners)
    changed = [keys[is_standing | ~wins]]
    if latest_snapshot <= job.number and _is_whole_snapshot(connection, job):
        changed.append(_delete_missing(connection, job, rows))
    if len(winners) >= _ROWS_WORTH_ANALYSING and is_postgresql(connection):
        _analyse_if_reshaped(connection, job.source, len(winners))

    texts = np.asarray(offered["text_hash"])
    asks_anew = texts != np.asarray(standing["text_hash"].fill_null(0))
    if job.model in models_of_aspects(connection):
        asks_anew |= item_key(texts, question) != np.asarray(standing["item"].fill_null(0))
    returned = winners[asks_anew[wins] & (winners // POSITIONS != job.number)]
    # Last, since every worker with a flag to queue waits from here to the commit.
    drop_outdated(connection, np.unique(np.concatenate(changed)), job.number, len(returned) > 0)
    for job_number, part in _by_job(returned):
        queue_again(connection, job.number, job_number, [row % POSITIONS for row in part])


def make_current(connection: Connection, rows: Keys) -> None:
    """Make stored rows, each of another review, the current ones."""
    for job_number, keys in _by_job(rows):
        origin = connection.execute(
            select(*origins.c["source", "model", "created_at"], review_models.c.question)
            .outerjoin(review_models, review_models.c.model == origins.c.model)
            .where(origins.c.number == job_number)
        ).one()
        _upsert(connection, origin, keys)


def forget_current(connection: Connection, source: str, rows: Keys) -> None:
    """Take out the current reviews that these stored rows are."""
    for keys in slices(rows):
        connection.execute(delete(source_reviews).where(_are_rows(connection, source, keys)))
    connection.execute(update(sources).filter_by(name=source).values(changed_at=now()))


def current_rows(connection: Connection, source: str, low: int = 0, high: int = 2**62) -> Keys:
    """The source's current stored rows, from one key to another."""
    wanted = (_current.source == source) & _current.stored_row.between(low, high)
    # As one string, which is several times quicker than a million rows.
    listing = func.aggregate_strings(cast(_current.stored_row, Text), " ")
    found = connection.scalar(select(listing).where(wanted))
    return np.fromstring(found, np.int64, sep=" ") if found else np.empty(0, np.int64)


def _lock_source(connection: Connection, name: str) -> int:
    """Let the source's jobs end in turn, and give the number of its latest snapshot."""
    adding = upsert(connection, sources).values(name=name, changed_at=now())
    locking = adding.on_conflict_do_update(index_elements=["name"], set_={"changed_at": now()})
    number: int = connection.execute(locking.returning(sources.c.snapshot_job)).scalar_one()
    return number


def _analyse_if_reshaped(connection: Connection, source: str, changed_rows: int) -> None:
    """It reads up to 30,000 pages, and tells the planner nothing new of a source far larger."""
    submitted = connection.scalar(select(func.sum(jobs.c.total)).filter_by(source=source)) or 0
    if changed_rows >= _SHARE_WORTH_ANALYSING * int(submitted):
        connection.exec_driver_sql(f"ANALYZE (SKIP_LOCKED) {source_reviews.name}")


def _is_whole_snapshot(connection: Connection, job: _JobRow) -> bool:
    """One that scored nothing is a broken export, such as one that lost its texts."""
    if not job.is_snapshot or job.state != JobState.DONE:
        return False
    has_scores = exists().where(batches.c.job_number == job.number, batches.c.scored > 0)
    return bool(connection.scalar(select(has_scores)))


def _offered(connection: Connection, job: _JobRow, rows: Keys) -> pa.Table:
    """`place`, `review_key` and `text_hash` of the job's rows that could change something."""
    is_own = rows // POSITIONS == job.number
    places = np.flatnonzero(is_own | ~_are_current(connection, job.source, rows, ~is_own))
    found = read_rows(connection, reviews, reviews.c["review_key", "text_hash"], rows[places])
    places = places[np.asarray(found["place"])]
    is_wanted = np.asarray(found["review_key"].is_valid())
    if job.state != JobState.DONE:  # What it never got to leaves the review as it was.
        unfinished = select(scores.c.position).where(scores.c.job_number == job.number, ~IS_FINAL)
        is_wanted = is_wanted & ~np.isin(
            places + 1, select_table(connection, unfinished)["position"]
        )
    return found.set_column(0, "place", pa.array(places)).filter(is_wanted)


def _are_current(
    connection: Connection, source: str, rows: Keys, asked: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    if asked.sum() >= _ROWS_WORTH_ANALYSING:
        return np.isin(rows, current_rows(connection, source))
    found = [
        connection.scalars(select(_current.stored_row).where(_are_rows(connection, source, keys)))
        for keys in slices(rows[asked])
    ]
    return np.isin(rows, [row for part in found for row in part])


def _standing(connection: Connection, keys: Keys) -> pa.Table:
    """The `stored_row`, `text_hash` and `item` that each review has now; null for a new one."""
    query = select(*_current["review_key", "stored_row", "text_hash", "item"])
    parts = [
        select_table(connection, query.where(is_among(connection, _current.review_key, part)))
        for part in [*slices(keys)] or [[]]
    ]
    found = pa.concat_tables(parts)
    return found.take(pc.index_in(keys, found["review_key"]))


def _is_last_of_its_review(offered: pa.Table, standing: pa.Table, rows: Keys) -> NDArray[np.bool_]:
    """False where the job has the same review again further down."""
    is_last = np.zeros(len(offered), bool)
    _, from_the_end = np.unique(np.asarray(offered["review_key"])[::-1], return_index=True)
    is_last[len(offered) - 1 - from_the_end] = True
    # The row that is current already was not offered, but has its place in the job too.
    held = standing["stored_row"]
    places = np.flatnonzero(np.isin(rows, held.drop_null()))[::-1]
    held_place = pa.array(places).take(pc.index_in(held, pa.array(rows[places]))).fill_null(-1)
    return is_last & (np.asarray(held_place) <= np.asarray(offered["place"]))


def _is_from_later_job(connection: Connection, job: _JobRow, rows: Keys) -> NDArray[np.bool_]:
    """Which of these current rows a later job, that has ended already, stored or repeated."""
    later = select(jobs.c.number).where(
        jobs.c.source == job.source, jobs.c.number > job.number, jobs.c.ended_at.is_not(None)
    )
    found: NDArray[np.bool_] = rows // POSITIONS > job.number
    for _, keys in references(connection, job_references.c.job_number.in_(later)):
        found |= np.isin(rows, keys[keys != 0])
    return found


def _delete_missing(connection: Connection, job: _JobRow, rows: Keys) -> Keys:
    """Delete the reviews that a snapshot lacks, and give their keys."""
    connection.execute(update(sources).filter_by(name=job.source).values(snapshot_job=job.number))
    missing = current_rows(connection, job.source)
    missing = missing[~np.isin(missing, rows)]
    deleted: list[int] = []
    for keys in slices(missing[~_is_from_later_job(connection, job, missing)]):
        deleting = delete(source_reviews).where(_are_rows(connection, job.source, keys))
        deleted += connection.scalars(deleting.returning(_current.review_key))
    return np.array(deleted, np.int64)


def _upsert(connection: Connection, origin: _JobRow, keys: list[int]) -> None:
    asked = listed(connection, keys, BigInteger())

    item = item_key(reviews.c.text_hash, literal(origin.question, BigInteger))
    columns: dict[str, Any] = {
        **{name: reviews.c[name] for name in ("review_key", "text_hash", "stars")},
        **{name: scores.c[name] for name in ("label", "language", "needs_review")},
        "stored_row": asked.c.value,
        "source": literal(origin.source),
        "model": literal(origin.model),
        "item": case((scores.c.error.is_(None), item)),
        "date": func.coalesce(reviews.c.date, literal(origin.created_at.date(), Date)),
        "kept": cast(reviews.c.kept, JSONB) if is_postgresql(connection) else reviews.c.kept,
        "outputs": _word_outputs(connection, origin.model),
    }
    rows = (
        select(*columns.values())
        .join_from(asked, reviews, is_row(reviews, asked.c.value))
        .join(scores, is_row(scores, asked.c.value))
        .where(true())  # SQLite's grammar needs one before ON CONFLICT.
    )
    adding = upsert(connection, source_reviews).from_select(list(columns), rows)
    # With no date of its own, a review keeps the one that it had.
    given = select(reviews.c.date).where(
        is_row(reviews, literal_column("excluded.stored_row", BigInteger))
    )
    changes = {name: adding.excluded[name] for name in columns.keys() - {"review_key", "source"}}
    dated = changes | {"date": func.coalesce(given.scalar_subquery(), _current.date)}
    connection.execute(adding.on_conflict_do_update(index_elements=["review_key"], set_=dated))


def _word_outputs(connection: Connection, model: str) -> ColumnElement[Any]:
    fields = read_outputs(connection, model)
    words = [f.name for f in fields if f.type == pa.string() and f.name not in PLAIN_COLUMNS]
    if not words:
        return null()
    # Each look-up of a name would parse the whole object again.
    if is_postgresql(connection):
        each, gather = func.json_each_text, func.jsonb_object_agg
    else:
        each, gather = func.json_each, func.json_group_object
    cells = each(scores.c.outputs).table_valued("key", "value").c
    # Most aspects are not mentioned, and counting is quicker the less there is to compare.
    said = select(gather(cells.key, cells.value)).where(
        cells.key.in_(words), cells.value != NOT_MENTIONED
    )
    return said.correlate(scores).scalar_subquery()


def _are_rows(connection: Connection, source: str, keys: list[int]) -> ColumnElement[bool]:
    return (_current.source == source) & is_among(connection, _current.stored_row, keys)


def _by_job(rows: Keys) -> Iterator[tuple[int, list[int]]]:
    """Stored rows in slices, each with the number of the one job that stored them."""
    ranked = np.sort(rows)
    for part in np.split(ranked, np.flatnonzero(np.diff(ranked // POSITIONS)) + 1):
        yield from ((keys[0] // POSITIONS, keys) for keys in slices(part))
