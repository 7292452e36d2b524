"""Finds reviews that the model cannot read, such as those in another language."""

import numpy as np
from numpy.typing import NDArray

from siftwell.models.manifest import Familiarity
from siftwell.models.text.alphabet import IDEOGRAPH, LETTER
from siftwell.models.text.scanner import Tokens
from siftwell.models.text.vocabulary import UNKNOWN, Sequences

# In a shorter review, two names or typos would be enough to sink the share.
JUDGED_FROM_WORDS = 6


def is_word(tokens: Tokens) -> NDArray[np.bool_]:
    """Which tokens are neither numbers nor symbols."""
    words: NDArray[np.bool_] = (tokens.kinds == LETTER) | (tokens.kinds == IDEOGRAPH)
    return words


def familiar_shares(
    sequences: Sequences, words: NDArray[np.bool_], common_words: int
) -> NDArray[np.float64]:
    """A common word counts in full, and a rarer one by half: other languages have those too."""
    known = words & (sequences.ids != UNKNOWN)
    halves = sequences.count(known) + sequences.count(known & (sequences.ids <= common_words))
    shares: NDArray[np.float64] = halves / 2 / sequences.count(words).clip(min=1)
    return shares


def find_unfamiliar(
    sequences: Sequences, words: NDArray[np.bool_], familiarity: Familiarity
) -> NDArray[np.bool_]:
    known = sequences.ids != UNKNOWN
    word_counts = sequences.count(words)
    mostly_unknown = np.where(
        word_counts > 0,
        2 * sequences.count(words & known) < word_counts,
        sequences.count(known) == 0,
    )
    if not familiarity.least_share:
        return mostly_unknown
    uncommon = familiar_shares(sequences, words, familiarity.common_words) < familiarity.least_share
    unfamiliar: NDArray[np.bool_] = mostly_unknown | (uncommon & (word_counts >= JUDGED_FROM_WORDS))
    return unfamiliar
