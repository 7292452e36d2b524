"""Every figure that follows from a model's predictions alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from siftwell.models.evaluation.measures import (
    CalibrationBin,
    Classification,
    Sifting,
    calibration_bins,
    calibration_error,
    class_figures,
    classify,
    mean,
    sift,
)
from siftwell.models.evaluation.predictions import NO_LABEL, Predictions, aspect_chances
from siftwell.models.labels import STARS
from siftwell.models.manifest import NOT_MENTIONED

_THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)
# Up to half of the rows: nobody reviews more.
_CURVE_LOADS = np.linspace(0, 0.5, 51)


@dataclass(frozen=True)
class AspectFigures:
    mentions: int
    # Given that the aspect is mentioned: "not mentioned" is taken out of the model's choices.
    polarity_accuracy: float | None
    detection_precision: float | None
    detection_recall: float | None
    detection_f1: float | None


@dataclass(frozen=True)
class Aspects:
    overall: AspectFigures  # over all pairs of a review and an aspect
    by_aspect: dict[str, AspectFigures]


@dataclass(frozen=True)
class Figures(Classification, Sifting):
    """At the threshold in use, on the judged rows."""

    # The two kinds of mistake, as shares of all rows. None where no label lies between the sides.
    opposite: float | None
    near_misses: float | None
    called_neutral: float | None  # where the rows had no neutral one, and the model has that label
    unfamiliar: float  # the share flagged as `unfamiliar_text`, a part of `review_load`
    unlabelled: int  # the rows that got no label, being unfamiliar
    undecided: int
    undecided_flagged: float | None
    errors: dict[str, int]
    calibration_error: float | None
    calibration_bins: list[CalibrationBin]
    thresholds: list[Sifting]
    review_curve: list[Sifting]
    mean_absolute_error: float | None  # in stars, of the label
    expected_stars_error: float | None  # the same, of the expected stars
    aspects: Aspects | None


def measure(predictions: Predictions) -> Figures:
    labels, wrong, opposite = predictions.labels, predictions.wrong, predictions.opposite
    confidence, set_aside = predictions.column("confidence"), predictions.set_aside
    rows = (confidence, wrong, opposite, predictions.unfamiliar)
    labelled = predictions.take(predictions.chosen != NO_LABEL)
    bins = calibration_bins(labelled.chance_of_label, labelled.wrong)
    # No confidence is under an even share for each label.
    least = 1 / len(predictions.bundle.labels)
    levels = {predictions.threshold, *(at for at in _THRESHOLDS if at >= least)}
    curve = {predictions.threshold, *np.quantile(confidence, _CURVE_LOADS, method="lower")}
    expected = labelled.chances @ np.arange(len(labels))
    return Figures(
        **vars(classify(predictions.truth, predictions.chosen, labels)),
        **vars(sift(*rows, [predictions.threshold])[0]),
        opposite=None if opposite is None else mean(opposite),
        near_misses=None if opposite is None else mean(wrong & ~opposite),
        called_neutral=None if set_aside is None else mean(set_aside),
        unfamiliar=float(predictions.unfamiliar.mean()),
        unlabelled=len(wrong) - len(labelled.wrong),
        undecided=len(predictions.undecided_flags),
        undecided_flagged=mean(predictions.undecided_flags),
        errors=predictions.errors,
        calibration_error=calibration_error(bins),
        calibration_bins=bins,
        thresholds=sift(*rows, sorted(levels)),
        review_curve=sift(*rows, sorted(curve)),
        mean_absolute_error=stars_error(labelled.truth, labelled.chosen, labels),
        expected_stars_error=stars_error(labelled.truth, expected, labels),
        aspects=_aspects(predictions),
    )


def stars_error(
    truth: NDArray[np.int64],
    given: NDArray[np.int64] | NDArray[np.float64],
    labels: tuple[str, ...],
) -> float | None:
    """The mean absolute error between positions in `labels`; None unless those are stars."""
    return mean(np.abs(given - truth)[given != NO_LABEL]) if labels == STARS else None


def _aspects(predictions: Predictions) -> Aspects | None:
    task = predictions.task
    if not task.aspects:
        return None
    answers, chances = predictions.examples.answers, aspect_chances(predictions.results, task)
    silent = task.classes.index(NOT_MENTIONED)
    return Aspects(
        _aspect_figures(answers, chances, silent),
        {
            aspect: _aspect_figures(answers[:, at], chances[:, at], silent)
            for at, aspect in enumerate(task.aspects)
            if (answers[:, at] >= 0).any()
        },
    )


def _aspect_figures(
    answers: NDArray[np.int64], chances: NDArray[np.float64], silent: int
) -> AspectFigures:
    """From answers [...], which are -1 where unknown, and chances [..., classes]."""
    known = answers >= 0
    answers, chances = answers[known], chances[known]
    mentioned = answers != silent
    detection = class_figures(mentioned, chances.argmax(axis=1) != silent)
    polarity = np.where(np.arange(chances.shape[1]) == silent, -1, chances).argmax(axis=1)
    return AspectFigures(
        detection.rows,
        mean((polarity == answers)[mentioned]),
        detection.precision,
        detection.recall,
        detection.f1,
    )
