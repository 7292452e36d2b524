"""What schedules know of files: those that a run has read, and the folders that they export to."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import (
    JSON,
    Column,
    Connection,
    ForeignKey,
    Table,
    Text,
    delete,
    select,
)

from siftwell.records import RowError
from siftwell.store.dialects import upsert
from siftwell.store.jobs.input_rows import Keys, read_rows, rows_of_job
from siftwell.store.jobs.jobs import Job
from siftwell.store.jobs.tables import jobs, reviews, scores
from siftwell.store.review.tables import review_models
from siftwell.store.schedules import schedules
from siftwell.store.schema import metadata
from siftwell.store.sources.current import current_rows

readings = Table(
    "schedule_readings",
    metadata,
    Column("schedule", ForeignKey(schedules.c.name, ondelete="CASCADE"), primary_key=True),
    Column("job_id", Text, primary_key=True),
    # Siftwell's version, since another may read the same file differently.
    Column("reader", Text, nullable=False),
    # Each `ReadFile`, in the order of the job's rows.
    Column("files", JSON, nullable=False),
)

# These outlive their schedules, as the exports do.
export_folders = Table(
    "export_folders",
    metadata,
    Column("schedule", Text, primary_key=True),
    Column("source", Text, primary_key=True),
    Column("folder", Text, primary_key=True),
)


class ReadFile(NamedTuple):
    path: str
    version: str | None
    rows: int


def save_reading(
    connection: Connection,
    schedule: str,
    job_id: str,
    reader: str,
    files: Sequence[ReadFile],
    spare: str | None,
) -> None:
    """The reading of the job `spare` stays too, in case the new job does not end well."""
    if not connection.scalar(select(schedules.c.name).filter_by(name=schedule).with_for_update()):
        return
    connection.execute(
        delete(readings).where(readings.c.schedule == schedule, readings.c.job_id != (spare or ""))
    )
    values: dict[str, Any] = {"schedule": schedule, "job_id": job_id, "reader": reader}
    adding = upsert(connection, readings).values(**values, files=list(map(list, files)))
    connection.execute(adding.on_conflict_do_nothing())


def stored_readings(
    connection: Connection, schedule: str, reader: str
) -> list[tuple[str, list[ReadFile]]]:
    """The id and the files of each job that is still stored, newest first."""
    query = select(readings.c.job_id, readings.c.files).filter_by(schedule=schedule, reader=reader)
    query = query.join(jobs, jobs.c.id == readings.c.job_id).order_by(jobs.c.number.desc())
    return [(job, [ReadFile(*each) for each in files]) for job, files in connection.execute(query)]


def erased_since_scored(connection: Connection, job: Job) -> Keys:
    """The positions in a job whose reviews are erased, but whose outcomes do not say so."""
    rows = rows_of_job(connection, job.number, 1, job.total)
    # An erased review is never current, and few others are not.
    places = np.flatnonzero(~np.isin(rows, current_rows(connection, job.source or "")))
    found = read_rows(connection, reviews, [reviews.c.is_erased], rows[places])
    places = places[np.asarray(found.filter(found["is_erased"])["place"])]
    is_scored = scores.c.error.is_distinct_from(RowError.ERASED.value).label("is_scored")
    found = read_rows(connection, scores, [is_scored], rows[places])
    return np.asarray(places[np.asarray(found.filter(found["is_scored"])["place"])] + 1)


def save_export_folders(
    connection: Connection, schedule: str, source: str, folders: Collection[str]
) -> None:
    for folder in folders:
        values = {"schedule": schedule, "source": source, "folder": folder}
        connection.execute(
            upsert(connection, export_folders).values(values).on_conflict_do_nothing()
        )


def all_questions(connection: Connection) -> Sequence[int]:
    """With a text's hash, these give every item id that a sheet may have for it."""
    return connection.scalars(select(review_models.c.question).distinct()).all()


def all_export_folders(connection: Connection) -> list[tuple[str, str, str]]:
    """Each as its schedule, source and folder."""
    query = select(export_folders).order_by(*export_folders.c)
    return [(schedule, source, folder) for schedule, source, folder in connection.execute(query)]
