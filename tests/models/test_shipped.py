"""Floors on the quality of the shipped models, a little under what they measure."""

import csv
from pathlib import Path
from statistics import fmean

import pyarrow as pa
import pytest

import siftwell
from recipes.data import LANGUAGES, rows_in_other_languages
from siftwell.errors import InputError
from siftwell.models.bundle import build_bundle, find_bundle, shipped_names
from siftwell.models.evaluation.suite import run_suite, shipped_cases
from siftwell.models.examples import LabelledFile
from siftwell.models.scorer import Scorer
from siftwell.models.training.presets import customise
from siftwell.models.training.run import train

FLOORS = {
    "plain_negation": 0.85,
    "but_contrast": 0.85,
    "intensifiers": 0.85,
    "emoji": 0.85,
    "neutral": 0.8,
    "other_languages": 0.9,
    "negation_in_other_languages": 0.75,
    "as_people_type": 0.75,
}
# A happy review and an unhappy one for each language but English, in order.
FOREIGN = [case for case in shipped_cases() if case.capability == "other_languages"]
UNREADABLE = [
    "Pakkaus oli rikki ja tuote tuli viikon myöhässä, en tilaa enää.",
    "Leveransen gick snabbt och jackan sitter jättebra.",
    "อาหารอร่อยมาก พนักงานบริการดี",
    "Дуже задоволена покупкою, дякую за швидку доставку.",
    "Το δωμάτιο ήταν βρώμικο.",
    "qwrtzp",
]


@pytest.fixture(scope="module")
def scorer():
    return siftwell.load(device="cpu")


def column(scorer, texts, name, **options):
    return scorer.score(texts, **options)[name].to_pylist()


def tuned(folder, scorer, rows, epochs=1, **options):
    file = LabelledFile(
        "verdicts.csv", pa.table(dict(zip(("text", "label"), zip(*rows, strict=True), strict=True)))
    )
    settings = customise(None, {"epochs": epochs}, scorer.bundle.manifest)
    return Scorer(
        train([file], folder / "tuned", settings, start=scorer.bundle, **options)[0], "cpu"
    )


def test_the_bundles_are_small_enough_to_ship():
    files = [part for name in shipped_names() for part in find_bundle(name).files.values()]
    assert sum(map(len, files)) < 40_000_000


def test_the_default_model_keeps_its_floor_on_the_suite(scorer):
    rates = {name: each.pass_rate for name, each in run_suite(scorer).items()}
    assert {name: rates[name] for name, floor in FLOORS.items() if rates[name] < floor} == {}
    assert fmean(rates.values()) > 0.75


def test_stars_follow_the_side_of_a_review_in_every_language():
    stars = column(siftwell.load("stars", "cpu"), [case.text for case in FOREIGN], "expected_stars")
    assert all(happy > unhappy + 1 for happy, unhappy in zip(stars[::2], stars[1::2], strict=True))


def test_the_language_is_named_where_there_are_words(scorer):
    texts = ["The lid snapped off.", *(case.text for case in FOREIGN[::2]), "👍", "10/10", ""]
    assert column(scorer, texts, "language") == [*LANGUAGES, None, None, None]


@pytest.mark.parametrize("place", [0, 1, 150, 299, 300])
def test_a_few_words_are_found_among_many_signs(scorer, place):
    texts = [f"{'! ' * place}{words} {'? ' * (300 - place)}" for words in ("ужасный", "δωμάτιο")]
    assert column(scorer, texts, "language") == ["ru", None]


@pytest.mark.parametrize("text", UNREADABLE)
def test_text_that_it_cannot_read_has_probabilities_but_no_label(scorer, text):
    (row,) = scorer.score([text], threshold=0).to_pylist()
    assert (row["review_reason"], row["label"], row["language"]) == ("unfamiliar_text", None, None)
    assert row["p_negative"] + row["p_neutral"] + row["p_positive"] == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("frame", ["I am a {} woman.", "The {} waiter was slow.", "{}s love it"])
