import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from siftwell.cli.labelled_files import read_labelled
from siftwell.files import ReadOptions

SAMPLES = Path(__file__).with_name("samples")
DELIVERIES = [
    "Quick delivery and lovely packaging.",
    "The parcel arrived crushed and nobody helped.",
]
EXPECTED = {
    "title_and_body.jsonl": [
        "Useless, do not buy\nI got it for my nephew, who loves trains.",
        "Wonderful, highly recommended\nMy old one was noisy and broke.",
        "Terrible, fell apart in a day",
    ],
    "product_title.csv": [
        "My daughter loved it.",
        "Charming and funny.",
        "The pages fell out.",
        "Dull from start to end.",
    ],
    "liked_disliked_columns.csv": [
        "Spotless room and a lovely breakfast",
        "Filthy bathroom and a rude night porter",
        "Wonderful staff, superb bed, perfect location\nThe lift was a little slow",
    ],
    "pros_cons_columns.csv": [
        "Great team, fair pay and interesting work\nNone that I can think of",
        "Free parking\nBullying managers, unpaid overtime and awful vans",
    ],
    "play_console_utf16.csv": [
        "Syncs instantly, never lost a note.",
        None,
        "Broken\nCrashes every time I open it 😡",
        "Seit dem letzten Update stürzt die App ständig ab und niemand antwortet.",
    ],
    "excel_semicolon_cp1252.csv": {
        "007": "I don’t like it – the café’s coffee was cold.",
        "7": "Lovely crème brûlée;\nfriendly staff too.",
        "9007199254740993": "NA",
    },
    "title_rows.csv": {
        "A-1": "Arrived early and works perfectly.",
        "A-2": "=1+1 stopped charging after a week, useless",
        "A-3": "5",
    },
    "qualtrics_three_header_rows.csv": dict(zip(["R_1", "R_2"], DELIVERIES, strict=True)),
    "surveymonkey_two_header_rows.csv": dict(zip(["101", "102"], DELIVERIES, strict=True)),
    "text_keyed_by_language.json": {
        "g1": "Peaceful place and kind volunteers.",
        "g2": None,
        "g3": "Dirty and badly run.",
    },
    "zendesk_api_page.json": {"1": "Quick and kind help.", "2": None},
    "zendesk_tickets.csv": {"1": "Replaced in a day, superb help.", "2": "Lovely, patient agent."},
}


@pytest.mark.parametrize(("name", "expected"), EXPECTED.items(), ids=EXPECTED)
def test_an_export_gives_its_reviews_whole_with_no_options(read, name, expected):
    rows = expected.items() if isinstance(expected, dict) else [(None, text) for text in expected]
    assert read.paths(SAMPLES / name) == list(rows)


def test_what_is_joined_or_left_out_is_said(read):
    read.paths(SAMPLES / "title_and_body.jsonl")
    assert "joined 'title' + 'text'" in read.notes
    read.paths(SAMPLES / "product_title.csv")
    assert "left out 'title'" in read.notes


def test_no_join_goes_by_the_usual_names_alone(read):
    def first(name):
        return read.paths(SAMPLES / name, no_join=True)[0]

    assert first("title_and_body.jsonl") == (None, "I got it for my nephew, who loves trains.")
    assert first("zendesk_tickets.csv") == ("1", "My lamp arrived broken and I am furious.")
    assert first("surveymonkey_two_header_rows.csv") == (None, DELIVERIES[0])


@pytest.mark.parametrize(
    ("header", "titles"),
    [
        ("title", ["Harbour inn"] * 4),
        ("title", ["Echo", "Kindle", "Echo", "Kindle"]),
        ("title", ["Brave New World", "The Long Winter", "Emma", "Perfect Happy Home"]),
        ("title", ["Echo", "Echo", "Kindle", "Fire"]),
        ("title", ["1", "2", "3", "4"]),
        ("summary", [f"{n} " + "a long blurb of the book " * 9 for n in range(4)]),
        ("isbn,title", ["1,emma", "2,dune", "3,it", "4,kim"]),
        ("product_title", ["a", "b", "c", "d"]),
        ("reply_title", ["a", "b", "c", "d"]),
        ("review_title", ["Five Stars", "one star", " ", ""]),
        ("likes,dislikes", ["1,0", "2,0", "3,1", "0,0"]),
    ],
)
def test_only_the_reviewers_own_words_are_joined(read, header, titles):
    bodies = ["good", "bad", "fine", "poor"]
    rows = "".join(f"{title},{body}\n" for title, body in zip(titles, bodies, strict=True))
    assert read.texts(f"{header},review\n{rows}") == bodies


def test_every_part_is_joined_once(read):
    content = (
        "title,summary,comments,pros,cons\n"
        "Acme Works,Fair,Would stay,Pay,Hours\n"
        "Acme Works,Left after a…,Left after a week,,\n"
        "Acme Works,Bad,Badly run,,\n"
        'Acme Works,Fine,"Fine\nPay",Pay,\n'
    )
    assert read.texts(content) == [
        "Fair\nWould stay\nPay\nHours",
        "Left after a week",
        "Bad\nBadly run",
        "Fine\nPay",
    ]
    lists = {"text": "Fine", "pros": ["light", "cheap"], "cons": []}
    assert read.texts(json.dumps(lists)) == ["Fine\nlight, cheap"]
    assert "only numbers" in read.refusal("likes,dislikes\n1,2\n")


def test_given_columns_are_joined_in_their_order(read):
    content = 'Export\nb,a,"Why, then?",cons\n2,1,so,No Negative\n,1,,slow\n,,,\n'
    for several in ("a,b", ("a", "b"), "2,b", ("a,b", "A")):
        assert read.texts(content, text_column=several) == ["1\n2", "1"]
    assert read.texts(content, text_column=("Why, then?", "cons")) == ["so", "slow"]
    assert read.texts(content, text_column="cons") == ["No Negative", "slow"]
    assert "no column 'c'" in read.refusal(content, text_column="a,c")


@given(st.lists(st.tuples(*[st.none() | st.text("ab é\n", max_size=3)] * 3), min_size=1))
def test_no_row_and_no_word_is_lost_in_joining(read, rows):
    content = json.dumps([dict(zip("xyz", row, strict=True)) for row in rows])
    expected = ["\n".join(cell for cell in row if cell and cell.strip()) or None for row in rows]
    assert read.texts(content, text_column="x,y,z") == expected


def test_labelled_files_are_joined_as_scored_ones(read):
    path = read.save("head,title,text,label\nOh,Lovely,It works,positive\n")
    for given_columns, text in [((), "Lovely\nIt works"), (("head", "text"), "Oh\nIt works")]:
        (file,) = read_labelled([path], ReadOptions(text_column=given_columns), None)
        assert file.column("text") == [text]


@pytest.mark.parametrize(
    "content",
    [
        "StartDate,ResponseId,Q1\nStart Date,Response ID,Why?\n2026-03-04,7,Good\n",
        'ResponseId,Q1,mine\nResponse ID,Why?,\n,,\n"{""ImportId"":""a""}",x,x\n7,Good,x\n',
        "Q1,Collector ID,Respondent ID\nOpen-Ended Response,,\nGood,1,7\n",
    ],
)
def test_a_survey_that_was_edited_loses_only_its_header(read, content):
    assert read(content, text_column="Q1") == [("7", "Good")]
    assert "further row" in read.notes
    assert read.texts("id,text,stars\n1,Response,\n") == ["Response"]
