import random

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siftwell.insight.phrases import spelt
from siftwell.insight.phrases.contrast import contrast

WORDS = [f"{first}{second}" for first in "bdfgklmp" for second in ("ano", "eri", "ilu", "ova")]
IDEOGRAPHS = [chr(0x5C00 + number) for number in range(40)]


def chatter(count, words=WORDS, space=" ", seed=0):
    chance = random.Random(seed)
    return [space.join(chance.choices(words, k=8)) for _ in range(count)]


def phrases(texts, others, with_hints=False):
    here, there = (pa.chunked_array([each], pa.string()) for each in (texts, others))
    return [each for each in contrast(here, [there], 5)[0] if each.beyond_chance or with_hints]


@pytest.mark.parametrize(
    ("planted", "expected"),
    [
        ("the Zipper broke", "zipper broke"),
        ("it is not working", "not working"),
        ("der Akku überhitzt", "akku überhitzt"),
        ("опять списали деньги", "опять списали деньги"),
        ("المصعد معطل", "المصعد معطل"),
        ("배송이 늦어요", "배송이 늦어요"),
        ("包装破损了", "包装破损"),
        ("がバッテリー切れ", "バッテリー切れ"),
    ],
)
def test_a_planted_complaint_is_found_once_and_whole(planted, expected):
    words, space = (WORDS, " ") if " " in planted else (IDEOGRAPHS, "")
    texts = chatter(200, words, space)
    texts[:12] = [space.join([text, planted, text[::-1]]) for text in texts[:12]]
    found, *rest = phrases(texts, chatter(600, words, space, seed=1))
    assert (found.phrase, found.reviews, found.elsewhere) == (expected, 12, 0)
    assert not any(each.phrase in planted.lower() for each in rest)


def test_a_review_counts_once_and_two_make_no_phrase():
    texts = ["Mr Kowalczyk, Mr Kowalczyk, Mr Kowalczyk"] * 2 + chatter(5)
    assert phrases(texts, chatter(900), with_hints=True) == []


def test_in_a_small_set_a_phrase_is_only_a_hint():
    texts = ["cold soup"] * 3 + chatter(10)
    found = phrases(texts, chatter(30, seed=1), with_hints=True)
    assert (found[0].phrase, found[0].beyond_chance) == ("cold soup", False)


def test_neither_bare_verdicts_nor_longer_reviews_make_phrases():
    texts = [f"terrible, it was the worst. {text} {text[::-1]}" for text in chatter(300)]
    others = [text[:: (-1) ** at] for at, text in enumerate(chatter(300, seed=1))]
    assert phrases(texts, others) == []


def test_a_phrase_that_most_reviews_hold_hides_no_other():
    texts = [f"refund. {text}" for text in chatter(160)] + chatter(40)
    texts[::10] = [f"{text}. courier" for text in texts[::10]]
    found = phrases(texts, chatter(600, seed=1))
    assert [each.phrase for each in found[:2]] == ["refund", "courier"]


PIECES = [
    "Late",
    "parcel",
    "ÉTÉ",
    "破",
    "损",
    "ゲ",
    "ー",
    "の",
    " ",
    " ",
    ".",
    "😀",
    "<br>",
    "&amp;",
]
TEXTS = st.lists(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), max_size=8)


@settings(max_examples=60)
@given(TEXTS, TEXTS)
def test_a_phrase_is_where_it_is_said_to_be(texts, others):
    texts = texts * 4
    for each in phrases(texts, others + chatter(40), with_hints=True):
        assert 3 <= each.reviews <= len(texts)
        place = each.places[0]
        assert spelt(texts[place.text][place.start : place.end]) == each.phrase
