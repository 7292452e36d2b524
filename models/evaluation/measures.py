"""Measures of any classifier: how its labels match the true ones, and what its confidence is worth.

A share of no rows is None, never zero or NaN.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from siftwell.records import review_reasons

CALIBRATION_BINS = 15


@dataclass(frozen=True)
class ClassFigures:
    rows: int
    precision: float | None
    recall: float | None
    f1: float | None


@dataclass(frozen=True)
class Classification:
    rows: int
    accuracy: float
    balanced_accuracy: float  # the mean recall of the classes that have rows
    macro_f1: float  # the mean F1 of the classes that have rows or were chosen
    classes: dict[str, ClassFigures]
    confusion: list[list[int]]  # [true class][chosen class], in the order of `classes`


@dataclass(frozen=True)
class CalibrationBin:
    rows: int
    probability: float  # the mean that the model gave to its labels
    accuracy: float


@dataclass(frozen=True)
class Sifting:
    """What one threshold does."""

    threshold: float
    review_load: float  # the share of rows flagged
    accepted_error: float | None  # the share of unflagged rows that are wrong
    accepted_opposite: float | None  # the share of them that have the opposite label
    mistakes_caught: float | None  # the share of wrong rows that are flagged


def share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def mean(values: NDArray[Any]) -> float | None:
    return share(values.sum(), values.size)


def class_figures(is_true: NDArray[np.bool_], is_chosen: NDArray[np.bool_]) -> ClassFigures:
    hits, rows, chosen = (int(mask.sum()) for mask in (is_true & is_chosen, is_true, is_chosen))
    return ClassFigures(
        rows, share(hits, chosen), share(hits, rows), share(2 * hits, rows + chosen)
    )


def classify(
    truth: NDArray[np.int64], chosen: NDArray[np.int64], labels: Sequence[str]
) -> Classification:
    """From one row or more of positions in `labels`. A row given no label, -1, is never right."""
    confusion = np.zeros((len(labels), len(labels)), np.int64)
    np.add.at(confusion, (truth[chosen >= 0], chosen[chosen >= 0]), 1)
    classes = {label: class_figures(truth == at, chosen == at) for at, label in enumerate(labels)}
    return Classification(
        rows=len(truth),
        accuracy=float(np.mean(truth == chosen)),
        balanced_accuracy=fmean(c.recall for c in classes.values() if c.recall is not None),
        macro_f1=fmean(c.f1 for c in classes.values() if c.f1 is not None),
        classes=classes,
        confusion=confusion.tolist(),
    )


def calibration_bins(
    probability: NDArray[np.float64], wrong: NDArray[np.bool_]
) -> list[CalibrationBin]:
    """Those of the equal-width bins from 0 to 1 that hold rows."""
    bins = np.minimum((probability * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    right = ~wrong
    members = (bins == index for index in np.unique(bins))
    return [
        CalibrationBin(int(rows.sum()), float(probability[rows].mean()), float(right[rows].mean()))
        for rows in members
    ]


def calibration_error(bins: Sequence[CalibrationBin]) -> float | None:
    """The gap between probability and accuracy in each bin, averaged over rows."""
    gaps = sum(abs(each.probability - each.accuracy) * each.rows for each in bins)
    return share(gaps, sum(each.rows for each in bins))


def sift(
    confidence: NDArray[np.float64],
    wrong: NDArray[np.bool_],
    opposite: NDArray[np.bool_] | None,
    unfamiliar: NDArray[np.bool_],
    thresholds: Iterable[float],
) -> list[Sifting]:
    """What each threshold does. As in scoring, an unfamiliar text is flagged at all of them."""
    flags = (
        (float(at), review_reasons(confidence, unfamiliar, at).astype(bool)) for at in thresholds
    )
    return [
        Sifting(
            threshold=level,
            review_load=float(flagged.mean()),
            accepted_error=mean(wrong[~flagged]),
            accepted_opposite=None if opposite is None else mean(opposite[~flagged]),
            mistakes_caught=mean(flagged[wrong]),
        )
        for level, flagged in flags
    ]
