import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.files.test_parts import SAMPLES

RECORDS = [{"id": 1, "text": "Good"}, {"id": "b", "text": "Bad"}]
NESTED = [{"id": r["id"], "attributes": {"state": "t", "body": r["text"]}} for r in RECORDS]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
SHAPES = {
    "lines": LINES,
    "utf-16 lines": LINES.encode("utf-16"),
    "array": json.dumps(RECORDS, indent=2),
    "wrapped": json.dumps({"message": "ok", "links": [{"rel": "next"}], "reviews": RECORDS}),
    "wrapped twice": json.dumps({"status": {"code": 200}, "response": {"reviews": RECORDS}}),
    "beside other texts": json.dumps({"links": [{"text": "Next"}], "data": RECORDS}),
    "under any name": json.dumps({"message": "ok", "v1.ratings": RECORDS, "errors": []}),
    "within products": json.dumps(
        [{"description": "A", "reviews": []}, {"description": "B", "reviews": RECORDS}]
    ),
    "edges": json.dumps({"data": {"shop": {"edges": [{"node": r} for r in RECORDS]}}}),
    "pages": "\n".join(json.dumps({"items": [record], "next": None}) for record in RECORDS),
    "enveloped fields": json.dumps({"data": NESTED, "meta": {"total": 2}}),
    "replies": json.dumps([{**r, "reply": {"id": 9, "text": "Thanks"}} for r in RECORDS]),
    "own lists": "\n".join(json.dumps({**r, "items": [{"text": "x"}]}) for r in RECORDS),
    "mixed spellings": '{"id": 1, "text": "Good"}\n{"ID": "b", "Text": "Bad"}',
    "play api": json.dumps(
        [
            {"reviewId": r["id"], "comments": [{"userComment": {"text": r["text"]}}, {"dev": 1}]}
            for r in RECORDS
        ]
    ),
}


@pytest.mark.parametrize("name", ["reviews.json", "reviews.jsonl", "reviews.csv"])
@pytest.mark.parametrize("shape", SHAPES)
def test_reviews_are_found_in_any_usual_shape(read, shape, name):
    assert read(SHAPES[shape], name) == [("1", "Good"), ("b", "Bad")]


def test_odd_values_become_text_that_any_database_can_hold(read):
    content = r"""{"id": 1.10, "overall": 5}

        {"id": 9007199254740993, "reviewText": 5, "style": {"size": "M"}}
        {"id": null, "reviewText": NaN}
        {"id": true, "reviewText": "half \ud83d and \u0000 byte"}"""
    assert read(content, "a.jsonl", keep=["style.size"]) == [
        ("1.10", None, None),
        ("9007199254740993", "5", "M"),
        (None, None, None),
        ("true", "half \ufffd and   byte", None),
    ]
    assert "1 record(s) have no 'reviewText'" in read.notes


def test_an_array_of_bare_values_is_a_review_each(read, small_blocks):
    content = json.dumps(["Good", None, 1234.5] * 40)
    assert read.texts(content, "a.json") == ["Good", None, "1234.5"] * 40


@pytest.mark.parametrize(
    "content", ["[]", '{"reviews": [], "message": "ok"}', '{"ratings": [], "count": 0}']
)
def test_an_empty_list_has_no_rows(read, content):
    assert read(content, "a.json") == []
    assert "has no rows" in read.notes


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LINES * 9 + '{"text": "cut off\n' + LINES, "line 19 is not valid JSON"),
        (json.dumps(RECORDS)[:-1], "not valid JSON"),
        ("// export\n" + LINES, "line 1 is not valid JSON"),
        (
            (LINES * 99).encode("utf-8-sig") + '{"text": "Отлично"}'.encode("cp1251"),
            "line 199 is not UTF-8",
        ),
        ("[[1, 2]]", "is not a review"),
        ('{"id": [1, 2], "text": ["Good", "Bad"]}', "is a list"),
        ('{"title": "t", "reply": {"text": "Thanks"}}', "among 'title', 'reply.text'"),
        (json.dumps({"old_reviews": RECORDS, "new_reviews": RECORDS}), "several lists"),
    ],
)
def test_a_fault_is_refused_with_its_place(read, small_blocks, content, cause):
    assert cause in read.refusal(content, "a.json")


@given(st.lists(st.text(st.characters(codec="utf-8", min_codepoint=1))), st.booleans())
def test_any_array_survives_the_seams(read, small_blocks, texts, escaped):
    records = [{"text": text, "stars": -1.5e3, "seen": False} for text in texts]
    assert read.texts(json.dumps(records, ensure_ascii=escaped), encoding="utf-8") == texts


def test_the_refusal_of_several_lists_gives_a_path_that_works(read):
    content = (SAMPLES / "lists_grouped_by_key.json").read_bytes()
    assert "--records '*.per_date_reviews.*'" in read.refusal(content)
    assert [id_ for id_, _ in read(content, records="*.per_date_reviews.*")] == ["a1", "a2", "b1"]


@pytest.mark.parametrize(
    ("value", "path"),
    [
        ({"a": RECORDS[0], "b": RECORDS[1], "count": 2}, "*"),
        ({"old": [{"text": "x"}], "v1.new": RECORDS}, "v1.new"),
        ({"data": [{"shop": {"said": [r]}} for r in RECORDS]}, "$.data[*].shop.said[]"),
        ([{**r, "reviews": [{"review_text": "x"}]} for r in RECORDS], "."),
    ],
)
def test_one_option_names_the_path_to_the_records(read, value, path):
    assert read(json.dumps(value), records=path) == [("1", "Good"), ("b", "Bad")]
    assert "check --records" in read.refusal(json.dumps(value), records="absent")


def test_a_records_own_lists_are_not_taken_for_the_reviews(read):
    for key in ("replies", "tags"):
        records = [{"feedback": text, key: [{"text": "Thanks"}]} for text in ("Good", "Bad")]
        assert read.texts(json.dumps(records)) == ["Good", "Bad"]
        assert read.texts(json.dumps(records[0])) == ["Good"]
    assert "no text column" in read.refusal('{"stars": 5, "replies": [{"text": "Thanks"}]}')


def test_a_text_is_read_under_whichever_language_it_has(read):
    texts = [{"id": "7", "en": "Good", "edited": True}, {}, {"en": None, "pt-BR": "Ruim"}]
    content = json.dumps([{"review_text": text, "user": {"id": "u"}} for text in texts])
    assert read(content) == [(None, "Good"), (None, None), (None, "Ruim")]


def test_a_key_that_first_appears_late_is_not_dropped(read, monkeypatch):
    monkeypatch.setattr("siftwell.files.json.records._FEWEST_SAMPLED", 2)
    early = [{"text": "a"}] * 4
    late = [{"text": "b", "review_id": "r", "ref": "x"}, {"text": "c", "review_title": "T"}]
    content = json.dumps(early + late)
    assert read(content)[3:] == [(None, "a"), ("r", "b"), (None, "T\nc")]
    assert "record 5 is the first with 'review_id'" in read.notes
    assert read(content, id_column="ref")[3:5] == [(None, "a"), ("x", "b")]
    assert "no column 'typo'" in read.refusal(content, id_column="typo")
    assert read(json.dumps([{"id": 1, "text": "a"}] * 4 + late))[4] == (None, "b")
    assert "'review_id', which is not read" in read.notes
