"""Starting word vectors: from a GloVe or word2vec file, or from the training texts alone."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array
from sklearn.utils.extmath import randomized_svd

from siftwell.errors import InputError
from siftwell.models.text.vocabulary import Sequences


def read_vectors(path: Path, words: Collection[str]) -> dict[str, NDArray[np.float32]]:
    """The vectors of these words. Of `Good` and `good`, the first in the file counts."""
    vectors: dict[str, NDArray[np.float32]] = {}
    size = 0
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            fields = line.rstrip().split(" ")
            is_word2vec_header = not size and len(fields) == 2 and "".join(fields).isdigit()
            if is_word2vec_header or not line.strip():
                continue
            size = size or len(fields) - 1
            # Some of GloVe's words hold spaces.
            word = " ".join(fields[:-size]).lower()
            try:
                if not 0 < size < len(fields):
                    raise ValueError
                if word in words and word not in vectors:
                    vectors[word] = np.asarray_chkfinite(fields[-size:], np.float32)
            except ValueError:
                raise InputError(
                    f"{path}, line {number} is not a word and its numbers, with spaces between. "
                    "Give a GloVe or word2vec file in text form."
                ) from None
    if not vectors:
        raise InputError(f"{path} has none of the training words. Give vectors for their language.")
    return vectors


_WINDOW = 6
_MOST_TOKENS = 10_000_000
_MOST_CONTEXTS = 8_000
# Fewer tokens than this say too little about any word.
_FEWEST_TOKENS = 200_000


def cooccurrence_vectors(sequences: Sequences, words: int, size: int) -> NDArray[np.float32] | None:
    """[words, size] rows of length 1: the SVD of the positive pointwise mutual information."""
    contexts = min(words, _MOST_CONTEXTS)
    if len(sequences.ids) < _FEWEST_TOKENS or contexts <= size:
        return None
    ids = sequences.ids[:_MOST_TOKENS]
    texts = np.repeat(np.arange(len(sequences.lengths)), sequences.lengths)[: len(ids)]
    counts = csr_array((words, contexts), dtype=np.float32)
    for gap in range(1, _WINDOW + 1):
        for word, context in ((ids[:-gap], ids[gap:]), (ids[gap:], ids[:-gap])):
            near = (texts[:-gap] == texts[gap:]) & (context < contexts)
            ones = np.ones(near.sum(), np.float32)
            counts += coo_array((ones, (word[near], context[near])), shape=counts.shape).tocsr()
    # Flattened, as in word2vec, so that rare contexts do not look the most telling.
    context_weights = counts.sum(axis=0) ** 0.75
    pairs = counts.tocoo()
    expected = counts.sum(axis=1)[pairs.row] * (context_weights / context_weights.sum())[pairs.col]
    pairs.data = np.log(pairs.data / expected).clip(min=0)
    left, strengths, _ = randomized_svd(pairs.tocsr(), size, n_iter=3, random_state=0)
    vectors = left * np.sqrt(strengths)
    vectors -= vectors.mean(axis=0)
    unit: NDArray[np.float32] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    return unit
