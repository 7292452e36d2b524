"""`siftwell trends`."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING

import click

from siftwell.cli.terminal import printable
from siftwell.insight.trends.table import Cell, Trends, read_trends
from siftwell.service import Service
from siftwell.store.insight.counts import Per
from siftwell.store.insight.slices import Slice

if TYPE_CHECKING:
    from siftwell.insight.trends.complaints import Complaints

_DATE = click.DateTime(["%Y-%m-%d"])
_GROUP_WIDTH = 30


@click.command()
@click.option("--source", metavar="NAME", required=True, help="Whose reviews to count.")
@click.option("--by", metavar="COLUMN", help="Split by a kept column, language, stars or aspect.")
@click.option("--group", metavar="VALUE", help="Keep to one value of --by.")
@click.option(
    "--per",
    type=click.Choice([each.value for each in Per]),
    default=Per.WEEK.value,
    show_default=True,
    help="The length of a period. Weeks start on Monday.",
)
@click.option("--since", type=_DATE, metavar="DATE", help="The first day, by the reviews' dates.")
@click.option("--until", type=_DATE, metavar="DATE", help="The last day.")
@click.option("--phrases", is_flag=True, help="Show what sets the negative reviews apart instead.")
@click.option("--json", "as_json", is_flag=True, help="Print an object for each period and group.")
def trends(
    source: str,
    by: str | None,
    group: str | None,
    per: str,
    since: datetime | None,
    until: datetime | None,
    phrases: bool,
    as_json: bool,
) -> None:
    """Show the share of each final label among a source's current reviews, over time."""
    first, last = (moment.date() if moment else None for moment in (since, until))
    part = Slice(source, first, last, by, group)
    found: Complaints | Trends
    with Service() as service:
        if phrases:
            # NLTK and the tokenizer take seconds to load.
            from siftwell.insight.trends.complaints import find_complaints

            found = find_complaints(service.database, part)
        else:
            found = read_trends(service.database, part, Per(per))
    if as_json:
        click.echo(json.dumps(found.as_json(), indent=2))
    else:
        lines = _table(found, per) if isinstance(found, Trends) else _phrases(found, bool(since))
        click.echo("\n".join(map(printable, lines)))


def _table(found: Trends, per: str) -> Iterator[str]:
    if not found.counts:
        yield "There are no such reviews."
        return
    names = [per] if found.by is None else [per, found.by]
    rows = [[*names, "reviews", *found.shared, "waiting"]]
    for (period, group), cell in found.cells.items():
        row = [period.isoformat(), printable(group or "(none)", _GROUP_WIDTH)][: len(names)]
        shares = (_share(cell, label) for label in found.shared)
        rows.append([*row, f"{cell.reviews:,}", *shares, f"{cell.waiting:,}"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(
            text.ljust(width) if at < len(names) else text.rjust(width)
            for at, (text, width) in enumerate(zip(row, widths, strict=True))
        )
    if any(text.endswith(")") for row in rows[1:] for text in row[len(names) :]):
        yield "In brackets, the 95% interval of a share that rests on few reviews."


def _share(cell: Cell, label: str) -> str:
    if (share := cell.share([label])) is None:
        return "-"
    interval = f" ({100 * share.low:.0f}-{100 * share.high:.0f})" if share.is_rough else ""
    return f"{share.share:.1%}{interval}"


def _phrases(found: "Complaints", has_start: bool) -> Iterator[str]:
    yield f"In {'a random sample of ' * found.sampled}{found.negative:,} negative reviews."
    for title, comparison in (
        ("New or growing, against {:,} complaints of the eight weeks before", found.new),
        ("Typical, against {:,} other reviews", found.typical),
    ):
        yield ""
        if comparison is found.new and not has_start:
            yield "To see what is new, give --since."
            continue
        yield f"{title.format(comparison.reviews)}:{'' if comparison.phrases else ' nothing.'}"
        for each in comparison.phrases:
            example = each.examples[0]
            doubt = "" if each.beyond_chance else "; it may be chance"
            yield f"{each.reviews:>8,}  {each.phrase}  ({each.elsewhere:,} there{doubt})"
            yield f"{'':12}{example.before}{example.words}{example.after}"
