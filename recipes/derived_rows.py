"""Short training rows made from the training reviews, where whole reviews teach too little."""

import math
import random
import re
from collections import Counter
from collections.abc import Iterator

from recipes.data import Row

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|<br\s*/?>|\n")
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

# Model-labelled.
_PRAISE = (
    "😀 😃 😄 😁 😊 ☺ 🙂 😍 🥰 😘 🤩 😎 🤗 😇 😋 🥳 😻 👍 👌 👏 🙌 💪 🤘 💯 🔥 ✨ 🌟 🎉 🎊 🏆 🥇 "
    "❤ ♥ ♡ 💕 💖 💗 💓 💞 💙 💚 💛 💜 🧡 🤍 💝 ❣ 🫶 ✅ 🔝 :) :-) :D <3 ;)"
)
_BLAME = (
    "😞 😔 😟 😕 🙁 ☹ 😣 😖 😫 😩 😢 😭 😤 😠 😡 🤬 😒 🙄 😑 😬 🤢 🤮 😰 😥 😓 😨 😾 😿 👿 🤦 "
    "👎 🖕 💩 💔 🗑 🚮 🤡 ❌ 🚫 ⛔ 💢 :( :-( :'( >:( </3"
)


def sentences_of(review: Row) -> list[str]:
    parts = _SENTENCE_END.split(str(review["text"]))
    return [part.strip() for part in parts if 3 <= len(part.split()) <= 30]


def sentences(reviews: list[Row]) -> list[Row]:
    """The sentences of one- and five-star reviews, or of labelled ones that have no stars."""
    return [
        {"text": sentence, "label": review["label"]}
        for review in reviews
        if review["stars"] in (1, 5, None) and review["label"] is not None
        for sentence in sentences_of(review)
    ]


def balanced_sample(rows: list[Row], size: int, draw: random.Random) -> list[Row]:
    sides = [[row for row in rows if row["label"] == label] for label in (0, 1)]
    each = min(size // 2, *map(len, sides))
    return [row for side in sides for row in draw.sample(side, each)]


def reworded(rows: list[Row], size: int, draw: random.Random) -> Iterator[Row]:
    """Plain statements, negated or set against one of the opposite sentiment."""
    statements = _plain_statements(rows)
    for _ in range(size):
        label = draw.randrange(2)
        subject, verb, rest = draw.choice(statements[label])
        frame, agreement = draw.choice(draw.choice((_NEGATIONS, _CONTRASTS)))
        text = frame.format(
            subject=subject,
            verb=verb,
            rest=rest,
            point=f"{subject} {verb} {rest}",
            aside=" ".join(draw.choice(statements[1 - label])),
        )
        yield {
            "text": text + draw.choice(("", ".")),
            "label": agreement if label else 1 - agreement,
        }


def with_emoji(neutral: list[Row], draw: random.Random) -> Iterator[Row]:
    """Emoji alone and after neutral phrases; the public sets hold few."""
    for label, signs in enumerate((_BLAME, _PRAISE)):
        for sign in signs.split():
            for phrase in [""] * 8 + [row["text"] for row in draw.sample(neutral, 24)]:
                yield {"text": f"{phrase} {sign * draw.choice((1, 1, 2, 3))}", "label": label}


def with_split_contractions(rows: list[Row], share: float, draw: random.Random) -> list[Row]:
    """Text that other tools have tokenized or cleaned spells "don't" as "do n't" or "don t"."""

    def split(text: str) -> str:
        text = text.replace("’", "'")
        if draw.random() < 0.5:
            text = re.sub(r"(?i)(?<=\w)(n't|'(?:s|m|d|re|ve|ll))\b", r" \1", text)
        return text.replace("'", draw.choice(("'", " ' ", " ", "")))

    return [
        row | {"text": split(str(row["text"]))} if draw.random() < share else row for row in rows
    ]


def _plain_statements(rows: list[Row]) -> list[list[tuple[str, ...]]]:
    """For each label, sentences like "the room was dirty" whose first telling word agrees."""
    counts: list[Counter[str]] = [Counter(), Counter()]
    found: list[set[tuple[str, ...]]] = [set(), set()]
    for row in rows:
        text, label = str(row["text"]).lower(), int(row["label"] or 0)
        if not _HEDGES.search(text):
            counts[label].update(re.findall(r"\w+", text))
            if match := _STATEMENT.fullmatch(text):
                found[label].add(match.groups())
    totals = [count.total() for count in counts]

    def lean(word: str, label: int) -> float:
        ours, theirs = ((counts[side][word] + 5) / totals[side] for side in (label, 1 - label))
        return math.log(ours / theirs)

    return [
        sorted(parts for parts in found[label] if lean(parts[2].split()[0], label) > 1.0)
        for label in (0, 1)
    ]
