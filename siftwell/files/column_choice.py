"""What every format's reader is asked for, and the shape of its answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from siftwell.files.columns import Column, check_width, find_column, listing, rank_of
from siftwell.files.limits import MAX_COLUMNS
from siftwell.files.options import ReadOptions

ROW_COLUMN = "_row"


@dataclass(frozen=True)
class ColumnChoice:
    """A reader answers with tables of the chosen string columns, then `ROW_COLUMN`.

    Its errors and notes leave out the file's name, which the caller puts in front.
    """

    columns: Sequence[Column]
    options: ReadOptions
    notify: Callable[[str], None]

    def choose(self, names: Sequence[str]) -> dict[str, int]:
        """The position of each wanted column that the file has. Tells the user which they are."""
        check_width(len(names))
        found = [(column, find_column(column, names)) for column in self.columns]
        self.notify(", ".join(_choice(column, at, names) for column, at in found))
        return {column.name: at for column, at in found if at is not None}

    def recognised(self, names: Sequence[str]) -> int:
        """How many wanted columns these names seem to hold; none without one that is needed."""
        names = names[:MAX_COLUMNS]
        if self.sureness(names) == 0:
            return 0
        firsts = (next((name for name in names if rank_of(c, name)), None) for c in self.columns)
        return len(set(firsts) - {None})

    def sureness(self, names: Sequence[str]) -> int:
        """How surely the best of these names means a needed column: from 0, not at all, to 4."""
        needed = [column for column in self.columns if column.required or column.given]
        ranks = (rank_of(column, name) for column in needed or self.columns for name in names)
        return max((4 - rank[0] for rank in ranks if rank), default=0)


def _choice(column: Column, at: int | None, names: Sequence[str]) -> str:
    if at is None:
        return f"no {column.name} column"
    if not rank_of(column, names[at]):
        # It was given by number, so its name may be anything. Notes are logged.
        return f"{column.name} from column {at + 1}"
    others = [name for name in names if name != names[at] and rank_of(column, name)]
    passed_over = f" (not {listing(others)})" if others and not column.given else ""
    return f"{column.name} from {names[at].strip()!r}{passed_over}"


def numbered(columns: dict[str, pa.Array], numbers: Sequence[int] | pa.Array) -> pa.Table:
    return pa.table({**columns, ROW_COLUMN: pa.array(numbers, pa.int64())})
