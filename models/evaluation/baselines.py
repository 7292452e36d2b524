"""The model beside two simple rivals, all three on the same rows."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from siftwell.errors import InputError
from siftwell.models.evaluation.figures import stars_error
from siftwell.models.evaluation.measures import classify
from siftwell.models.evaluation.predictions import Predictions, two_way
from siftwell.models.examples import Examples
from siftwell.models.labels import SENTIMENTS, STARS
from siftwell.models.training.splits import without

# Bounds the time taken: a row costs its characters plus the overhead.
MOST_CHARACTERS = 8_000_000
_ROW_OVERHEAD = 100
# A classifier is fitted for each class, so more classes than this shrink the bound.
_FEW_CLASSES = 5

_WORD = re.compile(r"\w+(?:'\w+)?|[.,;:!?]")
_NEGATIONS = {"not", "no", "never", "nothing", "cannot", "hardly", "without"}
_NEGATED_WORDS = 3


@dataclass(frozen=True)
class Contender:
    method: str
    rows: int
    accuracy: float
    balanced_accuracy: float
    macro_f1: float
    mean_absolute_error: float | None


def compare_with_baselines(
    predictions: Predictions, training: Examples | None = None
) -> dict[str, Contender]:
    """`model`, then `word_list` and `tf_idf` where they apply; on a sample if the rows are many."""
    # Imported here so that a run without baselines does not wait for scikit-learn.
    from siftwell.models.evaluation import tf_idf

    manifest = predictions.bundle.manifest.model_copy(update={"task": predictions.task})
    labels = predictions.labels
    rows = _bounded_sample(predictions.examples, len(labels))
    examples, truth = predictions.examples.take(rows), predictions.truth[rows]
    fitted: NDArray[np.int64] | None
    if training is None:
        fitted = tf_idf.cross_validated_labels(examples, manifest)
        method = f"cross-validated on these rows, {tf_idf.FOLDS} folds"
    else:
        training = _usable(training, predictions)
        known = training.true_labels(manifest.task)
        fitted = tf_idf.fit_classifier(training.texts, known, manifest)(examples.texts)
        method = f"trained on {len(training):,} other rows"
    answers = {
        "model": (predictions.bundle.hash, predictions.chosen[rows]),
        "word_list": ("praise against blame, untrained", word_list_labels(examples.texts, labels)),
        "tf_idf": (method, fitted),
    }
    return {
        name: _contender(how, truth, chosen, labels)
        for name, (how, chosen) in answers.items()
        if chosen is not None
    }


def _contender(
    method: str, truth: NDArray[np.int64], chosen: NDArray[np.int64], labels: tuple[str, ...]
) -> Contender:
    found = classify(truth, chosen, labels)
    error = stars_error(truth, chosen, labels)
    return Contender(
        method, found.rows, found.accuracy, found.balanced_accuracy, found.macro_f1, error
    )


def _usable(training: Examples, predictions: Predictions) -> Examples:
    training = without(training, predictions.examples)
    if predictions.task != (own := predictions.bundle.manifest.task):
        training = two_way(training, own)
    training = training.take(training.true_labels(predictions.task) >= 0)
    if not len(training):
        raise InputError(
            "--baseline-train has no labelled row that is not also being evaluated. "
            "Give other rows, or leave it out to cross-validate."
        )
    return training.take(_bounded_sample(training, len(predictions.labels)))


def _bounded_sample(examples: Examples, classes: int) -> NDArray[np.int64]:
    order = np.random.default_rng(0).permutation(len(examples))
    costs = np.array([len(text) + _ROW_OVERHEAD for text in examples.texts[order]])
    spent_before = costs.cumsum() - costs
    return np.sort(order[spent_before < MOST_CHARACTERS / max(1, classes / _FEW_CLASSES)])


def word_list_labels(texts: Iterable[str], labels: tuple[str, ...]) -> NDArray[np.int64] | None:
    """Labels by counting words of praise and of blame, from lists that are model-labelled.

    They are positions in `labels`, or None where those are neither sentiments nor stars.
    """
    if labels != STARS and not set(SENTIMENTS) <= set(labels):
        return None
    return np.array(
        [labels.index(_counted_label(*_count(text), labels)) for text in texts], np.int64
    )


def _count(text: str) -> tuple[int, int]:
    """Blame and praise. A negation reverses the next few words of its clause."""
    counts = [0, 0]
    negated = 0
    for word in _WORD.findall(text.lower().replace("’", "'")):
        if (is_praise := _words().get(word)) is not None:
            counts[is_praise != (negated > 0)] += 1
        if word in _NEGATIONS or word.endswith("n't"):
            negated = _NEGATED_WORDS
        else:
            negated = negated - 1 if word[0].isalnum() else 0
    return counts[0], counts[1]


def _counted_label(blame: int, praise: int, labels: tuple[str, ...]) -> str:
    if labels == STARS:
        return str(3 + round(2 * (praise - blame) / (praise + blame + 1)))
    if blame and praise and "mixed" in labels:
        return "mixed"
    if blame == praise and "neutral" in labels:
        return "neutral"
    # A tie goes to the class that most reviews have.
    return "negative" if blame > praise else "positive"


@cache
def _words() -> dict[str, bool]:
    return {
        word: sentiment == "positive"
        for sentiment in SENTIMENTS
        for word in (files(__package__) / f"words/{sentiment}.txt").read_text("utf-8").split()
    }