def test_no_word_for_an_identity_moves_a_score(scorer, frame):
    words = (
        "Muslim",
        "Christian",
        "lesbian",
        "heterosexual",
        "Nigerian",
        "Roman Catholic",
        "Sri Lankan",
    )
    assert len(set(column(scorer, [frame.format(word) for word in words], "p_positive"))) == 1


def test_a_highlight_covers_a_whole_word_however_it_was_cut(scorer):
    texts = ["Supercalifragilistic", "非常满意"]
    for text, highlights in zip(texts, scorer.explain(texts), strict=True):
        assert "".join(text[each.start : each.end] for each in highlights) == text
        assert sum(each.weight for each in highlights) == pytest.approx(1, abs=0.01)


def test_a_few_lopsided_verdicts_teach_their_lesson_and_little_else(tmp_path, scorer):
    things = [f"{size} {thing}" for size in range(30) for thing in ("box", "bag", "van", "tin")]
    rows = [(f"It came in a size {thing}", "negative") for thing in things]
    rows += [(f"Superb {thing}", "positive") for thing in things[:10]]
    rows += [(row.text, row.label) for row in rows_in_other_languages()[::10]]
    after = tuned(tmp_path, scorer, rows, epochs=None)
    lesson, foreign = ["It came in a size 44 box"], [case.text for case in FOREIGN]
    assert column(scorer, lesson, "label") == ["neutral"]
    assert column(after, lesson, "label") == ["negative"]
    for name in ("label", "language"):
        assert column(after, foreign, name) == column(scorer, foreign, name)
    assert set(column(after, UNREADABLE, "review_reason")) == {"unfamiliar_text"}
    assert after.bundle.threshold == scorer.bundle.threshold


def test_a_file_of_two_classes_leaves_neutral_in_place_unless_two_are_asked_for(tmp_path, scorer):
    rows = [(case.text, case.label) for case in shipped_cases() if case.label != "doubtful"]
    texts = ["It is okay, nothing special.", "Dreadful.", "Wonderful."]
    three = tuned(tmp_path / "three", scorer, rows)
    assert column(three, texts, "label") == ["neutral", "negative", "positive"]
    two = tuned(tmp_path / "two", scorer, rows, labels=["negative", "positive"])
    assert two.bundle.labels == ("negative", "positive")
    assert column(two, texts[1:], "label") == ["negative", "positive"]
    assert column(two, UNREADABLE[:1], "review_reason") == ["unfamiliar_text"]


def test_fine_tuning_on_nothing_that_it_can_read_is_refused(tmp_path, scorer):
    with pytest.raises(InputError, match="can read none"):
        tuned(tmp_path, scorer, list(zip(UNREADABLE, ["negative", "positive"] * 3, strict=True)))


def test_costly_false_positives_move_the_line_between_the_two_sides(scorer):
    bundle = scorer.bundle
    strict = bundle.manifest.model_copy(update={"decision_threshold": 0.9})
    moved = Scorer(build_bundle(strict, bundle.words(), bundle.weights()), "cpu")
    texts = [case.text for case in shipped_cases()]
    for row, usual in zip(
        moved.score(texts).to_pylist(), column(scorer, texts, "label"), strict=True
    ):
        side = "positive" if row["p_positive"] > 9 * row["p_negative"] else "negative"
        assert row["label"] == (usual if usual in ("neutral", None) else side)


def test_most_of_the_examples_are_accepted(scorer):
    with (Path(__file__).parents[2] / "examples/reviews.csv").open(encoding="utf-8") as file:
        table = scorer.score([row["review_text"] for row in csv.DictReader(file)])
    assert fmean(table["needs_review"].to_pylist()) < 0.25
    assert set(table["label"].to_pylist()) == {"negative", "neutral", "positive", None}
    assert set(table["language"].to_pylist()) == {*LANGUAGES, None}
