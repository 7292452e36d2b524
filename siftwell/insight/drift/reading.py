"""Reads a sample of scored reviews with their model's tokenizer, and none of its network."""

from collections import Counter

import numpy as np
import pyarrow as pa

from siftwell.insight.drift.profiles import OTHER_LANGUAGE, WORD_BINS, Profile
from siftwell.models.bundle import DEFAULT, Bundle, find_bundle
from siftwell.models.text.familiarity import is_word
from siftwell.models.text.languages import LanguageHead
from siftwell.models.text.scanner import Tokens
from siftwell.models.text.tokenizer import tokenize
from siftwell.models.text.vocabulary import UNKNOWN, Vocabulary
from siftwell.records import ReviewReason
from siftwell.store.insight.drift import WordPlace

_PHRASES_KEPT = 5
_WORDS_KEPT = 10
# A word that one review alone holds is no trend, and is often somebody's name.
_FEWEST_REVIEWS = 2
_LONGEST_WORD = 40


class SampleReader:
    def __init__(self, bundle: Bundle) -> None:
        self.manifest = bundle.manifest
        self._labels = bundle.labels
        self._vocabulary = Vocabulary(bundle.words(), bundle.manifest.tokenizer.in_pieces)
        # A model that knows one language still needs to hear which other one has arrived.
        self._polyglot = bundle if bundle.manifest.languages else find_bundle(DEFAULT)
        languages = self._polyglot.manifest.languages
        self._head = LanguageHead(languages, self._polyglot.weights()) if languages else None

    def read(self, sample: pa.Table) -> tuple[Profile, list[WordPlace]]:
        """The sample's figures, and its commonest unknown words."""
        tokens = tokenize(sample["text"], self.manifest.tokenizer)
        ids = self._vocabulary.whole_ids(tokens)
        pieces, origins = self._vocabulary.trace(tokens)
        words, unknown = is_word(tokens), origins[pieces.ids == UNKNOWN]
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
            unknown_rate=_share(len(unknown), len(pieces.ids)),
            flagged_share=_share(flagged.sum(), rows),
            label_shares={label: _share(labels[label], rows) for label in self._labels},
            language_shares=self._language_shares(sample),
            confidence_shares=tuple(_share(count, rows) for count in bins),
            word_counts=np.bincount(
                ids[words & (ids != UNKNOWN)] % WORD_BINS, minlength=WORD_BINS
            ).tolist(),
        )
        return profile, _commonest(sample, tokens, unknown[words[unknown]].tolist())

    def _language_shares(self, sample: pa.Table) -> dict[str, float]:
        if self._head is None:
            return {}
        tokens = tokenize(sample["text"], self._polyglot.manifest.tokenizer)
        languages, foreign = self._head.identify(tokens)
        counts = Counter(filter(None, np.where(foreign, OTHER_LANGUAGE, languages).tolist()))
        return {code: _share(count, len(sample)) for code, count in counts.most_common()}


def new_phrases(sample: pa.Table, usual: pa.Table) -> list[WordPlace]:
    """The phrases that most set a sample apart from the usual one."""
    # NLTK takes a second to import, and most days have not shifted.
    from siftwell.insight.phrases.contrast import contrast

    (found,) = contrast(sample["text"], [usual["text"]], _PHRASES_KEPT)
    return [
        _place(sample, each.reviews, place.text, place.start, place.end, is_phrase=True)
        for each in found
        for place in each.places[:1]
        if each.beyond_chance
    ]


def _place(
    sample: pa.Table, reviews: int, row: int, start: int, end: int, *, is_phrase: bool
) -> WordPlace:
    job_number, position = (sample[name][row].as_py() for name in ("job_number", "position"))
    return WordPlace(reviews, job_number, position, start, end - start, is_phrase)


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
            places.append(_place(sample, len(found), row, start, end, is_phrase=False))
    return places
