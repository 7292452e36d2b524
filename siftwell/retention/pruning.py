"""Pruning, a slice at a time, so that workers are never kept out of the database for long."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import ColumnElement

from siftwell.service import Service
from siftwell.store.clock import database_time
from siftwell.store.database import Database
from siftwell.store.jobs import pruning
from siftwell.store.jobs.input_rows import Keys
from siftwell.store.schedules import forget_runs

_JOBS_AT_ONCE = 500


@dataclass(frozen=True)
class Pruned:
    jobs: int
    rows: int


def prune_jobs(service: Service, age: timedelta, *, dry_run: bool = False) -> Pruned:
    """Delete the jobs that ended longer ago, and every row that nothing needs any more."""
    database = service.database
    before = database.fetch(database_time) - age
    totals = database.fetch(pruning.prunable_jobs, before)
    if not dry_run:
        totals = {
            number: total
            for number, total in totals.items()
            if database.commit(pruning.delete_job, number, before)
        }
        database.commit(forget_runs, before)
        _sweep(database)
    return Pruned(len(totals), sum(totals.values()))


def prune_text(service: Service, age: timedelta, *, dry_run: bool = False) -> int:
    """Remove the text of older reviews, and say from how many stored rows. Their scores stay."""
    database, count = service.database, 0
    before = database.fetch(database_time) - age
    for numbers, is_old in database.fetch(pruning.jobs_with_old_text, before):
        for rows in _slices(database, numbers, is_old):
            count += len(rows)
            if not dry_run:
                database.commit_alone(pruning.remove_text, rows)
    return count


def _sweep(database: Database) -> None:
    """Also looks at the jobs of earlier prunes, whose rows were still needed then."""
    for source, numbers in database.fetch(pruning.pruned_by_source).items():
        held = pruning.HeldRows(source)
        for rows in _slices(database, numbers):
            if len(unheld := database.fetch(held.unheld, rows)):
                database.commit_alone(pruning.sweep_rows, held, unheld)
    database.commit(pruning.forget_swept_jobs)


def _slices(
    database: Database, numbers: Sequence[int], *only: ColumnElement[bool]
) -> Iterator[Keys]:
    """The rows that these jobs stored. Many small jobs share a slice."""
    numbers = sorted(numbers)
    for start in range(0, len(numbers), _JOBS_AT_ONCE):
        some, after = numbers[start : start + _JOBS_AT_ONCE], 0
        while len(rows := database.fetch(pruning.next_rows, some, after, *only)):
            yield rows
            after = int(rows[-1])
