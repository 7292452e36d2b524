"""Reading a job's results back, in input order."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import BigInteger, ColumnElement, Connection, Text, cast, func, select

from siftwell.errors import ConflictError
from siftwell.prefetching import map_ahead
from siftwell.records import result_schema
from siftwell.store.database import Database
from siftwell.store.jobs.input_rows import Keys, read_rows, rows_of_job
from siftwell.store.jobs.jobs import BATCH_IS_OPEN, Job
from siftwell.store.jobs.kept import beside, kept_schema, unpack_kept
from siftwell.store.jobs.scores import PLAIN_COLUMNS
from siftwell.store.jobs.tables import batches, job_references, reviews, scores
from siftwell.store.registry import read_outputs
from siftwell.store.review.verdicts import (
    final_columns,
    final_fields,
    question_with_verdicts,
    verdicts_on,
)
from siftwell.store.transfer import unpack_json

PAGE_ROWS = 20_000
_EARLY_PAGE_ROWS = 5_000
_PAGE_CHARACTERS = 8_000_000
_LANGUAGE = pa.field("language", pa.string())

KEPT_TEXT = cast(reviews.c.kept, Text).label("kept")


@dataclass(frozen=True)
class DoubtfulReview:
    id: str
    label: str | None
    confidence: float
    text: str


def stored_schema(outputs: Sequence[pa.Field]) -> pa.Schema:
    """The result columns around a model's own. `language` is there whether it gives one or not."""
    return result_schema(outputs if _LANGUAGE in outputs else [*outputs, _LANGUAGE])


def read_schema(connection: Connection, job: Job) -> pa.Schema:
    """The result columns of the job's model, the final label, then the job's kept columns."""
    results = stored_schema(list(read_outputs(connection, job.model)))
    own = pa.schema([*results, *final_fields(results)])
    return beside(own, kept_schema(job.kept_columns, job.kept_types))


def stream_results(database: Database, job: Job) -> tuple[pa.Schema, Iterator[pa.Table]]:
    """Every row of an ended job. Each page has its own transaction, so a reader may dawdle."""
    if not job.has_ended:
        raise ConflictError(
            f"Job {job.id} has not ended. Wait for it, or cancel it to export what is scored."
        )
    if job.queue is None:
        raise ConflictError(f"Job {job.id} has no results. {job.failure}")
    schema = database.fetch(read_schema, job)

    def page_at(span: tuple[int, int]) -> pa.Table:
        return database.fetch(read_page, job, schema, *span)

    spans = _spans(database, job, 1, job.total)
    # The database reads the next pages while this one is written.
    return schema, map_ahead(page_at, spans) if job.total > PAGE_ROWS else map(page_at, spans)


def stream_as_scored(
    database: Database, job: Job, steps: Iterable[object]
) -> tuple[pa.Schema, Iterator[pa.Table]]:
    """Every row of an accepted job, each page as soon as a step of scoring it has settled it.

    The steps end when the job does.
    """
    schema = database.fetch(read_schema, job)

    def spans() -> Iterator[tuple[int, int]]:
        first = 1
        for _ in steps:
            if (last := database.fetch(_last_settled, job)) - first >= _EARLY_PAGE_ROWS:
                yield from _spans(database, job, first, last)
                first = last + 1
        yield from _spans(database, job, first, job.total)

    return schema, (database.fetch(read_page, job, schema, *span) for span in spans())


def _last_settled(connection: Connection, job: Job) -> int:
    """Up to this position, each row has an outcome that no retry would change."""
    unsettled = select(func.min(batches.c.first_position)).where(
        batches.c.job_number == job.number, BATCH_IS_OPEN | (batches.c.retryable > 0)
    )
    return int(connection.scalar(unsettled) or job.total + 1) - 1


def _spans(database: Database, job: Job, start: int, end: int) -> Iterator[tuple[int, int]]:
    for first in range(start, end + 1, PAGE_ROWS):
        last = min(first + PAGE_ROWS - 1, end)
        ends = database.fetch(page_ends, job, first, last) if job.kept_columns else [last]
        yield from zip([first, *(each + 1 for each in ends)], ends, strict=False)


def page_ends(connection: Connection, job: Job, first: int, last: int) -> list[int]:
    """Where to cut a range of positions, so that wide kept columns never make a page large."""
    rows = rows_of_job(connection, job.number, first, last)
    return [first + end - 1 for end in cut_by_size(connection, rows, [KEPT_TEXT])]


