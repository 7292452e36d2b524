"""Fits what a bundle needs beyond its weights to held-out rows."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.stats import beta

from siftwell.models.bundle import Bundle, build_bundle
from siftwell.models.columns import THREE_WAY, class_probabilities, labels_of
from siftwell.models.examples import Examples
from siftwell.models.labels import are_opposite
from siftwell.models.manifest import Baseline, Familiarity, Manifest
from siftwell.models.network import log_probabilities
from siftwell.models.scorer import Scorer, calibrated_view
from siftwell.models.text.familiarity import (
    JUDGED_FROM_WORDS,
    familiar_shares,
    find_unfamiliar,
)
from siftwell.models.text.reader import Reading
from siftwell.models.text.vocabulary import UNKNOWN, Sequences
from siftwell.records import review_reasons

# The common words are the fewest that make up this share of the held-out rows' known words.
_COMMON_COVERAGE = 0.75
_FALSE_ALARMS = 0.01
_HIGHEST_LEAST_SHARE = 0.57
_FEWEST_ROWS = 30
# Fewer rows calibrate worse than what a model came with.
_FEWEST_ROWS_TO_REPLACE = 300


def calibrated_bundle(
    bundle: Bundle,
    held_out: Examples,
    target_error: float,
    device: str | None,
    notify: Callable[[str], None],
    earlier_threshold: float = 0,
    keeps_guard: bool = False,
) -> Bundle:
    """The bundle with its temperature, threshold, baseline and guard fitted to these rows."""
    manifest, words, weights = bundle.manifest, bundle.words(), bundle.weights()
    truth = held_out.true_labels(manifest.task)
    fewest = _FEWEST_ROWS_TO_REPLACE if earlier_threshold else _FEWEST_ROWS
    if (truth >= 0).sum() < fewest:
        state = "keeps its calibration" if earlier_threshold else "is not calibrated"
        notify(
            f"Fewer than {fewest} rows were held out, so the model {state} and its threshold "
            f"stays at {manifest.threshold}. To fit them, give more rows or --validation."
        )
        return bundle
    # Through the stored weights and the engine, since that is what will score.
    scorer = Scorer(bundle, device)
    reading = scorer.reader.read(held_out.texts.tolist())
    sequences, unfamiliar, familiarity = reading.sequences, reading.unfamiliar, manifest.familiarity
    logits = scorer.logits(sequences)
    temperature = fit_temperature(logits, _clear_targets(held_out), manifest)
    manifest = manifest.model_copy(update={"temperature": temperature})
    view = calibrated_view(logits, manifest)
    if not keeps_guard:
        familiarity = _fit_familiarity(sequences, reading.is_word)
        unfamiliar = find_unfamiliar(sequences, reading.is_word, familiarity)
    labels = labels_of(manifest.task)
    judged = (truth >= 0) & ~unfamiliar
    given = np.array([labels.index(label) for label in view["label"]])
    if manifest.task.aspects:
        chances = class_probabilities(logits / temperature, manifest.network)
        given = held_out.labelled_summaries(chances, manifest.task).argmax(axis=1)
    wrong = are_errors(truth, given, labels)
    if labels == THREE_WAY:
        notify("With a neutral label, only the opposite one counts as an error for the threshold.")
    threshold, finding = choose_threshold(
        view["confidence"][judged], wrong[judged], target_error, earlier_threshold
    )
    notify(finding)
    flagged = review_reasons(view["confidence"], unfamiliar, threshold).astype(bool)
    view["label"][unfamiliar] = None
    fitted = {
        "threshold": threshold,
        "familiarity": familiarity,
        "baseline": baseline_of(reading, scorer, view, flagged),
    }
    return build_bundle(manifest.model_copy(update=fitted), words, weights)


def are_errors(
    truth: NDArray[np.int64], given: NDArray[np.int64], labels: tuple[str, ...]
) -> NDArray[np.bool_]:
    """The mistakes that a threshold is chosen against."""
    return are_opposite(truth, given, labels) if labels == THREE_WAY else np.asarray(truth != given)


def fit_temperature(
    logits: NDArray[np.float64], targets: NDArray[np.floating], manifest: Manifest
) -> float:
    """By likelihood. Each row's targets are scaled by its weight."""

    def loss(log_temperature: float) -> float:
        scaled = torch.from_numpy(logits / np.exp(log_temperature))
        return -float((log_probabilities(scaled, manifest.network).numpy() * targets).sum())

    best = minimize_scalar(loss, bounds=(-2, 3), method="bounded")
    return round(float(np.exp(best.x)), 4)


