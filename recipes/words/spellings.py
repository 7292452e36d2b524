"""Spellings that share a row of the embedding, so that the model cannot tell them apart."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from recipes.words.lexicon import Lexicon, spell

IDENTITY_WORDS = Path(__file__).with_name("identity_words.txt").read_text("utf-8").split()
# Their nearest words in other languages have their other meanings.
_AMBIGUOUS = {"straight", "polish", "trans", "cis", "nun", "jain", "shia", "queer", "pagan"}
_SAME_MEANING = 0.88
_SAME_SIGNS = ("☑ ☒ ✓ ✔ 🗹 ▣ ◉", "☐ □ ⬜ 🔲 ▢ ◻ ○", "⭐ ★ 🌟", "☆ ✩", ", ， 、 ،", ". 。", "? ؟")
_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_WORDS_WITH_TYPOS = 900
_NEGATIONS = ("not", "never", "nothing", "would", "recommend", "again", "very", "without")


def shared_rows(lexicon: Lexicon) -> tuple[list[str], NDArray[np.int64]]:
    """Each row's spellings with spaces between, and the entry of the lexicon that it stands for."""
    places = {spelling: place for place, spelling in enumerate(lexicon.spellings)}
    leaders = {spelling: spelling for spelling in places}
    for word in _commonest_opinions(lexicon):
        for typo in _typos(word):
            leaders.setdefault(typo, word)
    for word in [spelling for spelling in places if spelling.endswith("n't")]:
        stem = word.removesuffix("n't")
        if lexicon.shares[places[word], 0] > 1e-5:
            leaders |= dict.fromkeys((f"{stem}'nt", f"{stem}nt'"), word)
            leaders.setdefault(f"{stem}nt", word)
    for group in (*map(str.split, _SAME_SIGNS), _identity_spellings(lexicon, places)):
        spelt = [spelling for spelling in spell(group) if spelling]
        leaders |= dict.fromkeys(spelt, spelt[0])
    groups: dict[str, list[str]] = {s: [s] for s in places if leaders[s] == s}
    for spelling, leader in leaders.items():
        if spelling != leader and leader in groups:
            groups[leader].append(spelling)
    return [" ".join(group) for group in groups.values()], np.array([places[s] for s in groups])


def _identity_spellings(lexicon: Lexicon, places: dict[str, int]) -> list[str]:
    """The listed words, their plurals, and what means the same in the other languages."""
    anchors = [places[w] for w in IDENTITY_WORDS if w in places and w not in _AMBIGUOUS]
    directions = lexicon.meanings / np.linalg.norm(lexicon.meanings, axis=1, keepdims=True)
    is_alike = (directions @ directions[anchors].T).max(axis=1) > _SAME_MEANING
    # No common word of any language is an identity, unless it is listed.
    is_rare = (lexicon.shares.max(axis=1) < 3e-4) & (lexicon.shares.max(axis=1) > 0)
    alike = [word for word in lexicon.spellings[is_alike & is_rare] if word[0] != "#"]
    plurals = [f"{word}s" for word in IDENTITY_WORDS if word.isascii() and word not in _AMBIGUOUS]
    return [*IDENTITY_WORDS, *plurals, *alike]


def _commonest_opinions(lexicon: Lexicon) -> list[str]:
    """English words that are both common and far from three stars."""
    lean = np.abs(lexicon.stars @ np.arange(-2, 3))
    ranked = lexicon.spellings[np.argsort(-(lean**3) * np.sqrt(lexicon.shares[:, 0]))]
    words = [word for word in ranked[:5000] if word.isascii() and word.isalpha() and len(word) > 3]
    return [*_NEGATIONS, *words[:_WORDS_WITH_TYPOS]]


def _typos(word: str) -> Iterator[str]:
    """A letter swapped, dropped, doubled or missed by one key, anywhere but at the start."""
    for at in range(1, len(word)):
        before, letter, after = word[:at], word[at], word[at + 1 :]
        yield before + after[:1] + letter + after[1:]
        yield before + letter * 2 + after
        if len(word) > 4:
            yield before + after
        row = next(row for row in _KEYBOARD if letter in row)
        beside = row[max(row.index(letter) - 1, 0) : row.index(letter) + 2]
        yield from (before + key + after for key in beside)
