"""Reads a sample of scored reviews with their model's tokenizer, and none of its network."""

from collections import Counter

import numpy as np
import pyarrow as pa

from siftwell.insight.drift.profiles import WORD_BINS, Profile
from siftwell.models.bundle import Bundle
from siftwell.models.text.familiarity import is_word
from siftwell.models.text.scanner import Tokens
from siftwell.models.text.tokenizer import tokenize
from siftwell.models.text.vocabulary import UNKNOWN, Vocabulary
from siftwell.records import ReviewReason
from siftwell.store.insight.drift import WordPlace

_WORDS_KEPT = 10
# A word that one review alone holds is no trend, and is often somebody's name.
_FEWEST_REVIEWS = 2
_LONGEST_WORD = 40


class SampleReader:
    def __init__(self, bundle: Bundle) -> None:
        self.manifest = bundle.manifest
        self._labels = bundle.labels
        self._vocabulary = Vocabulary(bundle.words())

    def read(self, sample: pa.Table) -> tuple[Profile, list[WordPlace]]:
        """The sample's figures, and its commonest unknown words."""
        tokens = tokenize(sample["text"], self.manifest.tokenizer)
        ids = self._vocabulary.whole_ids(tokens)
        words, unknown = is_word(tokens), ids == UNKNOWN
        confidence = sample["confidence"].to_numpy()
        # At the model's own threshold, as in the baseline: a job's `--threshold` is not drift.
        flagged = (confidence < self.manifest.threshold) | (
            sample["review_reason"].to_numpy() == ReviewReason.UNFAMILIAR_TEXT.value
        )
        labels = Counter(sample["label"].to_pylist())
        bins, _ = np.histogram(confidence, bins=20, range=(0, 1))
        rows = len(sample)
        profile = Profile(
            rows=rows,
            unknown_rate=_share(unknown.sum(), len(ids)),
            flagged_share=_share(flagged.sum(), rows),
            label_shares={label: _share(labels[label], rows) for label in self._labels},
            confidence_shares=tuple(_share(count, rows) for count in bins),
            word_counts=np.bincount(
                ids[words & ~unknown] % WORD_BINS, minlength=WORD_BINS
            ).tolist(),
        )
        return profile, _commonest(sample, tokens, np.flatnonzero(words & unknown).tolist())


def _share(part: int, whole: int) -> float:
    return round(float(part / max(whole, 1)), 5)


def _commonest(sample: pa.Table, tokens: Tokens, chosen: list[int]) -> list[WordPlace]:
    """Of the chosen tokens, the words that the most reviews hold."""
    spellings = tokens.words()
    rows = (np.searchsorted(tokens.offsets, chosen, side="right") - 1).tolist()
    token_in_row: dict[str, dict[int, int]] = {}
    for token, row in zip(chosen, rows, strict=True):
        if len(spellings[token]) <= _LONGEST_WORD:
            token_in_row.setdefault(spellings[token], {}).setdefault(row, token)
    places = []
    for found in sorted(token_in_row.values(), key=len, reverse=True)[:_WORDS_KEPT]:
        if len(found) >= _FEWEST_REVIEWS:
            row, token = next(iter(found.items()))
            start, end = tokens.spans[token].tolist()
            job_number, position = sample["job_number"][row], sample["position"][row]
            places.append(
                WordPlace(len(found), job_number.as_py(), position.as_py(), start, end - start)
            )
    return places
