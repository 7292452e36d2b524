"""Within a source, a review is scored once by each model. Later jobs copy that score."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Double,
    MetaData,
    Table,
    case,
    delete,
    insert,
    literal,
    select,
    true,
)
from sqlalchemy.schema import CreateTable

from siftwell.records import ReviewReason
from siftwell.store.dialects import is_among, is_postgresql, listed, upsert
from siftwell.store.jobs.input_rows import hash_texts, in_range
from siftwell.store.jobs.jobs import Job
from siftwell.store.jobs.scores import RETRYABLE_ERRORS
from siftwell.store.jobs.tables import jobs, reviews, scores
from siftwell.store.sources.tables import source_scores
from siftwell.store.transfer import insert_table, select_table

_COPIED = ("label", "p_negative", "p_positive", "outputs", "confidence", "error", "tokens")

# The quick way into a table cannot skip the rows that are there already, so they stop here first.
_arriving = Table(
    "arriving_scores",
    MetaData(),
    *(Column(column.name, column.type) for column in source_scores.c),
    prefixes=["TEMPORARY"],
    postgresql_on_commit="DELETE ROWS",
)


def remember_scores(connection: Connection, job_number: int, rows: pa.Table) -> None:
    """Keep a batch's outcomes for later jobs of its source, except errors that could be cured."""
    job = select(jobs.c.source, jobs.c.model).where(jobs.c.number == job_number)
    source, model = connection.execute(job).one()
    if source is None:
        return
    rows = rows.filter(pc.invert(pc.is_in(rows["error"], pa.array(RETRYABLE_ERRORS))))
    if not len(rows):
        return
    first, last = (end.as_py() for end in pc.min_max(rows["position"]).values())
    identities = select(reviews.c.given_id, reviews.c.text_hash).order_by(reviews.c.position)
    known = select_table(connection, identities.where(in_range(reviews, job_number, first, last)))
    known = known.take(pc.subtract(rows["position"], first))
    unfamiliar = pc.equal(rows["review_reason"], ReviewReason.UNFAMILIAR_TEXT.value)
    columns = {name: rows[name] for name in _COPIED if name in rows.column_names} | {
        "digest": _digests(source, model, known),
        "source": pa.repeat(source, len(rows)),
        "model": pa.repeat(model, len(rows)),
        "given_id": known["given_id"],
        "text_hash": known["text_hash"],
        "job_number": pa.repeat(job_number, len(rows)),
        "review_reason": pc.if_else(unfamiliar, rows["review_reason"], None),
    }
    connection.execute(CreateTable(_arriving, if_not_exists=True))
    insert_table(connection, _arriving, pa.table(columns))
    # In one order, so that two workers with the same reviews cannot deadlock.
    in_order = select(_arriving).where(true()).order_by(_arriving.c.digest)
    adding = upsert(connection, source_scores).from_select(_arriving.c.keys(), in_order)
    connection.execute(adding.on_conflict_do_nothing())
    if not is_postgresql(connection):
        connection.execute(delete(_arriving))


def reuse_scores(connection: Connection, job: Job, rows: pa.Table, skipped: pa.Array) -> int:
    """Give consecutive reviews the outcomes that their source has for them; say how many it had.

    The scores never leave the database. `skipped` marks the rows that have an outcome already.
    """
    if job.source is None:
        return 0
    digests = pc.if_else(skipped, None, _digests(job.source, job.model, rows))
    asked = listed(connection, digests.to_pylist(), BigInteger())
    known = source_scores.c
    reason = case(
        (known.review_reason.is_not(None), known.review_reason),
        (known.confidence < literal(job.threshold, Double), ReviewReason.LOW_CONFIDENCE.value),
    )
    columns = {name: known[name] for name in _COPIED} | {
        "job_number": literal(job.number, BigInteger),
        "position": asked.c.place + rows["position"][0].as_py(),
        "needs_review": reason.is_not(None),
        "review_reason": reason,
        "reused_from": known.job_number,
    }
    found = select(*columns.values()).join_from(asked, source_scores, known.digest == asked.c.value)
    copying = insert(scores).from_select(list(columns), found)
    return connection.execute(copying.execution_options(preserve_rowcount=True)).rowcount


def forget_scores(connection: Connection, digests: Iterable[int]) -> None:
    which = is_among(connection, source_scores.c.digest, digests)
    connection.execute(delete(source_scores).where(which))


def _digests(source: str, model: str, identities: pa.Table) -> pa.Array:
    # No part can hold NUL, and a missing id leaves a separator out, so no two spell the same.
    named = pc.binary_join_element_wise(
        f"{source}\0{model}", identities["given_id"], "\0", null_handling="skip"
    )
    return pa.array(np.asarray(hash_texts(named)) ^ np.asarray(identities["text_hash"]))
