import math

import pyarrow as pa
import pytest

from benchmarks import checklist


@pytest.mark.parametrize(
    ("expect", "original", "passing", "failing"),
    [
        ("invariant", 0.52, 0.47, 0.3),
        ("invariant", 0.99, 0.6, math.nan),
        ("not_more_negative", 0.8, 0.75, 0.6),
        ("not_more_positive", 0.2, 0.0, 0.4),
        ("not_less_confident", 0.2, 0.0, 0.4),
        ("not_less_confident", 0.8, 1.0, 0.6),
        ("not_more_confident", 0.2, 0.6, 0.0),
    ],
)
def test_one_rewrite_that_moves_the_wrong_way_fails_its_case(expect, original, passing, failing):
    assert checklist.passes(expect, original, [passing])
    assert not checklist.passes(expect, original, [passing, failing])


def test_cases_are_counted_and_sampled_whole_and_neutral_ones_left_out():
    table = checklist.two_class_rows(
        pa.table(
            {
                "test": ["typos"] * 4 + ["words"] * 3,
                "expect": ["invariant"] * 4 + ["negative", "not_negative", "neutral"],
                "group": [1, 1, 2, 2, 3, 4, 5],
                "is_original": [True, False, False, True, True, True, True],
            }
        )
    )
    found = checklist.outcomes(table, [0.9, 0.8, 0.9, 0.1, 0.2, 0.2], by=["test"])
    assert found == {"typos": [True, False], "words": [True, False]}
    assert checklist.sample_cases(table, 1)["test"].to_pylist() == ["typos", "typos", "words"]
