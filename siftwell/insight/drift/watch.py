"""The duty that measures each source's days, and warns of a shift once."""

import logging
from dataclasses import asdict
from functools import cache, partial
from typing import TYPE_CHECKING

import pyarrow as pa

from siftwell.errors import BundleError
from siftwell.insight.drift.profiles import Profile, pool
from siftwell.insight.drift.shifts import (
    FEWEST_REVIEWS,
    USUAL_DAYS,
    Reference,
    Shift,
    describe,
    find_shifts,
    is_enough,
    usual_days,
)
from siftwell.models.bundle import parse_bundle
from siftwell.store.database import Database
from siftwell.store.insight import drift
from siftwell.store.insight.drift import DayState, Findings, SourceDay, WordPlace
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
    earlier = database.fetch(drift.earlier_days, day, FEWEST_REVIEWS, _HISTORY_DAYS)
    usual = usual_days((past, bool(past.findings.shifts)) for past in earlier)
    pooled = pool([_profile_of(past.findings) for past in usual]) if usual else None
    if pooled:
        shifts = find_shifts(profile, pooled, Reference.USUAL_DAYS)
        if shifts:
            words += _phrases(
                sample, database.fetch(drift.sample_day, usual[-1].day, SAMPLE_SIZE)[1]
            )
    else:
        shifts, phrases = _judge_new(database, reader, day, profile, is_first_day=not earlier)
        words += phrases
    calm = DayState.STEADY if is_enough(profile, pooled) else DayState.TOO_FEW
    baseline = reader.manifest.baseline
    findings = Findings(
        reviews=reviews,
        state=DayState.SHIFTED if shifts else calm,
        profile=profile.model_dump(exclude={"word_counts"}),
        word_counts=profile.word_counts,
        baseline=baseline.model_dump() if baseline else None,
        shifts=[asdict(shift) for shift in shifts],
    )
    is_news = bool(shifts) and not (earlier and earlier[-1].findings.state == DayState.SHIFTED)
    with database.write() as connection:
        day_id = drift.save_day(connection, day, findings, words)
        if not (is_news and drift.mark_warned(connection, day_id)):
            return
        event = {"source": day.source or None, "model": day.model, "day": day.day.isoformat()}
        details = {"reviews": reviews, "shifts": findings.shifts, "summary": describe(shifts)}
        queue_event(connection, Event.DRIFT_WARNING, event | details)
    _log.warning("Drift in %s on %s. %s", day.source or "(no source)", day.day, describe(shifts))


def _judge_new(
    database: Database,
    reader: "SampleReader",
    day: SourceDay,
    profile: Profile,
    *,
    is_first_day: bool,
) -> tuple[list[Shift], list[WordPlace]]:
    """The shifts and new phrases of a source that has no usual days yet."""
    baseline = reader.manifest.baseline
    shifts = find_shifts(profile, baseline, Reference.BASELINE) if baseline else []
    if not is_first_day or day.jobs == 1:
        return shifts, []
    # On a source's first day, its first job is all that is known of it.
    first, later = (
        database.fetch(drift.sample_day, day, SAMPLE_SIZE, first_job=is_first)[1]
        for is_first in (True, False)
    )
    shifts += find_shifts(reader.read(later)[0], reader.read(first)[0], Reference.FIRST_JOB)
    return shifts, _phrases(later, first) if shifts else []


def _phrases(sample: pa.Table, usual: pa.Table) -> list[WordPlace]:
    from siftwell.insight.drift.reading import new_phrases

    return new_phrases(sample, usual)


def _profile_of(findings: Findings) -> Profile:
    return Profile(**findings.profile, word_counts=tuple(findings.word_counts))
