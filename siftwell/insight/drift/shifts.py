"""What a day is compared with, and which differences are clear.

A shift is a difference that still exceeds its limit once the noise of sampling is taken off.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from siftwell.insight.drift.profiles import WORD_BINS, Profile
from siftwell.models.manifest import Baseline

FEWEST_REVIEWS = 20
USUAL_DAYS = 7


class Measure(StrEnum):
    UNKNOWN_RATE = "unknown_rate"
    FLAGGED_SHARE = "flagged_share"
    LABELS = "labels"
    CONFIDENCE = "confidence"
    WORDING = "wording"


class Reference(StrEnum):
    BASELINE = "baseline"
    USUAL_DAYS = "usual_days"
    FIRST_JOB = "first_job"


LIMITS = {
    Measure.UNKNOWN_RATE: 0.03,
    Measure.FLAGGED_SHARE: 0.10,
    Measure.LABELS: 0.20,
    Measure.CONFIDENCE: 0.20,
    Measure.WORDING: 0.02,
}
# Every single domain differs from a baseline of mixed ones, so only a gross difference counts.
BASELINE_LIMITS = {Measure.UNKNOWN_RATE: 0.10, Measure.FLAGGED_SHARE: 0.25}

_PHRASES = {
    Measure.UNKNOWN_RATE: "the unknown-token rate is up {:.0f} points",
    Measure.FLAGGED_SHARE: "the share flagged is up {:.0f} points",
    Measure.LABELS: "a label's share has moved {:.0f} points",
    Measure.CONFIDENCE: "confidence has moved in {:.0f}% of reviews",
    Measure.WORDING: "the wording has changed",
}
_REFERENCE_NAMES = {
    Reference.BASELINE: "the model's baseline",
    Reference.USUAL_DAYS: "the source's usual days",
    Reference.FIRST_JOB: "the source's first job",
}


@dataclass(frozen=True)
class Shift:
    measure: Measure
    against: Reference
    difference: float


@dataclass(frozen=True)
class Difference:
    size: float
    noise: float


def usual_days(history: Iterable[tuple[Profile, bool]]) -> list[Profile]:
    """From (profile, was shifted) pairs, oldest first, the days that the next is compared with.

    Shifted days stay out, so that one bad day does not make the good ones after it look odd,
    until so many come in a row that they are how the source now is.
    """
    usual: list[Profile] = []
    run: list[Profile] = []
    for profile, shifted in history:
        run = [*run, profile] if shifted else []
        if not shifted:
            usual.append(profile)
        elif len(run) == USUAL_DAYS:
            usual, run = run, []
    return usual[-USUAL_DAYS:]


def find_shifts(profile: Profile, reference: Baseline, against: Reference) -> list[Shift]:
    if min(profile.rows, reference.rows) < FEWEST_REVIEWS:
        return []
    limits = BASELINE_LIMITS if against == Reference.BASELINE else LIMITS
    return [
        Shift(measure, against, round(difference.size, 4))
        for measure, difference in differences(profile, reference).items()
        if measure in limits and difference.size - difference.noise > limits[measure]
    ]


def differences(profile: Profile, reference: Baseline) -> Mapping[Measure, Difference]:
    def rise(share: float, before: float) -> Difference:
        # Two standard errors. Reviews are what is counted, since a review's tokens go together.
        middle = min((share + before) / 2, 1)
        variance = middle * (1 - middle) * (1 / profile.rows + 1 / reference.rows)
        return Difference(share - before, 2 * math.sqrt(variance))

    def widest_gap(pairs: Iterable[tuple[float, float]]) -> Difference:
        return max((rise(max(pair), min(pair)) for pair in pairs), key=lambda gap: gap.size)

    cumulative = np.cumsum([profile.confidence_shares, reference.confidence_shares], axis=1)
    found = {
        Measure.UNKNOWN_RATE: rise(profile.unknown_rate, reference.unknown_rate),
        Measure.FLAGGED_SHARE: rise(profile.flagged_share, reference.flagged_share),
        Measure.LABELS: widest_gap(
            (share, reference.label_shares.get(label, 0))
            for label, share in profile.label_shares.items()
        ),
        Measure.CONFIDENCE: widest_gap(cumulative.T.tolist()),
    }
    if isinstance(reference, Profile) and any(profile.word_counts) and any(reference.word_counts):
        found[Measure.WORDING] = _wording(profile, reference)
    return found


def describe(shifts: Iterable[Shift]) -> str:
    phrases: dict[Reference, list[str]] = {}
    for shift in shifts:
        phrase = _PHRASES[shift.measure].format(100 * shift.difference)
        phrases.setdefault(shift.against, []).append(phrase)
    return " ".join(
        f"Against {_REFERENCE_NAMES[against]}, {'; '.join(found)}."
        for against, found in phrases.items()
    )


def _wording(profile: Profile, reference: Profile) -> Difference:
    """The squared Hellinger distance between the samples' known words: 0 alike, 1 disjoint."""
    counts = np.array([profile.word_counts, reference.word_counts])
    totals = counts.sum(axis=1)
    overlap = np.sqrt((counts / totals[:, None]).prod(axis=0)).sum()
    # Independent words would give bins / 8n by chance. Reviews repeat their words, so allow more.
    by_chance = WORD_BINS / 8 * (1 / totals).sum()
    return Difference(float(1 - overlap), float(3 * by_chance))
