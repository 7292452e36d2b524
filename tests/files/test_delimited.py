import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

CLEAN = 'id,text,stars\n007,"Café, très bon",5\n7,"It said ""new""",1\n'
ROWS = [("007", "Café, très bon"), ("7", 'It said "new"')]

AS_SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a bom": CLEAN.encode("utf-16-le"),
    "cp1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": 'id;text;stars\n007;Café, très bon;5,0\n7;"It said ""new""";1,0\n',
    "tabs": 'id\ttext\n007\tCafé, très bon\n7\tIt said "new"\n',
    "pipes": 'id|text\n007|Café, très bon\n7|It said "new"\n',
    "sep line": 'sep=^\nid^text\n007^Café, très bon\n7^It said "new"\n',
    "spaces after commas": 'id, text\n007, "Café, très bon"\n7, "It said ""new"""\n',
    "titles": "Reviews\nExported:,today\n\n" + CLEAN,
    "padded titles": "Reviews,,\nComment,all of March,\n,,\n" + CLEAN,
    "blank rows": CLEAN.replace("5\n", "5\n\n,,\n ,, \n") + "\n,,\n",
    "a line of spaces": CLEAN.replace("5\n", "5\n  \n"),
    "repeated header": CLEAN.replace("5\n", "5\nid,text,stars\n"),
    "repeated header and a line of spaces": CLEAN.replace("5\n", "5\nid,text,stars\n \n"),
    "repeated header with a bom": CLEAN.replace("5\n", "5\n\ufeffid,text,stars\n"),
    "delimiter after each line": CLEAN.replace("\n", ",\n"),
    "delimiter after the header": CLEAN.replace("stars", "stars,"),
    "delimiter after the rows": CLEAN.replace("5\n", "5,\n").replace("1\n", "1,\n"),
    "shouting header": CLEAN.replace("id,text", " REVIEW_ID ,Review-Text "),
}


@pytest.mark.parametrize("name", ["reviews.csv", "reviews.tsv", "reviews.txt", "a.json", "export"])
@pytest.mark.parametrize("form", AS_SAVED)
def test_however_it_was_saved_it_reads_as_the_clean_file(read, form, name):
    assert read(AS_SAVED[form], name) == ROWS


def test_whatever_is_skipped_or_assumed_is_said(read):
    read(("Export\n" + CLEAN + ",,\n\nid,text,stars\n").encode("cp1252"))
    for note in ("cp1252", "1 title row", "2 blank row", "1 repeat", "id from 'id'"):
        assert note in read.notes


def test_ids_and_texts_are_never_retyped(read):
    content = "reviewId;content\n9007199254740993;NA\nNA;5\n1.10;null\n;\x00ok\nx;\n"
    expected = [("9007199254740993", "NA"), ("NA", "5"), ("1.10", "null")]
    assert read(content) == [*expected, (None, " ok"), ("x", None)]


def test_in_one_column_commas_are_text(read):
    content = 'review\nGood, but late\n"Two\nlines"\nreview\n'
    assert read.texts(content) == ["Good, but late", "Two\nlines", "review"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('id,text\n1,"Good value\n2,Poor\n3,Fits\n', "open quote on line 2"),
        ('id,text\n1,"Good value\n2,Poor\n3,"Fits"\n', "open quote on line 2"),
        ('id,text\n1,"a\nb"\n2,"Premium" it is not\n', "open quote on line 4"),
        ('sep=,\nid,text\n1,ok\n2,"bad', "open quote on line 4"),
        ('id,text,"note\n1,Good,x\n2,"Poor",y\n', "open quote on line 1"),
        ("id,text\n1,ok\n2,Good, but late\n3,ok\n", "line 3 has 3 cell(s), not 2"),
        ("id,text,reply\n1,ok,\n2,Good, but late,\n3,ok,\n", "line 3 has 4 cell(s), not 3"),
        ("id,text\n1,ok,\n2,ok,\n3,Good, but late\n", "line 4 has 3 cell(s), not 2"),
        ("id,text,stars\r\n1,ok,5\r\n2,Good\r\nbut late,3\r\n", "line 3 has 2 cell(s), not 3"),
        ("", "is empty"),
        ("<!DOCTYPE html><p>Please sign in", "web page"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\xff\xfe", "not UTF-8"),
    ],
)
def test_a_fault_is_refused_with_its_place(read, content, cause):
    assert cause in read.refusal(content)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("fault", [b'9,"open', b"9,one,too many", "9,Отлично".encode("cp1251")])
