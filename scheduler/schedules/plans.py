"""What a schedule's run reads, scores with and writes."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from siftwell.errors import InputError
from siftwell.files import ReadOptions, read_reviews, review_columns
from siftwell.files.cells import cell_text
from siftwell.files.columns.choice import ColumnChoice
from siftwell.files.columns.dates_and_stars import with_dates_and_stars
from siftwell.records import string_array
from siftwell.settings import Settings
from siftwell.store.sealing import unseal
from siftwell.store.user_database import Rows, parse_source_url, run_query


@dataclass(frozen=True)
class Plan:
    """Paths are absolute. A plan reads either `files` or `query`."""

    source: str
    options: ReadOptions
    files: Sequence[str] = ()
    query: str | None = None
    database: str | None = None  # For showing only: it holds no credentials.
    sealed_url: str | None = None
    model: str | None = None  # None is whichever is promoted when a run starts.
    threshold: float | None = None
    snapshot: bool = False
    export_folder: str | None = None
    export_format: str = "parquet"
    export_table: str | None = None
    export_database: str | None = None  # As `database`.
    sealed_export_url: str | None = None
    review_folder: str | None = None
    review_format: str = "xlsx"
    review_limit: int | None = None

    @property
    def folders(self) -> list[str]:
        """Those that it writes to."""
        return list(dict.fromkeys(filter(None, (self.export_folder, self.review_folder))))

    @classmethod
    def restore(cls, stored: Mapping[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`."""
        return cls(**{**stored, "options": ReadOptions(**stored["options"])})


def read_input(
    plan: Plan, settings: Settings, notify: Callable[[str], None]
) -> Generator[pa.Table, None, None]:
    """Tables as `read_reviews` gives them. Close the generator to let go of the database."""
    if plan.query is None or plan.sealed_url is None:
        yield from read_reviews(plan.files, plan.options, notify)
        return
    url = parse_source_url(unseal(settings, plan.sealed_url))
    choice = ColumnChoice(review_columns(plan.options), plan.options, notify)
    with run_query(url, plan.query, settings.load_timeout_seconds) as (names, parts):
        try:
            places = choice.choose(names)
            tables = (_table(rows, places, choice) for rows in parts)
            yield from with_dates_and_stars(tables, plan.options)
        except InputError as error:
            raise error.reworded("The query: {}".format) from None


def _table(rows: Rows, places: Mapping[str, int], choice: ColumnChoice) -> pa.Table:
    found = {}
    for key, at in places.items():
        cells = [row[at] for row in rows]
        found[key] = _strings(cells) if (typed := _typed(cells, key, choice)) is None else typed
    return pa.table(choice.completed(pa.table(found)))


def _typed(cells: list[Any], key: str, choice: ColumnChoice) -> pa.Array | None:
    """A kept column in the type of its values. A part with only nulls leaves that open."""
    if not choice.keeps_type(key, pa.int64()):
        return None
    # SQLite lets a column mix types, and those become text.
    with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
        typed = pa.array(cells)
        if typed.type == pa.null() or choice.keeps_type(key, typed.type):
            return typed
    return None


def _strings(cells: list[Any]) -> pa.Array:
    """As from a file, an empty cell is null."""
    try:
        strings = pa.array(cells, pa.string())
    except pa.ArrowException:
        decoded = (cell.decode(errors="replace") if type(cell) is bytes else cell for cell in cells)
        strings = string_array(map(cell_text, decoded))
    return pc.if_else(pc.equal(strings, ""), None, strings)
