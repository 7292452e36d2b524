"""What a run writes: dated results, a sheet for reviewers, a table, and last a manifest."""

import hashlib
import json
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from datetime import datetime
from io import BufferedIOBase
from itertools import filterfalse
from pathlib import Path
from typing import cast

import pyarrow as pa
from sqlalchemy import URL

from siftwell.errors import InputError
from siftwell.files import check_folder, whole_file, write_stream
from siftwell.files.object_stores import is_address
from siftwell.files.paths import is_file
from siftwell.review.sheets.export import export_queue
from siftwell.scheduler.schedules.plans import Plan
from siftwell.service import Service
from siftwell.store.database import Database
from siftwell.store.jobs.jobs import Job
from siftwell.store.jobs.results import stream_results
from siftwell.store.jobs.status import read_status
from siftwell.store.review.selection import Selection
from siftwell.store.schedules import Run
from siftwell.store.sealing import unseal
from siftwell.store.sources.reading import stream_current
from siftwell.store.user_table import check_table, follow_source, parse_table_url

Pages = Callable[[Iterable[pa.Table]], Iterator[pa.Table]]

_AFTER_SCHEDULE = r"-\d{4}-\d\d-\d\dT\d{4}-(job_[0-9a-f]+)(\.review)?\.[a-z]+"


@dataclass(frozen=True)
class Written:
    """The results, as the manifest describes them."""

    file: str
    rows: int
    bytes: int
    sha256: str


def export_paths(plan: Plan, schedule: str, moment: datetime, job_id: str) -> dict[str, str]:
    stem, paths = f"{schedule}-{moment:%Y-%m-%dT%H%M}-{job_id}", {}
    if plan.export_folder:
        paths["results"] = posixpath.join(plan.export_folder, f"{stem}.{plan.export_format}")
        paths["manifest"] = posixpath.join(plan.export_folder, f"{stem}.manifest.json")
    if plan.review_folder:
        paths["review"] = posixpath.join(plan.review_folder, f"{stem}.review.{plan.review_format}")
    return paths


def parse_export_name(schedule: str, name: str) -> tuple[str, bool] | None:
    """For a file with a schedule's reviews: the id of its job, and whether it is a sheet."""
    found = re.fullmatch(re.escape(schedule) + _AFTER_SCHEDULE, name)
    return (found[1], bool(found[2])) if found else None


def check_destinations(service: Service, plan: Plan) -> None:
    """Finds a missing bucket, or a database that is away or not ours to write."""
    _check_buckets(plan)
    if plan.export_table:
        check_table(_table_url(service, plan), plan.export_table, _patience(service))


def _check_buckets(plan: Plan) -> None:
    for folder in filter(is_address, plan.folders):
        check_folder(posixpath.join(folder, "manifest.json"))


def make_folders(plan: Plan) -> None:
    _check_buckets(plan)
    for folder in filterfalse(is_address, plan.folders):
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot create the folder {folder}: {error.strerror}. Export elsewhere."
            ) from None


def write_job(database: Database, plan: Plan, job: Job, path: str, watched: Pages) -> Written:
    schema, pages = stream_results(database, job)
    with whole_file(path) as stream:
        write_stream(watched(pages), schema, stream, plan.export_format)
        stream.seek(0)
        digest = hashlib.file_digest(cast(BufferedIOBase, stream), "sha256").hexdigest()
        return Written(posixpath.basename(path), job.total, stream.tell(), digest)


def write_sheet(database: Database, plan: Plan, path: str) -> None:
    # A second attempt would hand out other reviews, and replace the file that has the first ones.
    if not is_file(path):
        export_queue(database, path, Selection(source=plan.source, limit=plan.review_limit))


def write_table(service: Service, plan: Plan, watched: Pages = iter) -> None:
    """Make the plan's table, if it has one, equal the current reviews of its source."""

    def rows() -> tuple[pa.Schema, Iterable[pa.Table]]:
        schema, pages = stream_current(service.database, plan.source, with_key=True)
        return schema, watched(pages)

    if plan.export_table:
        url = _table_url(service, plan)
        follow_source(url, plan.export_table, plan.source, rows, _patience(service))


def _table_url(service: Service, plan: Plan) -> URL:
    return parse_table_url(unseal(service.settings, plan.sealed_export_url or ""))


def _patience(service: Service) -> float:
    return service.settings.load_timeout_seconds


def write_manifest(database: Database, run: Run, job: Job, results: Written, path: str) -> None:
    """It appears whole, and only once the file that it describes has."""
    with whole_file(path) as stream:
        manifest = {
            "schedule": run.schedule,
            "slot": run.slot and run.slot.isoformat(),
            "started_at": run.started_at.isoformat(timespec="milliseconds"),
            **asdict(results),
            "job": asdict(database.fetch(read_status, job)),
        }
        stream.write(f"{json.dumps(manifest, indent=2)}\n".encode())
