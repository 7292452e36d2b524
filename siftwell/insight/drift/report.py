"""The drift report, from what the watch has stored."""

from dataclasses import dataclass
from typing import Any

from siftwell.insight.drift.shifts import Shift, describe
from siftwell.models.manifest import Baseline
from siftwell.store.database import Database
from siftwell.store.insight.drift import DayState, recent_days, recent_sources, shifted_sources

DEFAULT_DAYS = 14


@dataclass(frozen=True)
class UnknownWord:
    word: str
    reviews: int


@dataclass(frozen=True)
class DayReport:
    day: str
    model: str
    state: DayState
    reviews: int
    sample: Baseline
    baseline: Baseline | None
    unknown_words: list[UnknownWord]
    shifts: list[Shift]
    summary: str


@dataclass(frozen=True)
class SourceReport:
    source: str | None
    warning: bool
    days: list[DayReport]  # Newest first.


def source_warnings(database: Database, days: int = DEFAULT_DAYS) -> dict[str, bool]:
    """Each recent source, "" for none, and whether it has a warning. Those that do come first."""
    with database.read() as connection:
        shifted = shifted_sources(connection)
        warnings = {name: shifted.get(name, False) for name in recent_sources(connection, days)}
    return dict(sorted(warnings.items(), key=lambda each: (not each[1], each[0])))


def drift_report(
    database: Database,
    days: int = DEFAULT_DAYS,
    source: str | None = None,
    limit: int | None = None,
) -> list[SourceReport]:
    warnings = source_warnings(database, days)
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
        sample=Baseline(**row["profile"]),
        baseline=Baseline(**row["baseline"]) if row["baseline"] else None,
        unknown_words=[UnknownWord(word.lower(), count) for word, count in row["unknown_words"]],
        shifts=shifts,
        summary=describe(shifts),
    )
