"""What each model asks a person, and what an answer to it may be."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from sqlalchemy import Connection

from siftwell.errors import InputError
from siftwell.models.labels import SENTIMENTS, STARS
from siftwell.models.manifest import NOT_MENTIONED
from siftwell.store.review.models import (
    CANNOT_JUDGE,
    EXTRA_VERDICTS,
    QueueModel,
    queue_models,
)

# What the page answers when the verdict is to follow from the aspects.
BY_ASPECTS = "by_aspects"

# A key has one meaning, whatever the model. Stars take the row of letters under the digits.
_FIXED_KEYS = {
    **dict(zip((*SENTIMENTS, *EXTRA_VERDICTS), "12345", strict=True)),
    **dict(zip(STARS, "qwert", strict=True)),
    BY_ASPECTS: "a",
}
_SPARE_KEYS = "6789bcdfghijklmopvxyz"  # S, U and N skip, undo and start a note.
_PROMPTS = {
    "sentiment": "What does the writer think, all in all?",
    "stars": "How many stars would the writer give?",
    "aspects": "What does the writer say of each aspect?",
    "label": "Which label fits?",
}


@dataclass(frozen=True)
class Question:
    kind: str
    prompt: str
    choices: tuple[str, ...]
    keys: tuple[tuple[str, str | None], ...]  # The page's buttons, each with its key.
    aspects: tuple[str, ...]
    polarities: tuple[str, ...]

    def read_verdict(self, written: str, also: Collection[str] = ()) -> str:
        """The choice meant by ` Positive `, `Cannot judge` or `4 stars`."""
        if self.kind == "stars":
            written = re.sub(r"(?i)\s*stars?\s*$|(?<=\d)[.,]0$", "", written)
        return _choice_meant("verdict", written, self.choices, also)

    def read_aspects(
        self, written: Mapping[str, str], others: Mapping[str, str] | None = None
    ) -> dict[str, str]:
        """Each aspect's polarity: as written, or else as `others` has it, or not mentioned."""
        if not self.aspects:
            raise InputError(f"this review is asked for no aspects; use {', '.join(self.choices)}")
        aspects = {name: (others or {}).get(name, NOT_MENTIONED) for name in self.aspects}
        for name, polarity in written.items():
            aspect = _choice_meant("aspect", name, self.aspects)
            aspects[aspect] = _choice_meant("polarity", polarity, self.polarities)
        return aspects


def read_questions(connection: Connection) -> dict[str, Question]:
    """By model. Other labels get their keys in order of first use, so no key ever moves."""
    models = queue_models(connection)
    own = dict.fromkeys(name for each in models for name in each.labels if name not in _FIXED_KEYS)
    keys = _FIXED_KEYS | dict(zip(own, _SPARE_KEYS, strict=False))
    return {each.model: _question_of(each, keys) for each in models}


def choices_of(questions: Iterable[Question]) -> list[str]:
    """The verdicts that any of these questions offers; with none, those on sentiment."""
    offered = list(chain.from_iterable(each.choices for each in questions))
    return _in_order(offered or (*SENTIMENTS, *EXTRA_VERDICTS))


def summary_of(aspects: Mapping[str, str]) -> str:
    """The verdict that aspects come to, by the rule that gives the model its label."""
    said = [name for name in SENTIMENTS if name in aspects.values()]
    return "mixed" if len(said) > 1 else said[0] if said else "neutral"


def quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:39] + "…")


def spelling_of(verdict: str) -> str:
    return re.sub(r"[\s-]+", "_", verdict.strip().casefold())


def _question_of(model: QueueModel, keys: Mapping[str, str]) -> Question:
    kind = model.kind
    extra = EXTRA_VERDICTS if kind in ("sentiment", "aspects") else (CANNOT_JUDGE,)
    choices = _in_order([*model.labels, *extra])
    buttons = (BY_ASPECTS, CANNOT_JUDGE) if model.aspects else choices
    if kind == "stars":  # Whoever presses 5 there means five stars.
        keys = {**keys, CANNOT_JUDGE: "0"}
    keyed = tuple((verdict, keys.get(verdict)) for verdict in buttons)
    return Question(kind, _PROMPTS[kind], tuple(choices), keyed, model.aspects, model.polarities)


def _in_order(verdicts: Sequence[str]) -> list[str]:
    labels = dict.fromkeys(each for each in verdicts if each not in EXTRA_VERDICTS)
    return [*labels, *(each for each in EXTRA_VERDICTS if each in verdicts)]


def _choice_meant(
    what: str, written: str, choices: Sequence[str], also: Collection[str] = ()
) -> str:
    if written in choices:
        return written
    for choice in (*choices, *also):
        if spelling_of(choice) == spelling_of(written):
            return choice
    raise InputError(f"the {what} {quoted(written)} is unknown; use {', '.join(choices)}")
