import gzip
import io
import json
from functools import partial

import pyarrow as pa
import pytest
import xlsxwriter

from siftwell.files import ReadOptions, limits, read_reviews
from siftwell.files.json.scanner import JsonScanner
from tests.files.test_typed_formats import parquet, workbook

LONG = "a" * (limits.MAX_ROW_BYTES + 1)


def test_a_text_too_long_to_score_is_still_read(read):
    text = "Good.\n" * 200_000
    assert read(f'id,text\n1,"{text}"\n2,Bad\n') == [("1", text), ("2", "Bad")]


def test_a_row_over_the_limit_is_refused(read):
    assert "line of over 16 MB" in read.refusal(f"id,text\n1,{LONG}\n")
    assert "row of over 16 MB" in read.refusal(parquet({"text": [LONG]}))


def test_an_open_quote_does_not_swallow_a_large_file(read):
    rows = f"2,{'Good. ' * 1000}\n" * 4000
    assert "line 2 runs past 16 MB" in read.refusal(f'id,text\n1,"Bad\n{rows}')


def test_too_many_columns_are_refused(read):
    names = ["text", *map("c{}".format, range(limits.MAX_COLUMNS))]
    assert "5,000 columns" in read.refusal(",".join(names))
    assert "5,000 columns" in read.refusal(json.dumps(dict.fromkeys(names, "a")))


@pytest.mark.parametrize("depth", [limits.MAX_NESTING + 1, 100_000])
def test_deep_nesting_is_refused(read, depth):
    assert "levels deep" in read.refusal('{"a":' * depth + "1" + "}" * depth)


def test_a_json_value_over_the_limit_is_refused(read, monkeypatch, small_blocks):
    scanner = partial(JsonScanner, longest_value=1000)
    monkeypatch.setattr("siftwell.files.json.records.JsonScanner", scanner)
    records = [{"text": "Good"}] * 500
    assert len(read(json.dumps(records))) == 500
    assert "JSON Lines" in read.refusal(json.dumps({"reviews": records}))


def test_a_bomb_is_refused(read, monkeypatch):
    monkeypatch.setattr("siftwell.files.paths.UNPACKED_ALLOWANCE_BYTES", 1_000_000)
    assert "unpacks to over" in read.refusal(gzip.compress(b"text\n" + b"Good\n" * 400_000))
    repeated = pa.DictionaryArray.from_arrays([0] * 50_000, ["a" * 1_000_000])
    assert "unpacks to over" in read.refusal(parquet({"text": repeated}))


def test_a_sheet_that_would_fill_the_memory_is_refused(read, monkeypatch):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "text")
        sheet.write("XFD100000", "stray")
    assert "100,000 rows by 16,384 columns" in read.refusal(content.getvalue())
    monkeypatch.setattr("siftwell.files.excel.size.MAX_WORKBOOK_BYTES", 1_000_000)
    assert "unpacks to over" in read.refusal(workbook({"S": [["text"], *[["a" * 30_000]] * 50]}))


@pytest.mark.parametrize("row", ["Good", "Good. " * 100], ids=["short", "long"])
def test_tables_are_bounded(read, row):
    count = 120_000 if len(row) < 10 else 20_000
    for content in ("text\n" + f"{row}\n" * count, parquet({"text": [row] * count})):
        tables = list(read_reviews([read.save(content)], ReadOptions(), print))
        assert sum(map(len, tables)) == count
        assert max(map(len, tables)) <= limits.TABLE_ROWS
        assert max(table.nbytes for table in tables) <= 6 * limits.BLOCK_BYTES
