"""The trends page: a chart of a source, the groups that got worse, and what they complain of."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from siftwell.api.access import TheService
from siftwell.api.pages.guards import Visitor
from siftwell.api.pages.rendering import FormFields, address, page, render
from siftwell.api.pages.signing_in import to_sign_in
from siftwell.errors import InputError
from siftwell.insight.trends.rises import USUAL_PERIODS, Tally, find_rises, tallies_until
from siftwell.insight.trends.table import Cell, Trends, last_day_of, period_of, read_trends
from siftwell.store.database import Database
from siftwell.store.insight.counts import Per
from siftwell.store.insight.slices import NEGATIVE, Shape, Slice, read_shape, source_names

router = APIRouter()

_USUALLY_SHOWN = {Per.DAY: 42, Per.WEEK: 26, Per.MONTH: 18}
_MOST_PERIODS = 1_000
_MOST_GROUPS = 200
# The last period is often just begun. With under this share of the one before, that one leads.
_BEGUN = 1 / 3


class Choices(FormFields):
    source: str | None = None
    per: Per = Per.WEEK
    by: str | None = None
    group: str | None = None
    since: date | None = None
    until: date | None = None
    period: date | None = None  # Any day of the period that the figures are of.


@dataclass(frozen=True)
class Row:
    """A group in the chosen period, beside the periods before."""

    group: str
    cell: Cell
    before: Tally
    rise: float | None = None
    has_risen: bool = False
    beyond_chance: bool = False


@dataclass(frozen=True)
class View:
    choices: Choices
    shape: Shape
    part: Slice
    trends: Trends  # Of the chosen group, or of all.
    periods: dict[date, Cell]  # Oldest first, with no gaps.
    period: date
    whole: Row
    groups: list[Row]  # Those that got worse first.

    def here(self, **changes: object) -> str:
        return address("trends", **self.choices.model_dump() | changes)

    def within(self, period: date | None, **changes: object) -> dict[str, Any]:
        """The query for a period's reviews, or with None for those of all periods."""
        part = self.part
        if period:
            last = min(last_day_of(period, self.choices.per), part.until or date.max)
            part = replace(part, since=max(period, part.since or date.min), until=last)
        query = {name: vars(part)[name] for name in ("source", "since", "until", "group")} | changes
        return query | {"by": None if query["group"] is None else part.by}

    def behind(self, period: date | None, **changes: object) -> str:
        return address("reviews", **self.within(period, **changes))

    def before(self, **changes: object) -> str:
        """The link to the reviews of the periods that the chosen one is compared with."""
        first, last = (period_of(self.period, self.choices.per, at) for at in (-USUAL_PERIODS, -1))
        days = {"since": self.within(max(first, min(self.periods)))["since"]}
        return self.behind(last, **days, **changes)

    def name(self, period: date) -> str:
        if self.choices.per == Per.MONTH:
            return f"{period:%B %Y}"
        return f"{'Week of ' * (self.choices.per == Per.WEEK)}{period.day} {period:%b %Y}"

    def chart(self) -> dict[str, Any]:
        negative = self.trends.negative
        lines = {NEGATIVE: negative} if self.has_complaints else {}
        lines |= {label: [label] for label in self.trends.shared if label not in negative}
        return {
            "chosen": list(self.periods).index(self.period),
            "periods": [
                {
                    "name": self.name(period),
                    "tick": f"{period:%b %Y}"
                    if self.choices.per == Per.MONTH
                    else f"{period.day} {period:%b}",
                    "reviews": cell.reviews,
                    "address": self.behind(period),
                }
                for period, cell in self.periods.items()
            ],
            "lines": [
                {
                    "label": label,
                    "points": [
                        (share := cell.share(labels))
                        and vars(share) | {"count": cell.count(labels)}
                        for cell in self.periods.values()
                    ],
                }
                for label, labels in lines.items()
            ],
        }

    @property
    def has_complaints(self) -> bool:
        return any(label in self.trends.labels for label in self.trends.negative)


@router.get("/trends")
def trends_page(
    request: Request, service: TheService, visitor: Visitor, choices: Annotated[Choices, Query()]
) -> Response:
    if visitor is None:
        return to_sign_in(request)
    sources = list(filter(visitor.reach.has_source, service.database.fetch(source_names)))
    choices.source = choices.source or next(iter(sources), None)
    shape = view = None
    if choices.source is not None:
        visitor.reach.require_source(choices.source)
        shape = service.database.fetch(read_shape, choices.source)
        choices.by = choices.by or shape.handy_column
        view = _view(service.database, choices.source, shape, choices)
    html = render(
        "trends/trends.html",
        reviewer=visitor.name,
        sources=sorted(sources),
        choices=choices,
        shape=shape,
        view=view,
        usual=USUAL_PERIODS,
    )
    return page(html)


def _view(database: Database, source: str, shape: Shape, choices: Choices) -> View | None:
    """None if there are no such reviews."""
    per, group = choices.per, choices.group
    last = choices.until or max(shape.latest or date.today(), choices.since or date.min)
    first = choices.since or period_of(
        min(last, choices.period or last), per, 1 - _USUALLY_SHOWN[per]
    )
    part = Slice(source, first, last, choices.by, group)
    shown = split = read_trends(database, replace(part, group=None), per, shape)
    if group is not None:
        shown = replace(
            split, counts=[each for each in split.counts if (each.group or "") == group]
        )
    elif shape.is_by_aspect(part.by):  # A review may have several aspects, or none.
        shown = read_trends(database, replace(part, by=None), per, shape)
    if not (totals := shown.totals()):
        return None

    periods = [min(totals)]
    while periods[-1] < max(totals):
        periods.append(period_of(periods[-1], per, 1))
        if len(periods) > _MOST_PERIODS:
            raise InputError(f"That is over {_MOST_PERIODS:,} {per}s. Choose fewer dates.")
    cells = {each: totals.get(each, Cell()) for each in periods}
    period = choices.period and period_of(choices.period, per)
    if period not in cells:
        latest = periods[-2:]
        is_begun = cells[latest[-1]].reviews < _BEGUN * cells[latest[0]].reviews
        period = latest[0] if is_begun else latest[-1]
    together = replace(shown, counts=[each._replace(group=None) for each in shown.counts])
    (whole,) = _rows(together, period, per) or [Row("", Cell(), Tally(0, 0))]
    groups = _rows(split, period, per) if part.by else []
    return View(choices, shape, part, shown, cells, period, whole, groups[:_MOST_GROUPS])


def _rows(trends: Trends, period: date, per: Per) -> list[Row]:
    """Those that rose, the clearest first, and then the others by their number of reviews."""
    tallies = {group or "": each for group, each in tallies_until(trends, period, per).items()}
    rises = {rise.group: rise for rise in find_rises(dict(tallies.items()))}
    ranks = {group: rank for rank, group in enumerate(rises)}
    rows = []
    for group, (*earlier, latest) in tallies.items():
        before = Tally(*map(sum, zip(*earlier, strict=True)))
        rise = latest.share - before.share if latest.labelled and before.labelled else None
        is_clear = group in rises and rises[group].beyond_chance
        cell = trends.cells[period, group or None]
        rows.append(Row(group, cell, before, rise, group in rises, is_clear))
    return sorted(rows, key=lambda row: (ranks.get(row.group, len(ranks)), -row.cell.reviews))
