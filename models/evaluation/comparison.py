"""Two models on the same labelled reviews and suite cases: where one is better, beyond chance."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from siftwell.models.evaluation.predictions import TWO_WAY, Predictions, aspect_chances, predict
from siftwell.models.evaluation.suite import Case, answer_cases, judges_sentiment, shipped_cases
from siftwell.models.examples import LabelledFile, read_examples
from siftwell.models.manifest import Task

if TYPE_CHECKING:
    from siftwell.models.scorer import Scorer

DEFAULT_TOLERANCE = 0.01
FILES, LANGUAGES, CASES, SUITE = "files", "languages", "cases", "suite"

_CHANCE = 0.05  # of calling two equal models different, in one check or in one family of them
# Errors among accepted rows are a few in a hundred, so a whole point would be a large rise.
_ACCEPTED_TOLERANCE_SHARE = 0.5
_LOAD_LIMIT = 0.1
_SUITE_COLLAPSE = 0.15
# Without it, a model could pass the suite's doubtful cases by flagging everything.
_SUITE_LOAD_COLLAPSE = 0.5
_NEVER = 1.0
# A fall that refuses a model even where the rows are too few for the test.
_COLLAPSE = 0.25
_FEWEST_ROWS_OF_A_LANGUAGE = 20
_ROUNDING = 1e-9

Values = NDArray[Any]


@dataclass(frozen=True)
class Check:
    """One share, for both models."""

    part: str
    name: str
    rows: int
    current: float
    candidate: float
    margin: float  # the largest change that chance explains
    limit: float  # the largest change for the worse that is let through
    lower_is_better: bool

    @property
    def fall(self) -> float:
        """The change, signed so that more is worse."""
        return (self.candidate - self.current) * (1 if self.lower_is_better else -1)

    @property
    def refuses(self) -> bool:
        return self.fall - _ROUNDING > max(self.limit, min(self.margin, _COLLAPSE))

    @property
    def finding(self) -> str:
        if self.refuses:
            return "regression"
        if abs(self.fall) - _ROUNDING > self.margin:
            return "worse" if self.fall > 0 else "better"
        return "maybe worse" if self.fall - _ROUNDING > self.limit else ""


def common_task(first: Task, second: Task) -> Task | None:
    """What both models can be asked, if anything."""
    if first == second:
        return first
    if judges_sentiment(first) and judges_sentiment(second):
        return TWO_WAY
    shared = tuple(aspect for aspect in first.aspects if aspect in second.aspects)
    if shared and first.classes == second.classes:
        return Task(classes=first.classes, aspects=shared)
    return None


def compare(
    current: "Scorer",
    candidate: "Scorer",
    files: Sequence[LabelledFile],
    cases: Sequence[Case] = (),
    tolerance: float = DEFAULT_TOLERANCE,
) -> list[Check]:
    """The checks on the user's files and cases, then on the suite. None if nothing fits both."""
    task = common_task(current.bundle.manifest.task, candidate.bundle.manifest.task)
    checks: list[Check] = []
    if task and files:
        examples, _ = read_examples(files, task)
        old, new = (predict(scorer, examples, task=task) for scorer in (current, candidate))
        old, new = (a.take(np.isin(a.positions, b.positions)) for a, b in ((old, new), (new, old)))
        checks += _on_labels(old, new, tolerance)
        checks += _on_flags(old, new, tolerance)
        checks += _by_language(old, new, tolerance)
    if task and judges_sentiment(task):
        if cases:
            passed, _ = _outcomes(current, candidate, cases)
            checks += _by_capability(CASES, cases, passed, tolerance)
        checks += _on_suite(current, candidate, tolerance)
    return checks


def paired_check(
    part: str,
    name: str,
    values: Sequence[Values],
    limit: float,
    *,
    lower_is_better: bool = False,
    family: int = 1,
) -> Check:
    """The means of two models' values for the same rows, with a paired test of their difference.

    For values of 0 and 1 it is McNemar's. The `family` of checks shares one chance of error.
    """
    old, new = (np.asarray(each, np.float64) for each in values)
    deviations = NormalDist().inv_cdf(1 - _CHANCE / 2 / family)
    margin = deviations * float(np.linalg.norm(new - old)) / len(old)
    means = float(old.mean()), float(new.mean())
    return Check(part, name, len(old), *means, margin, limit, lower_is_better)


def _on_labels(old: Predictions, new: Predictions, tolerance: float) -> Iterator[Check]:
    both = old, new
    yield paired_check(FILES, "Accuracy", [each.right for each in both], tolerance)
    _, classes, counts = np.unique(old.truth, return_inverse=True, return_counts=True)
    weights = counts.mean() / counts[classes]
    yield paired_check(FILES, "Balanced accuracy", [e.right * weights for e in both], tolerance)
    if old.opposite is not None and new.opposite is not None:
        opposite = old.opposite, new.opposite
        yield paired_check(FILES, "Opposite label", opposite, tolerance, lower_is_better=True)
    if old.task.aspects:
        yield paired_check(FILES, "Aspects right", list(map(_aspects_right, both)), tolerance)
    if old.set_aside is not None and new.set_aside is not None:
        # Judged two-way, a model would lose nothing by calling everything neutral.
        neutral, limit = (old.set_aside, new.set_aside), max(tolerance, _LOAD_LIMIT)
        yield paired_check(FILES, "Called neutral", neutral, limit, lower_is_better=True)


