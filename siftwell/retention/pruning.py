"""Pruning, a slice at a time, so that workers are never kept out of the database for long."""

from dataclasses import dataclass
from datetime import timedelta

from siftwell.service import Service
from siftwell.store.clock import database_time
from siftwell.store.jobs import pruning
from siftwell.store.schedules import forget_runs
from siftwell.store.sources.reuse import forget_scores

_SLICE_ROWS = 20_000


@dataclass(frozen=True)
class Pruned:
    jobs: int
    rows: int


def prune_jobs(service: Service, age: timedelta, *, dry_run: bool = False) -> Pruned:
    database = service.database
    before = database.fetch(database_time) - age
    totals = database.fetch(pruning.prunable_jobs, before)
    if not dry_run:
        for number, total in list(totals.items()):
            if not database.commit(pruning.withdraw_job, number, before):
                del totals[number]
                continue
            for first in range(1, total + 1, _SLICE_ROWS):
                database.commit(pruning.delete_rows, number, first, first + _SLICE_ROWS - 1)
            database.commit(pruning.delete_job, number)
        database.commit(forget_runs, before)
        if totals:
            superseded = database.fetch(pruning.superseded_scores)
            for start in range(0, len(superseded), _SLICE_ROWS):
                database.commit(forget_scores, superseded[start : start + _SLICE_ROWS])
    return Pruned(len(totals), sum(totals.values()))
