"""Plain English statements, negated or set against one of the opposite sentiment."""

import random
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

_STATEMENT = re.compile(
    r"((?:the|this|these|our|my|their) \w+(?: \w+)?|it|this|they|everything) "
    r"(is|was|are|were) (?:(?:very|so|really|just|absolutely|extremely) )?(\w+(?: \w+){0,2})[.!]*"
)
_HEDGES = re.compile(r"\b(?:not|no|never|but|nothing|hardly|far|too|and|only|if|what|why)\b")

# Each frame with how likely the whole is to share the sentiment of its statement.
_NEGATIONS = (
    ("{subject} {verb} not {rest}", 0.08),
    ("{subject} {verb}n't {rest}", 0.08),
    ("{subject} {verb} never {rest}", 0.08),
    ("{subject} {verb} far from {rest}", 0.05),
    ("{subject} {verb} anything but {rest}", 0.05),
    ("{subject} {verb} hardly {rest}", 0.1),
    ("i do not think {subject} {verb} {rest}", 0.1),
    ("i wouldn't say {subject} {verb} {rest}", 0.15),
    ("nobody could claim that {subject} {verb} {rest}", 0.1),
    ("i can't say that {subject} {verb} {rest}", 0.1),
    ("it would be a stretch to claim {subject} {verb} {rest}", 0.1),
    ("at no point did we feel that {subject} {verb} {rest}", 0.1),
    ("i think {subject} {verb} {rest}", 0.97),
    ("i have to say {subject} {verb} {rest}", 0.97),
    ("there is no doubt that {subject} {verb} {rest}", 0.97),
    ("{subject} {verb} nothing but {rest}", 0.97),
)
_CONTRASTS = (
    ("{aside}, but {point}", 0.85),
    ("{aside}. however, {point}", 0.85),
    ("although {aside}, {point}", 0.85),
    ("{point}, even though {aside}", 0.8),
    ("we were told {aside}, but {point}", 0.97),
    ("reviews said {aside}. in fact {point}", 0.97),
)
_SURE = 3.5


def reworded(
    sentences: Sequence[str], logits: NDArray[np.float64], size: int, draw: random.Random
) -> tuple[list[str], NDArray[np.float64]]:
    """Texts with their logits of positive, from the sentences that a teacher is sure of."""
    statements: list[list[tuple[str, ...]]] = [[], []]
    for sentence, lean in zip(map(str.lower, sentences), logits, strict=True):
        match = _STATEMENT.fullmatch(sentence)
        if match and abs(lean) > _SURE and not _HEDGES.search(sentence):
            statements[int(lean > 0)].append(match.groups())
    texts, chances = [], []
    for _ in range(size):
        side = draw.randrange(2)
        subject, verb, rest = draw.choice(statements[side])
        frame, agreement = draw.choice(draw.choice((_NEGATIONS, _CONTRASTS)))
        point, aside = f"{subject} {verb} {rest}", " ".join(draw.choice(statements[1 - side]))
        text = frame.format(subject=subject, verb=verb, rest=rest, point=point, aside=aside)
        texts.append(text + draw.choice(("", ".")))
        chances.append(agreement if side else 1 - agreement)
    return texts, logit(chances)