def _clear_targets(held_out: Examples) -> NDArray[np.floating]:
    """A probability is the chance of being right where there is a right answer."""
    clear = held_out.answers >= 0
    # One imagined mistake, or a set that is got all right would drive the temperature to zero.
    doubt = 1 / (clear.sum() + 2)
    targets = held_out.targets * (1 - doubt) + doubt / held_out.targets.shape[2]
    return np.asarray(targets * clear[..., None])


def _fit_familiarity(sequences: Sequences, words: NDArray[np.bool_]) -> Familiarity:
    known = sequences.ids[words & (sequences.ids != UNKNOWN)]
    judged = sequences.count(words) >= JUDGED_FROM_WORDS
    if not len(known) or not judged.any():
        return Familiarity()
    common_words = int(np.quantile(known, _COMMON_COVERAGE))
    shares = familiar_shares(sequences, words, common_words)[judged]
    least_share = min(float(np.quantile(shares, _FALSE_ALARMS)), _HIGHEST_LEAST_SHARE)
    return Familiarity(common_words=common_words, least_share=round(least_share, 4))


def baseline_of(
    reading: Reading, scorer: Scorer, view: Mapping[str, NDArray[Any]], flagged: NDArray[np.bool_]
) -> Baseline:
    counts, _ = np.histogram(view["confidence"], bins=20, range=(0, 1))
    ids, labels = scorer.reader.vocabulary.whole_ids(reading.tokens), scorer.bundle.labels
    return Baseline(
        rows=len(flagged),
        unknown_rate=round(float(np.mean(ids == UNKNOWN)), 5),
        flagged_share=round(float(flagged.mean()), 5),
        label_shares={label: round(float(np.mean(view["label"] == label)), 5) for label in labels},
        confidence_shares=tuple((counts / len(flagged)).round(5).tolist()),
    )


_CONFIDENCE = 0.95
THRESHOLDS = np.r_[np.arange(20, 100) / 100, 0.995, 0.999]
MOST_BEARABLE_LOAD = 0.25


def choose_threshold(
    confidence: NDArray[np.float64],
    wrong: NDArray[np.bool_],
    target_error: float,
    earlier: float = 0,
) -> tuple[float, str]:
    """The lowest threshold whose Clopper-Pearson bound meets the target, and a line about it.

    If none does, it is no lower than the `earlier` one: on hard rows, a fine-tuned model would
    otherwise be left flagging almost nothing.
    """
    accepted = confidence >= THRESHOLDS[:, None]
    rows, errors = accepted.sum(axis=1), (accepted & wrong).sum(axis=1)
    bounds = np.nan_to_num(beta.ppf(_CONFIDENCE, errors + 1, rows - errors), nan=1)
    loads = 1 - rows / max(len(confidence), 1)
    # With two classes no confidence is under a half, and a coin toss is never worth accepting.
    meets = (bounds <= target_error) & (THRESHOLDS > 0.5)
    if meets.any():
        chosen, verdict = int(meets.argmax()), "meets the target of"
    else:
        bearable = loads <= max(MOST_BEARABLE_LOAD, loads[0])
        chosen = int(np.flatnonzero(bearable | (earlier >= THRESHOLDS))[-1])
        verdict = "is a stand-in, since these rows put out of reach the target of"
    return float(THRESHOLDS[chosen]), (
        f"The threshold {THRESHOLDS[chosen]:g} {verdict} {target_error:.1%} errors among accepted "
        f"rows: it flags {loads[chosen]:.1%} of held-out rows, and at most {bounds[chosen]:.1%} "
        f"of the rest are wrong ({_CONFIDENCE:.0%} confidence)."
    )
