"""What each character is to the scanner, and the plain lower-case form that stands for it."""

import re
import sys
import unicodedata
from collections.abc import Callable

import numpy as np

UNSEEN, SPACE, IGNORED, LETTER, DIGIT, APOSTROPHE, SYMBOL, IDEOGRAPH = range(8)

_APOSTROPHES = "'‘’‛ʼ´`′＇"
_LOOK_ALIKES = dict(zip("“”„«»–—‐‑−…", '"""""-----.', strict=True))
_DECORATED_LATIN = re.compile(r"LATIN (?:SMALL|CAPITAL) LETTER ([A-Z]) WITH ")
_DECORATIONS = ("COMBINING", "VARIATION SELECTOR", "EMOJI MODIFIER")
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO ", "KHMER", "MYANMAR")

_STYLED_LATIN = re.compile(
    r"(?:LATIN LETTER SMALL CAPITAL|(?:SQUARED|CIRCLED|PARENTHESIZED) LATIN \w+ LETTER) ([A-Z])$"
)
# Letters that people type for one another. The ö stays, since "schön" is not "schon".
_SPELLINGS = dict(zip("ıةىÖöғǫ", "iهيööfq", strict=True))
_TATWEEL = "\N{ARABIC TATWEEL}"


class Alphabet:
    """Tables by code point, filled as characters turn up: all of Unicode would take a second."""

    def __init__(self, classify: Callable[[str], tuple[int, str]]) -> None:
        self.kinds = np.zeros(sys.maxunicode + 1, np.uint8)
        self.folded = np.zeros(sys.maxunicode + 1, np.uint32)
        self._classify = classify
        self.learn("".join(map(chr, range(128))))

    def learn(self, characters: str) -> None:
        """Fill in `kinds` and `folded` for these characters."""
        code_points = np.frombuffer(characters.encode("utf-32-le"), np.uint32)
        for code_point in set(code_points[self.kinds[code_points] == UNSEEN].tolist()):
            kind, folded = self._classify(chr(code_point))
            if folded != chr(code_point):
                self.learn(folded)
            # In this order, another thread that sees the kind also sees the folded form.
            self.folded[code_point] = ord(folded)
            self.kinds[code_point] = kind


def _classify(character: str) -> tuple[int, str]:
    name = unicodedata.name(character, "")
    category = unicodedata.category(character)
    if character in _APOSTROPHES:
        return APOSTROPHE, "'"
    if category[0] == "Z" or category == "Cc":
        return SPACE, " "
    if category == "Cf" or name.startswith(_DECORATIONS):
        return IGNORED, " "
    folded = _fold(character, name)
    if category[0] in "LM":
        return IDEOGRAPH if name.startswith(_UNSPACED_SCRIPTS) else LETTER, folded
    return DIGIT if category == "Nd" else SYMBOL, folded


def _classify_for_many_languages(character: str) -> tuple[int, str]:
    name = unicodedata.name(character, "")
    category = unicodedata.category(character)
    if styled := _STYLED_LATIN.search(name):
        return LETTER, styled[1].lower()
    if character in _SPELLINGS:
        return LETTER, _SPELLINGS[character]
    if character == _TATWEEL or (category == "Mn" and name.startswith("ARABIC")):
        return IGNORED, " "
    if category == "Nd":
        return DIGIT, str(unicodedata.digit(character))
    if category[0] == "L" and ("HIRAGANA" in name or "KATAKANA" in name):
        # With its voicing mark, a kana is another syllable.
        return IDEOGRAPH, unicodedata.normalize("NFKC", character)[0]
    return _classify(character)


def _fold(character: str, name: str) -> str:
    # By name, since letters such as Ł and Ø have no decomposition.
    if latin := _DECORATED_LATIN.match(name):
        return latin[1].lower()
    base, *rest = list(unicodedata.normalize("NFKD", character))
    if base.isspace() or not all(map(unicodedata.combining, rest)):
        base = character
    return _LOOK_ALIKES.get(base, base).lower()[0]


# A bundle's vocabulary is spelt in one of these, so neither may change.
PLAIN = Alphabet(_classify)
MULTILINGUAL = Alphabet(_classify_for_many_languages)
