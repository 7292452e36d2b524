"""Tokens to the rows of an embedding: whole, or else cut into the longest known pieces."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from siftwell.models.compiling import compiled, vectorised
from siftwell.models.text.alphabet import IDEOGRAPH
from siftwell.models.text.scanner import Tokens, mix, offsets_of

# No token spells it, and padding is masked rather than given an id, so any text is just text.
UNKNOWN = 0
# Opens a piece that continues a word. To the scanner it is a token by itself.
CONTINUES = "#"
LONGEST_PIECE = 16
LONGEST_IDEOGRAPH_RUN = 6

_CONTINUES, _APOSTROPHE, _SPACE, _LINE = map(ord, CONTINUES + "' \n")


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
    """Entries numbered from 1, the commonest first.

    An entry is one spelling, or several with spaces between, which the model cannot tell apart.
    """

    def __init__(
        self, words: Sequence[str], in_pieces: bool = False, phrase: Sequence[str] = ()
    ) -> None:
        listing = "\n".join([*words, ""])
        # As one string: an object for each entry would take five times the memory.
        self._listing, self._entries = listing.encode(), len(words)
        self.in_pieces = in_pieces
        self._table = _build_table(np.frombuffer(listing.encode("utf-32-le"), np.uint32))
        self._phrase = self.whole_ids(Tokens.from_rows([[(word, (0, 0)) for word in phrase]]))

    @cached_property
    def words(self) -> tuple[str, ...]:
        return tuple(self._listing.decode().split("\n")[:-1])

    def __len__(self) -> int:
        return self._entries + 1

    def encode(self, tokens: Tokens) -> Sequences:
        return self.trace(tokens)[0]

    def trace(self, tokens: Tokens) -> tuple[Sequences, NDArray[np.int32]]:
        """The ids, and for each the token that it starts in."""
        ids = self.whole_ids(tokens)
        if not self.in_pieces:
            return Sequences(ids, tokens.offsets), np.arange(len(ids), dtype=np.int32)
        spelt = tokens.kinds, tokens.spelling, tokens.bounds, tokens.offsets
        ids, offsets, origins = _cut(ids, *spelt, *self._table)
        kept = _join_phrases(ids, origins, offsets, self._phrase) if len(self._phrase) else len(ids)
        return Sequences(ids[:kept], offsets), origins[:kept]

    def whole_ids(self, tokens: Tokens) -> NDArray[np.int32]:
        """One id for each token, which is unknown unless an entry spells all of it."""
        return _look_up(tokens.hashes, *self._table)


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


@vectorised
def _slot(word: uint64, hashes: NDArray[uint64], ids: NDArray[np.int32]) -> uint64:
    """Where the word is in an open-addressed table, or the free slot where it belongs."""
    mask = uint64(len(ids) - 1)
    slot = (word >> uint64(32)) & mask
    while ids[slot] != UNKNOWN and hashes[slot] != word:
        slot = (slot + uint64(1)) & mask
    return slot


@compiled
def _build_table(listing: NDArray[np.uint32]) -> tuple[NDArray[uint64], NDArray[np.int32]]:
    """From the code points of all entries, each of which ends its line."""
    size, spellings = 1, np.sum((listing == _SPACE) | (listing == _LINE))
    while size <= 2 * spellings:
        size *= 2
    hashes, ids = np.zeros(size, uint64), np.zeros(size, np.int32)
    entry, mixed = 1, uint64(0)
    for character in listing:
        if character in (_SPACE, _LINE):
            slot = _slot(mixed, hashes, ids)
            hashes[slot], ids[slot] = mixed, entry
            entry, mixed = entry + (character == _LINE), uint64(0)
        else:
            mixed = mix(mixed, uint64(character))
    return hashes, ids


@compiled
def _look_up(
    words: NDArray[uint64], hashes: NDArray[uint64], ids: NDArray[np.int32]
) -> NDArray[np.int32]:
    found = np.empty(len(words), np.int32)
    for index in range(len(words)):
        found[index] = ids[_slot(words[index], hashes, ids)]
    return found


@vectorised
def _longest_piece(
    mixed: uint64,
    spelling: NDArray[np.uint32],
    start: int,
    end: int,
    hashes: NDArray[uint64],
    ids: NDArray[np.int32],
) -> tuple[int, int]:
    """The longest entry that `spelling[start:end]` begins with, and its length; or 0 and 0."""
    piece = length = 0
    for at in range(start, end):
        mixed = mix(mixed, uint64(spelling[at]))
        found = ids[_slot(mixed, hashes, ids)]
        if found != UNKNOWN:
            piece, length = found, at + 1 - start
    return piece, length


@compiled
def _cut(
    whole: NDArray[np.int32],
    kinds: NDArray[np.uint8],
    spelling: NDArray[np.uint32],
    bounds: NDArray[np.int64],
    offsets: NDArray[np.int64],
    hashes: NDArray[uint64],
    ids: NDArray[np.int32],
) -> tuple[NDArray[np.int32], NDArray[np.int64], NDArray[np.int32]]:
    """Cut unknown words into pieces, and join ideographs, which are a token each, into words."""
    pieces, origins = np.empty(len(spelling), np.int32), np.empty(len(spelling), np.int32)
    cut_offsets = np.zeros_like(offsets)
    continuing, written = mix(uint64(0), uint64(_CONTINUES)), 0
    for text in range(len(offsets) - 1):
        token, last = offsets[text], offsets[text + 1]
        while token < last:
            at, end, taken = bounds[token], bounds[token + 1], 1
            if kinds[token] == IDEOGRAPH:
                run, most = 1, min(LONGEST_IDEOGRAPH_RUN, last - token)
                while run < most and kinds[token + run] == IDEOGRAPH:
                    run += 1
                piece, length = _longest_piece(uint64(0), spelling, at, at + run, hashes, ids)
                pieces[written], origins[written] = piece, token
                written, taken = written + 1, max(length, 1)
            elif whole[token] != UNKNOWN:
                pieces[written], origins[written] = whole[token], token
                written += 1
            else:
                opening = uint64(0)
                while at < end:
                    reach = min(end, at + LONGEST_PIECE)
                    piece, length = _longest_piece(opening, spelling, at, reach, hashes, ids)
                    pieces[written], origins[written] = piece, token
                    written, at = written + 1, at + length if length else end
                    # In "l'hotel", a word of its own follows the apostrophe.
                    opening = uint64(0) if spelling[at - 1] == _APOSTROPHE else continuing
            token += taken
        cut_offsets[text + 1] = written
    return pieces[:written], cut_offsets, origins[:written]


@compiled
def _join_phrases(
    ids: NDArray[np.int32],
    origins: NDArray[np.int32],
    offsets: NDArray[np.int64],
    phrase: NDArray[np.int32],
) -> int:
    """In place, let `phrase[0]` replace the ids of `phrase` before it. Gives how many are left."""
    written = start = 0
    for text in range(len(offsets) - 1):
        for at in range(start, offsets[text + 1]):
            piece, origin = ids[at], origins[at]
            while piece == phrase[0] and written > offsets[text] and ids[written - 1] in phrase:
                written, origin = written - 1, origins[written - 1]
            ids[written], origins[written] = piece, origin
            written += 1
        start, offsets[text + 1] = offsets[text + 1], written
    return written
