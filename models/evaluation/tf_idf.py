"""The baseline to beat: a linear classifier on TF-IDF weights of word or character n-grams."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from siftwell.models.examples import Examples
from siftwell.models.manifest import Manifest

FOLDS = 5
_MOST_FEATURES = 200_000
_MOST_ITERATIONS = 100


def fit_classifier(
    texts: Iterable[str], truth: NDArray[np.int64], manifest: Manifest
) -> Callable[[Iterable[str]], NDArray[np.int64]]:
    """A function from texts to labels."""
    vectorizer = _vectorizer(manifest)
    pipeline = make_pipeline(vectorizer, _fit(vectorizer.fit_transform(texts), truth))
    return cast(Callable[[Iterable[str]], NDArray[np.int64]], pipeline.predict)


def cross_validated_labels(examples: Examples, manifest: Manifest) -> NDArray[np.int64] | None:
    """Each row's label from a classifier that saw neither it, its copies nor its rewrites."""
    groups = _groups(examples)
    if len(set(groups)) < FOLDS:
        return None
    # Fitted once for all folds, since it sees no labels.
    features = _vectorizer(manifest).fit_transform(examples.texts)
    truth = examples.true_labels(manifest.task)
    chosen = np.empty_like(truth)
    for seen, unseen in GroupKFold(FOLDS, shuffle=True, random_state=0).split(truth, groups=groups):
        chosen[unseen] = _fit(features[seen], truth[seen]).predict(features[unseen])
    return chosen


def _groups(examples: Examples) -> list[int]:
    numbers: dict[str, int] = {}
    names = (group or text for group, text in zip(examples.groups, examples.texts, strict=True))
    return [numbers.setdefault(name, len(numbers)) for name in names]


def _vectorizer(manifest: Manifest) -> Any:
    if manifest.tokenizer.tokens == "characters":
        grams = {"analyzer": "char_wb", "ngram_range": (1, 4)}
    else:
        grams = {"token_pattern": r"\w+|[^\w\s]", "ngram_range": (1, 2)}
    return TfidfVectorizer(sublinear_tf=True, max_features=_MOST_FEATURES, **grams)


def _fit(features: Any, truth: NDArray[np.int64]) -> Any:
    classes = np.unique(truth)
    if len(classes) == 1:
        return DummyClassifier().fit(features, truth)
    # Among many classes, the weights of the rarest would cost more accuracy than they buy.
    weights = "balanced" if len(classes) == 2 else None
    classifier = LinearSVC(C=0.5, class_weight=weights, max_iter=_MOST_ITERATIONS, random_state=0)
    with warnings.catch_warnings():
        # The cap on iterations is deliberate, and so is having few rows for each class.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        return classifier.fit(features, truth)
