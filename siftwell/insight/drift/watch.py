"""The duty that measures each source's days, and warns of a shift once."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache, partial
from typing import TYPE_CHECKING

from siftwell.errors import BundleError
from siftwell.insight.drift.profiles import Profile, pool
from siftwell.insight.drift.shifts import (
    FEWEST_REVIEWS,
    USUAL_DAYS,
    Reference,
    Shift,
    describe,
    find_shifts,
    usual_days,
)
from siftwell.models.bundle import parse_bundle
from siftwell.store.database import Database
from siftwell.store.insight import drift
from siftwell.store.insight.drift import DayState, Findings, SourceDay
from siftwell.store.registry import read_bundle_files
from siftwell.store.webhooks import Event, queue_event

if TYPE_CHECKING:
    from siftwell.insight.drift.reading import SampleReader

_log = logging.getLogger(__name__)

SAMPLE_SIZE = 2_000
# Enough days to hold the usual ones, even if each is followed by a run of shifted ones.
_HISTORY_DAYS = USUAL_DAYS * (USUAL_DAYS + 1)


def watch_drift(database: Database) -> None:
    """Measure the days that have new jobs. Any number of processes may do so at once."""
    reader_for = cache(partial(_load_reader, database))
    for day in database.fetch(drift.unmeasured_days):
        try:
            _measure(database, reader_for(day.model), day)
        except BundleError as error:
            _log.warning("Drift is not measured for the model %s. %s", day.model, error)


def _load_reader(database: Database, model: str) -> "SampleReader":
    # The tokenizer brings Numba, which a round with nothing to measure can do without.
    from siftwell.insight.drift.reading import SampleReader

    return SampleReader(parse_bundle(database.fetch(read_bundle_files, model)))


def _measure(database: Database, reader: "SampleReader", day: SourceDay) -> None:
    reviews, sample = database.fetch(drift.sample_day, day, SAMPLE_SIZE)
    profile, words = reader.read(sample)
    earlier = database.fetch(drift.earlier_findings, day, _HISTORY_DAYS)
    shifts = _judge(database, reader, day, profile, earlier)
    state = DayState.SHIFTED if shifts else DayState.STEADY
    baseline = reader.manifest.baseline
    findings = Findings(
        reviews=reviews,
        state=state if profile.rows >= FEWEST_REVIEWS else DayState.TOO_FEW,
        profile=profile.model_dump(exclude={"word_counts"}),
        word_counts=profile.word_counts,
        baseline=baseline.model_dump() if baseline else None,
        shifts=[asdict(shift) for shift in shifts],
    )
    is_news = bool(shifts) and not (earlier and earlier[-1].state == DayState.SHIFTED)
    with database.write() as connection:
        day_id = drift.save_day(connection, day, findings, words)
        if not (is_news and drift.mark_warned(connection, day_id)):
            return
        event = {"source": day.source or None, "model": day.model, "day": day.day.isoformat()}
        details = {"reviews": reviews, "shifts": findings.shifts, "summary": describe(shifts)}
        queue_event(connection, Event.DRIFT_WARNING, event | details)
    _log.warning("Drift in %s on %s. %s", day.source or "(no source)", day.day, describe(shifts))


def _judge(
    database: Database,
    reader: "SampleReader",
    day: SourceDay,
    profile: Profile,
    earlier: Sequence[Findings],
) -> list[Shift]:
    usual = usual_days(
        (Profile(**past.profile, word_counts=tuple(past.word_counts)), bool(past.shifts))
        for past in earlier
    )
    if usual:
        return find_shifts(profile, pool(usual), Reference.USUAL_DAYS)
    baseline = reader.manifest.baseline
    shifts = find_shifts(profile, baseline, Reference.BASELINE) if baseline else []
    if shifts or earlier or day.jobs == 1:
        return shifts
    # On a source's first day, its first job is all that is known of it.
    first, later = (
        reader.read(database.fetch(drift.sample_day, day, SAMPLE_SIZE, first_job=is_first)[1])[0]
        for is_first in (True, False)
    )
    return find_shifts(later, first, Reference.FIRST_JOB)
