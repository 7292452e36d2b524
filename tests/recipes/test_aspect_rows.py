import random

import pyarrow as pa
import pyarrow.parquet as pq

from recipes import aspects
from recipes.aspect_rows.annotated import SETS, read_set
from recipes.aspect_rows.cued import ASPECTS, find_cues, plainly_silent
from siftwell.models.bundle import find_bundle
from siftwell.models.examples import LabelledFile, read_examples


def test_a_set_speaks_only_of_the_aspects_that_it_annotates(tmp_path):
    rows = [
        {"text": "a", "aspect": "shoes#size", "polarity": "conflict"},
        {"text": "b", "aspect": "top#general", "polarity": "positive"},
    ]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "en_memd_clothing_aspects_test.parquet")
    silent = {"design": [], "fit": [], "price": [], "quality": []}
    assert read_set(tmp_path, "en_memd_clothing_aspects", "test") == {
        "a": silent | {"fit": ["negative", "positive"]},
        "b": silent,
    }
    assert {name for each in SETS.values() for name in each.aspects} == set(ASPECTS)


def test_a_text_is_silent_only_where_neither_its_words_nor_its_domain_suggest_otherwise():
    plain, hinted = plainly_silent(["Nice top", "Spilled my coffee on it"], "en", "clothing")
    assert "food" in plain and "fit" not in plain
    assert "food" not in hinted
    assert find_cues(["A FEE!", "I feel fine"], "en", hints=False) == [{"price"}, set()]
    assert find_cues(["这个价格"], "zh", hints=False) == [{"price"}]


def test_written_rows_reach_training_with_their_unknown_and_silent_aspects():
    written = aspects.written_texts(None, random.Random(0))
    texts = dict(list(written.items())[::10]) | {"all": {name: ["positive"] for name in ASPECTS}}
    texts["part"] = {"fit": ["negative"], "food": []}
    file = LabelledFile("rows", pa.Table.from_pylist(list(aspects.terse_rows(texts))))
    task = find_bundle("aspects").manifest.task
    examples, _ = read_examples([file], task)
    assert examples.texts.tolist() == list(texts)
    known = {
        a: answer
        for a, answer in zip(task.aspects, examples.answers[-1], strict=True)
        if answer >= 0
    }
    assert known == {"fit": 1, "food": 0}


def test_a_domain_that_is_left_out_gives_no_written_row():
    without = aspects.written_texts("hotels", random.Random(0))
    assert "The carpet was sticky." in aspects.written_texts(None, random.Random(0))
    assert not any("carpet" in text or "Zimmer" in text for text in without)
