import datetime
import io
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter

from siftwell.files import ReadOptions, place_of, read_columns, text_column

SHEET = [["id", "text"], [7, "Good"], ["007", 5], [1234567890123, None]]
ROWS = [("7", "Good"), ("007", "5"), ("1234567890123", None)]


def workbook(sheets, hidden=(), corner=(0, 0)):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "dd/mm/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(corner[0] + at, corner[1], row)
            if name in hidden:
                sheet.hide()
    return content.getvalue()


def parquet(columns):
    content = io.BytesIO()
    pq.write_table(pa.table(columns), content)
    return content.getvalue()


def test_numbers_in_a_sheet_read_as_they_were_typed(read):
    assert read(workbook({"Sheet1": SHEET}), "misnamed.csv") == ROWS


def test_a_number_that_a_sheet_has_rounded_is_pointed_out(read):
    read(workbook({"Sheet1": [*SHEET, [9007199254740993, "Bad"]]}), "a.xlsx")
    assert "row 5 has a number of over 15 digits" in read.notes


def test_the_table_may_stand_anywhere_below_a_title(read):
    rows = [["Reviews"], [], ["day", "comment"], [datetime.date(2026, 3, 4), "Good"]]
    path = read.save(workbook({"Sheet1": rows}, corner=(2, 3)), "a.xlsx")
    assert read.paths(path, keep=["day"]) == [(None, "Good", "2026-03-04")]
    (table,) = read_columns([path], [text_column(ReadOptions())], ReadOptions(), print)
    assert place_of(table, 0).endswith("row 6")


def test_the_one_visible_sheet_with_reviews_is_read(read):
    sheets = {"Cover": [["Our report"]], "Blank": [], "Old": SHEET[:2], "March": SHEET}
    assert read(workbook(sheets, hidden=["Old"]), "a.xlsx") == ROWS
    assert "'March'" in read.notes


def test_of_two_sheets_with_reviews_the_user_picks_one(read):
    content = workbook({"March": SHEET[:2], "April": SHEET})
    assert "'March', 'April' could all be it; pick one with --sheet" in read.refusal(content)
    assert read(content, sheet="april") == ROWS
    assert "no sheet 'May'" in read.refusal(content, sheet="May")


def test_parquet_ids_and_texts_become_text_and_kept_columns_keep_plain_types(read):
    key = uuid.UUID(int=1)
    columns = {
        "id": [1e15, float("nan")],
        "review": [{"text": "Good\0"}, None],
        "day": [datetime.date(2026, 3, 4), None],
        "tags": [["a"], []],
        "shop": pa.array(["x", "x"]).dictionary_encode(),
        "key": pa.array([key.bytes, None], pa.uuid()),
        "big": [9007199254740993, None],
    }
    assert read(parquet(columns), "misnamed.txt", keep=list(columns)[2:]) == [
        ("1000000000000000", "Good ", columns["day"][0], ["a"], "x", str(key), 9007199254740993),
        (None, None, None, [], "x", None, None),
    ]


def test_a_parquet_list_is_not_a_text(read):
    assert "holds lists" in read.refusal(parquet({"reviews": [["Good", "Bad"]]}))


def test_a_file_that_was_cut_short_is_refused(read):
    for content in (parquet({"text": ["Good"]}), workbook({"Sheet1": SHEET})):
        assert "damaged or cut short" in read.refusal(content[:-30])
