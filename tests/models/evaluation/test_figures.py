import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from sklearn import metrics

from siftwell.errors import InputError
from siftwell.models.evaluation.lines import evaluation_lines
from siftwell.models.evaluation.measures import calibration_bins, calibration_error, classify, sift
from siftwell.models.evaluation.report import render_report
from siftwell.models.evaluation.run import evaluate
from siftwell.models.evaluation.tables import left_out_notes
from siftwell.models.labels import POLARITIES, SENTIMENTS, STARS
from tests.support.dictated_scorer import DictatedScorer, labelled

outcomes = st.lists(st.tuples(st.floats(0, 1), st.booleans(), st.booleans()), min_size=1)
THREE_WAY = ("negative", "neutral", "positive")


def evaluated(scorer, file, **options):
    return evaluate(scorer, [file], baselines=False, **options)


@pytest.fixture
def two_classes():
    positive = {"a": 0.95, "b": 0.95, "c": 0.3, "d": 0.05, "e": 0.95, "three": 0.55}
    scorer = DictatedScorer(
        {text: (1 - p, p) for text, p in positive.items()}, unfamiliar={"b"}, failing={"broken"}
    )
    stars = {"a": "5", "b": "4", "c": "5", "d": "1", "e": "2", "three": "3", "broken": "1"}
    return evaluated(scorer, labelled("text stars", *stars.items(), ("", "5"), ("unrated", None)))


def test_two_class_figures_match_those_worked_out_by_hand(two_classes):
    figures = two_classes.figures
    assert figures.confusion == [[1, 1], [1, 2]]
    assert figures.accuracy == approx(3 / 5)
    assert figures.balanced_accuracy == approx((1 / 2 + 2 / 3) / 2)
    # Four rows at 0.95, three of them right; one at 0.7, wrong.
    assert figures.calibration_error == approx((4 * 0.2 + 0.7) / 5)
    assert (figures.review_load, figures.unfamiliar) == approx((2 / 5, 1 / 5))
    assert (figures.accepted_error, figures.mistakes_caught) == approx((1 / 3, 1 / 2))


def test_every_row_is_judged_or_counted_aloud(two_classes):
    assert two_classes.figures.rows == 5
    assert left_out_notes(two_classes) == [
        "Left out 1 row that could not be scored (scoring_failed).",
        "Left out 1 row whose label picks no class, such as neutral; "
        "the model flags 100.0% of them.",
        "Left out 2 rows with no label, or with no text or too long a one.",
    ]


def test_mistakes_come_surest_first(two_classes):
    found = [(m.text, m.true_label, m.label, m.needs_review) for m in two_classes.mistakes]
    assert found == [("e", "negative", "positive", False), ("c", "positive", "negative", True)]


def test_calibration_is_of_the_label_that_a_decision_threshold_chose():
    scorer = DictatedScorer({"a": (0.3, 0.7)}, decision_threshold=0.9)
    figures = evaluated(scorer, labelled("text label", ("a", "negative"))).figures
    assert (figures.accuracy, figures.calibration_error) == approx((1, 0.7))


def test_a_share_of_no_rows_is_null_in_json():
    evaluation = evaluated(DictatedScorer({}), labelled("text label", ("a", "negative")))
    dumped = json.loads(json.dumps(evaluation.as_json(), allow_nan=False))
    assert dumped["accepted_error"] is None
    assert dumped["classes"]["positive"]["recall"] is None
    assert dumped["balanced_accuracy"] == 1


def test_rows_that_are_all_neutral_are_refused():
    with pytest.raises(InputError, match="picks one class"):
        evaluated(DictatedScorer({}), labelled("text stars", ("a", "3")))


def test_stars_have_the_error_of_the_label_and_of_the_expectation():
    scorer = DictatedScorer({"a": (0, 0, 0, 0.4, 0.6), "b": (0, 0.2, 0.8, 0, 0)}, classes=STARS)
    evaluation = evaluated(scorer, labelled("text stars", ("a", "5"), ("b", "1")))
    assert evaluation.figures.mean_absolute_error == approx((0 + 2) / 2)
    assert evaluation.figures.expected_stars_error == approx((0.4 + 1.8) / 2)
    assert evaluation.suite == {}


def test_polarity_is_judged_given_the_aspect_and_detection_apart():
    chances = {
        "a": [(0.6, 0.1, 0, 0.3), (0.1, 0.9, 0, 0)],
        "b": [(0.1, 0.2, 0.7, 0), (0.2, 0, 0, 0.8)],
    }
    scorer = DictatedScorer(chances, classes=POLARITIES, aspects=("food", "service"))
    file = labelled(
        "text aspect polarity",
        ("a", "food", "positive"),
        ("a", "service", "negative"),
        ("b", "food", "negative"),
        ("b", "parking", "negative"),
    )
    evaluation = evaluated(scorer, file)
    aspects = evaluation.figures.aspects
    food, service = aspects.by_aspect.values()
    assert (food.polarity_accuracy, food.detection_recall) == (0.5, 0.5)
    assert (service.polarity_accuracy, service.detection_precision) == (1, 0.5)
    assert aspects.overall.mentions == 3
    assert aspects.overall.polarity_accuracy == aspects.overall.detection_f1 == approx(2 / 3)
    assert "parking" in left_out_notes(evaluation)[0]


