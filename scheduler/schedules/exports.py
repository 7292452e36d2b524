"""What a run leaves on disk: dated results, a sheet for reviewers, and last a manifest."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from pathlib import Path

import pyarrow as pa

from siftwell.errors import InputError
from siftwell.files import whole_file, write_results
from siftwell.review.sheets.export import export_queue
from siftwell.scheduler.schedules.plans import Plan
from siftwell.store.database import Database
from siftwell.store.jobs.jobs import Job
from siftwell.store.jobs.results import stream_results
from siftwell.store.jobs.status import read_status
from siftwell.store.review.selection import Selection
from siftwell.store.schedules import Run

Pages = Callable[[Iterable[pa.Table]], Iterator[pa.Table]]


def export_paths(plan: Plan, stem: str) -> dict[str, Path]:
    paths = {}
    if plan.export_folder:
        paths["results"] = Path(plan.export_folder, f"{stem}.{plan.export_format}")
        paths["manifest"] = Path(plan.export_folder, f"{stem}.manifest.json")
    if plan.review_folder:
        paths["review"] = Path(plan.review_folder, f"{stem}.review.{plan.review_format}")
    return paths


def make_folders(plan: Plan) -> None:
    for folder in filter(None, (plan.export_folder, plan.review_folder)):
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot create the folder {folder}: {error.strerror}. Export elsewhere."
            ) from None


def write_job(database: Database, job: Job, path: Path, watched: Pages) -> None:
    schema, pages = stream_results(database, job)
    write_results(watched(pages), schema, str(path))


def write_sheet(database: Database, plan: Plan, path: Path) -> None:
    # A second attempt would hand out other reviews, and replace the file that has the first ones.
    if not path.exists():
        export_queue(database, str(path), Selection(source=plan.source, limit=plan.review_limit))


def write_manifest(database: Database, run: Run, job: Job, paths: dict[str, Path]) -> None:
    """It appears whole, and only once the file that it describes has."""
    results = paths["results"]
    with whole_file(str(paths["manifest"])) as stream, results.open("rb") as content:
        manifest = {
            "schedule": run.schedule,
            "slot": run.slot and run.slot.isoformat(),
            "started_at": run.started_at.isoformat(timespec="milliseconds"),
            "file": results.name,
            "rows": job.total,
            "bytes": results.stat().st_size,
            "sha256": hashlib.file_digest(content, "sha256").hexdigest(),
            "job": asdict(database.fetch(read_status, job)),
        }
        stream.write(f"{json.dumps(manifest, indent=2)}\n".encode())
