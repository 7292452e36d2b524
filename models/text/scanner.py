"""Cuts a batch of texts into folded words and symbols in one compiled pass over their UTF-8."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy import uint64
from numpy.typing import NDArray

from siftwell.models.compiling import compiled, vectorised
from siftwell.models.text.alphabet import (
    APOSTROPHE,
    DIGIT,
    IGNORED,
    LETTER,
    PLAIN,
    SPACE,
    UNSEEN,
    Alphabet,
)
from siftwell.records import utf8_of

Span = tuple[int, int]

# Unsigned, so that Numba does not test each index for being negative.
_ONE = uint64(1)
_BLOCK = 256
_FIRST_OF_SEVERAL = 0xC0  # the least byte that opens a character of several


@dataclass(frozen=True)
class Tokens:
    """The tokens of several texts, end to end."""

    # [tokens] 64 bits stand for a word: a chance match takes some 10^14 distinct unknown words.
    hashes: NDArray[np.uint64]
    kinds: NDArray[np.uint8]  # [tokens] of each one's first character
    spelling: NDArray[np.uint32]  # the code points of all tokens
    bounds: NDArray[np.int64]  # [tokens + 1] where each token starts in `spelling`
    spans: NDArray[np.int32]  # [tokens, 2] first and past-the-last character in its text
    offsets: NDArray[np.int64]  # [texts + 1] each text's first token

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[tuple[str, Span]]]) -> "Tokens":
        words = [word for row in rows for word, _ in row]
        PLAIN.learn("".join(words))
        spelling, bounds = _spell(words)
        return cls(
            _hash(spelling, bounds),
            PLAIN.kinds[spelling[bounds[:-1]]],
            spelling,
            bounds,
            np.array([span for row in rows for _, span in row], np.int32).reshape(-1, 2),
            offsets_of([len(row) for row in rows]),
        )

    def rows(self) -> list[list[tuple[str, Span]]]:
        """Each text's tokens with their places in it."""
        tokens = list(zip(self.words(), map(tuple, self.spans.tolist()), strict=True))
        return [tokens[start:end] for start, end in pairwise(self.offsets.tolist())]

    def words(self) -> list[str]:
        spelling = self.spelling.tobytes().decode("utf-32-le")
        return [spelling[start:end] for start, end in pairwise(self.bounds.tolist())]


def scan(texts: pa.Array, alphabet: Alphabet = PLAIN, by_character: bool = False) -> Tokens:
    data, text_bounds = utf8_of(texts)
    if len(unseen := _unseen(data, alphabet.kinds)):
        alphabet.learn(unseen.tobytes().decode("utf-32-le"))
    return Tokens(*_scan(data, text_bounds, alphabet.kinds, alphabet.folded, by_character))


def offsets_of(lengths: Sequence[int] | NDArray[np.int64]) -> NDArray[np.int64]:
    """Where each of several runs starts when laid end to end, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def _spell(words: Sequence[str]) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    spelling = np.frombuffer("".join(words).encode("utf-32-le"), np.uint32)
    return spelling, offsets_of(list(map(len, words)))


@vectorised
def mix(mixed: uint64, character: uint64) -> uint64:
    """The hash of a spelling, from the hash of all but its last character."""
    return ((mixed ^ (mixed >> uint64(32))) + character) * uint64(0x9E3779B97F4A7C15)


@compiled
def _hash(spelling: NDArray[np.uint32], bounds: NDArray[np.int64]) -> NDArray[np.uint64]:
    hashes = np.zeros(len(bounds) - 1, uint64)
    for token in range(len(hashes)):
        for at in range(bounds[token], bounds[token + 1]):
            hashes[token] = mix(hashes[token], uint64(spelling[at]))
    return hashes


@vectorised
def _decode(data: NDArray[np.uint8], at: uint64) -> tuple[uint64, uint64]:
    """The code point that starts at a byte, and where the next one does."""
    code = uint64(data[at])
    if code < 0x80:
        return code, at + _ONE
    more = _ONE + uint64(code >= 0xE0) + uint64(code >= 0xF0)
    code &= uint64(0x3F) >> more
    while more:
        at, more = at + _ONE, more - _ONE
        code = code << uint64(6) | uint64(data[at] & 0x3F)
    return code, at + _ONE


@compiled
def _unseen(data: NDArray[np.uint8], kinds: NDArray[np.uint8]) -> NDArray[np.uint32]:
    """The code points that the alphabet has yet to learn. It starts with all of ASCII."""
    found, count = np.empty(len(data) // 2, np.uint32), 0
    for first in range(0, len(data), _BLOCK):
        block, bits = data[first : first + _BLOCK], np.uint8(0)
        for at in range(len(block)):
            bits |= block[at]
        for at in range(len(block) if bits >= 0x80 else 0):
            if block[at] >= _FIRST_OF_SEVERAL:
                found[count] = _decode(data, uint64(first + at))[0]
                count += kinds[found[count]] == UNSEEN
    return found[:count]


@vectorised
def _letter_follows(
    data: NDArray[np.uint8], at: uint64, last: uint64, kinds: NDArray[np.uint8]
) -> bool:
    while at < last:
        code, at = _decode(data, at)
        if kinds[code] != IGNORED:
            return bool(kinds[code] == LETTER)
    return False


@compiled
def _scan(
    data: NDArray[np.uint8],
    text_bounds: NDArray[np.int64],
    kinds: NDArray[np.uint8],
    folded: NDArray[np.uint32],
    by_character: bool,
) -> tuple[
    NDArray[np.uint64],
    NDArray[np.uint8],
    NDArray[np.uint32],
    NDArray[np.int64],
    NDArray[np.int32],
    NDArray[np.int64],
]:
    most = len(data) + 1
    hashes, token_kinds = np.empty(most, uint64), np.empty(most, np.uint8)
    spelling, bounds = np.empty(most, np.uint32), np.empty(most, np.int64)
    spans = np.empty((most, 2), np.int32)
    offsets = np.zeros(len(text_bounds), np.int64)
    tokens = written = bounds[0] = uint64(0)
    for text in range(len(text_bounds) - 1):
        at, last, place = uint64(text_bounds[text]), uint64(text_bounds[text + 1]), 0
        while at < last:
            code, at = _decode(data, at)
            kind, place = kinds[code], place + 1
            if kind in (SPACE, IGNORED):
                continue
            token_kinds[tokens], spans[tokens, 0] = kinds[folded[code]], place - 1
            is_word = kind in (LETTER, DIGIT) and not by_character
            mixed = previous = before = uint64(0)
            while True:
                character = uint64(folded[code])
                # "Sooo" and "sooooo" are one word.
                is_drawn_out = (character == previous) & (character == before) & (kind == LETTER)
                # An accent, or the rest of an entity, adds to a token's span but not its spelling.
                if not is_drawn_out and kind != IGNORED:
                    spelling[written], mixed = character, mix(mixed, character)
                    written, previous, before = written + _ONE, character, previous
                if at == last:
                    break
                code, after = _decode(data, at)
                kind = kinds[code]
                joins = is_word and (
                    kind in (LETTER, DIGIT)
                    or (kind == APOSTROPHE and _letter_follows(data, after, last, kinds))
                )
                if not joins and kind != IGNORED:
                    break
                at, place = after, place + 1
            hashes[tokens], spans[tokens, 1] = mixed, place
            tokens += _ONE
            bounds[tokens] = written
        offsets[text + 1] = tokens
    count = np.int64(tokens)
    return (
        hashes[:count],
        token_kinds[:count],
        spelling[: np.int64(written)],
        bounds[: count + 1],
        spans[:count],
        offsets,
    )
