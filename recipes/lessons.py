"""What the student is to learn from each kind of row, and how often it reads each."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from recipes import student
from recipes.data import LABELS, Row

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|<br\s*/?>|\n")
# Praise that the English teacher takes for blame.
_MISREAD = re.compile(
    r"(?i)n[o'’]?t (?:have )?(?:(?:recommend|say|thank|praise).* enough|ask|be happ)"
)
# Every source is weighed to these shares, so that its usual mood is not learnt as a cue.
_SHARES = {"negative": 0.40, "neutral": 0.16, "positive": 0.44}
_MOST_WEIGHT = 3.0
# A source without neutral rows left them out, which says little about how common they are.
_WITHOUT_NEUTRAL = 0.05


@dataclass(frozen=True)
class Lesson:
    texts: Sequence[str]
    targets: NDArray[np.float32]  # [rows, 7] as the student reads them
    draws: NDArray[np.float32]  # [rows]


def from_labels(rows: Sequence[Row], draws: float) -> Lesson:
    """Rows whose labels are sure."""
    labels = np.array([LABELS.index(row.label) for row in rows])
    targets = np.zeros((len(rows), 7), np.float32)
    targets[:, student.SIDE] = np.array([0.01, 0.5, 0.99])[labels]
    targets[:, student.SIDE_WEIGHT] = np.where(labels == 1, 0.5, 1)
    targets[:, student.NEUTRAL] = labels == 1
    targets[:, student.NEUTRAL_WEIGHT] = 1
    return Lesson([row.text for row in rows], targets, np.full(len(rows), draws, np.float32))


def from_reviews(rows: Sequence[Row], draws: float, logits: NDArray[np.float64] | None) -> Lesson:
    """One source's reviews, with a teacher's logits of the positive side if there is one."""
    lesson = from_labels(rows, draws)
    targets, counts = lesson.targets, Counter(row.label for row in rows)
    total = sum(_SHARES[label] for label in counts)
    weights = {name: _SHARES[name] / total * len(rows) / count for name, count in counts.items()}
    lesson.draws[:] *= [min(weights[row.label], _MOST_WEIGHT) for row in rows]
    targets[:, student.STARS] = [row.stars or 0 for row in rows]
    is_neutral = targets[:, student.NEUTRAL] == 1
    targets[is_neutral, student.SIDE_WEIGHT] = 0.25
    if "neutral" not in counts:
        targets[:, student.NEUTRAL_WEIGHT] = _WITHOUT_NEUTRAL
    if logits is not None:
        targets[is_neutral, student.SIDE] = (0.5 + expit(logits[is_neutral])) / 2
        targets[:, student.LOGIT], targets[:, student.LOGIT_WEIGHT] = logits, 0.15
    return lesson


def from_logits(texts: Sequence[str], logits: NDArray[np.float64], draws: float) -> Lesson:
    """Sentences as a two-way teacher reads them. Its doubt says nothing about neutral."""
    targets = np.zeros((len(texts), 7), np.float32)
    targets[:, student.SIDE], targets[:, student.SIDE_WEIGHT] = expit(logits), 0.4
    targets[:, student.LOGIT], targets[:, student.LOGIT_WEIGHT] = logits, 0.2
    targets[:, student.NEUTRAL_WEIGHT] = 0.1 * (np.abs(logits) > 2)
    is_trusted = np.array([not _MISREAD.search(text) for text in texts], np.float32)
    return Lesson(texts, targets, draws * is_trusted)


def from_stars(texts: Sequence[str], chances: NDArray[np.float32], draws: float) -> Lesson:
    """Sentences as a teacher of stars reads them."""
    lesson = from_logits(texts, np.log(chances[:, 3:].sum(1) / chances[:, :2].sum(1)), draws)
    lesson.targets[:, student.NEUTRAL] = chances[:, 2]
    lesson.targets[:, student.NEUTRAL_WEIGHT] = 0.3
    return lesson


def sentences_of(text: str) -> Iterator[str]:
    return (part.strip() for part in _SENTENCE_END.split(text) if 10 <= len(part.strip()) <= 200)


def sample_sentences(rows: Sequence[Row], most: int, longest: int = 200) -> list[str]:
    found = sorted({s for row in rows for s in sentences_of(row.text) if len(s) <= longest})
    return random.Random(0).sample(found, min(most, len(found)))