def test_a_review_that_mentions_no_aspect_counts_against_detection():
    found = [(0.1, 0, 0, 0.9), (1, 0, 0, 0)]
    scorer = DictatedScorer(dict.fromkeys("abc", found), POLARITIES, ("food", "service"))
    spelled_out = [("a", "food", "positive"), ("b", "food", "unknown")]
    terse = [("a", "food", "positive"), ("b", "parking", "negative")]
    for rows in (spelled_out, terse):
        figures = evaluated(scorer, labelled("text aspect polarity", *rows)).figures
        assert (figures.rows, figures.aspects.overall.detection_precision) == (2, 0.5)


def test_the_summary_is_of_the_aspects_that_the_file_labels():
    scorer = DictatedScorer(
        {"a": [(0, 0.1, 0, 0.9), (0, 1, 0, 0)]}, POLARITIES, ("food", "service")
    )
    figures = evaluated(scorer, labelled("text aspect polarity", ("a", "food", "positive"))).figures
    assert (figures.accuracy, figures.calibration_error) == approx((1, 0.1))
    assert list(figures.aspects.by_aspect) == ["food"]


@pytest.fixture
def three_way():
    chances = {"a": (0.9, 0.1, 0), "b": (0.1, 0.6, 0.3), "c": (0, 0.1, 0.9), "d": (0, 0.3, 0.7)}
    return DictatedScorer(chances | {"thai": (0.9, 0.1, 0)}, THREE_WAY, unreadable={"thai"})


def test_opposite_labels_are_told_from_near_misses(three_way):
    stars = {"a": "5", "b": "5", "c": "3", "d": "4"}
    evaluation = evaluated(three_way, labelled("text stars", *stars.items()))
    figures = evaluation.figures
    assert (figures.accuracy, figures.opposite, figures.near_misses) == (0.25, 0.25, 0.5)
    assert (figures.accepted_error, figures.accepted_opposite) == (1, 0.5)
    assert ["Near", "miss", "50.0%"] in [line.split() for line in evaluation_lines(evaluation)]


def test_a_file_of_two_classes_is_judged_by_the_likelier_side(three_way):
    file = labelled("text label", ("a", "0"), ("b", "1"), ("c", "1"), ("d", "0"))
    evaluation = evaluate(three_way, [file], baseline_files=[labelled("text label", ("e", "1"))])
    figures = evaluation.figures
    assert (list(figures.classes), figures.confusion) == (list(SENTIMENTS), [[1, 1], [0, 2]])
    assert (figures.called_neutral, figures.review_load, figures.opposite) == (0.25, 0.5, None)
    assert evaluation.baselines["tf_idf"].accuracy == 0.5
    assert "25.0% of them would be neutral" in left_out_notes(evaluation)[0]


def test_a_row_with_no_label_is_flagged_and_not_right_but_no_mistake(three_way):
    file = labelled("text stars", ("a", "1"), ("b", "3"), ("thai", "5"))
    evaluation = evaluated(three_way, file, threshold=0.5)
    figures = evaluation.figures
    assert (figures.accuracy, figures.review_load) == approx((2 / 3, 1 / 3))
    assert (figures.unlabelled, figures.opposite, evaluation.mistakes) == (1, 0, [])
    assert np.sum(figures.confusion) == 2
    assert "no label to 1 row" in render_report(
        evaluated(three_way, labelled("text stars", ("thai", "5")))
    )


def test_files_with_none_of_the_models_aspects_are_refused():
    scorer = DictatedScorer({}, classes=POLARITIES, aspects=("food",))
    with pytest.raises(InputError, match="Use its own: food"):
        evaluated(scorer, labelled("text aspect polarity", ("a", "parking", "negative")))


def test_many_classes_print_their_commonest_confusions():
    classes = tuple("abcdefghijkl")
    scorer = DictatedScorer({"x": np.eye(12)[3]}, classes=classes)
    lines = evaluation_lines(evaluated(scorer, labelled("text label", ("x", "k"), ("x", "k"))))
    assert ["k", "→", "d", "2"] in [line.split() for line in lines]


@settings(max_examples=30)
@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_classification_agrees_with_scikit_learn(pairs):
    truth, chosen = np.array(pairs).T
    found = classify(truth, chosen, "abcd")
    assert found.balanced_accuracy == approx(metrics.balanced_accuracy_score(truth, chosen))
    assert found.macro_f1 == approx(metrics.f1_score(truth, chosen, average="macro"))
    assert found.confusion == metrics.confusion_matrix(truth, chosen, labels=range(4)).tolist()


@given(outcomes)
def test_calibration_error_is_at_least_the_overall_gap(rows):
    probability, wrong, _ = map(np.array, zip(*rows, strict=True))
    bins = calibration_bins(probability, wrong)
    assert sum(each.rows for each in bins) == len(rows)
    assert abs(probability.mean() - (~wrong).mean()) - 1e-9 <= calibration_error(bins) <= 1


@given(outcomes)
def test_a_higher_threshold_flags_no_less_and_every_mistake_is_caught_or_accepted(rows):
    confidence, wrong, unfamiliar = map(np.array, zip(*rows, strict=True))
    table = sift(confidence, wrong, None, unfamiliar, np.linspace(0, 1, 6))
    loads = [each.review_load for each in table]
    assert loads == sorted(loads) and loads[0] == unfamiliar.mean()
    for each in table:
        accepted = (each.accepted_error or 0) * (1 - each.review_load)
        assert accepted + (each.mistakes_caught or 0) * wrong.mean() == approx(wrong.mean())
