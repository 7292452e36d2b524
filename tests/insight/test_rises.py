import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact

from siftwell.insight.trends.rises import Tally, find_rises


def weeks(*negative, size=1000):
    return [Tally(count, size) for count in negative]


def warned(tallies):
    return [rise.group for rise in find_rises(tallies) if rise.beyond_chance]


def test_the_chance_is_fishers():
    (rise,) = find_rises({None: weeks(20, 20, 35, size=100)})
    assert rise.chance == pytest.approx(fisher_exact([[35, 65], [40, 160]], "greater").pvalue)
    assert (rise.size, rise.beyond_chance) == (pytest.approx(0.15), False)


@pytest.mark.parametrize("groups", [1, 300])
def test_steady_groups_raise_no_alarm_however_many_and_one_that_rises_does(groups):
    random = np.random.default_rng(0)

    def steady():
        counts = random.binomial(100, 0.2, (groups, 9)).tolist()
        return {group: weeks(*each, size=100) for group, each in enumerate(counts)}

    assert sum(bool(warned(steady())) for _ in range(100)) <= 1
    assert warned(steady() | {"worse": weeks(*[20] * 8, 55, size=100)}) == ["worse"]


def test_a_source_that_always_swings_needs_a_larger_rise():
    assert warned({None: weeks(*[200] * 8, 280)}) == [None]
    assert warned({None: weeks(*[130, 270] * 4, 280)}) == []


def test_one_bad_week_does_not_hide_the_next():
    assert warned({None: weeks(200, 200, 200, 500, 200, 200, 200, 200, 400)}) == [None]


def test_a_trifle_is_no_rise_however_sure():
    assert find_rises({None: weeks(2_000_000, 2_050_000, size=10_000_000)}) == []


TALLIES = st.tuples(st.integers(0, 50), st.integers(0, 50)).map(
    lambda two: Tally(min(two), max(two))
)


@pytest.mark.filterwarnings("error")
@given(st.dictionaries(st.none() | st.integers(), st.lists(TALLIES, min_size=9, max_size=9)))
def test_only_rises_are_listed_and_the_clearest_first(tallies):
    rises = find_rises(tallies)
    assert all(rise.size > 0 and 0 <= rise.chance <= 1 for rise in rises)
    assert [rise.chance for rise in rises] == sorted(rise.chance for rise in rises)