def _on_flags(old: Predictions, new: Predictions, tolerance: float) -> Iterator[Check]:
    """At the current model's review load, which judges the models; then as jobs would run them."""
    own = [each.column("needs_review") for each in (old, new)]
    load = max(int(own[0].sum()), int(new.unfamiliar.sum()))
    equal = [_most_doubtful(each, load) for each in (old, new)]
    mistakes = {"Wrong": (old.wrong, new.wrong)}
    if old.opposite is not None and new.opposite is not None:
        mistakes["Opposite"] = old.opposite, new.opposite
    settings = (
        (f"both flagging {load / len(old.truth):.1%}", equal, _ACCEPTED_TOLERANCE_SHARE),
        ("at own thresholds", own, 1),
    )
    for setting, flags, share in settings:
        if any(flagged.all() for flagged in flags):
            continue
        for kind, wrong in mistakes.items():
            rates = [_among(made, ~flagged) for made, flagged in zip(wrong, flags, strict=True)]
            name = f"{kind} among accepted, {setting}"
            yield paired_check(FILES, name, rates, tolerance * share, lower_is_better=True)
    limit = max(tolerance, _LOAD_LIMIT)
    yield paired_check(FILES, "Flagged, at own thresholds", own, limit, lower_is_better=True)


def _by_language(old: Predictions, new: Predictions, tolerance: float) -> Iterator[Check]:
    """A gain in the commonest language can hide the loss of another."""
    languages = np.full(len(old.truth), None)
    for each in (new, old):
        if "language" in each.results.column_names:
            named = each.column("language")
            languages = np.where(named.astype(bool), named, languages)
    counts = Counter(filter(None, languages))
    shown = [code for code, rows in counts.most_common() if rows >= _FEWEST_ROWS_OF_A_LANGUAGE]
    for code in shown if len(counts) > 1 else ():
        right = [each.right[languages == code] for each in (old, new)]
        yield paired_check(LANGUAGES, f"Accuracy in {code}", right, tolerance, family=len(shown))


def _on_suite(current: "Scorer", candidate: "Scorer", tolerance: float) -> Iterator[Check]:
    """The suite is not the user's reviews, so only a collapse on it refuses a model."""
    cases = shipped_cases()
    passed, flagged = _outcomes(current, candidate, cases)
    yield paired_check(SUITE, "Suite passed", passed, max(tolerance, _SUITE_COLLAPSE))
    limit = max(tolerance, _SUITE_LOAD_COLLAPSE)
    yield paired_check(SUITE, "Suite flagged", flagged, limit, lower_is_better=True)
    yield from (check for check in _by_capability(SUITE, cases, passed, _NEVER) if check.finding)


def _by_capability(
    part: str, cases: Sequence[Case], passed: Sequence[Values], limit: float
) -> Iterator[Check]:
    capabilities = np.array([case.capability for case in cases])
    for name in dict.fromkeys(capabilities.tolist()):
        own = [each[capabilities == name] for each in passed]
        yield paired_check(part, f"{part.title()}: {name}", own, limit)


def _outcomes(
    current: "Scorer", candidate: "Scorer", cases: Sequence[Case]
) -> tuple[list[Values], list[Values]]:
    """For each model, which cases it passes; and for each, which it flags."""
    answers = [answer_cases(scorer, cases) for scorer in (current, candidate)]
    passed = [np.array(list(map(Case.is_passed_by, cases, each))) for each in answers]
    return passed, [np.array([answer.flagged for answer in each]) for each in answers]


def _most_doubtful(predictions: Predictions, rows: int) -> NDArray[np.bool_]:
    order = np.lexsort((predictions.column("confidence"), ~predictions.unfamiliar))
    return np.isin(np.arange(len(order)), order[:rows])


def _among(values: Values, rows: NDArray[np.bool_]) -> Values:
    """Each row's part in the mean over `rows`, such that the mean over all rows is that mean.

    Two models accept different rows, and this lets their error rates be paired all the same.
    """
    rate = values[rows].mean()
    return np.asarray(rate + rows * (values - rate) / rows.mean())


def _aspects_right(predictions: Predictions) -> Values:
    """[rows] the share of a review's labelled aspects that the model answers rightly."""
    answers = predictions.examples.answers
    given = aspect_chances(predictions.results, predictions.task).argmax(axis=2)
    return np.asarray((given == answers).sum(axis=1) / (answers >= 0).sum(axis=1))
