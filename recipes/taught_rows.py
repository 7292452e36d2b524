"""Sentences cut from the training reviews, and labelled by the teacher."""

import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import siftwell
from recipes import derived_rows, teacher
from recipes.data import Row, read_rows, written_rows

SENTENCES = {
    "amazon24": 80_000,
    "amazon_blitzer": 14_000,
    "apps_appstore": 6_000,
    "imdb": 26_000,
    "tripadvisor_vegas": 24_000,
    "womens_clothing": 6_000,
    "yelp_chain": 30_000,
}
_TEACHER_ROWS = {"sst5": 4_500, "cebab": 1_500, "amazon24": 2_000, "apps_appstore": 1_500}
_CHANCES = {"negative": 0.0, "neutral": 0.5, "positive": 1.0}


def taught_sentences(name: str, data: Path, work: Path, student: Path) -> list[Row]:
    """Kept under `work`, since labelling them is slow."""
    if not (path := work / f"taught-{name}.parquet").exists():
        texts = _worth_teaching(read_rows(data, f"{name}_train"), SENTENCES[name], student)
        chances = teacher.positive_chances(texts, _tuned_teacher(data, work / "teacher"))
        pq.write_table(pa.table({"text": texts, "label": chances.astype(float).round(4)}), path)
    rows: list[Row] = pq.read_table(path).to_pylist()
    return rows


def _worth_teaching(reviews: list[Row], size: int, student: Path) -> list[str]:
    """A sample that favours sentences which the student reads otherwise than their review."""
    labels = {
        sentence: 0.5 if review["label"] is None else review["label"]
        for review in reviews
        for sentence in derived_rows.sentences_of(review)
    }
    texts, expected = list(labels), np.array(list(labels.values()))
    read = siftwell.load(student).score(texts)["p_positive"].fill_null(0.5).to_numpy()
    _, kind, counts = np.unique(expected, return_inverse=True, return_counts=True)
    weights = (0.2 + np.abs(read - expected)) / np.sqrt(counts[kind])
    draw = np.random.default_rng(0)
    chosen = draw.choice(len(texts), min(size, len(texts)), False, weights / weights.sum())
    return [texts[row] for row in chosen]


def _tuned_teacher(data: Path, folder: Path) -> Path:
    """It learns from short texts that were labelled as they stand."""
    if not folder.exists():
        draw = random.Random(0)
        written = draw.sample(written_rows(), 12_000)
        rows = [row | {"label": _CHANCES[str(row["label"])]} for row in written]
        for name, size in _TEACHER_ROWS.items():
            short = [r for r in read_rows(data, f"{name}_train") if len(str(r["text"])) <= 180]
            rows += derived_rows.balanced_sample(short, size, draw)
        teacher.tune([row["text"] for row in rows], [row["label"] for row in rows], folder)
    return folder
