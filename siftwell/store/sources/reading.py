"""Reading a source's current reviews, with the columns of the view `current_reviews`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
from sqlalchemy import ColumnElement, Connection, func, select

from siftwell.errors import ConflictError
from siftwell.store.database import Database
from siftwell.store.jobs.input_rows import POSITIONS, read_rows
from siftwell.store.jobs.kept import beside, kept_schema, merge_kept, unpack_kept
from siftwell.store.jobs.results import (
    KEPT_TEXT,
    PAGE_ROWS,
    cut_by_size,
    read_outcomes,
    stored_schema,
)
from siftwell.store.jobs.tables import origins, reviews
from siftwell.store.registry import read_outputs
from siftwell.store.review.tables import review_items, verdicts
from siftwell.store.review.verdicts import ASPECTS_TEXT, final_columns, final_fields
from siftwell.store.sources.names import check_source
from siftwell.store.sources.tables import source_reviews
from siftwell.store.transfer import select_table

_current = source_reviews.c
_JUDGED = [
    select(column)
    .join_from(verdicts, review_items, review_items.c.verdict_id == verdicts.c.id)
    .where(review_items.c.item == _current.item)
    .correlate(source_reviews)
    .label(column.name)
    for column in (verdicts.c.verdict, ASPECTS_TEXT)
]


@dataclass(frozen=True)
class Layout:
    """What a source's current reviews have: the models that scored them, and their kept columns."""

    models: Sequence[str]  # The latest used comes first.
    outputs: Sequence[pa.Field]
    kept: pa.Schema


def read_layout(connection: Connection, source: str) -> Layout:
    """One look-up for each of the source's jobs, and no scan of its reviews."""
    check_source(connection, source)
    start = origins.c.number * POSITIONS
    first_row = select(func.min(_current.stored_row)).where(
        _current.source == source, _current.stored_row > start
    )
    in_use = (origins.c.source == source) & (first_row.scalar_subquery() < start + POSITIONS)
    query = select(*origins.c["model", "kept_columns", "kept_types"]).where(in_use)
    found = connection.execute(query.order_by(origins.c.number.desc())).all()
    models = list(dict.fromkeys(job.model for job in found))
    outputs = {field.name: field for model in models for field in read_outputs(connection, model)}
    kinds = dict.fromkeys((tuple(job.kept_columns), job.kept_types) for job in found)
    kept = merge_kept(kept_schema(*each) for each in kinds)
    return Layout(models, list(outputs.values()), kept)


def stream_current(
    database: Database, source: str, *only: ColumnElement[bool], with_key: bool = False
) -> tuple[pa.Schema, Iterator[pa.Table]]:
    """A source's current reviews in the order of storing; `only` are conditions on their table.

    It lists the reviews first, so a job that ends meanwhile makes none appear twice or go missing.
    """
    layout = database.fetch(read_layout, source)
    name, *results = stored_schema(layout.outputs)
    text = pa.string()
    own = pa.schema(
        [
            *([("review_key", pa.int64())] if with_key else []),
            *[("source", text), name, ("date", pa.date32()), ("text", text)],
            *results,
            ("verdict", text),
            *final_fields(results),
        ]
    )
    schema, has_aspects = beside(own, layout.kept), len(final_fields(results)) > 1

    def pages() -> Iterator[pa.Table]:
        listing = database.fetch(_list_reviews, source, only, has_aspects)
        for start in range(0, len(listing), PAGE_ROWS):
            part = listing.slice(start, PAGE_ROWS)
            rows = np.asarray(part["stored_row"])
            ends = database.fetch(cut_by_size, rows, [reviews.c.text, KEPT_TEXT])
            for low, high in pairwise([0, *ends]):
                arrays = database.fetch(_read_page, source, own, layout.kept, part[low:high])
                yield pa.table(arrays, schema.names).cast(schema)

    return schema, pages()


def _list_reviews(
    connection: Connection, source: str, only: Sequence[ColumnElement[bool]], has_aspects: bool
) -> pa.Table:
    query = select(
        *_current["review_key", "stored_row", "date", "model"], *_JUDGED[: 1 + has_aspects]
    )
    query = query.where(_current.source == source, *only).order_by(_current.stored_row)
    return select_table(connection, query)


def _read_page(
    connection: Connection, source: str, own: pa.Schema, kept: pa.Schema, listing: pa.Table
) -> list[pa.Array]:
    wanted = [*reviews.c["given_id", "text", "is_erased"], KEPT_TEXT]
    given = read_rows(connection, reviews, wanted, np.asarray(listing["stored_row"]))
    given = given.filter(given["is_erased"].is_null())
    listing = listing.take(given["place"])
    columns = read_outcomes(connection, own, np.asarray(listing["stored_row"]))
    if len(columns["error"]) != len(listing):
        raise ConflictError(f"A job of {source!r} is being retried. Ask again when it has ended.")
    columns |= {name: listing[name] for name in ("review_key", "date", "model", "verdict")}
    columns |= {"source": pa.repeat(source, len(listing)), "id": given["given_id"]}
    columns |= {"text": given["text"], **final_columns(columns, listing)}
    return [columns[name] for name in own.names] + (
        unpack_kept(given["kept"], kept) if kept else []
    )
