"""What each character is to the scanner, and the plain lower-case form that stands for it."""

import re
import sys
import unicodedata

import numpy as np

UNSEEN, SPACE, IGNORED, LETTER, DIGIT, APOSTROPHE, SYMBOL, IDEOGRAPH = range(8)

# Indexed by code point, and filled as characters turn up: all of Unicode would take a second.
KINDS = np.zeros(sys.maxunicode + 1, np.uint8)
FOLDED = np.zeros(sys.maxunicode + 1, np.uint32)

_APOSTROPHES = "'‘’‛ʼ´`′＇"
_LOOK_ALIKES = dict(zip("“”„«»–—‐‑−…", '"""""-----.', strict=True))
_DECORATED_LATIN = re.compile(r"LATIN (?:SMALL|CAPITAL) LETTER ([A-Z]) WITH ")
_DECORATIONS = ("COMBINING", "VARIATION SELECTOR", "EMOJI MODIFIER")
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO ", "KHMER", "MYANMAR")


def learn_characters(characters: str) -> None:
    """Fill in `KINDS` and `FOLDED` for these characters."""
    code_points = np.frombuffer(characters.encode("utf-32-le"), np.uint32)
    for code_point in set(code_points[KINDS[code_points] == UNSEEN].tolist()):
        _learn(code_point)


def _learn(code_point: int) -> None:
    kind, folded = _classify(chr(code_point))
    if folded != chr(code_point):
        learn_characters(folded)
    # In this order, another thread that sees the kind also sees the folded form.
    FOLDED[code_point] = ord(folded)
    KINDS[code_point] = kind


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


def _fold(character: str, name: str) -> str:
    # By name, since letters such as Ł and Ø have no decomposition.
    if latin := _DECORATED_LATIN.match(name):
        return latin[1].lower()
    base, *rest = list(unicodedata.normalize("NFKD", character))
    if base.isspace() or not all(map(unicodedata.combining, rest)):
        base = character
    return _LOOK_ALIKES.get(base, base).lower()[0]


for _ascii in range(128):
    _learn(_ascii)
