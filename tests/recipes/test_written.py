from collections import Counter
from pathlib import Path

import pytest

from recipes.data import LABELS, LANGUAGES, written_rows
from recipes.words.glossary import glossary


def test_every_language_has_written_rows_of_every_label():
    counts = Counter((row.language, row.label) for row in written_rows())
    assert set(counts) == {(language, label) for language in LANGUAGES for label in LABELS}


@pytest.mark.parametrize("language", LANGUAGES[1:])
def test_a_glossary_leans_both_ways_and_never_by_way_of_an_identity(language):
    listed = Path(__file__).parents[2] / "recipes/words/identity_words.txt"
    glosses = glossary(language).values()
    assert {gloss.lean for gloss in glosses} == {-2, -1, 0, 1, 2}
    assert not {gloss.english for gloss in glosses} & set(listed.read_text("utf-8").split())


def test_an_english_word_leans_as_the_words_that_it_stands_for():
    english = glossary("en")
    assert english["terrible"].lean < -1.5 < english["average"].lean < 1.5 < english["superb"].lean
