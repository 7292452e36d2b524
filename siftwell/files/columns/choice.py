"""What every format's reader is asked for, and the shape of its answer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa

from siftwell.files.columns.names import (
    Column,
    check_width,
    find_column,
    listing,
    matches,
    rank_of,
    spelling,
)
from siftwell.files.columns.parts import Joiner, Role, find_parts, stands_in_for_text
from siftwell.files.limits import MAX_COLUMNS
from siftwell.files.options import ReadOptions
from siftwell.records import keeps_type, without_nul

ROW_COLUMN = "_row"


@dataclass
class ColumnChoice:
    """Chooses the columns of one file, or of one query's rows.

    A reader answers with tables of the columns that `choose` names, then `ROW_COLUMN`.
    Its errors and notes leave out the file's name, which the caller puts in front.
    """

    columns: Sequence[Column]
    options: ReadOptions
    notify: Callable[[str], None]
    partitions: Mapping[str, str | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._joiners: dict[str, Joiner] = {}
        self._constants: dict[str, str | None] = {}

    def choose(self, names: Sequence[str]) -> dict[str, int]:
        """What to call each column that is to be read, and its position. Tells the user."""
        check_width(len(names))
        chosen: dict[str, int] = {}
        notes = []
        for column in self.columns:
            shown = partial(_shown, column, names)
            name = column.name if column.is_kept else column.name.lstrip("_")
            if column.holds_words:
                parts = find_parts(column, names)
                joiner = self._joiners[column.name] = Joiner(column, parts, shown, self.notify)
                chosen |= {key: at for at, key in joiner.keys.items()}
                bodies = [part.at for part in parts if part.role == Role.BODY or column.given]
                places = bodies or [part.at for part in parts if part.role != Role.TITLE]
            elif partition := self._partition(column, names):
                self._constants[column.name] = self.partitions[partition]
                notes.append(f"{name} from the folder {partition}=")
                continue
            elif (at := self._position(column, names)) is not None:
                chosen[column.name], places = at, [at]
            else:
                notes += [] if column.is_rare else [f"no {column.name} column"]
                continue
            others = [n for at, n in enumerate(names) if at not in places and rank_of(column, n)]
            passed_over = f" (not {listing(others)})" if others and not column.given else ""
            notes.append(f"{name} from {' + '.join(map(shown, places))}{passed_over}")
        self.notify(", ".join(notes))
        return chosen

    def holding_words(self, key: str) -> Column | None:
        """The text column of which a key from `choose` is the body, if it is one."""
        joiners = (self._joiners.get(column.name) for column in self.columns)
        return next((each.column for each in joiners if each and each.needs(key)), None)

    def keeps_type(self, key: str, kind: pa.DataType) -> bool:
        """Whether a reader is to leave a column from `choose` in this type, and not spell it."""
        return keeps_type(kind) and any(each.is_kept and each.name == key for each in self.columns)

    def completed(self, found: pa.Table) -> dict[str, pa.ChunkedArray]:
        """Every wanted column, without NUL, from a table of those that `choose` named."""
        present, cells = set(found.column_names), {}
        for name in (column.name for column in self.columns):
            if name in self._joiners:
                cells[name] = without_nul(self._joiners[name].text(found))
            elif name in present:
                is_text = found[name].type == pa.string()
                cells[name] = without_nul(found[name]) if is_text else found[name]
            else:
                constant = pa.scalar(self._constants.get(name), pa.string())
                cells[name] = without_nul(pa.repeat(constant, len(found)))
        return cells

    def recognised(self, names: Sequence[str]) -> int:
        """How many wanted columns these names seem to hold; none without one that is needed."""
        names = names[:MAX_COLUMNS]
        if self.sureness(names) == 0:
            return 0
        firsts = (next((name for name in names if rank_of(c, name)), None) for c in self.columns)
        return len(set(firsts) - {None}) + 2 * self._has_stand_in(names)

    def sureness(self, names: Sequence[str]) -> int:
        """How surely the best of these names means a needed column: from 0, not at all, to 4."""
        needed = [column for column in self.columns if column.required or column.given]
        ranks = (rank_of(column, name) for column in needed or self.columns for name in names)
        surest = max((4 - rank[0] for rank in ranks if rank), default=0)
        return 2 if surest < 2 and self._has_stand_in(names) else surest

    def _has_stand_in(self, names: Sequence[str]) -> bool:
        return any(column.joins for column in self.columns) and stands_in_for_text(names)

    def _partition(self, column: Column, names: Sequence[str]) -> str | None:
        """A folder such as `market=de` stands in for a column that the file lacks."""
        if not self.partitions or matches(column, names):
            return None
        if column.name == "id" and not column.given:  # It would give every row the same one.
            return None
        return next((name for name in self.partitions if rank_of(column, name)), None)

    def _position(self, column: Column, names: Sequence[str]) -> int | None:
        at = find_column(column, names)
        if at is None and column.name == "id" and not self.options.no_join:
            # In SurveyMonkey's exports a respondent has one row. Elsewhere there may be many.
            spellings = list(map(spelling, names))
            if {"respondentid", "collectorid"}.issubset(spellings):
                return spellings.index("respondentid")
        return at


def _shown(column: Column, names: Sequence[str], at: int) -> str:
    """Notes are logged, and what stands above a column that was given by number may be a cell."""
    by_number = column.given and not rank_of(column, names[at])
    return f"column {at + 1}" if by_number else repr(names[at].strip())


def numbered(columns: dict[str, pa.Array], numbers: Sequence[int] | pa.Array) -> pa.Table:
    return pa.table({**columns, ROW_COLUMN: pa.array(numbers, pa.int64())})
