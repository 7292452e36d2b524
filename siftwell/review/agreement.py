"""How far reviewers agree with each other, and the model with audits and with reviews' stars."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from math import sqrt
from statistics import NormalDist

from sqlalchemy import Connection

from siftwell.registry.naming import model_names
from siftwell.review.majority import person, votes
from siftwell.review.questions import read_questions
from siftwell.store.database import Database
from siftwell.store.review import counts
from siftwell.store.review.counts import AuditTally
from siftwell.store.review.selection import Selection
from siftwell.store.review.verdicts import Verdict, histories

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class AuditRate:
    """The share of a model's accepted rows that people label otherwise, with a 95% interval."""

    model: str
    name: str
    judged: int
    wrong: int
    opposite: int
    near_misses: int
    error_rate: float
    opposite_rate: float
    low: float
    high: float
    rows: int  # More than `judged` where texts count as often as they occur.

    @property
    def is_weighted(self) -> bool:
        return self.rows > self.judged


@dataclass(frozen=True)
class ReviewerRecord:
    name: str
    answers: int
    shared: int  # Those on items that someone else answered too.
    agreement: float | None  # The share of the others' answers there that were the same.


@dataclass(frozen=True)
class Alpha:
    question: str
    items: int
    alpha: float


@dataclass(frozen=True)
class Agreement:
    """`alpha` and `items` are those of the first of `questions`, which has the most items."""

    alpha: float | None
    items: int
    questions: list[Alpha]
    reviewers: list[ReviewerRecord]


@dataclass(frozen=True)
class StarsAgreement:
    """A source's current reviews that have stars, by how the model's label compares."""

    source: str
    rated: int
    agreed: int
    opposite: int
    agreement: float


def audit_rates(database: Database, selection: Selection) -> list[AuditRate]:
    """The model used last comes first."""
    tallies = database.fetch(counts.tally_audits, selection)
    names = model_names(database) if tallies else {}
    return [audit_rate(each, names.get(each.model, each.model)) for each in tallies]


def wilson_interval(rate: float, size: float) -> tuple[float, float]:
    """The 95% interval of a share in a sample of that size."""
    centre = rate + _Z**2 / (2 * size)
    margin = _Z * sqrt(rate * (1 - rate) / size + _Z**2 / (4 * size**2))
    low, high = ((centre + side * margin) / (1 + _Z**2 / size) for side in (-1, 1))
    # Rounding can put a bound a hair past the rate, or outside 0 to 1.
    return max(0.0, min(low, rate)), min(1.0, max(high, rate))


def audit_rate(tally: AuditTally, name: str) -> AuditRate:
    """Copies of a text share one verdict, so the interval is on Kish's effective sample size."""
    rate = tally.wrong_weight / tally.weight
    low, high = wilson_interval(rate, tally.weight**2 / tally.squared_weight)
    return AuditRate(
        model=tally.model,
        name=name,
        judged=tally.judged,
        wrong=tally.wrong,
        opposite=tally.opposite,
        near_misses=tally.wrong - tally.opposite,
        error_rate=rate,
        opposite_rate=tally.opposite_weight / tally.weight,
        low=low,
        high=high,
        rows=tally.weight,
    )


def reviewers_agreement(connection: Connection, selection: Selection) -> Agreement:
    models = counts.items_answered_twice(connection, selection)
    questions, by_question = read_questions(connection), defaultdict(list)
    for item, history in histories(connection, models).items():
        if len(cast := votes(history)) > 1:
            question = questions[models[item]]
            by_question[question.kind, question.choices].append(cast)
    # Pooled, the answers to unlike questions would make chance agreement look rarer than it is.
    alphas = [Alpha(kind, len(cast), _alpha(cast)) for (kind, _), cast in by_question.items()]
    alphas.sort(key=lambda each: -each.items)
    panels = [cast for panel in by_question.values() for cast in panel]
    records = _records(counts.answers_by_reviewer(connection, selection), panels)
    alpha, items = (alphas[0].alpha, alphas[0].items) if alphas else (None, 0)
    return Agreement(alpha, items, alphas, records)


def stars_agreement(connection: Connection, selection: Selection) -> list[StarsAgreement]:
    return [
        StarsAgreement(source, rated, agreed, opposite, agreed / rated)
        for source, rated, agreed, opposite in counts.tally_stars(connection, selection)
    ]


def _alpha(panels: Sequence[Sequence[Verdict]]) -> float:
    """Krippendorff's, for answers that are either the same or not."""
    from nltk.metrics.agreement import AnnotationTask  # Loading NLTK takes a second.

    answers = [(person(each.reviewer), each.item, each.verdict) for cast in panels for each in cast]
    return float(AnnotationTask(answers).alpha())


def _records(
    answered: Sequence[tuple[str, int]], panels: Sequence[Sequence[Verdict]]
) -> list[ReviewerRecord]:
    shared = Counter(person(each.reviewer) for cast in panels for each in cast)
    pairs = [
        (person(one.reviewer), one.verdict == other.verdict)
        for cast in panels
        for one, other in permutations(cast, 2)
    ]
    compared = Counter(who for who, _ in pairs)
    alike = Counter(who for who, is_alike in pairs if is_alike)
    names, answers = {person(name): name for name, _ in answered}, Counter[str]()
    for name, count in answered:
        answers[person(name)] += count
    return [
        ReviewerRecord(
            names[who], count, shared[who], alike[who] / compared[who] if compared[who] else None
        )
        for who, count in answers.most_common()
    ]
