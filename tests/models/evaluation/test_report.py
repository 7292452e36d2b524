from html.parser import HTMLParser
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from siftwell.models.evaluation.charts import round_ticks
from siftwell.models.evaluation.mistakes import Mistake
from siftwell.models.evaluation.report import render_report
from siftwell.models.evaluation.run import evaluate
from siftwell.models.evaluation.suite import Case
from siftwell.models.labels import POLARITIES, STARS
from siftwell.models.manifest import Checkpoint
from tests.support.dictated_scorer import DictatedScorer, labelled

MARKUP = "<script>alert(1)</script><img/src=x>"


class Page(HTMLParser):
    def __init__(self, scorer, file, **options):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(render_report(evaluate(scorer, [file], **options)))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def mistake(text, *spans):
    highlights = [SimpleNamespace(start=start, end=end, weight=0.1) for start, end in spans]
    return Mistake(text, "negative", "positive", 0.9, False, highlights)


def test_users_text_stays_text_and_the_page_loads_nothing():
    point = Checkpoint(epoch=1, training_loss=0.6, validation_loss=0.5, validation_accuracy=0.7)
    classes = ("negative", "positive", MARKUP)
    page = Page(
        DictatedScorer({f"Review {MARKUP}": (0, 1, 0)}, classes=classes, history=(point,)),
        labelled("text label", (f"Review {MARKUP}", MARKUP)),
        extra_cases=[Case(MARKUP, "positive", f"Case {MARKUP}")],
    )
    assert f"Review {MARKUP}" in page.text and f"Case {MARKUP}" in page.text
    assert not {"script", "img", "link"} & set(page.tags)
    assert not {"src", "href"} & page.attributes and "url(" not in page.text
    assert page.tags.count("svg") == 3


@pytest.mark.parametrize(
    ("model", "label", "expected"),
    [
        ({"classes": STARS}, "4", "error of expected stars"),
        ({"classes": POLARITIES, "aspects": ("food",)}, "positive", "Detection precision"),
        ({"classes": tuple(f"c{at}" for at in range(40))}, "c7", "c7 → c0"),
        ({"unfamiliar": {"a"}}, "positive", "no threshold accepts any"),
        ({}, "negative", "made no mistake"),
    ],
)
def test_each_kind_of_result_has_its_page(model, label, expected):
    file = labelled("text label aspect", ("a", label, "food"))
    assert expected in Page(DictatedScorer({}, **model), file).text


@given(st.text(max_size=40), st.lists(st.tuples(st.integers(0, 40), st.integers(1, 5))))
def test_highlighting_neither_loses_nor_repeats_a_character(text, spans):
    pieces = mistake(text, *((start, start + size) for start, size in sorted(spans))).pieces()
    assert "".join(piece for piece, _ in pieces) == text


def test_a_long_review_is_cut_down_to_the_surroundings_of_its_highlights():
    pieces = list(mistake("word " * 2000 + "awful" + " word" * 2000, (10_000, 10_005)).pieces())
    assert [piece for piece, weight in pieces if weight] == ["awful"]
    assert sum(len(piece) for piece, _ in pieces) < 600


@given(st.floats(0, 1), st.floats(0, 1000))
def test_ticks_are_few_and_enclose_their_range(low, span):
    ticks = round_ticks(low, low + span)
    assert 2 <= len(ticks) <= 8
    assert ticks[0] - 1e-9 <= low and low + span <= ticks[-1] + 1e-9
