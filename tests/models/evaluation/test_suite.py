from collections import Counter, defaultdict

import pytest

from siftwell.errors import InputError
from siftwell.models.evaluation.lines import suite_lines
from siftwell.models.evaluation.suite import Case, read_cases, run_suite, shipped_cases
from tests.support.dictated_scorer import DictatedScorer, labelled

IDEAL = {"negative": (1, 0), "positive": (0, 1), "doubtful": (0.45, 0.55)}


def test_each_capability_has_enough_distinct_cases_and_rewards_no_constant_answer():
    cases = shipped_cases()
    assert len({case.text for case in cases}) == len(cases)
    labels = defaultdict(Counter)
    for case in cases:
        labels[case.capability][case.label] += 1
    assert len(labels) == 15
    for counts in labels.values():
        assert counts.total() >= 25 and set(counts) <= set(IDEAL)
        assert counts["negative"] == counts["positive"]


def test_an_ideal_model_passes_everything():
    scorer = DictatedScorer({case.text: IDEAL[case.label] for case in shipped_cases()})
    assert {each.pass_rate for each in run_suite(scorer).values()} == {1}


def test_a_model_that_is_always_sure_of_positive_fails_the_rest():
    results = run_suite(DictatedScorer({case.text: (0, 1) for case in shipped_cases()}))
    assert (results["sarcasm"].pass_rate, results["neutral"].pass_rate) == (0.5, 0)
    assert {failure.expected for failure in results["sarcasm"].failures} == {"negative"}


def test_a_neutral_label_passes_a_doubtful_case_without_a_flag():
    scorer = DictatedScorer({"meh": (0, 1, 0)}, classes=("negative", "neutral", "positive"))
    results = run_suite(scorer, [Case("own", "doubtful", "meh"), Case("own", "positive", "meh")])
    assert suite_lines(results)[-1].split() == ["own", "1/2", "50.0%", "0.0%"]


def test_other_labels_have_no_suite_and_print_nothing():
    assert suite_lines(run_suite(DictatedScorer({}, classes=("polish", "irish")))) == []


def test_cases_are_read_with_labels_as_users_write_them():
    rows = [("a", "POS", "My Slang"), ("b", "mixed", None), ("c", "Doubtful", ""), ("d", "0", "x")]
    assert read_cases(labelled("text label capability", *rows)) == [
        Case("my_slang", "positive", "a"),
        Case("own_cases", "doubtful", "b"),
        Case("own_cases", "doubtful", "c"),
        Case("x", "negative", "d"),
    ]


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("splendid", "'splendid' is unknown. Use negative, positive or doubtful.$"),
        ("", "lacks"),
    ],
)
def test_a_case_without_a_usable_label_is_refused(label, message):
    with pytest.raises(InputError, match=message):
        read_cases(labelled("text label", ("a", label)))