def cut_by_size(
    connection: Connection, rows: Keys, texts: Sequence[ColumnElement[Any]]
) -> list[int]:
    """The ends of slices of stored rows that hold a page's worth of these columns of `reviews`."""
    size = sum(func.coalesce(func.length(text), 0) for text in texts)
    found = read_rows(connection, reviews, [cast(size, BigInteger).label("size")], rows)
    sizes = np.zeros(len(rows), np.int64)
    sizes[np.asarray(found["place"])] = found["size"]
    pages = (np.cumsum(sizes) - sizes) // _PAGE_CHARACTERS
    return [*(np.flatnonzero(np.diff(pages)) + 1).tolist(), len(rows)]


def read_page(
    connection: Connection, job: Job, schema: pa.Schema, first: int, last: int
) -> pa.Table:
    """The results in a range of positions that all have an outcome."""
    kept = kept_schema(job.kept_columns, job.kept_types)
    own = pa.schema(list(schema)[: len(schema) - len(kept)])
    rows = rows_of_job(connection, job.number, first, last)
    question = question_with_verdicts(connection, job.model)
    wanted = [reviews.c.given_id, *([KEPT_TEXT] if kept else [])]
    wanted += [] if question is None else [reviews.c.text_hash]
    given, columns = (
        read_rows(connection, reviews, wanted, rows),
        read_outcomes(connection, own, rows),
    )
    if not len(rows) == len(given) == len(columns["error"]):
        raise ConflictError(
            f"Job {job.id} is being retried or pruned. Ask again when it has ended."
        )

    positions = pa.array(np.arange(first, last + 1)).cast(pa.string())
    columns["id"] = pc.coalesce(given["given_id"], positions)
    columns["model"] = pa.repeat(job.model, len(rows))
    judged = None if question is None else verdicts_on(connection, question, given["text_hash"])
    columns |= final_columns(columns, judged)
    arrays = [columns[name] for name in own.names] + (
        unpack_kept(given["kept"], kept) if kept else []
    )
    return pa.table(arrays, schema.names).cast(schema)


def read_outcomes(connection: Connection, schema: pa.Schema, rows: Keys) -> dict[str, pa.Array]:
    """Those result columns that `scores` holds, for the stored rows that have an outcome."""
    plain = [name for name in PLAIN_COLUMNS if name in schema.names]
    between = list(schema)[schema.names.index("label") : schema.names.index("confidence")]
    packed = pa.schema(field for field in between if field.name not in plain)
    wanted: list[ColumnElement[Any]] = [*scores.c[tuple(plain)]]
    if packed:
        wanted.append(cast(scores.c.outputs, Text).label("outputs"))
    found = read_rows(connection, scores, wanted, rows)
    columns = {name: found[name] for name in plain}
    if packed:
        columns.update(zip(packed.names, unpack_json(found["outputs"], packed), strict=True))
    return columns


def most_doubtful(connection: Connection, job: Job, limit: int) -> list[DoubtfulReview]:
    own = select(scores.c.confidence, scores.c.position).filter_by(
        job_number=job.number, error=None
    )
    lowest = connection.execute(own.order_by(scores.c.confidence, scores.c.position).limit(limit))
    found = [(confidence, position) for confidence, position in lowest]
    spans = select(*job_references.c["first_position", "last_position"])
    for first, last in connection.execute(spans.filter_by(job_number=job.number)).all():
        rows = rows_of_job(connection, job.number, first, last)
        part = read_rows(connection, scores, [scores.c.confidence], rows).drop_null()
        least = part.sort_by("confidence").slice(0, limit).to_pylist()
        found += [(each["confidence"], first + each["place"]) for each in least]
    doubtful = []
    for confidence, position in sorted(set(found))[:limit]:
        row = rows_of_job(connection, job.number, position, position)
        (given,) = read_rows(connection, reviews, reviews.c["given_id", "text"], row).to_pylist()
        label = read_rows(connection, scores, [scores.c.label], row)["label"][0].as_py()
        shown_id = str(position) if given["given_id"] is None else given["given_id"]
        doubtful.append(DoubtfulReview(shown_id, label, confidence, given["text"] or ""))
    return doubtful
