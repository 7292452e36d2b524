"""The duty that warns when a source's or a group's negative share rises beyond chance."""

import json
import logging
import time
from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import date
from functools import cache
from typing import TYPE_CHECKING

import pyarrow as pa

from siftwell.errors import InputError
from siftwell.insight.phrases import spelt
from siftwell.insight.trends.table import Trends, last_day_of, period_of, read_trends
from siftwell.store.database import Database
from siftwell.store.insight import warnings
from siftwell.store.insight.counts import Per
from siftwell.store.insight.slices import STARS, Shape, Slice, read_shape, source_names
from siftwell.store.webhooks import Event, queue_event

if TYPE_CHECKING:
    from siftwell.insight.trends.rises import Rise

_log = logging.getLogger(__name__)

# A column, and a value of it.
Group = tuple[str, str]

_WEEKS_WATCHED = 2
_MOST_A_WEEK = 5
_PHRASES_NAMED = 5
# Beside a warning of the whole source, a group is news only if it rose so many times as far.
_STANDS_OUT = 2
_LEASE_SECONDS = 600
# A source that changes all day rests this many times as long as a look at it takes.
_REST = 20


def watch_trends(database: Database) -> None:
    """Look at the sources that have changed. Any number of processes may do so at once."""
    for source, changed_at in database.fetch(warnings.changed_sources):
        if database.commit(warnings.begin_look, source, _LEASE_SECONDS):
            counting_seconds = _look_at(database, source)
            database.commit(warnings.end_look, source, changed_at, _REST * counting_seconds)


def prepare_phrases(database: Database) -> None:
    """Load what finds phrases, once there is a source, so that the first reader does not wait."""
    if database.fetch(source_names):
        _load_phrases()


@cache
def _load_phrases() -> None:
    from siftwell.insight.phrases.contrast import contrast

    contrast(pa.chunked_array([["ready"]]), [], 1)


def with_words(database: Database, body: str) -> str:
    """An outbox message as it is sent. That of a trend gets its group and phrases only now."""
    message = json.loads(body)
    if message["type"] != Event.TREND_WARNING:
        return body
    warning = database.fetch(warnings.warning_with_id, message["data"]["id"])
    phrases = [{"phrase": spelt(words), "reviews": count} for words, count in warning.phrases]
    data = asdict(warning) | {"period": warning.period.isoformat(), "phrases": phrases}
    return json.dumps(message | {"data": data})


def _look_at(database: Database, source: str) -> float:
    """Raise what is new in the source's latest weeks, and say how long counting them took."""
    # SciPy takes half a second to import, which a round with nothing new can do without.
    from siftwell.insight.trends.rises import USUAL_PERIODS, find_rises, tallies_until

    began = time.monotonic()
    shape = database.fetch(read_shape, source)
    if shape.latest is None:
        return 0
    first = period_of(shape.latest, Per.WEEK, 1 - _WEEKS_WATCHED - USUAL_PERIODS)
    splits = list(_splits(database, shape, Slice(source, first, shape.latest)))
    seconds = time.monotonic() - began
    for back in reversed(range(_WEEKS_WATCHED)):
        week = period_of(shape.latest, Per.WEEK, -back)
        tallies = {
            None if trends.by is None else (trends.by, group or ""): periods
            for trends in splits
            for group, periods in tallies_until(trends, week, Per.WEEK).items()
            if trends.by is None or group is not None
        }
        raised = database.fetch(warnings.warnings_of_week, source, week)
        for rise in _news(find_rises(tallies), raised):
            _warn(database, shape, source, week, rise)
    return seconds


def _splits(database: Database, shape: Shape, weeks: Slice) -> Iterator[Trends]:
    from siftwell.insight.trends.rises import FEWEST_REVIEWS

    # Stars say nearly what the label does, so a share within them means little.
    for by in (None, *(by for by, kept in shape.columns.items() if kept or by != STARS)):
        try:
            yield read_trends(database, replace(weeks, by=by), Per.WEEK, shape, 2 * FEWEST_REVIEWS)
        except InputError:
            _log.warning("The column %r of %s has too many groups to watch.", by, weeks.source)


def _news(rises: "list[Rise[Group]]", raised: list[warnings.TrendWarning]) -> "list[Rise[Group]]":
    clear = [rise for rise in rises if rise.beyond_chance]
    whole = [rise for rise in clear if rise.group is None]
    least = _STANDS_OUT * whole[0].size if whole else 0
    groups = [rise for rise in clear if rise.group and rise.size >= least]
    known = {each.by and (each.by, each.group) for each in raised}
    # A warning whose group has been erased may have been of any value of its column.
    news = [
        rise
        for rise in whole + groups
        if rise.group not in known and not (rise.group and (rise.group[0], None) in known)
    ]
    room = max(0, _MOST_A_WEEK - len(raised))
    return [rise for at, rise in enumerate(news) if at < room or rise.group is None]


def _warn(database: Database, shape: Shape, source: str, week: date, rise: "Rise[Group]") -> None:
    from siftwell.insight.trends.complaints import find_complaints

    by, group = rise.group or (None, None)
    part = Slice(source, week, last_day_of(week, Per.WEEK), by, group)
    found = find_complaints(database, part, _PHRASES_NAMED)
    # Where nothing is new, more people are making the usual complaints.
    new, typical = (
        [each for each in side.phrases if each.beyond_chance] for side in (found.new, found.typical)
    )
    phrases = [{"reviews": each.reviews, "places": each.places} for each in new or typical]
    counts = {
        "reviews": rise.latest.labelled,
        "negative": rise.latest.negative,
        "reviews_before": rise.before.labelled,
        "negative_before": rise.before.negative,
    }
    with database.write() as connection:
        number = warnings.save_warning(connection, shape, part, counts, phrases)
        queue_event(connection, Event.TREND_WARNING, {"id": number, "source": source})
    where = f"a group by {by!r} of {source}" if by else source
    shares = (100 * each.share for each in (rise.before, rise.latest))
    _log.warning(
        "In %s, the negative share rose from %.0f%% to %.0f%% in the week of %s.",
        where,
        *shares,
        week,
    )
