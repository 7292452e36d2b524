"""Showing how a job is going, and how it went."""

from collections import deque
from collections.abc import Iterable, Iterator

import click
import pyarrow as pa
from tqdm import tqdm

from siftwell.cli.terminal import printable
from siftwell.store.jobs.status import Status


def counted(
    tables: Iterable[pa.Table], activity: str, total: int | None = None
) -> Iterator[pa.Table]:
    with _bar(activity, total) as bar:
        for table in tables:
            yield table
            bar.update(len(table))


def shown(statuses: Iterable[Status], total: int) -> Iterator[Status]:
    """The same statuses, with a bar."""
    with _bar("Scoring", total) as bar:
        for status in statuses:
            bar.update(status.scored + status.errors - bar.n)
            yield status


def follow(statuses: Iterable[Status], total: int) -> Status:
    """Show a bar for a stream of statuses, and return the last."""
    return deque(shown(statuses, total), maxlen=1).pop()


def summary(status: Status) -> str:
    reused = f", {status.reused:,} reused" if status.reused else ""
    line = (
        f"{status.id} {status.state}: {status.total:,} total, {status.scored:,} scored "
        f"({status.flagged:,} flagged{reused}), {status.errors:,} with errors"
    )
    return printable(f"{line}. {status.failure}" if status.failure else line)


def require_done(status: Status) -> Status:
    if status.state != "done":
        raise click.ClickException(f"{summary(status).rstrip('.')}. See `siftwell retry --help`.")
    return status


def _bar(activity: str, total: int | None) -> tqdm:
    # disable=None draws on a terminal only, so logs and pipes stay clean.
    return tqdm(
        desc=activity,
        total=total,
        unit=" reviews",
        unit_scale=True,
        leave=False,
        disable=None,
        delay=0.5,
    )
