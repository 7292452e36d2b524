"""`siftwell report`."""

from collections.abc import Iterator, Mapping
from itertools import groupby

import click
from pydantic_core import to_json

from siftwell.cli.terminal import printable
from siftwell.insight.drift.report import DEFAULT_DAYS, SourceReport, drift_report
from siftwell.insight.drift.watch import watch_drift
from siftwell.models.manifest import Baseline
from siftwell.registry.naming import model_titles
from siftwell.service import Service
from siftwell.store.access.reach import EVERYWHERE
from siftwell.store.sources.names import check_source

_BARS = " ▁▂▃▄▅▆▇█"
_ROW = "  {:<10}  {:<7}  {:>10}  {:>7}  {:>7}  {:<20}  {}"


@click.command()
@click.option("--source", metavar="NAME", help="Show this source alone.")
@click.option(
    "--days",
    type=click.IntRange(1, 3650),
    default=DEFAULT_DAYS,
    show_default=True,
    help="How far back to go.",
)
@click.option("--json", "as_json", is_flag=True, help="Print an object with a list of sources.")
def report(source: str | None, days: int, as_json: bool) -> None:
    """Show how each source's reviews look day by day, beside the model's baseline."""
    with Service() as service:
        if source:
            service.database.fetch(check_source, source, EVERYWHERE)
        watch_drift(service.database)
        sources = drift_report(service.database, days, source)
        models = model_titles(service.database)
    if as_json:
        click.echo(to_json({"sources": sources}, indent=2, ensure_ascii=True))
    elif sources:
        click.echo("\n\n".join("\n".join(map(printable, _lines(each, models))) for each in sources))
    else:
        jobs = "job" if source is None else f"job of the source {source!r}"
        click.echo(f"No {jobs} has ended in the last {days} days.")


def _lines(source: SourceReport, models: Mapping[str, str]) -> Iterator[str]:
    yield (source.source or "(no source)") + (": WARNING, it has shifted" if source.warning else "")
    yield _ROW.format(
        "day", "state", "reviews", "unknown", "flagged", "confidence, 0 to 1", "labels"
    )
    for model, days in groupby(source.days, lambda day: day.model):
        for day in days:
            state = day.state.replace("_", " ")
            yield _row(day.day, state, f"{day.reviews:,}", day.sample)
            if day.summary:
                yield f"{'':14}{day.summary}"
            for name, words in (("New phrases", day.phrases), ("Unknown words", day.unknown_words)):
                if words:
                    yield f"{'':14}{name}: {', '.join(each.word for each in words)}"
        if day.baseline:
            yield f"{_row('baseline', '', '', day.baseline)}  of {models[model]}"


def _row(day: str, state: str, reviews: str, figures: Baseline) -> str:
    if not figures.rows:
        return _ROW.format(day, state, reviews, "", "", "", "").rstrip()
    tallest = max(figures.confidence_shares)
    bars = "".join(
        _BARS[max(1, round(8 * share / tallest)) if share else 0]
        for share in figures.confidence_shares
    )
    labels = ", ".join(f"{label} {share:.0%}" for label, share in figures.label_shares.items())
    rates = (f"{figures.unknown_rate:.1%}", f"{figures.flagged_share:.1%}")
    return _ROW.format(day, state, reviews, *rates, bars, labels)
