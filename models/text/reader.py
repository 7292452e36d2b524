"""Texts as one bundle reads them: their ids, their languages, and which it cannot read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from siftwell.models.manifest import Manifest
from siftwell.models.text.familiarity import find_unfamiliar, is_word
from siftwell.models.text.inputs import Texts, are_too_long, as_texts
from siftwell.models.text.languages import LanguageHead
from siftwell.models.text.scanner import Tokens
from siftwell.models.text.tokenizer import tokenize
from siftwell.models.text.vocabulary import Sequences, Vocabulary


@dataclass(frozen=True)
class Reading:
    tokens: Tokens
    sequences: Sequences
    origins: NDArray[np.int32]  # [ids] the token that each starts in
    is_word: NDArray[np.bool_]  # [ids] whether that is neither a number nor a symbol
    languages: NDArray[np.object_]  # [texts] a code or None
    unfamiliar: NDArray[np.bool_]  # [texts]

    def spans(self, text: int) -> NDArray[np.int32]:
        """[ids, 2] the characters of the word that each id of a text is, or is a piece of."""
        first = self.origins[self.sequences.offsets[text] : self.sequences.offsets[text + 1]]
        # An id that joins several ideographs reaches to where the next one starts.
        following = np.append(first, self.tokens.offsets[text + 1])[1:]
        last = np.maximum(first, following - 1)
        return np.stack([self.tokens.spans[first, 0], self.tokens.spans[last, 1]], axis=1)


class Reader:
    def __init__(
        self,
        manifest: Manifest,
        words: Sequence[str],
        weights: Mapping[str, NDArray[np.floating]],
    ) -> None:
        self._manifest = manifest
        self.vocabulary = Vocabulary(
            words, manifest.tokenizer.in_pieces, manifest.tokenizer.identity_phrase
        )
        self._head = LanguageHead(manifest.languages, weights) if manifest.languages else None

    def read(self, texts: Texts) -> Reading:
        """A text over the limit has no tokens: none is ever read in part."""
        readable = as_texts(texts)
        if (too_long := are_too_long(readable)).any():
            readable = pc.if_else(too_long, "", readable)
        tokens = tokenize(readable, self._manifest.tokenizer)
        sequences, origins = self.vocabulary.trace(tokens)
        words = is_word(tokens).take(origins)
        unfamiliar = find_unfamiliar(sequences, words, self._manifest.familiarity)
        languages = np.full(len(readable), None)
        if self._head:
            languages, foreign = self._head.identify(tokens)
            unfamiliar |= foreign
            languages[unfamiliar] = None
        return Reading(tokens, sequences, origins, words, languages, unfamiliar)
