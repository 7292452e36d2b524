"""The drift report, from what the watch has stored."""

from dataclasses import dataclass
from typing import Any

from siftwell.insight.drift.profiles import Sample
from siftwell.insight.drift.shifts import Shift, describe
from siftwell.insight.phrases import spelt
from siftwell.models.manifest import Baseline
from siftwell.store.access.reach import EVERYWHERE, Reach
from siftwell.store.database import Database
from siftwell.store.insight.drift import DayState, recent_days, recent_sources, shifted_sources

DEFAULT_DAYS = 14


@dataclass(frozen=True)
class Word:
    word: str
    reviews: int


@dataclass(frozen=True)
class DayReport:
    day: str
    model: str
    state: DayState
    reviews: int
    sample: Sample
    baseline: Baseline | None
    unknown_words: list[Word]
    phrases: list[Word]
    shifts: list[Shift]
    summary: str


@dataclass(frozen=True)
class SourceReport:
    source: str | None
    warning: bool
    days: list[DayReport]  # Newest first.

    @property
    def state(self) -> DayState:
        return DayState.SHIFTED if self.warning else self.days[0].state


def source_warnings(
    database: Database, days: int = DEFAULT_DAYS, reach: Reach = EVERYWHERE
) -> dict[str, bool]:
    """Each recent source, "" for none, and whether it has a warning. Those that do come first."""
    with database.read() as connection:
        shifted = shifted_sources(connection)
        names = filter(reach.has_source, recent_sources(connection, days))
    warnings = {name: shifted.get(name, False) for name in names}
    return dict(sorted(warnings.items(), key=lambda each: (not each[1], each[0])))


def drift_report(
    database: Database,
    days: int = DEFAULT_DAYS,
    source: str | None = None,
    limit: int | None = None,
    reach: Reach = EVERYWHERE,
) -> list[SourceReport]:
    warnings = source_warnings(database, days, reach)
    names = [name for name in warnings if source in (None, name)][:limit]
    reports = {name: SourceReport(name or None, warnings[name], []) for name in names}
    for row in database.fetch(recent_days, days, names):
        reports[row["source"]].days.append(_day_report(row))
    return [report for report in reports.values() if report.days]


def _day_report(row: dict[str, Any]) -> DayReport:
    shifts = [Shift(**shift) for shift in row["shifts"]]
    return DayReport(
        day=row["day"].isoformat(),
        model=row["model"],
        state=DayState(row["state"]),
        reviews=row["reviews"],
        sample=Sample(**row["profile"]),
        baseline=Baseline(**row["baseline"]) if row["baseline"] else None,
        unknown_words=_words(row["unknown_words"]),
        phrases=_words(row["phrases"]),
        shifts=shifts,
        summary=describe(shifts),
    )


def _words(found: list[tuple[str, int]]) -> list[Word]:
    return [Word(spelt(word), count) for word, count in found]
