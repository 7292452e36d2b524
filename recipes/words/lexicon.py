"""The words and pieces of fifteen languages, and what the teachers make of each alone."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import regex
import wordfreq
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from transformers import AutoTokenizer

from recipes import pretrained
from recipes.data import LANGUAGES
from recipes.words.glossary import glossary
from siftwell.models.manifest import TokenizerSettings
from siftwell.models.text.alphabet import IDEOGRAPH
from siftwell.models.text.tokenizer import tokenize
from siftwell.models.text.vocabulary import CONTINUES, LONGEST_IDEOGRAPH_RUN

_IDENTITY_PHRASE = """american - non roman eastern western northern southern north south
east west central middle native sri new costa puerto sierra cape pacific"""
TOKENIZER = TokenizerSettings(tokens="pieces", identity_phrase=tuple(_IDENTITY_PHRASE.split()))

_COMMON_WORDS = dict.fromkeys(LANGUAGES, 20_000) | {"en": 28_000, "id": 11_000, "ja": 9_000}
_COMMON_WORDS |= {"ko": 9_000, "zh": 14_000, "ru": 26_000, "pl": 26_000}
# These glue words together, so their common words are also pieces.
_GLUED_WORDS = {"de": 3_000, "nl": 3_000, "ar": 4_000, "ko": 5_000}
# Of MiniLM's pieces, which come in order of frequency. Those of the Far East are all kept.
_COMMON_PIECES = 70_000
_GLOSSED_SHARE = 5e-7
_ASKED_OF_BERT = 20_000
_MEANING_SIZE = 160
_READ_SCRIPTS = regex.compile(r"[\p{Latin}а-яءا-ي\p{Han}\p{Kana}\p{Hira}\p{Hang}\P{L}ー]+")
_FAR_EAST = regex.compile(r"[\p{Han}\p{Kana}\p{Hira}\p{Hang}]")
# French and Italian would otherwise need each word again, behind each of these.
_ELISION = re.compile(r"(?:[cdjlmnst]|qu|jusqu|lorsqu|un|dell|all|nell|sull|dall|quest)'(?=\w)")


@dataclass(frozen=True)
class Lexicon:
    """Entries in order of frequency."""

    spellings: NDArray[np.object_]
    shares: NDArray[np.float32]  # [entries, languages] of running text
    meanings: NDArray[np.float32]  # [entries, features] MiniLM's, reduced
    stars: NDArray[np.float32]  # [entries, 5] BERT's, or zero where it was not asked


def spell(words: Sequence[str]) -> list[str | None]:
    """Each word as the scanner spells it, or None if that is not one entry."""
    tokens = tokenize(words, TOKENIZER)
    found = tokens.words()
    return [
        "".join(found[start:end])
        if end - start == 1
        or (1 < end - start <= LONGEST_IDEOGRAPH_RUN and all(tokens.kinds[start:end] == IDEOGRAPH))
        else None
        for start, end in pairwise(tokens.offsets.tolist())
    ]


def build_lexicon(texts: Mapping[str, Sequence[str]]) -> Lexicon:
    """From word lists, glossaries, MiniLM's pieces, and the training `texts` of each language."""
    shares: dict[str, NDArray[np.float32]] = {}
    # The teachers read an entry in its commonest written form, with its accents.
    written: dict[str, tuple[float, str]] = {}

    def add(found: Mapping[str, float], language: int | None, opening: str = "") -> None:
        for (word, share), spelling in zip(found.items(), spell(list(found)), strict=True):
            if spelling and _READ_SCRIPTS.fullmatch(spelling):
                entry = opening + spelling
                row = shares.setdefault(entry, np.zeros(len(LANGUAGES), np.float32))
                if language is not None:
                    row[language] += share
                written[entry] = max(written.get(entry, (-1, "")), (share, word))

    for index, language in enumerate(LANGUAGES):
        listed = wordfreq.get_frequency_dict(language)
        common = [w for w in listed if not _ELISION.match(w) and not re.search(r"\d", w)]
        add({word: listed[word] for word in common[: _COMMON_WORDS[language]]}, index)
        glued = common[: _GLUED_WORDS.get(language, 0)]
        shortest = 1 if language == "ko" else 4
        add({w: listed[w] / 50 for w in glued if len(w) >= shortest}, index, CONTINUES)
        add(dict.fromkeys(glossary(language), _GLOSSED_SHARE), index)
        add(_frequent_words(texts[language], 6 if language == "en" else 3), index)
    openings, continuations = _pieces()
    add(dict.fromkeys([*openings, *_symbols()], 0), None)
    add(dict.fromkeys(continuations, 0), None, CONTINUES)
    for entry in [*_elided(texts), f"{CONTINUES}'"]:
        shares.setdefault(entry, np.zeros(len(LANGUAGES), np.float32))
        written[entry] = (0, entry.removeprefix(CONTINUES))

    spellings = sorted(shares, key=lambda entry: (-shares[entry].max(), entry))
    table = np.stack([shares[entry] for entry in spellings])
    forms = np.array([written[entry][1] for entry in spellings], object)
    return Lexicon(np.array(spellings, object), table, _meanings(forms), _stars(forms, table))


def _frequent_words(texts: Sequence[str], least: int) -> dict[str, float]:
    counts: Counter[str] = Counter()
    for first in range(0, len(texts), 10_000):
        part = [_ELISION.sub(" ", text.lower()) for text in texts[first : first + 10_000]]
        counts.update(regex.findall(r"\w+(?:'\w+)?|\S", " ".join(part).replace("’", "'")))
    total = counts.total() + 100_000
    return {word: count / total for word, count in counts.items() if count >= least}


def _elided(texts: Mapping[str, Sequence[str]]) -> Iterable[str]:
    return sorted(
        {found for text in (*texts["fr"], *texts["it"]) for found in _ELISION.findall(text)}
    )


def _pieces() -> tuple[list[str], list[str]]:
    numbers = AutoTokenizer.from_pretrained(pretrained.MINILM).get_vocab()
    kept = [
        piece
        for piece in sorted(numbers, key=numbers.get)
        if numbers[piece] < _COMMON_PIECES or len(piece) == 1 or _FAR_EAST.search(piece)
    ]
    unspaced = regex.compile(r"[\p{Han}\p{Kana}\p{Hira}]")
    openings = [p.lstrip("▁") for p in kept if p[0] == "▁" or len(p) == 1 or unspaced.match(p)]
    return openings, [p for p in kept if p.isalnum() and not unspaced.match(p)]


def _symbols() -> Iterator[str]:
    for first, last in ((0x2600, 0x27BF), (0x2B00, 0x2B55), (0x1F300, 0x1F64F), (0x1F900, 0x1F9FF)):
        yield from map(chr, range(first, last + 1))


def _meanings(forms: NDArray[np.object_]) -> NDArray[np.float32]:
    vectors = pretrained.meanings(forms.tolist())
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    reduced: NDArray[np.float32] = PCA(_MEANING_SIZE, random_state=0).fit_transform(vectors)
    # Half whitened: the main directions still lead, without drowning the rest.
    reduced /= np.sqrt(reduced.std(axis=0))
    reduced /= reduced.std()
    return reduced


def _stars(forms: NDArray[np.object_], shares: NDArray[np.float32]) -> NDArray[np.float32]:
    known = [LANGUAGES.index(language) for language in pretrained.BERT_LANGUAGES]
    asked = np.unique(np.argsort(-shares[:, known], axis=0)[:_ASKED_OF_BERT])
    stars = np.zeros((len(forms), 5), np.float32)
    stars[asked] = pretrained.star_chances(forms[asked].tolist())
    return stars
