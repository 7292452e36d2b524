"""The wrong answers that a model was surest of, and the words that it attended to."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from siftwell.models.evaluation.predictions import Predictions

if TYPE_CHECKING:
    from siftwell.models.scorer import Highlight, Scorer

MOST_MISTAKES = 50
_LONGEST_SHOWN_WHOLE = 1_200
_CONTEXT_CHARACTERS = 120


@dataclass(frozen=True)
class Mistake:
    text: str
    true_label: str
    label: str
    probability: float  # that the model gave to its label
    needs_review: bool
    highlights: list["Highlight"]

    def pieces(self) -> Iterator[tuple[str, float]]:
        """The text in order, each piece with its attention relative to the heaviest token's.

        Of a long text, only the surroundings of the highlights are kept.
        """
        shorten = _shortened if len(self.text) > _LONGEST_SHOWN_WHOLE else str
        heaviest = max((each.weight for each in self.highlights), default=0) or 1
        position = 0
        for each in self.highlights:
            # Tokens can share characters, as the letters of a folded ligature do.
            start = max(each.start, position)
            yield shorten(self.text[position:start]), 0
            yield shorten(self.text[start : each.end]), each.weight / heaviest
            position = max(each.end, start)
        yield shorten(self.text[position:]), 0


def confident_mistakes(scorer: "Scorer", predictions: Predictions) -> list[Mistake]:
    probability, labels = predictions.chance_of_label, predictions.labels
    wrong = np.flatnonzero(predictions.wrong)
    rows = wrong[np.argsort(-probability[wrong], kind="stable")][:MOST_MISTAKES]
    texts = predictions.examples.texts[rows].tolist()
    flagged = predictions.column("needs_review")
    return [
        Mistake(
            text,
            labels[predictions.truth[row]],
            labels[predictions.chosen[row]],
            float(probability[row]),
            bool(flagged[row]),
            highlights,
        )
        for row, text, highlights in zip(rows, texts, scorer.explain(texts), strict=True)
    ]


def _shortened(stretch: str) -> str:
    if len(stretch) <= 3 * _CONTEXT_CHARACTERS:
        return stretch
    head = stretch[:_CONTEXT_CHARACTERS].rsplit(" ", 1)[0]
    tail = stretch[-_CONTEXT_CHARACTERS:].split(" ", 1)[-1]
    return f"{head} […] {tail}"
