"""The language head: which language a review is in, from its words and their runs of letters."""

from collections.abc import Mapping

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from siftwell.models.compiling import compiled
from siftwell.models.text.alphabet import IDEOGRAPH, LETTER
from siftwell.models.text.scanner import Tokens, mix

# Its weights in a bundle. Training on sentiment never changes them.
TABLE, WEIGHT, BIAS = WEIGHTS = ("languages.table", "languages.weight", "languages.bias")

# Spread over the review. More would cost time and seldom change the answer.
_MOST_WORDS = 24
_MOST_LETTERS = 12
ROWS, WIDTH = 60_000, 16
_SURE = 0.5


class LanguageHead:
    """Its first outputs are the languages that the model reads, and the rest are others."""

    def __init__(self, codes: tuple[str, ...], weights: Mapping[str, NDArray[np.floating]]) -> None:
        self._codes = np.array([*codes, None], object)
        self._table, self._weight, self._bias = (
            weights[name].astype(np.float32) for name in WEIGHTS
        )

    def identify(self, tokens: Tokens) -> tuple[NDArray[np.object_], NDArray[np.bool_]]:
        """Each text's language, or None where that is unsure; and which are in another one."""
        features, offsets = spelling_features(tokens)
        pooled = _pool(features, offsets, self._table)
        # Not by BLAS, whose threads would spin on the cores that score.
        logits = np.einsum("tw,wl->tl", pooled, self._weight.T.copy()) + self._bias
        chances = np.exp(logits - logits.max(axis=1, keepdims=True))
        read = chances[:, : len(self._codes) - 1] / chances.sum(axis=1, keepdims=True)
        has_words = np.diff(offsets) > 0
        named = np.where(has_words & (read.max(axis=1) > _SURE), read.argmax(axis=1), -1)
        return self._codes[named], has_words & (read.sum(axis=1) < _SURE)


def shapes(weights: Mapping[str, NDArray[np.floating]]) -> dict[str, tuple[int, ...]]:
    """What its weights must measure, with as many outputs as these have biases."""
    outputs = np.size(weights.get(BIAS, ()))
    return {TABLE: (ROWS, WIDTH), WEIGHT: (outputs, WIDTH), BIAS: (outputs,)}


def spelling_features(tokens: Tokens) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """The rows of the hashed table that stand for each text, and where each text's begin."""
    spelt = tokens.hashes, tokens.kinds, tokens.spelling, tokens.bounds, tokens.offsets
    return _features(*spelt, uint64(ROWS))


@compiled
def _features(
    hashes: NDArray[np.uint64],
    kinds: NDArray[np.uint8],
    spelling: NDArray[np.uint32],
    bounds: NDArray[np.int64],
    offsets: NDArray[np.int64],
    rows: uint64,
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Each word, and each three characters of it, with a blank before and after."""
    features = np.empty(len(hashes) + len(spelling), np.int32)
    starts, written, half = np.zeros_like(offsets), 0, uint64(32)
    for text in range(len(offsets) - 1):
        words = 0
        for token in range(offsets[text], offsets[text + 1]):
            words += kinds[token] in (LETTER, IDEOGRAPH)
        due = words - 1
        for token in range(offsets[text], offsets[text + 1]):
            if kinds[token] not in (LETTER, IDEOGRAPH):
                continue
            due += min(words, _MOST_WORDS)
            if due < words:
                continue
            due -= words
            features[written] = ((hashes[token] >> half) * rows) >> half
            written, before, end = written + 1, uint64(0), bounds[token + 1]
            for at in range(max(bounds[token], end - _MOST_LETTERS), end):
                letter, after = (
                    uint64(spelling[at]),
                    uint64(spelling[at + 1] if at + 1 < end else 0),
                )
                run = mix(uint64(0), (before << uint64(42)) | (letter << uint64(21)) | after)
                features[written] = ((mix(run, uint64(1)) >> half) * rows) >> half
                written, before = written + 1, letter
        starts[text + 1] = written
    return features[:written], starts


@compiled
def _pool(
    features: NDArray[np.int32], offsets: NDArray[np.int64], table: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Each text's rows, summed and divided by the root of their number."""
    pooled = np.zeros((len(offsets) - 1, table.shape[1]), np.float32)
    for text in range(len(pooled)):
        chosen = features[offsets[text] : offsets[text + 1]]
        scale = np.float32(1 / np.sqrt(max(len(chosen), 1)))
        # Four columns at a time, whose sums stay in registers.
        for column in range(0, table.shape[1], 4):
            first = second = third = fourth = np.float32(0)
            for feature in chosen:
                row = table[uint64(feature)]
                first, second = first + row[uint64(column)], second + row[uint64(column + 1)]
                third, fourth = third + row[uint64(column + 2)], fourth + row[uint64(column + 3)]
            pooled[text, column : column + 4] = first, second, third, fourth
        pooled[text] *= scale
    return pooled
