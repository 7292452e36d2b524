import re

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from siftwell.insight.drift.profiles import WORD_BINS, Profile, pool
from siftwell.insight.drift.shifts import (
    USUAL_DAYS,
    Measure,
    Reference,
    describe,
    find_shifts,
    usual_days,
)


def drawn(rows, seed=0, unknown=0.02, flagged=0.1, positive=0.6, sure=0.7):
    """The profile of a random day from a source with these true shares."""
    random = np.random.default_rng(seed)
    words = 1 / np.arange(1, WORD_BINS + 1)
    positive, sure = (random.binomial(rows, share) / rows for share in (positive, sure))
    return Profile(
        rows=rows,
        unknown_rate=random.binomial(30 * rows, unknown) / (30 * rows),
        flagged_share=random.binomial(rows, flagged) / rows,
        label_shares={"negative": 1 - positive, "positive": positive},
        confidence_shares=[0] * 10 + [(1 - sure) / 9] * 9 + [sure],
        word_counts=random.multinomial(30 * rows, words / words.sum()).tolist(),
    )


def measures(profile, reference, against=Reference.USUAL_DAYS):
    return [shift.measure for shift in find_shifts(profile, reference, against)]


def test_chance_alone_hardly_ever_shifts_even_a_small_source():
    for rows in (20, 50, 200, 2000):
        days = [drawn(rows, seed) for seed in range(207)]
        alarms = sum(bool(measures(days[at], pool(days[at - 7 : at]))) for at in range(7, 207))
        assert alarms <= 1


def test_each_measure_finds_its_own_change():
    usual = drawn(2000)
    assert measures(drawn(2000, 1, unknown=0.1), usual) == [Measure.UNKNOWN_RATE]
    assert measures(drawn(2000, 1, flagged=0.3), usual) == [Measure.FLAGGED_SHARE]
    assert measures(drawn(2000, 1, positive=0.3), usual) == [Measure.LABELS]
    assert measures(drawn(2000, 1, sure=0.4), usual) == [Measure.CONFIDENCE]
    reworded = usual.model_copy(update={"word_counts": usual.word_counts[::-1]})
    assert measures(reworded, usual) == [Measure.WORDING]


def test_the_summary_says_what_moved_and_which_way():
    usual = drawn(2000).model_copy(update={"language_shares": {"en": 0.98}})
    day = drawn(2000, positive=0.9, sure=0.3).model_copy(
        update={"language_shares": {"en": 0.6, "de": 0.4}}
    )
    summary = describe(find_shifts(day, pool([usual, drawn(2000)]), Reference.USUAL_DAYS))
    assert re.fullmatch(
        r"Against the source's usual days, reviews labelled negative fell from \d\d% to \d+%; "
        r"reviews with a confidence of 0.95 or more fell from \d\d% to \d\d%; "
        r"reviews in German rose from 0% to 40%\.",
        summary,
    )


def test_fewer_unknown_words_or_flags_are_no_cause_for_a_warning():
    assert measures(drawn(2000), drawn(2000, 1, unknown=0.2, flagged=0.5)) == []


def test_only_a_gross_difference_from_the_baseline_counts():
    one_domain = drawn(2000, 1, unknown=0.06, flagged=0.3, positive=0.95, sure=0.3)
    assert measures(one_domain, drawn(2000), Reference.BASELINE) == []
    assert measures(drawn(2000, 1, unknown=0.4), drawn(2000), Reference.BASELINE)


@given(st.lists(st.booleans(), max_size=40))
def test_shifted_days_become_usual_only_as_a_whole_run(shifted):
    usual = usual_days(enumerate(shifted))
    assert usual == sorted(usual) and len(usual) <= USUAL_DAYS
    if [True] * USUAL_DAYS not in [shifted[at : at + USUAL_DAYS] for at in range(len(shifted))]:
        assert usual == [day for day, was in enumerate(shifted) if not was][-USUAL_DAYS:]
    after_a_run = [*shifted, False, *[True] * USUAL_DAYS]
    assert usual_days(enumerate(after_a_run)) == list(range(len(after_a_run)))[-USUAL_DAYS:]


@given(st.lists(st.integers(1, 3000), min_size=1, max_size=7))
def test_pooling_weighs_days_by_their_rows(sizes):
    days = [drawn(rows, rows) for rows in sizes]
    pooled = pool(days)
    flagged = sum(day.flagged_share * day.rows for day in days)
    assert abs(pooled.flagged_share - flagged / sum(sizes)) < 1e-5
    assert (pooled.rows, sum(pooled.word_counts)) == (sum(sizes), 30 * sum(sizes))
