"""A scorer whose probabilities a test dictates, so that figures can be worked out by hand."""

import numpy as np
import pyarrow as pa

from siftwell.models.bundle import build_bundle
from siftwell.models.columns import model_columns
from siftwell.models.examples import LabelledFile, read_examples
from siftwell.models.labels import SENTIMENTS
from siftwell.models.manifest import Manifest, NetworkSettings, Task, TokenizerSettings


class DictatedScorer:
    """`chances` gives each text's probabilities. Any other text is an even guess."""

    def __init__(
        self,
        chances,
        classes=SENTIMENTS,
        aspects=(),
        unfamiliar=(),
        failing=(),
        unreadable=(),
        languages=None,
        **rest,
    ):
        manifest = Manifest(
            tokenizer=TokenizerSettings(),
            network=NetworkSettings(head="aspects" if aspects else "classes"),
            task=Task(classes=classes, aspects=aspects),
            **rest,
        )
        self.bundle = build_bundle(manifest, [], {})
        self.chances, self.unfamiliar, self.failing = chances, {*unfamiliar, *unreadable}, failing
        self.languages = languages
        self.unreadable = unreadable  # Unfamiliar, and given no label.

    def score(self, texts, threshold=None):
        manifest = self.bundle.manifest
        shape = (manifest.task.questions, len(manifest.task.classes))
        even = np.full(shape, 1 / shape[1])
        chances = np.array([np.reshape(self.chances.get(text, even), shape) for text in texts])
        view = model_columns(chances, manifest)
        doubtful = view["confidence"] < (threshold or manifest.threshold)
        reasons = [
            "unfamiliar_text" if text in self.unfamiliar else "low_confidence" if low else None
            for text, low in zip(texts, doubtful, strict=True)
        ]
        errors = ["scoring_failed" if text in self.failing else None for text in texts]
        if self.languages:
            view["language"] = list(map(self.languages.get, texts))
        return pa.table(
            view
            | {
                "label": pa.array(
                    view["label"], pa.string(), mask=np.isin(texts, list(self.unreadable))
                ),
                "needs_review": [bool(reason) for reason in reasons],
                "review_reason": pa.array(reasons, pa.string()),
                "error": pa.array(errors, pa.string()),
            }
        )

    def explain(self, texts):
        return [[] for _ in texts]


def labelled(header, *rows):
    columns = zip(header.split(), zip(*rows, strict=True), strict=True)
    return LabelledFile("reviews.csv", pa.table({name: list(cells) for name, cells in columns}))


def examples_of(scorer, file):
    return read_examples([file], scorer.bundle.manifest.task)[0]
