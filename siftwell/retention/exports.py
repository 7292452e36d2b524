"""What schedules have exported of erased reviews: tables follow, and files are listed."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from siftwell.errors import InputError, NotFoundError, SiftwellError
from siftwell.files import Column, ReadOptions, read_columns
from siftwell.files.object_stores import is_address, objects_below
from siftwell.records import RowError
from siftwell.retention.naming import ErasureRequest
from siftwell.review.items import item_id_of
from siftwell.review.sheets.layout import TASK_ID_COLUMN
from siftwell.scheduler.schedules.exports import parse_export_name, write_table
from siftwell.scheduler.schedules.plans import Plan
from siftwell.service import Service
from siftwell.store.database import Database
from siftwell.store.jobs.input_rows import rows_of_job
from siftwell.store.jobs.jobs import find_job
from siftwell.store.review.tables import item_key
from siftwell.store.schedule_files import all_export_folders, all_questions
from siftwell.store.schedules import all_schedules

_ID = Column("id", ("id",), required=False, preferred=(TASK_ID_COLUMN,))
_ITEM_ID = Column("item_id", (), given="item_id")
_ERROR = Column("error", ("error",), required=False)


@dataclass
class Exported:
    holding: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)  # Each a path, and why.


def update_tables(service: Service, copies: pa.Table) -> list[str]:
    """Take erased rows out of the tables that schedules write. Returns what went wrong."""
    sources, failures = set(copies["source"].to_pylist()), []
    for schedule in service.database.fetch(all_schedules):
        if (plan := Plan.restore(schedule.plan)).source in sources:
            try:
                write_table(service, plan)
            except SiftwellError as error:
                failures.append(f"The table of the schedule {schedule.name} is behind. {error}")
    return failures


def exports_holding(database: Database, request: ErasureRequest, copies: pa.Table) -> Exported:
    """Looks into the files themselves, which may be older than every job that is still stored.

    `copies` are the erased rows. Results hold a review's id, score and kept columns, and a sheet
    its text.
    """
    found = Exported()
    items = database.fetch(_item_ids, copies)
    for schedule, source, folder in database.fetch(all_export_folders):
        own = copies.filter(pc.equal(copies["source"], source))
        # A review that a snapshot deleted and a prune removed is known only to old exports.
        is_asked = request.source == source or (request.source is None and request.job is None)
        ids = set(own["given_id"].drop_null().to_pylist())
        if is_asked and request.where is None:
            known = set(copies["given_id"].to_pylist())
            is_explicit = request.source or request.all_sources
            ids |= {name for name in request.names if is_explicit or name not in known}
        kept = _kept_value(*request.where) if is_asked and request.where else {}
        if not (len(own) or ids or kept):
            continue
        try:
            paths = _files_in(folder)
        except InputError as error:
            found.unchecked.append(str(error))
            continue
        for path in paths:
            if not (named := parse_export_name(schedule, posixpath.basename(path))):
                continue
            job_id, is_sheet = named
            places = set() if is_sheet else database.fetch(_positions, job_id, own)
            sought = {_ID: ids | (places or set())} | ({_ITEM_ID: items} if is_sheet else {})
            try:
                if _holds(path, sought | kept):
                    found.holding.append(path)
                elif places is None:
                    found.unchecked.append(f"{path}: has no ids, and its job was pruned")
            except InputError as error:
                found.unchecked.append(str(error))
    return found


def _files_in(folder: str) -> list[str]:
    if is_address(folder):
        return sorted(objects_below(folder))
    try:
        return sorted(map(str, Path(folder).iterdir()))
    except OSError as error:
        raise InputError(f"{folder}: cannot be listed here ({error.strerror})") from None


def _item_ids(connection: Connection, copies: pa.Table) -> set[str]:
    hashes, questions = set(copies["text_hash"].to_pylist()), all_questions(connection)
    return {item_id_of(item_key(each, question)) for each in hashes for question in questions}


def _positions(connection: Connection, job_id: str, copies: pa.Table) -> set[str] | None:
    """The row numbers that stand for reviews with no id. None if they can no longer be known."""
    rows = np.asarray(copies.filter(copies["given_id"].is_null())["row"])
    if not len(rows):
        return set()
    try:
        job = find_job(connection, job_id)
    except NotFoundError:
        return None
    positions = np.flatnonzero(np.isin(rows_of_job(connection, job.number, 1, job.total), rows)) + 1
    return set(map(str, positions.tolist()))


def _kept_value(name: str, value: str) -> dict[Column, set[str]]:
    return {Column("kept", (name,), required=False, preferred=(f"input_{name}",)): {value}}


def _holds(path: str, sought: Mapping[Column, set[str]]) -> bool:
    # In a CSV file, a cell that a spreadsheet would run has an apostrophe in front.
    sets = {
        column.name: pa.array([*cells, *(f"'{cell}" for cell in cells)], pa.string())
        for column, cells in sought.items()
    }
    for table in read_columns([path], [*sought, _ERROR], ReadOptions(), lambda _: None):
        table = table.filter(pc.not_equal(table["error"].fill_null(""), RowError.ERASED.value))
        if any(pc.any(pc.is_in(table[name], cells)).as_py() for name, cells in sets.items()):
            return True
    return False
