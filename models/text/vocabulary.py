"""Tokens to the rows of an embedding."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from siftwell.models.compiling import compiled
from siftwell.models.text.scanner import Tokens, hash_words, offsets_of

# No token spells it, and padding is masked rather than given an id, so any text is just text.
UNKNOWN = 0


@dataclass(frozen=True)
class Sequences:
    """The token ids of several texts, end to end."""

    ids: NDArray[np.int32]
    offsets: NDArray[np.int64]  # [texts + 1]

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def count(self, marked: NDArray[np.bool_]) -> NDArray[np.int64]:
        """How many tokens of each text are marked."""
        return _count(marked.view(np.uint8), self.offsets)

    @classmethod
    def join(cls, parts: Sequence["Sequences"]) -> "Sequences":
        lengths = np.concatenate([part.lengths for part in parts])
        return cls(np.concatenate([part.ids for part in parts]), offsets_of(lengths))


class Vocabulary:
    """Words numbered from 1, the commonest first."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = tuple(words)
        self._hashes, self._ids = _build_table(hash_words(words))

    def __len__(self) -> int:
        return len(self.words) + 1

    def encode(self, tokens: Tokens) -> Sequences:
        return Sequences(_look_up(tokens.hashes, self._hashes, self._ids), tokens.offsets)


def commonest_words(batches: Iterable[Tokens], min_count: int, most: int) -> list[str]:
    counts: Counter[str] = Counter()
    for tokens in batches:
        counts.update(tokens.words())
    frequent = [word for word, count in counts.items() if count >= min_count]
    return sorted(frequent, key=lambda word: (-counts[word], word))[:most]


@compiled
def _count(marked: NDArray[np.uint8], offsets: NDArray[np.int64]) -> NDArray[np.int64]:
    counts = np.empty(len(offsets) - 1, np.int64)
    for text in range(len(counts)):
        counts[text] = marked[offsets[text] : offsets[text + 1]].sum()
    return counts


@compiled
def _slot(word: np.uint64, hashes: NDArray[np.uint64], ids: NDArray[np.int32]) -> int:
    """Where the word is in an open-addressed table, or the free slot where it belongs."""
    mask = len(ids) - 1
    slot = np.int64(word >> np.uint64(32)) & mask
    while ids[slot] != UNKNOWN and hashes[slot] != word:
        slot = (slot + 1) & mask
    return int(slot)


@compiled
def _build_table(words: NDArray[np.uint64]) -> tuple[NDArray[np.uint64], NDArray[np.int32]]:
    size = 1
    while size <= 2 * len(words):
        size *= 2
    hashes, ids = np.zeros(size, np.uint64), np.zeros(size, np.int32)
    for index in range(len(words)):
        slot = _slot(words[index], hashes, ids)
        hashes[slot], ids[slot] = words[index], index + 1
    return hashes, ids


@compiled
def _look_up(
    words: NDArray[np.uint64], hashes: NDArray[np.uint64], ids: NDArray[np.int32]
) -> NDArray[np.int32]:
    found = np.empty(len(words), np.int32)
    for index in range(len(words)):
        found[index] = ids[_slot(words[index], hashes, ids)]
    return found
