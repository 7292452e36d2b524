import numpy as np
import pytest

from siftwell.errors import InputError
from siftwell.models.evaluation import baselines
from siftwell.models.evaluation.baselines import compare_with_baselines, word_list_labels
from siftwell.models.evaluation.predictions import predict
from siftwell.models.labels import SENTIMENTS, STARS
from tests.support.dictated_scorer import DictatedScorer, examples_of, labelled

SCORER = DictatedScorer({})


def examples(rows):
    return examples_of(SCORER, labelled("text label", *rows))


def coded(count, negative="zib", positive="zab"):
    """Rows whose label follows from a word that no list has."""
    return [(f"{(negative, positive)[at % 2]} item{at}", str(at % 2)) for at in range(count)]


def compared(rows, training=None):
    return compare_with_baselines(predict(SCORER, examples(rows)), training and examples(training))


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("Lovely room", "positive"),
        ("AWFUL and rude, good view", "negative"),
        ("It isn’t very good", "negative"),
        ("No. Terrible.", "negative"),
        ("Never boring", "positive"),
    ],
)
def test_the_word_list_counts_words_and_turns_negated_ones(text, label):
    assert SENTIMENTS[word_list_labels([text], SENTIMENTS)[0]] == label


def test_the_word_list_gives_stars_and_keeps_out_of_other_tasks():
    texts = ["bad " * 9, "bad", "a table", "good", "good " * 9]
    assert word_list_labels(texts, STARS).tolist() == [0, 1, 2, 3, 4]
    assert word_list_labels(texts, ("polish", "irish")) is None


def test_tf_idf_learns_what_the_word_list_cannot():
    found = compared(coded(40))
    assert (found["tf_idf"].accuracy, found["word_list"].accuracy) == (1, 0.5)
    assert "cross-validated" in found["tf_idf"].method


def test_cross_validation_gains_nothing_from_copies_of_a_row():
    labels = np.random.default_rng(0).integers(2, size=60)
    rows = [(f"item{at}", str(label)) for at, label in enumerate(labels)] * 4
    assert compared(rows)["tf_idf"].accuracy < 0.7


def test_given_training_rows_it_learns_from_those_and_never_from_the_evaluated_ones():
    found = compared(coded(20), training=coded(10, "zab", "zib") + coded(20))["tf_idf"]
    assert (found.accuracy, found.method) == (0, "trained on 10 other rows")
    with pytest.raises(InputError, match="also being evaluated"):
        compared(coded(20), training=coded(20))


def test_on_a_large_file_all_contenders_share_one_sample(monkeypatch):
    monkeypatch.setattr(baselines, "MOST_CHARACTERS", 3_000)
    (rows,) = {each.rows for each in compared(coded(200)).values()}
    assert 20 < rows < 40


def test_too_few_rows_or_one_class_break_nothing():
    assert list(compared(coded(3))) == ["model", "word_list"]
    assert compared(coded(20)[::2])["tf_idf"].accuracy == 1
