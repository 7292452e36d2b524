import numpy as np
import pytest
from pytest import approx
from scipy.stats import chi2

from siftwell.models.columns import THREE_WAY
from siftwell.models.evaluation.comparison import compare, paired_check
from siftwell.models.evaluation.suite import Case
from siftwell.models.labels import POLARITIES
from tests.support.dictated_scorer import DictatedScorer, labelled

ROWS = 1_000
FILE = labelled("text label", *((f"t{row}", "positive") for row in range(ROWS)))


def scorer(wrong=(), doubtful=(), **more):
    """Sure and right of every row of FILE, but for these."""
    sure = {row: 0.6 if row in doubtful else 0.95 for row in range(ROWS)}
    chances = {f"t{row}": (p, 1 - p) if row in wrong else (1 - p, p) for row, p in sure.items()}
    return DictatedScorer(chances, **more)


def findings(current, candidate, file=FILE, **more):
    checks = compare(current, candidate, [file], **more)
    return {check.name: check.finding for check in checks if check.finding}


def test_a_fall_counts_by_the_rows_that_changed_not_by_its_size_alone():
    current = scorer(wrong=range(100))
    assert findings(current, scorer(wrong=range(115)))["Accuracy"] == "regression"
    assert findings(current, scorer(wrong=range(100, 215)))["Accuracy"] == "maybe worse"
    assert findings(current, scorer(wrong=range(108)))["Accuracy"] == "worse"
    assert findings(current, scorer(wrong=range(90)))["Accuracy"] == "better"
    assert findings(current, current) == {}


def test_mistakes_that_slip_past_the_flags_are_a_regression_at_equal_accuracy():
    current = scorer(wrong=range(50), doubtful=range(100))
    assert findings(current, scorer(wrong=range(50), doubtful=range(20, 120))) == {
        "Wrong among accepted, both flagging 10.0%": "regression",
        "Wrong among accepted, at own thresholds": "regression",
    }


def test_flagging_more_is_not_taken_for_judging_better():
    current = scorer(wrong=range(100), doubtful=range(50))
    assert findings(current, scorer(wrong=range(100), doubtful=range(300))) == {
        "Wrong among accepted, at own thresholds": "better",
        "Flagged, at own thresholds": "regression",
    }


def test_a_gain_in_one_language_does_not_hide_the_loss_of_another():
    languages = {f"t{row}": "de" if row < 40 else "en" for row in range(ROWS)}
    current = scorer(wrong=range(900, ROWS), languages=languages)
    found = findings(current, scorer(wrong=range(9)))
    assert (found["Accuracy"], found["Accuracy in en"]) == ("better", "better")
    assert found["Accuracy in de"] == "regression"


def test_models_with_other_labels_are_asked_what_both_can_answer():
    file = labelled("text stars", ("a", "5"), ("b", "3"))
    three_way = DictatedScorer({"a": (0.1, 0.6, 0.3)}, THREE_WAY)
    accuracy = compare(DictatedScorer({"a": (0.9, 0.1)}), three_way, [file])[0]
    assert (accuracy.rows, accuracy.current, accuracy.candidate) == (1, 0, 1)

    praise, blame = (0, 0, 0, 1), (0, 1, 0, 0)
    fewer = DictatedScorer({"a": [blame]}, POLARITIES, ("food",))
    more = DictatedScorer({"a": [blame, praise]}, POLARITIES, ("fit", "food"))
    file = labelled("text aspect polarity", ("a", "food", "positive"), ("a", "fit", "positive"))
    assert findings(fewer, more, file) == {}
    assert {c.name: c.candidate for c in compare(fewer, more, [file])}["Aspects right"] == 1
    assert compare(fewer, three_way, [file]) == []


def test_the_users_own_cases_can_refuse_a_model():
    cases = [Case("slang", "positive", f"t{row}") for row in range(10)]
    found = findings(scorer(), scorer(wrong=range(5)), cases=cases)
    assert found["Cases: slang"] == "regression"


@pytest.mark.parametrize(("lost", "gained"), [(12, 3), (12, 4), (40, 24), (40, 25)])
def test_on_right_and_wrong_the_test_is_mcnemars(lost, gained):
    old, new = np.array([(1, 0)] * lost + [(0, 1)] * gained + [(1, 1)] * 500).T
    check = paired_check("files", "", (old, new), 1)
    assert check.fall == approx((lost - gained) / len(old))
    assert (check.finding == "worse") == (chi2.sf((lost - gained) ** 2 / (lost + gained), 1) < 0.05)


def test_equal_models_are_called_different_about_one_time_in_twenty():
    draws = np.random.default_rng(0).random((1_000, 2, 300)) < 0.9
    assert 0.03 < np.mean([bool(paired_check("", "", pair, 1).finding) for pair in draws]) < 0.07