def test_a_fault_far_down_has_the_right_line(read, small_blocks, end, fault):
    good = ("id,text\n" + '1,"two\nlines"\n\n' * 40).replace("\n", end)
    assert "line 122 " in read.refusal(good.encode() + fault, encoding="utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_anywhere(read, small_blocks, encoding):
    for padding in range(64):
        content = "id,text\n" + "1,Arrived early\n" * 20 + "2" * padding + ",café\n"
        assert read.texts(content.encode(encoding))[-1] == "café"


def test_options_read_what_is_otherwise_refused(read):
    assert read.texts('id,text\n1,"Premium" it is not\n', quoting="none") == ['"Premium" it is not']
    assert read.texts('id,text\n1,"a \\"b\\", c"\n', quoting="backslash") == ['a "b", c']
    assert read.texts("id,text,stars\n1,Good\n2\n", pad_short_rows=True) == ["Good", None]
    assert read.texts("text\nОтлично\n".encode("cp1251"), encoding="cp1251") == ["Отлично"]
    assert read("id:text\n1:Good\n", delimiter=":") == [("1", "Good")]


@pytest.mark.parametrize(
    "texts",
    [
        ['"Premium" it is not', 'The 15" screen', '"Never again', "Works fine"],
        ['"Never again', "Works fine", 'Mine is the 15"'],
    ],
)
def test_stray_quotes_in_a_tsv_that_never_quotes_cost_no_rows(read, texts):
    content = "id\ttext\n" + "".join(f"{at}\t{text}\n" for at, text in enumerate(texts))
    assert read.texts(content) == texts
    assert "quotes" in read.notes


def test_a_tsv_that_does_quote_keeps_its_line_breaks(read):
    assert read.texts('id\ttext\n1\t"Pros:\n-\tlight\n"') == ["Pros:\n-\tlight\n"]


awkward_text = st.text(',;\t"\r\n aé😡', max_size=30).map(lambda text: f"w{text}")


@settings(max_examples=80)
@given(
    st.lists(awkward_text, min_size=1, max_size=20),
    st.sampled_from(",;|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_valid_csv_survives_the_seams(read, small_blocks, texts, delimiter, quoting):
    rows = [(str(at), text) for at, text in enumerate(texts)]
    content = io.StringIO()
    csv.writer(content, delimiter=delimiter, quoting=quoting).writerows([("id", "text"), *rows])
    assert read(content.getvalue(), encoding="utf-8") == rows


@settings(max_examples=200)
@given(st.lists(st.text('a,"\n\r', max_size=5), max_size=25))
def test_any_body_reads_as_a_strict_parser_does_or_is_refused(read, small_blocks, cells):
    body = "".join(f"{at},{cell}\n" for at, cell in enumerate(cells))
    content = "id,text\n" + "0,Arrived early\n" * 9 + body
    try:
        rows = list(csv.reader(io.StringIO(content, newline=""), strict=True))[1:]
        rows = [row for row in rows if "".join(row).strip()]
    except csv.Error:
        rows = [[]]
    if all(len(row) == 2 for row in rows):
        assert read(content) == [tuple(cell or None for cell in row) for row in rows]
    else:
        assert "line" in read.refusal(content)


CODE_PAGES = {
    "cp1251": "Отличный товар, доставка быстрая. Всем советую этот магазин!",
    "gbk": "质量很好，物流也很快，非常满意的一次购物。",
    "cp950": "品質很好，送貨也很快，非常滿意的一次購物。",
    "cp932": "とても使いやすくて、気に入っています。また買いたいです。",
    "cp949": "배송이 빠르고 품질도 좋아서 정말 만족합니다.",
    "cp1254": "Ürün çok güzel, kargo hızlı geldi. Teşekkür ederim, beğendim.",
    "cp1250": "Świetny produkt, szybka wysyłka. Gorąco polecam, działa bez zarzutu.",
    "cp1256": "المنتج ممتاز والتوصيل سريع جدا، أنصح الجميع بالشراء.",
    "cp1252": "Très bon accueil, chambre spacieuse et déjeuner délicieux.",
}


@pytest.mark.parametrize(("encoding", "text"), CODE_PAGES.items(), ids=CODE_PAGES)
def test_a_code_page_is_recognised_and_one_bad_byte_spoils_no_utf8(read, encoding, text):
    content = f"id;text\r\n1;{text}\r\n"
    assert read.texts(content.encode(encoding)) == [text]
    assert read.texts(content.encode() + b"2;cut \xd0\r\n") == [text, "cut \ufffd"]
    assert "1 broken" in read.notes


@given(st.lists(st.text("aé€😡\ufffd", min_size=1), min_size=1, max_size=30))
def test_no_character_is_broken_at_a_seam(read, small_blocks, monkeypatch, texts):
    monkeypatch.setattr("siftwell.files.text._REST_OF_A_LINE", 0)
    assert read.texts("text\n" + "\n".join(texts), encoding="utf-8") == texts
    assert "U+FFFD" not in read.notes
