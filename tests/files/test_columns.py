import dataclasses
import json

import pytest

from siftwell.errors import InputError
from siftwell.files import Column, ReadOptions, kept_names, place_of, read_columns, text_column

# Headers in the style of real exports, with * before the id, ^ the title and ! the body.
EXPORTS = [
    "Package Name,Star Rating,^Review Title,!Review Text,Developer Reply Text,Review Link",
    "*reviewId,userName,!content,score,reviewCreatedVersion,replyContent",
    "date,!review,rating,isEdited,userName,^title,developerResponse",
    "*Review Id,Review Username,^Review Title,!Review Content,Review Stars,Company Response",
    "^title,!body,rating,review_date,reviewer_name,product_id,product_handle,reply",
    "*Review ID,^Review Title,!Review Content,Review Score,Comment Content,Product Description",
    "customer_id,*review_id,product_id,product_title,^review_headline,!review_body",
    "reviewerID,asin,!reviewText,overall,^summary",
    "*Id,ProductId,UserId,Score,^Summary,!Text",
    "rating,date,variation,!verified_reviews,feedback",
    "name,reviews,reviews_id,description,*review_id,!review_text,owner_answer",
    "id,title,*reviews.id,reviews.rating,!reviews.text,^reviews.title",
    "id,title,*reviews.id,!reviews.text",
    "listing_id,*id,reviewer_id,reviewer_name,!comments",
    ",Unnamed: 0,Clothing ID,^Title,!Review Text",
    "Fecha,^Título,!Reseña",
    "Дата,^Заголовок,!Отзыв",
]


@pytest.mark.parametrize("export", EXPORTS)
def test_the_usual_exports_need_no_options(read, export):
    marks = {"*": "r1", "^": "Yes", "!": "Good"}
    cells = [marks.get(name[:1], "other") for name in export.split(",")]
    header = export.translate(dict.fromkeys(map(ord, marks)))
    expected = ("r1" if "*" in export else None, "Yes\nGood" if "^" in export else "Good")
    assert read(f"{header}\n{','.join(cells)}\n") == [expected]


def test_a_column_that_was_passed_over_is_named(read):
    read("review_text,comment\nGood,seen\n")
    assert "text from 'review_text' (not 'comment')" in read.notes


@pytest.mark.parametrize(
    ("content", "parts"),
    [
        ("text,comment\na,b\n", ["'text' (column 1)", "'comment' (column 2)", "--text-column"]),
        ("id,ID,text\n1,2,a\n", ["'id'", "'ID'", "--id-column"]),
        ("title,author,reply\na,b,c\n", ["'title', 'author', 'reply'", "--text-column"]),
        ("review,details\n5,Good\n4,Fine\n1,Bad\n", ["only numbers", "--text-column"]),
        ("2026-01-02,5,Good\n2026-01-03,1,Review\n", ["no header", "--no-header"]),
        ("Reviews\nday,stars,remarks\n1,5,Good\n2,1,Bad\n", ["'day', 'stars', 'remarks'"]),
        ("Reviews,,\nday,stars,remarks\n1,5,Good\n", ["'day', 'stars', 'remarks'"]),
        ("Good value\nPoor stitching\n", ["no header", "--no-header"]),
    ],
)
def test_doubt_is_refused_with_the_columns_and_the_option(read, content, parts):
    message = read.refusal(content)
    assert all(part in message for part in parts), message


def test_columns_can_be_given_in_any_spelling_or_by_number(read):
    content = "Export\nRef No,What they said,text,text\n1,Good,a,b\n"
    assert read(content, text_column="what_they_said", id_column="ref no") == [("1", "Good")]
    assert read.texts(content, text_column="4") == ["b"]
    assert "no column 'sku' among 'Ref No'" in read.refusal(content, text_column="2", keep=["sku"])


def test_a_number_alone_never_turns_a_review_into_the_header(read):
    content = "2,Good\n5,Fine\n"
    assert "--no-header" in read.refusal(content, text_column="2")
    assert read.texts(content, text_column="2", no_header=True) == ["Good", "Fine"]
    assert read.texts(content, text_column="Good", header_row=1) == ["Fine"]


def test_kept_columns_come_through_under_names_of_their_own(read):
    content = ",ID,Review,label,p_good,sku\n0,x1,Good,keep,high,007\n1,x1,Bad,drop,low,\n"
    keep = ("label", "p_good", "sku", "ID", "Review")
    assert read(content, keep=keep) == [
        ("x1", "Good", "keep", "high", "007", "x1", "Good"),
        ("x1", "Bad", "drop", "low", None, "x1", "Bad"),
    ]
    options = ReadOptions(keep=(*keep, "text", "input_label"))
    assert kept_names(options) == [
        *("input_label", "input_p_good", "sku", "input_ID", "Review"),
        *("input_text", "input_input_label"),
    ]


def test_other_columns_can_be_asked_for_and_their_rows_named(read):
    path = read.save('Export\n\ntext,Sentiment\n"Two\nlines",good\n\nBad,awful\n')
    columns = [
        text_column(ReadOptions()),
        Column("label", ("label", "sentiment")),
        Column("group", ("group",), required=False),
    ]
    (table,) = read_columns([path], columns, ReadOptions(), print)
    assert table["label"].to_pylist() == ["good", "awful"]
    assert table["group"].to_pylist() == [None, None]
    assert [place_of(table, at) for at in (0, 1)] == [f"{path}, row 4", f"{path}, row 6"]


def test_options_survive_json():
    options = ReadOptions(keep=("sku",), delimiter="tab", header_row=3)
    assert ReadOptions(**json.loads(json.dumps(dataclasses.asdict(options)))) == options


@pytest.mark.parametrize(
    "options",
    [{"encoding": "klingon"}, {"encoding": "hex"}, {"delimiter": ";;"}, {"quoting": "odd"}],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(InputError, match=f"--{next(iter(options))}"):
        ReadOptions(**options)
