"""What erasing a review and pruning a job mean for the queue."""

from collections.abc import Iterable

from sqlalchemy import Connection, delete, exists, select

from siftwell.store.dialects import is_among
from siftwell.store.review.tables import (
    review_entries,
    review_items,
    review_skips,
    review_texts,
    verdicts,
)

_entries = review_entries.c


def forget_rows(connection: Connection, job_number: int, positions: Iterable[int]) -> None:
    """An item goes, with its verdicts and notes, unless another review has the identical text."""
    erased = (_entries.job_number == job_number) & is_among(
        connection, _entries.position, positions
    )
    items = set(connection.scalars(delete(review_entries).where(erased).returning(_entries.item)))
    shared = select(_entries.item).where(is_among(connection, _entries.item, items)).distinct()
    items -= set(connection.scalars(shared))
    for table in (review_items, verdicts, review_skips):
        connection.execute(delete(table).where(is_among(connection, table.c.item, items)))
    # A worker may have queued the same text again just now, for another review.
    is_asked = exists().where(review_items.c.item == review_texts.c.item)
    texts = is_among(connection, review_texts.c.item, items)
    connection.execute(delete(review_texts).where(texts, ~is_asked))


def forget_job(connection: Connection, job_number: int) -> None:
    """Drop the entries that a later job repeats. The rest still tell whose text an item is."""
    later = review_entries.alias()
    is_repeated = exists().where(
        later.c.item == _entries.item,
        later.c.job_number > job_number,
        *(
            later.c[name].is_not_distinct_from(_entries[name])
            for name in ("source", "given_id", "model", "reason")
        ),
    )
    connection.execute(delete(review_entries).where(_entries.job_number == job_number, is_repeated))
