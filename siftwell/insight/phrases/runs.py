"""The runs of words that recur in some texts, and which texts hold each.

Words are the scanner's, so case and accents do not matter. In Chinese and Japanese each character
is a token, and a word is simply a run that recurs.
"""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from siftwell.models.manifest import TokenizerSettings
from siftwell.models.text.alphabet import DIGIT, IDEOGRAPH, LETTER
from siftwell.models.text.scanner import Tokens
from siftwell.models.text.tokenizer import tokenize

# Fewer reviews than this make no trend, and what they share is often somebody's name.
FEWEST_REVIEWS = 3

_SETTINGS = TokenizerSettings(tokens="pieces")
# Sizes are in ideographs, of which about two make a word.
WORD_SIZE = 2
_LARGEST = 5 * WORD_SIZE
_LONGEST_WORD = 40
_HIRAGANA, _KATAKANA = (0x3041, 0x3096), (0x30A1, 0x30FC)
# Shorter runs of hiragana alone are endings and particles.
_HIRAGANA_WORD = 6
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Runs:
    """Runs that could be phrases, and where each first occurs."""

    # [runs, texts] 1 + the token at which the text first holds the run, or 0.
    holders: sparse.csr_array
    lengths: NDArray[np.int64]  # [runs] in tokens
    sizes: NDArray[np.int64]  # [runs]
    tokens: Tokens

    def texts_with(self, run: int) -> NDArray[np.int64]:
        texts: NDArray[np.int64] = self.holders.indices[self._entries(run)]
        return texts

    def spans(self, run: int) -> NDArray[np.int32]:
        """[texts that hold it, 2] the characters that the run takes up in each."""
        first = self.holders.data[self._entries(run)] - 1
        last = first + self.lengths[run] - 1
        return np.stack([self.tokens.spans[first, 0], self.tokens.spans[last, 1]], axis=1)

    def _entries(self, run: int) -> slice:
        return slice(*self.holders.indptr[run : run + 2])


def find_runs(texts: pa.Array, leading: int) -> Runs:
    """The runs that enough of the first `leading` texts hold. None crosses punctuation."""
    tokens = tokenize(texts, _SETTINGS)
    levels = list(_grow(tokens, _Roles.of(tokens), leading))
    empty = (sparse.csr_array((0, len(texts)), dtype=np.int64), *[np.zeros(0, np.int64)] * 2)
    holders, lengths, sizes = zip(empty, *levels, strict=True)
    return Runs(
        sparse.vstack(holders, format="csr"), np.concatenate(lengths), np.concatenate(sizes), tokens
    )


@dataclass(frozen=True)
class _Roles:
    """What each token may do in a phrase."""

    usable: NDArray[np.bool_]
    opens: NDArray[np.bool_]
    closes: NDArray[np.bool_]
    # Sums over the tokens before each, so that a run's own is one subtraction.
    size_before: NDArray[np.int64]
    meaning_before: NDArray[np.int64]

    @classmethod
    def of(cls, tokens: Tokens) -> "_Roles":
        initial = tokens.spelling[tokens.bounds[:-1]]
        hiragana, katakana = (
            (initial >= low) & (initial <= high) for low, high in (_HIRAGANA, _KATAKANA)
        )
        joining, bare = (np.isin(tokens.hashes, _listed(name)) for name in ("joining", "bare"))
        is_word = np.isin(tokens.kinds, (LETTER, IDEOGRAPH))
        # A run of katakana is one word, which a phrase does not cut.
        goes_on = np.append(katakana[1:] & katakana[:-1], False)[: len(initial)]
        meaning = np.where(hiragana, 1, _HIRAGANA_WORD * (is_word & ~joining & ~bare))
        sizes = np.where(tokens.kinds == IDEOGRAPH, 1, WORD_SIZE)
        return cls(
            usable=(is_word | (tokens.kinds == DIGIT)) & (np.diff(tokens.bounds) <= _LONGEST_WORD),
            opens=~joining & ~np.roll(goes_on, 1),
            closes=~joining & ~goes_on,
            size_before=np.append(0, sizes.cumsum()),
            meaning_before=np.append(0, meaning.cumsum()),
        )

    def sizes(self, starts: NDArray[np.int64], length: int) -> NDArray[np.int64]:
        return self.size_before[starts + length] - self.size_before[starts]

    def make_phrases(self, starts: NDArray[np.int64], length: int) -> NDArray[np.bool_]:
        meaning = self.meaning_before[starts + length] - self.meaning_before[starts]
        whole = self.opens[starts] & self.closes[starts + length - 1]
        return whole & (meaning >= _HIRAGANA_WORD) & (self.sizes(starts, length) >= WORD_SIZE)


@cache
def _listed(name: str) -> NDArray[np.uint64]:
    languages = tomllib.loads(files(__package__).joinpath("words.toml").read_text("utf-8"))[name]
    return tokenize(list(languages.values()), _SETTINGS).hashes.copy()


def _grow(
    tokens: Tokens, roles: _Roles, leading: int
) -> Iterator[tuple[sparse.csr_array, NDArray[np.int64], NDArray[np.int64]]]:
    """A token longer each time, and only from the runs that were common enough without it."""
    texts = len(tokens.offsets) - 1
    text_of = np.repeat(np.arange(texts), np.diff(tokens.offsets))
    # Whether the token after this one can belong to the same run.
    continues = np.append(roles.usable[1:] & (text_of[1:] == text_of[:-1]), False)
    starts, length = np.flatnonzero(roles.usable), 1
    hashes = tokens.hashes[starts]
    while len(starts):
        encoded = pa.array(hashes).dictionary_encode()
        runs, count = encoded.indices.to_numpy().astype(np.int64), len(encoded.dictionary)
        holder = text_of[starts]
        pairs = np.unique_values((runs * texts + holder)[holder < leading])
        common = (np.bincount(pairs // texts, minlength=count) >= FEWEST_REVIEWS)[runs]
        starts, hashes, runs = starts[common], hashes[common], runs[common]

        whole = roles.make_phrases(starts, length)
        holders, first = _holders(runs[whole], starts[whole], text_of, texts)
        yield holders, np.full(len(first), length), roles.sizes(first, length)

        grows = continues[starts + length - 1] & (roles.sizes(starts, length) < _LARGEST)
        starts, hashes = starts[grows], hashes[grows]
        hashes = (hashes ^ (hashes >> np.uint64(32))) * _MULTIPLIER + tokens.hashes[starts + length]
        length += 1


def _holders(
    runs: NDArray[np.int64], starts: NDArray[np.int64], text_of: NDArray[np.int64], texts: int
) -> tuple[sparse.csr_array, NDArray[np.int64]]:
    """A row for each distinct run, and a token at which it starts."""
    runs, starts = np.divmod(np.sort(runs * len(text_of) + starts), len(text_of))
    is_new_run = np.diff(runs, prepend=-1) != 0
    once = is_new_run | (np.diff(text_of[starts], prepend=-1) != 0)
    rows = np.append(np.flatnonzero(is_new_run[once]), once.sum())
    entries = (starts[once] + 1, text_of[starts[once]], rows)
    return sparse.csr_array(entries, shape=(len(rows) - 1, texts)), starts[is_new_run]
