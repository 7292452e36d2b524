"""Ordinary reviews beside verdicts, which are the hardest rows and so mislead on their own.

The reviews need no labels. Those that the earlier model accepted are learnt again as it read them,
and the calibration is fitted to a picture of the whole traffic.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from siftwell.models.bundle import Bundle, build_bundle
from siftwell.models.columns import THREE_WAY, class_probabilities
from siftwell.models.examples import Examples
from siftwell.models.scorer import Scorer, calibrated_view
from siftwell.models.training.calibration import (
    THRESHOLDS,
    are_errors,
    baseline_of,
    fit_temperature,
)
from siftwell.models.training.splits import without
from siftwell.records import review_reasons

FEWEST_REVIEWS = 200

# In all, the replayed reviews weigh as much as this many verdicts.
_REPLAY_WEIGHT = 1_000
# The earlier model's temperature counts as this many audits, until real ones outweigh them.
_PRIOR_AUDITS = 100
_MOST_AUDITS_HELD_OUT = 1_000
# A better model should not swell the queue. More than this is for its user to ask for.
_MOST_ADDED_LOAD = 0.05


@dataclass(frozen=True)
class Traffic:
    """Unlabelled reviews, and what the earlier model made of them."""

    replayed: Examples  # with its probabilities as their targets
    checked: list[str]  # never trained on
    flagged: NDArray[np.bool_]  # which of `checked` the earlier model flags
    audited: Collection[str]  # the texts of verdicts on a random sample of accepted reviews

    def is_audit(self, examples: Examples) -> NDArray[np.bool_]:
        return np.array([text in self.audited for text in examples.texts], bool)

    def holding_out_audits(
        self, training: Examples, held_out: Examples
    ) -> tuple[Examples, Examples]:
        """Audits are the only labels on accepted reviews, and have little to teach."""
        moved = self.is_audit(training)
        moved &= moved.cumsum() <= min(_MOST_AUDITS_HELD_OUT, len(training) // 2)
        return training.take(~moved), held_out + training.take(moved)


def read_traffic(
    texts: Sequence[str], audited: Collection[str], verdicts: Examples, earlier: Scorer, seed: int
) -> Traffic | None:
    """Half to replay and half to calibrate on. None where too few can be read."""
    manifest = earlier.bundle.manifest
    shuffled = np.random.default_rng(seed).permutation(np.array(sorted(set(texts)), object))
    reading = earlier.reader.read(shuffled.tolist())
    readable = (reading.sequences.lengths > 0) & ~reading.unfamiliar
    if readable.sum() < FEWEST_REVIEWS:
        return None
    logits, shuffled = earlier.logits(reading.sequences)[readable], shuffled[readable]
    flagged = calibrated_view(logits, manifest)["confidence"] < manifest.threshold

    is_checked = np.arange(len(shuffled)) % 2 == 0
    rows = np.flatnonzero(~is_checked & ~flagged)
    # The network learns logits, to which a temperature is applied afterwards.
    targets = class_probabilities(logits[rows], manifest.network)
    targets *= min(1, _REPLAY_WEIGHT / max(len(rows), 1))
    files, groups = np.zeros_like(rows), np.full(len(rows), None)
    replayed = Examples(shuffled[rows], targets.astype(np.float32), files, groups)
    if len(replayed):
        replayed = without(replayed, verdicts)
    return Traffic(replayed, shuffled[is_checked].tolist(), flagged[is_checked], audited)


def calibrated_on_traffic(
    bundle: Bundle,
    held_out: Examples,
    traffic: Traffic,
    target_error: float,
    device: str | None,
    notify: Callable[[str], None],
) -> Bundle:
    """The bundle with its temperature, threshold and baseline fitted to ordinary reviews."""
    scorer = Scorer(bundle, device)
    reading = scorer.reader.read(traffic.checked)
    logits = scorer.logits(reading.sequences)
    labelled = scorer.logits(scorer.encode(held_out.texts.tolist())[1])
    inherited = class_probabilities(logits / bundle.manifest.temperature, bundle.manifest.network)
    targets = _as_traffic(held_out, inherited, traffic)
    temperature = fit_temperature(np.concatenate([labelled, logits]), targets, bundle.manifest)
    manifest = bundle.manifest.model_copy(update={"temperature": temperature})
    view = calibrated_view(logits, manifest)
    accepted = view["confidence"] >= THRESHOLDS[:, None]
    loads = 1 - accepted.mean(axis=1)
    errors = accepted @ _chance_of_error(view, bundle.labels)
    errors /= np.maximum(accepted.sum(axis=1), 1)
    chosen = int(np.abs(loads - traffic.flagged.mean()).argmin())
    meets = (errors <= target_error) & (loads <= loads[chosen] + _MOST_ADDED_LOAD)
    chosen += int(meets[chosen:].argmax())
    threshold = float(THRESHOLDS[chosen])
    notify(
        f"Calibrated on {len(logits):,} ordinary reviews and {traffic.is_audit(held_out).sum():,} "
        f"audits. The threshold {threshold:g} flags {loads[chosen]:.1%} of them, against "
        f"{traffic.flagged.mean():.1%} before, and the model expects {errors[chosen]:.1%} of the "
        f"rest to be {'the opposite label' if bundle.labels == THREE_WAY else 'wrong'}."
    )
    flagged = review_reasons(view["confidence"], reading.unfamiliar, threshold).astype(bool)
    fitted = {"threshold": threshold, "baseline": baseline_of(reading, scorer, view, flagged)}
    return build_bundle(manifest.model_copy(update=fitted), bundle.words(), bundle.weights())


def _as_traffic(
    held_out: Examples, inherited: NDArray[np.float64], traffic: Traffic
) -> NDArray[np.float64]:
    """Targets for the held-out rows and then the checked ones, weighted as in the traffic.

    Verdicts stand for the flagged share. Audits stand for the accepted share, with the
    probabilities at the `inherited` temperature to make up for their small number.
    """
    is_audit, accepted, load = traffic.is_audit(held_out), ~traffic.flagged, traffic.flagged.mean()
    per_audit = (1 - load) / (is_audit.sum() + _PRIOR_AUDITS)
    per_verdict = min(load / max((~is_audit).sum(), 1), per_audit)
    per_review = per_audit * _PRIOR_AUDITS / max(accepted.sum(), 1)
    weights = np.where(is_audit, per_audit, per_verdict)[:, None] * (held_out.answers >= 0)
    return np.concatenate(
        [
            held_out.targets * weights[..., None],
            inherited * (accepted * per_review)[:, None, None],
        ]
    )


def _chance_of_error(view: dict[str, NDArray[Any]], labels: tuple[str, ...]) -> NDArray[np.float64]:
    """[rows] by the model's own probabilities."""
    given = np.array([labels.index(label) for label in view["label"]])[:, None]
    chances = np.stack([view[f"p_{label}"] for label in labels], axis=1)
    return np.asarray((chances * are_errors(np.arange(len(labels)), given, labels)).sum(axis=1))
