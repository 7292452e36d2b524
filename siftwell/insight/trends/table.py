"""A source's reviews counted by period, group and label: what command, route and page all show."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from typing import Any

from siftwell.review.agreement import wilson_interval
from siftwell.store.database import Database
from siftwell.store.insight.counts import Count, Per, count_reviews
from siftwell.store.insight.slices import POLARITIES, Shape, Slice, read_shape
from siftwell.store.review.models import CANNOT_JUDGE

_WIDEST_UNSAID = 0.05


@dataclass(frozen=True)
class Share:
    """A share of the reviews that have a label, with its 95% interval."""

    share: float
    low: float
    high: float

    @property
    def is_rough(self) -> bool:
        """Whether it rests on so few reviews that the interval should be shown."""
        return self.high - self.low > _WIDEST_UNSAID


@dataclass
class Cell:
    """The reviews of one period and group."""

    reviews: int = 0
    waiting: int = 0
    labels: Counter[str] = field(default_factory=Counter)

    @property
    def labelled(self) -> int:
        return self.labels.total() - self.labels[CANNOT_JUDGE]

    def count(self, labels: Iterable[str]) -> int:
        return sum(self.labels[label] for label in labels)

    def share(self, labels: Iterable[str]) -> Share | None:
        if not (size := self.labelled):
            return None
        share = self.count(labels) / size
        return Share(share, *wilson_interval(share, size))

    def add(self, count: Count) -> None:
        self.reviews += count.reviews
        self.waiting += count.waiting
        if count.label is not None:
            self.labels[count.label] += count.reviews


@dataclass(frozen=True)
class Trends:
    by: str | None
    labels: Sequence[str]
    negative: Sequence[str]  # The labels that count as a complaint.
    counts: Sequence[Count]

    @property
    def shared(self) -> list[str]:
        """The labels that have a share."""
        return [label for label in self.labels if label != CANNOT_JUDGE]

    @property
    def total(self) -> Cell:
        total = Cell()
        for count in self.counts:
            total.add(count)
        return total

    @cached_property
    def cells(self) -> dict[tuple[date, str | None], Cell]:
        """By period and group, in that order. Those with no review are absent."""
        cells: dict[tuple[date, str | None], Cell] = defaultdict(Cell)
        for count in self.counts:
            cells[count.period, count.group].add(count)
        return dict(sorted(cells.items(), key=lambda each: (each[0][0], each[0][1] or "")))

    def totals(self) -> dict[date, Cell]:
        """By period, over all groups."""
        totals: dict[date, Cell] = defaultdict(Cell)
        for count in self.counts:
            totals[count.period].add(count)
        return dict(totals)

    def as_json(self) -> list[dict[str, Any]]:
        return [
            {
                "period": period.isoformat(),
                **({} if self.by is None else {self.by: group}),
                "reviews": cell.reviews,
                **{label: cell.labels[label] for label in self.labels},
                "waiting": cell.waiting,
                "shares": {
                    label: {name: round(each, 4) for name, each in vars(share).items()}
                    for label in self.shared
                    if (share := cell.share([label]))
                },
            }
            for (period, group), cell in self.cells.items()
        ]


def read_trends(
    database: Database, part: Slice, per: Per, shape: Shape | None = None, fewest: int = 1
) -> Trends:
    """By final label, split by `part.by`. Groups with under `fewest` reviews are left out."""
    with database.read() as connection:
        shape = shape or read_shape(connection, part.source)
        counts = count_reviews(connection, shape, part, per, fewest)
    usual = POLARITIES if shape.is_by_aspect(part.by) else shape.labels
    others = {count.label for count in counts if count.label is not None}.difference(usual)
    return Trends(part.by, [*usual, *sorted(others)], shape.negative, counts)


def period_of(day: date, per: Per, later: int = 0) -> date:
    """The first day of the period that holds a day, or of the one so many periods later."""
    if per == Per.MONTH:
        year, month = divmod(max(12, 12 * day.year + day.month - 1 + later), 12)
        return date(year, month + 1, 1) if year <= date.max.year else date.max
    days = later if per == Per.DAY else 7 * later - day.weekday()
    return date.fromordinal(min(max(day.toordinal() + days, 1), date.max.toordinal()))


def last_day_of(period: date, per: Per) -> date:
    return max(period, period_of(period, per, 1) - timedelta(1))
