"""fastText and TF-IDF, trained on the rows that the default model is, and kept in build/bench."""

import random
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import fasttext
import numpy as np
from joblib import Memory
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC

from recipes import data as sets

KEPT = Path("build/bench")
cached = Memory(KEPT, verbose=0).cache

# Texts to a score for each, which is above zero where positive is likelier than negative.
Leaning = Callable[[list[str]], np.ndarray]

_MARKS = [(mark, f" {mark} ") for mark in ".!?,'/()\""]
_UNSPACED = re.compile("[\u3000-\u9fff\uff00-\uffef]")


def cleaned(text: str) -> str:
    """The clean-up of fastText's tutorial, by Python's fastest means, with ideographs set apart."""
    text = text.lower().replace("\n", " ")
    for mark, spaced in _MARKS:
        text = text.replace(mark, spaced)
    return text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text)


def fast_text(data: Path) -> Callable[[list[str]], tuple[list[list[str]], list[np.ndarray]]]:
    """From cleaned texts to their labels and probabilities."""
    path = KEPT / "fasttext.bin"
    if not path.exists():
        KEPT.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as lines:
            lines.writelines(f"__label__{row.label} {cleaned(row.text)}\n" for row in _rows(data))
            lines.flush()
            # The ten dimensions and the bigrams of its paper's sentiment experiments.
            settings = {"dim": 10, "wordNgrams": 2, "lr": 0.25, "epoch": 5, "minCount": 2}
            fasttext.train_supervised(lines.name, **settings, thread=1).save_model(str(path))
    model = fasttext.load_model(str(path))
    return lambda texts: model.predict(texts, k=-1)


def fast_text_leaning(data: Path) -> Leaning:
    predict = fast_text(data)

    def leaning(texts: list[str]) -> np.ndarray:
        labels, _ = predict(list(map(cleaned, texts)))  # The likeliest comes first.
        ranks = [(row.index("__label__negative"), row.index("__label__positive")) for row in labels]
        return np.subtract(*np.transpose(ranks))

    return leaning


def tf_idf_leaning(data: Path) -> Leaning:
    classifier = _tf_idf(data)
    return lambda texts: classifier.decision_function(texts)


@cached
def _tf_idf(data: Path) -> Pipeline:
    rows = [row for row in _rows(data) if row.label != "neutral"]
    words = {"preprocessor": cleaned, "tokenizer": str.split, "token_pattern": None}
    weights = TfidfVectorizer(**words, ngram_range=(1, 2), min_df=3, sublinear_tf=True)
    classifier = make_pipeline(weights, LinearSVC(C=0.5, class_weight="balanced", tol=0.01))
    return classifier.fit([row.text for row in rows], [row.label == "positive" for row in rows])


def _rows(data: Path) -> list[sets.Row]:
    sources = (*sets.TRAINING_ENGLISH, *sets.TRAINING_OTHERS, *sets.REPORTING_OTHERS)
    rows = [row for source in sources for row in sets.read_rows(data, source)]
    rows += [row for row in sets.written_rows() if row.label in sets.LABELS]
    random.Random(0).shuffle(rows)
    return rows
