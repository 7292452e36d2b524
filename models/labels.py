"""Labels as users have them, read as a share of belief for each class."""

import re
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from siftwell.errors import InputError
from siftwell.models.manifest import NOT_MENTIONED

SENTIMENTS = ("negative", "positive")
STARS = ("1", "2", "3", "4", "5")
POLARITIES = (NOT_MENTIONED, "negative", "neutral", "positive")
# Verdicts and polarities that say nothing about the class.
UNDECIDED = ("cannot_judge", "conflict")

Belief = dict[str, float]

_SYNONYMS = {
    "negative": ("neg", "bad", "false", "no"),
    "positive": ("pos", "good", "true", "yes"),
    "neutral": ("neu", "mixed"),
    NOT_MENTIONED: ("none", "unknown", "absent"),
}
_MEANINGS = {word: meaning for meaning, words in _SYNONYMS.items() for word in (meaning, *words)}
_POSITIVE_SHARE = {"negative": 0.0, "neutral": 0.5, "positive": 1.0}
_NOT_GIVEN = {
    *("n/a", "#n/a", "n.a.", "na", "<na>", "nan", "null", "nil", "\\n", "none", "unknown", "?"),
    *("-", "--", "–", "—", "unrated", "not_rated", "no_rating", "not_applicable"),
}
_SIDES = {"negative": -1, "positive": 1}
_STAR_SIDES = (-1, -1, 0, 1, 1)
_NUMBER = re.compile(r"([-+]?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)(_?stars?|/5|_out_of_5(?:_stars)?)?")


def normal_name(label: str) -> str:
    """One spelling for `Not mentioned`, ` not_mentioned ` and so on, fit for a column's name."""
    return "_".join(label.casefold().split())


def are_opposite(
    truth: NDArray[np.int64], given: NDArray[np.int64], labels: Sequence[str]
) -> NDArray[np.bool_]:
    """Where one place in `labels` is praise and the other blame. The place -1 is no label."""
    sides = np.array([*sides_of(labels), 0])
    return np.asarray(sides[truth] * sides[given] < 0)


def sides_of(labels: Sequence[str]) -> tuple[int, ...]:
    """For each label, -1 for blame, 1 for praise and 0 for neither."""
    return _STAR_SIDES if tuple(labels) == STARS else tuple(_SIDES.get(n, 0) for n in labels)


def has_near_misses(labels: Sequence[str]) -> bool:
    """Whether some labels are opposites and others lie between them."""
    return set(sides_of(labels)) == {-1, 0, 1}


class UnknownLabelError(InputError):
    def __init__(self, cause: str, remedy: str, row: int | None = None) -> None:
        super().__init__(f"{cause} {remedy}")
        self.cause, self.row = cause, row


def read_labels(
    cells: Sequence[str | None],
    classes: tuple[str, ...],
    *,
    are_stars: bool = False,
    may_be_stars: bool = False,
) -> list[Belief | None]:
    """What each cell of one file's column means: None where it gives no label.

    The whole column decides whether 1 is one star, "positive" or "negative". `may_be_stars` says
    that its name speaks of a rating, which settles the cases that its values leave open.
    """
    names = {cell: normal_name(cell) for cell in dict.fromkeys(cells) if cell}
    matches = {cell: match for cell, name in names.items() if (match := _NUMBER.fullmatch(name))}
    numbers = {cell: float(match[1].replace(",", ".")) for cell, match in matches.items()}
    codes = None
    if are_stars or classes == STARS or any(match[2] for match in matches.values()):
        are_stars = True
    elif set(SENTIMENTS) <= set(classes):
        unnamed = {number for cell, number in numbers.items() if names[cell] not in classes}
        are_stars, codes = _scale(unnamed, may_be_stars)
    beliefs: dict[str | None, Belief | None] = {}
    for cell, name in names.items():
        number = numbers.get(cell)
        if name in classes:
            belief: Belief | None = {name: 1}
        elif name in UNDECIDED:
            belief = {}
        elif number is None:
            belief = _of_word(_MEANINGS.get(name), classes)
        elif are_stars:
            belief = _of_stars(number, classes)
        elif codes:
            belief = _of_word(codes.get(number), classes)
        else:
            belief = _of_positive_share(number, classes)
        if belief is None and name not in _NOT_GIVEN:
            raise UnknownLabelError(
                f"the label {cell[:40]!r} is unknown.",
                f"Use {_accepted(classes)}, or train a model of your own classes with "
                "`siftwell train --labels`.",
                cells.index(cell),
            )
        beliefs[cell] = belief
    return [beliefs.get(cell) for cell in cells]


def are_one_and_two(cells: Collection[str | None]) -> bool:
    """Whether a column's numbers are the codes that are read as negative and positive."""
    matches = (_NUMBER.fullmatch(normal_name(cell)) for cell in set(cells) if cell)
    return {m[2] or float(m[1].replace(",", ".")) for m in matches if m} == {1, 2}


def _scale(numbers: set[float], may_be_stars: bool) -> tuple[bool, dict[float, str] | None]:
    """Whether these numbers are stars, or else the words that they stand for, if they are codes."""
    if -1 in numbers:
        return False, {-1: "negative", 0: "neutral", 1: "positive"}
    if max(numbers, default=0) <= 1:
        return False, None
    if min(numbers) >= 1 and (may_be_stars or max(numbers) > 3):
        return True, None
    if numbers == {1, 2}:
        return False, {1: "negative", 2: "positive"}
    if numbers <= {0, 1, 2, 3, 4} or min(numbers) >= 1:
        raise UnknownLabelError(
            f"the labels are {', '.join(f'{n:g}' for n in sorted(numbers)[:9])}, "
            "and what these codes stand for cannot be told.",
            "Write negative, neutral and positive, or name the column `stars` if they are stars.",
        )
    return min(numbers) == 0 and max(numbers) > 4, None


def _of_word(meaning: str | None, classes: tuple[str, ...]) -> Belief | None:
    if meaning in classes:
        return {meaning: 1}
    if meaning in _POSITIVE_SHARE:
        return _of_positive_share(_POSITIVE_SHARE[meaning], classes)
    return None


def _of_stars(stars: float, classes: tuple[str, ...]) -> Belief | None:
    if not 1 <= stars <= 5:
        return None
    if classes == STARS:
        # Half stars are shared between their neighbours.
        return {name: max(0, 1 - abs(stars - int(name))) for name in STARS}
    return _of_word("negative" if stars < 3 else "positive" if stars > 3 else "neutral", classes)


def _of_positive_share(share: float, classes: tuple[str, ...]) -> Belief | None:
    if 0 <= share <= 1 and set(SENTIMENTS) <= set(classes):
        return {"negative": 1 - share, "positive": share}
    return None


def _accepted(classes: tuple[str, ...]) -> str:
    if classes == STARS:
        return "stars from 1 to 5"
    if set(SENTIMENTS) <= set(classes) <= set(_POSITIVE_SHARE):
        return "negative, neutral and positive; 0 and 1; or stars from 1 to 5"
    return ", ".join(classes)
