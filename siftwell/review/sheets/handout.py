"""One export's claim on the queue. Its items count as exported only once it is confirmed."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from siftwell.errors import ConflictError, InputError, UnavailableError
from siftwell.prefetching import map_ahead
from siftwell.review.items import read_reviewer
from siftwell.review.questions import Question, read_questions
from siftwell.review.sheets.layout import Layout, layout_for
from siftwell.store.database import Database
from siftwell.store.review import holds
from siftwell.store.review.selection import Selection

DUE_DAYS = 7.0
MOST_DUE_DAYS = 3650

_PAGE_ROWS = 5_000
# How long a killed export keeps its items. A long file gets longer, to be zipped and flushed.
_LEASE_SECONDS = 30
_SLOWEST_ROWS_A_SECOND = 1_000


@dataclass
class Handout:
    database: Database
    hold_id: int
    selection: Selection
    layout: Layout
    again: bool
    due_days: float
    reviewer: str | None
    rows: int = 0
    models: set[str] = field(default_factory=set)
    _handed_out_before: list[int] = field(default_factory=list)

    @property
    def questions(self) -> list[Question]:
        """Those of the items taken so far."""
        asked = self.database.fetch(read_questions)
        return [question for model, question in asked.items() if model in self.models]

    def pages(self) -> Iterator[pa.Table]:
        """Tables in the layout's schema, those worth most first."""

        def fill(taken: pa.Table) -> pa.Table:
            return self.database.fetch(self.layout.rows, taken, self.selection)

        for page in filter(len, map_ahead(fill, self._taken(), 1)):
            self.rows += len(page)
            yield page

    def _taken(self) -> Iterator[pa.Table]:
        """Each page is taken in a transaction of its own."""
        after, left = None, self.selection.limit or sys.maxsize
        while count := min(_PAGE_ROWS, left):
            with self.database.write() as connection:
                self.keep_alive(connection)
                page = holds.take_for_export(
                    connection,
                    self.hold_id,
                    self.selection,
                    count,
                    after,
                    again=self.again,
                    reviewer=self.reviewer,
                )
            if not len(page):
                return
            after, left = (page["rank"][-1].as_py(), page["item"][-1].as_py()), left - len(page)
            self.models.update(pc.unique(page["model"]).to_pylist())
            self._handed_out_before += page["item"].filter(page["hold_id"].is_valid()).to_pylist()
            yield page

    def keep_alive(self, connection: Connection) -> None:
        lease = _LEASE_SECONDS + self.rows / _SLOWEST_ROWS_A_SECOND
        _require(holds.extend_hold(connection, self.hold_id, lease, exported=False))

    def confirm(self) -> None:
        """Call it when every byte is written."""
        with self.database.write() as connection:
            seconds = self.due_days * 86_400
            _require(holds.extend_hold(connection, self.hold_id, seconds, exported=True))
            holds.renew_exported(connection, self.hold_id, self._handed_out_before)
            holds.sweep_front(connection)


@contextmanager
def hand_out(
    database: Database,
    selection: Selection,
    *,
    again: bool = False,
    due_days: float = DUE_DAYS,
    reviewer: str | None = None,
) -> Iterator[Handout]:
    """Items that `reviewer` has not answered. If the block raises, all are given back."""
    if not 0 < due_days <= MOST_DUE_DAYS:
        raise InputError(f"A sheet cannot be due in {due_days} days. Give up to {MOST_DUE_DAYS}.")
    layout = database.fetch(layout_for, selection)
    hold_id = database.commit(holds.start_export, _LEASE_SECONDS, selection.source)
    try:
        yield Handout(
            database, hold_id, selection, layout, again, due_days, read_reviewer(reviewer)
        )
    except BaseException:
        with suppress(UnavailableError):  # The lease then runs out instead.
            database.commit(holds.release_hold, hold_id)
        raise


def _require(is_held: bool) -> None:
    if not is_held:
        raise ConflictError("The export stalled, and its items went back to the queue. Repeat it.")
