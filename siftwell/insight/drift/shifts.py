"""What a day is compared with, and which differences are clear.

A shift is a difference that still exceeds its limit once the noise of sampling is taken off.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TypeVar

import numpy as np

from siftwell.insight.drift.profiles import OTHER_LANGUAGE, WORD_BINS, Profile
from siftwell.models.manifest import Baseline

Day = TypeVar("Day")

FEWEST_REVIEWS = 20
# With fewer, only a gross shift can show, so that finding none says little.
FEWEST_FOR_STEADY = 50
USUAL_DAYS = 7


class Measure(StrEnum):
    UNKNOWN_RATE = "unknown_rate"
    FLAGGED_SHARE = "flagged_share"
    LABELS = "labels"
    LANGUAGES = "languages"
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
    Measure.LANGUAGES: 0.10,
    Measure.CONFIDENCE: 0.20,
    Measure.WORDING: 0.02,
}
# Every domain and language differs from a mixed baseline, so only a gross difference counts.
BASELINE_LIMITS = {Measure.UNKNOWN_RATE: 0.10, Measure.FLAGGED_SHARE: 0.50}

_LANGUAGE_NAMES = {
    "ar": "Arabic",
    "de": "German",
    "en": "English",
    "es": "Spanish",
    "fr": "French",
    "id": "Indonesian",
    "it": "Italian",
    "ja": "Japanese",
    "ko": "Korean",
    "nl": "Dutch",
    "pl": "Polish",
    "pt": "Portuguese",
    "ru": "Russian",
    "tr": "Turkish",
    "zh": "Chinese",
    OTHER_LANGUAGE: "languages that Siftwell does not read",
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
    # The label or language that moved most, and its share then and now. For confidence, the share
    # of reviews at or above the `subject`.
    subject: str | None = None
    before: float | None = None
    now: float | None = None


@dataclass(frozen=True)
class Difference:
    size: float
    noise: float
    subject: str | None = None
    before: float | None = None
    now: float | None = None


def usual_days(history: Iterable[tuple[Day, bool]]) -> list[Day]:
    """From (day, was shifted) pairs, oldest first, the days that the next is compared with.

    Shifted days stay out, so that one bad day does not make the good ones after it look odd,
    until so many come in a row that they are how the source now is.
    """
    usual: list[Day] = []
    run: list[Day] = []
    for day, shifted in history:
        run = [*run, day] if shifted else []
        if not shifted:
            usual.append(day)
        elif len(run) == USUAL_DAYS:
            usual, run = run, []
    return usual[-USUAL_DAYS:]


def find_shifts(profile: Profile, reference: Baseline, against: Reference) -> list[Shift]:
    if min(profile.rows, reference.rows) < FEWEST_REVIEWS:
        return []
    limits = BASELINE_LIMITS if against == Reference.BASELINE else LIMITS
    return [
        Shift(measure, against, round(found.size, 4), found.subject, found.before, found.now)
        for measure, found in differences(profile, reference).items()
        if measure in limits and found.size - found.noise > limits[measure]
    ]


def is_enough(profile: Profile, usual: Profile | None) -> bool:
    """Whether a day with no shift is steady, rather than too small to tell."""
    if profile.rows < FEWEST_FOR_STEADY:
        return False
    if usual is None:
        return True
    labels = differences(profile, usual)[Measure.LABELS]
    return labels.size <= LIMITS[Measure.LABELS] or labels.noise <= LIMITS[Measure.LABELS] / 2


def differences(profile: Profile, reference: Baseline) -> Mapping[Measure, Difference]:
    def rise(share: float, before: float) -> Difference:
        # Two standard errors. Reviews are what is counted, since a review's tokens go together.
        middle = min((share + before) / 2, 1)
        variance = middle * (1 - middle) * (1 / profile.rows + 1 / reference.rows)
        noise = 2 * math.sqrt(variance)
        return Difference(share - before, noise, None, round(before, 4), round(share, 4))

    def moves(shares: Mapping[str, float], before: Mapping[str, float]) -> list[Difference]:
        return [
            replace(rise(share, before.get(name, 0)), subject=name)
            for name, share in shares.items()
        ]

    def widest(found: Iterable[Difference]) -> Difference:
        # Of two labels, one rises as far as the other falls, and the first is the one to name.
        most = max(found, key=lambda move: round(abs(move.size), 3))
        return replace(most, size=abs(most.size))

    found = {
        Measure.UNKNOWN_RATE: rise(profile.unknown_rate, reference.unknown_rate),
        Measure.FLAGGED_SHARE: rise(profile.flagged_share, reference.flagged_share),
        Measure.LABELS: widest(moves(profile.label_shares, reference.label_shares)),
        Measure.CONFIDENCE: widest(moves(_at_least(profile), _at_least(reference))),
    }
    if isinstance(reference, Profile) and profile.language_shares and reference.language_shares:
        languages = moves(profile.language_shares, reference.language_shares)
        found[Measure.LANGUAGES] = max(languages, key=lambda move: move.size)
    if isinstance(reference, Profile) and any(profile.word_counts) and any(reference.word_counts):
        found[Measure.WORDING] = _wording(profile, reference)
    return found


def describe(shifts: Iterable[Shift]) -> str:
    clauses: dict[Reference, list[str]] = {}
    for shift in shifts:
        clauses.setdefault(shift.against, []).append(_clause(shift))
    return " ".join(
        f"Against {_REFERENCE_NAMES[against]}, {'; '.join(found)}."
        for against, found in clauses.items()
    )


def _clause(shift: Shift) -> str:
    if shift.measure == Measure.WORDING:
        return "the wording has changed"
    if shift.before is None or shift.now is None:  # All that a day stored by 0.2.0 tells.
        points = f"{100 * shift.difference:.0f} points"
        return f"the measure of {shift.measure.replace('_', ' ')} has moved {points}"
    what = {
        Measure.UNKNOWN_RATE: "unknown tokens",
        Measure.FLAGGED_SHARE: "flagged reviews",
        Measure.LABELS: f"reviews labelled {shift.subject}",
        Measure.LANGUAGES: f"reviews in {_LANGUAGE_NAMES.get(shift.subject or '', shift.subject)}",
        Measure.CONFIDENCE: f"reviews with a confidence of {shift.subject} or more",
    }[shift.measure]
    way = "rose" if shift.now > shift.before else "fell"
    return f"{what} {way} from {shift.before:.0%} to {shift.now:.0%}"


def _at_least(figures: Baseline) -> dict[str, float]:
    """By the lower edge of each bin of confidence, the share of reviews at or above it."""
    shares = figures.confidence_shares
    return {f"{at / len(shares):g}": sum(shares[at:]) for at in range(len(shares))}


def _wording(profile: Profile, reference: Profile) -> Difference:
    """The squared Hellinger distance between the samples' known words: 0 alike, 1 disjoint."""
    counts = np.array([profile.word_counts, reference.word_counts])
    totals = counts.sum(axis=1)
    overlap = np.sqrt((counts / totals[:, None]).prod(axis=0)).sum()
    # Independent words would give bins / 8n by chance. Reviews repeat their words, so allow more.
    by_chance = WORD_BINS / 8 * (1 / totals).sum()
    return Difference(float(1 - overlap), float(3 * by_chance))
