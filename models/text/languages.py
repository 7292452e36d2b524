"""The language head: which language a review is in, from its words and their runs of letters."""

from collections.abc import Mapping

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from siftwell.models.compiling import compiled
from siftwell.models.engines.lanes import LANES, exp, load, spread, store, total
from siftwell.models.engines.products import aligned
from siftwell.models.text.alphabet import IDEOGRAPH, LETTER
from siftwell.models.text.scanner import Tokens, mix

# Its weights in a bundle. Training on sentiment never changes them.
TABLE, WEIGHT, BIAS = WEIGHTS = ("languages.table", "languages.weight", "languages.bias")

# Spread over the review. More would cost time and seldom change the answer.
_MOST_WORDS = 16
_MOST_LETTERS = 12
ROWS, WIDTH = 60_000, 16
_SURE = 0.5


class LanguageHead:
    """Its first outputs are the languages that the model reads, and the rest are others."""

    def __init__(self, codes: tuple[str, ...], weights: Mapping[str, NDArray[np.floating]]) -> None:
        self._codes = np.array([*codes, None], object)
        table, weight, bias = (weights[name].astype(np.float32) for name in WEIGHTS)
        # In 8 bits the table stays in cache. All three are padded to whole runs of lanes.
        steps, spare = np.abs(table).max(axis=0).clip(min=1e-12) / 127, -len(bias) % LANES
        self._arrays = (
            aligned(np.pad(np.rint(table / steps).astype(np.int8), ((0, 0), (0, -WIDTH % LANES)))),
            aligned(np.pad((weight * steps).T, ((0, 0), (0, spare)))),
            np.pad(bias, (0, spare), constant_values=-1e30),
        )

    def identify(self, tokens: Tokens) -> tuple[NDArray[np.object_], NDArray[np.bool_]]:
        """Each text's language, or None where that is unsure; and which are in another one."""
        features, offsets = spelling_features(tokens)
        read = len(self._codes) - 1
        named, is_foreign = _decide(features, offsets, *self._arrays, read)
        return self._codes[named], is_foreign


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
    """The first word of each stretch, and each three characters of it, blanks around it too."""
    features = np.empty(len(hashes) + len(spelling), np.int32)
    starts, written, half = np.zeros_like(offsets), 0, uint64(32)
    for text in range(len(offsets) - 1):
        first, count = offsets[text], offsets[text + 1] - offsets[text]
        reach = max(count, _MOST_WORDS)
        for stretch in range(min(count, _MOST_WORDS)):
            token = first + reach * stretch // _MOST_WORDS
            last = first + reach * (stretch + 1) // _MOST_WORDS
            while token < last and kinds[token] not in (LETTER, IDEOGRAPH):
                token += 1
            if token == last:
                continue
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
def _decide(
    features: NDArray[np.int32],
    offsets: NDArray[np.int64],
    table: NDArray[np.int8],  # [ROWS, LANES]
    weight: NDArray[np.float32],  # [WIDTH, outputs]
    bias: NDArray[np.float32],  # [outputs]
    read: int,  # how many of the outputs are languages that the model reads
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """A text's rows are summed and divided by the root of their number. Unsure is named -1."""
    named, is_foreign = np.full(len(offsets) - 1, -1), np.zeros(len(offsets) - 1, np.bool_)
    pooled, odds = np.empty(LANES, np.float32), np.empty_like(bias)
    for text in range(len(named)):
        count = offsets[text + 1] - offsets[text]
        if not count:
            continue
        summed = spread(0)
        for at in range(offsets[text], offsets[text + 1]):
            summed = summed + load(table, (features[at], 0))
        store(pooled, (0,), summed * (1 / np.sqrt(count)))
        for first in range(0, len(bias), LANES):
            logits = load(bias, (first,))
            for column in range(WIDTH):
                logits = logits + load(weight, (column, first)) * pooled[column]
            store(odds, (first,), logits)
        best = 0
        for output in range(len(odds)):
            best = output if odds[output] > odds[best] else best
        highest, whole, familiar = odds[best], 0.0, 0.0
        for first in range(0, len(bias), LANES):
            store(odds, (first,), exp(load(odds, (first,)) + -highest))
            whole += total(load(odds, (first,)))
        for output in range(read):
            familiar += odds[output]
        if best < read and odds[best] > _SURE * whole:
            named[text] = best
        is_foreign[text] = familiar < _SURE * whole
    return named, is_foreign
