"""Reading a job's results back, in input order."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection, Text, cast, select

from siftwell.errors import ConflictError
from siftwell.prefetching import map_ahead
from siftwell.records import result_schema
from siftwell.store.database import Database
from siftwell.store.jobs.input_rows import in_range
from siftwell.store.jobs.jobs import Job
from siftwell.store.jobs.scores import PLAIN_COLUMNS
from siftwell.store.jobs.tables import reviews, scores
from siftwell.store.registry import read_outputs
from siftwell.store.review.verdicts import question_with_verdicts, verdicts_on
from siftwell.store.transfer import select_table, unpack_json

_PAGE_ROWS = 20_000
_FINAL_LABEL = "final_label"


@dataclass(frozen=True)
class DoubtfulReview:
    id: str
    label: str
    confidence: float
    text: str


def read_schema(connection: Connection, job: Job) -> pa.Schema:
    """The result columns of the job's model, the final label, then the job's kept columns."""
    results = result_schema(read_outputs(connection, job.model))
    return pa.schema([*results, (_FINAL_LABEL, pa.string()), *_kept_schema(job)])


def stream_results(database: Database, job: Job) -> tuple[pa.Schema, Iterator[pa.Table]]:
    """Every row of an ended job. Each page has its own transaction, so a reader may dawdle."""
    if not job.has_ended:
        raise ConflictError(
            f"Job {job.id} has not ended. Wait for it, or cancel it to export what is scored."
        )
    if job.queue is None:
        raise ConflictError(f"Job {job.id} has no results. {job.failure}")
    schema = database.fetch(read_schema, job)

    def page_from(first: int) -> pa.Table:
        last = min(first + _PAGE_ROWS - 1, job.total)
        page = database.fetch(read_page, job, schema, first, last)
        if len(page) != last - first + 1:
            raise ConflictError(f"Job {job.id} is being retried. Export it when it has ended.")
        return page

    firsts = range(1, job.total + 1, _PAGE_ROWS)
    # The database reads the next pages while this one is written.
    return schema, map_ahead(page_from, firsts) if len(firsts) > 1 else map(page_from, firsts)


def read_page(
    connection: Connection, job: Job, schema: pa.Schema, first: int, last: int
) -> pa.Table:
    """The results of those reviews in a range of positions that have an outcome."""
    kept = _kept_schema(job)
    plain = [name for name in PLAIN_COLUMNS if name in schema.names and name not in kept.names]
    unpacked = {"id", "model", _FINAL_LABEL, *plain, *kept.names}
    packed = pa.schema(field for field in schema if field.name not in unpacked)

    outcomes = select(scores.c.position, *(scores.c[name] for name in plain))
    if packed:
        outcomes = outcomes.add_columns(cast(scores.c.outputs, Text).label("outputs"))
    given = select(
        reviews.c.given_id, *([cast(reviews.c.kept, Text).label("kept")] if kept else [])
    )
    question = question_with_verdicts(connection, job.model)
    if question is not None:
        given = given.add_columns(reviews.c.text_hash)
    found, asked = (
        select_table(
            connection,
            query.where(in_range(table, job.number, first, last)).order_by(table.c.position),
        )
        for table, query in ((scores, outcomes), (reviews, given))
    )
    asked = asked.take(pc.subtract(found["position"], first))

    columns = {name: found[name] for name in plain}
    columns["id"] = pc.coalesce(asked["given_id"], found["position"].cast(pa.string()))
    columns["model"] = pa.repeat(job.model, len(found))
    columns[_FINAL_LABEL] = labels = found["label"]
    if question is not None:
        final = pc.coalesce(verdicts_on(connection, question, asked["text_hash"]), labels)
        columns[_FINAL_LABEL] = pc.if_else(labels.is_valid(), final, None)
    if packed:
        columns.update(zip(packed.names, unpack_json(found["outputs"], packed), strict=True))
    if kept:
        columns.update(zip(kept.names, unpack_json(asked["kept"], kept), strict=True))
    return pa.table(columns).select(schema.names).cast(schema)


def most_doubtful(connection: Connection, job: Job, limit: int) -> list[DoubtfulReview]:
    lowest = (
        select(scores.c.position, scores.c.label, scores.c.confidence)
        .where(scores.c.job_number == job.number, scores.c.error.is_(None))
        .order_by(scores.c.confidence, scores.c.position)
        .limit(limit)
    )
    doubtful = []
    for position, label, confidence in connection.execute(lowest).all():
        review = select(reviews.c.given_id, reviews.c.text).where(
            in_range(reviews, job.number, position, position)
        )
        given_id, text = connection.execute(review).one()
        shown_id = str(position) if given_id is None else given_id
        doubtful.append(DoubtfulReview(shown_id, label, confidence, text or ""))
    return doubtful


def _kept_schema(job: Job) -> pa.Schema:
    return pa.schema((name, pa.string()) for name in job.kept_columns)
