"""Deleting old jobs, then the stored rows that nothing holds any more, and old text."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    cast,
    delete,
    exists,
    func,
    insert,
    select,
    tuple_,
)

from siftwell.store.clock import now
from siftwell.store.jobs.input_rows import (
    POSITIONS,
    Keys,
    among_rows,
    references,
    row_key,
)
from siftwell.store.jobs.tables import (
    JobState,
    batches,
    job_references,
    jobs,
    origins,
    pruned_jobs,
    reviews,
    scores,
)
from siftwell.store.review.removal import HOLDS_ITS_ROW, drop_waiting, queued_rows
from siftwell.store.review.tables import review_entries
from siftwell.store.schedules import running_keys
from siftwell.store.sources.current import current_rows
from siftwell.store.sources.erasure import blank_rows
from siftwell.store.transfer import select_table

_SLICE_ROWS = 20_000
# A `score` that was interrupted and never resumed must not keep later jobs for ever.
_ABANDONED_SECONDS = 7 * 24 * 3600
_MERGED_KEYS = 500_000


def prunable_jobs(connection: Connection, before: datetime) -> dict[int, int]:
    """The rows of each job that ended before then, but for each source's latest with results."""
    latest = (
        select(func.max(jobs.c.number))
        .where(jobs.c.source.is_not(None), jobs.c.state == JobState.DONE, jobs.c.total > 0)
        .group_by(jobs.c.source)
    )
    is_old = (jobs.c.ended_at < before) & jobs.c.number.not_in(latest)
    awaits_export = func.coalesce(jobs.c.own_key, "").in_(running_keys(connection))
    # An earlier job that ends later must see what this one confirmed, to leave that alone.
    earlier = jobs.alias("earlier").c
    overtook = exists().where(
        earlier.source == jobs.c.source,
        earlier.number < jobs.c.number,
        earlier.ended_at.is_(None),
        earlier.loaded_at > now(-_ABANDONED_SECONDS),
    )
    query = select(jobs.c.number, jobs.c.total).where(is_old, ~awaits_export, ~overtook)
    return {row.number: row.total for row in connection.execute(query.order_by(jobs.c.number))}


def delete_job(connection: Connection, number: int, before: datetime) -> bool:
    """Delete the job, and leave its rows to `sweep_rows`. False if a retry came first."""
    still_old = select(*jobs.c[tuple(pruned_jobs.c.keys())]).where(
        jobs.c.number == number, jobs.c.ended_at < before
    )
    if connection.execute(still_old.with_for_update()).first() is None:
        return False
    connection.execute(insert(pruned_jobs).from_select(pruned_jobs.c.keys(), still_old))
    for table in (job_references, batches):
        connection.execute(delete(table).where(table.c.job_number == number))
    connection.execute(delete(jobs).where(jobs.c.number == number))
    return True


def pruned_by_source(connection: Connection) -> dict[str | None, list[int]]:
    found: dict[str | None, list[int]] = {}
    for source, number in connection.execute(select(*pruned_jobs.c["source", "number"])):
        found.setdefault(source, []).append(number)
    return found


class HeldRows:
    """Which rows of a source are still needed. Each reference is read only once."""

    def __init__(self, source: str | None) -> None:
        self._source = source
        self._referred = np.empty(0, np.int64)
        self._read: set[tuple[int, int]] = set()

    def unheld(self, connection: Connection, rows: Keys) -> Keys:
        """Of ascending rows, those that are not current, referred to or queued."""
        low, high = int(rows[0]), int(rows[-1])
        queued = among_rows(connection, review_entries, rows.tolist()) & HOLDS_ITS_ROW
        held = [queued_rows(connection, queued)]
        if self._source is not None:
            self._read_new_references(connection)
            near = slice(*self._referred.searchsorted([low, high + 1]))
            held += [self._referred[near], current_rows(connection, self._source, low, high)]
        return rows[~np.isin(rows, np.concatenate(held))]

    def _read_new_references(self, connection: Connection) -> None:
        place = job_references.c["job_number", "first_position"]
        of_source = select(jobs.c.number).where(jobs.c.source == self._source)
        listing = select(*place).where(job_references.c.job_number.in_(of_source))
        new = {tuple(row) for row in connection.execute(listing)} - self._read
        fresh, count = [], 0
        for done, each in enumerate(new, 1):
            for _, keys in references(connection, tuple_(*place) == each):
                # Each night repeats nearly all of the one before.
                is_new = self._referred.searchsorted(keys) == self._referred.searchsorted(
                    keys, "right"
                )
                fresh.append(keys[is_new])
                count += len(fresh[-1])
            if count > _MERGED_KEYS or (count and done == len(new)):
                self._referred = np.unique(np.concatenate([self._referred, *fresh]))
                fresh, count = [], 0
        self._read |= new


def next_rows(
    connection: Connection, numbers: Sequence[int], after: int, *only: ColumnElement[bool]
) -> Keys:
    """A slice of the rows that some jobs stored, from the one after a key."""
    number, position = divmod(after, POSITIONS)
    place = reviews.c["job_number", "position"]
    query = select(cast(row_key(reviews), BigInteger).label("row")).where(*only).order_by(*place)
    for which in (
        (reviews.c.job_number == number) & (reviews.c.position > position),
        reviews.c.job_number.in_([each for each in numbers if each > number]),
    ):
        if len(found := select_table(connection, query.where(which).limit(_SLICE_ROWS))):
            break
    return np.asarray(found["row"])


def sweep_rows(connection: Connection, held: HeldRows, rows: Keys) -> None:
    """Call it alone, so that no job comes to refer to a row as it goes."""
    unheld = held.unheld(connection, rows)
    drop_waiting(connection, unheld)
    for table in (reviews, scores):
        connection.execute(delete(table).where(among_rows(connection, table, unheld.tolist())))


def forget_swept_jobs(connection: Connection) -> None:
    has_rows = select(func.min(reviews.c.position)).filter_by(job_number=pruned_jobs.c.number)
    connection.execute(delete(pruned_jobs).where(has_rows.scalar_subquery().is_(None)))


def jobs_with_old_text(
    connection: Connection, before: datetime
) -> list[tuple[Sequence[int], ColumnElement[bool]]]:
    """Ended jobs, pruned or not, with the condition that finds their old text.

    A text is as old as its review's date, and no younger than the job that stored it.
    """
    unfinished = select(jobs.c.number).where(jobs.c.ended_at.is_(None))
    ended = select(origins.c.number).where(origins.c.number.not_in(unfinished))
    is_old, has_text = origins.c.created_at < before, reviews.c.text.is_not(None)
    return [
        (connection.scalars(ended.where(is_old)).all(), has_text),
        (
            connection.scalars(ended.where(~is_old)).all(),
            has_text & (reviews.c.date < before.date()),
        ),
    ]


def remove_text(connection: Connection, rows: Keys) -> None:
    """Call it alone."""
    blank_rows(connection, rows, {"text": None})
    drop_waiting(connection, rows)
